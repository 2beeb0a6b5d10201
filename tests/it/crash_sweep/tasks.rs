//! Tasks with reads, writes, approvals, questions, credentials, scripts and children.

use super::*;

const CONFIG: &str = "server.lease_seconds = 1
tools.helper = { type = 'agent', agent = 'minion', description = 'Helps.' }
agents.minion = { model = 'main', tools = ['pay'] }
agents.test = { tools = ['look', 'pay', 'refund', 'helper'], context = { max_messages = 8, keep_steps = 1 } }
tools.buy = { type = 'http', description = 'Buys.', url = '${MOCK}/tools/pay', approval = 'never', headers.authorization = '{{ secrets.shop }}' }
agents.asker = { model = 'main', tools = ['ask_user', 'buy'], check_replies = false }
agents.coder = { model = 'main', tools = ['look', 'pay', 'refund'], code_mode = true, check_replies = false }
[workflows.flow]
output = 'all {{ stages.help.result }}'
stages = [
    { id = 'look', for_each = '[\"a\", \"b\"]', tool = 'look', arguments.id = '{{ item }}' },
    { id = 'pay', tool = 'pay' },
    { id = 'refund', tool = 'refund', arguments.amount = 5 },
    { id = 'help', agent = 'minion', input = 'help' },
]";
/// Twenty writes, of which two ask. Each depends on what came before it.
const SCRIPT: &str = "const ids = (await Promise.all(['a', 'b'].map(id => tools.look({ id })))).map(it => it.id);
    let paid = 0;
    for (const id of ids) {
        for (let n = 0; n < 5; n++) paid += await tools.pay({ id, paid, lot: Math.random(), at: Date.now(), reply: 1 });
        const batch = [0, 1, 2, 3].map(n => tools.pay({ id, n, reply: 1 }));
        for (const one of await Promise.all([tools.refund({ amount: paid, reply: 1 }), ...batch])) paid += one;
    }
    return `paid ${paid}`";
const CHANGES: &str =
    "UPDATE ON tasks FOR EACH ROW WHEN (NEW.seq <> OLD.seq OR NEW.status <> OLD.status OR NEW.mail <> OLD.mail)";

/// It goes by the latest result, since a compaction takes the earlier steps out of view.
fn model(ask: &Ask) -> Reply {
    match (ask.input.as_str(), ask.last_tool()) {
        _ if ask.has_no_tools() => answer("A summary."),
        (_, None) if ask.tools() == ["run_code"] => calls([("run_code", json!({ "code": SCRIPT }))]),
        (_, Some("run_code")) => {
            answer(&ask.last()["value"].as_str().map_or_else(|| ask.results[0].to_string(), String::from))
        }
        (_, None) if ask.tools() == ["ask_user", "buy"] => calls([("ask_user", json!({ "question": "Which?" }))]),
        (_, Some("ask_user")) => calls([("buy", json!({ "item": ask.last() }))]),
        (_, Some("buy")) => answer(&format!("bought {}", ask.results[0]["result"].as_str().unwrap())),
        ("help", None) => calls([("pay", json!({ "by": "child" }))]),
        ("help", Some(_)) => answer("helped"),
        (_, None) => calls([("look", json!({ "id": "a" })), ("look", json!({ "id": "b" }))]),
        (_, Some("look")) => calls([("pay", json!({ "by": "parent" }))]),
        (_, Some("pay")) => calls([("refund", json!({ "amount": 5 }))]),
        (_, Some("refund")) => calls([("helper", json!({ "input": "help" }))]),
        (_, Some(_)) => answer(&format!("all {}", ask.last().as_str().unwrap())),
    }
}

/// Decides each action as a person who can look at the mock would, and keeps the events that it is sent.
async fn attend(api: &Api, mock: &Mock, id: &str, seen: &mut Vec<Frame>) {
    let mut events = api.events(id).await;
    while let Some(frame) = events.next().await {
        let action = frame.data["action"].clone();
        seen.extend(frame.id.map(|_| frame));
        let has_run =
            || ["pay", "refund"].iter().flat_map(|tool| mock.runs(tool)).any(|run| run.key == action["call_id"]);
        let decision = match action["type"].as_str() {
            Some("approval") => json!({ "decision": "approve" }),
            Some("question") => json!({ "decision": "result", "result": "tea" }),
            Some("credential") => json!({ "decision": "retry", "value": "the-shops-token" }),
            Some(_) if has_run() => json!({ "decision": "result", "result": 1 }),
            Some(_) => json!({ "decision": "retry" }),
            None => continue,
        };
        api.decide(id, &action, decision).await;
    }
}

#[derive(Clone, Copy)]
struct Subject {
    kind: &'static str,
    name: &'static str,
    /// An event that shows it has taken the long way.
    landmark: &'static str,
    output: &'static str,
    writes: usize,
    tasks: usize,
}

const AGENT: Subject =
    Subject { kind: "agent", name: "test", landmark: "context.compacted", output: "all helped", writes: 3, tasks: 2 };

/// `false` if the task ends within this many commits.
async fn upset_after(commits: usize, subject: Subject, upset: impl AsyncFn(Server, &Mock) -> Server) -> bool {
    let Subject { kind, name, landmark, output, writes, tasks } = subject;
    let (mock, server) = start(CONFIG, model).await;
    fit_fuse(&server.site, commits, &[CHANGES]).await;
    let (id, mut acknowledged) = (server.submit_as(json!({ kind: name, "input": "go" })).await, Vec::new());
    if !blows(&server.site, attend(&server, &mock, &id, &mut acknowledged)).await {
        return false;
    }
    let (server, mut journal) = (upset(server, &mock).await, Vec::new());
    attend(&server, &mock, &id, &mut journal).await;

    assert_eq!(
        mock.runs("pay").len() + mock.runs("refund").len(),
        writes,
        "a write was repeated after {commits} commits"
    );
    assert!(journal.starts_with(&acknowledged), "an event was lost after {commits} commits");
    assert_eq!(journal.last().unwrap().data["output"], output, "after {commits} commits");
    assert!(kinds(&journal).contains(&landmark));
    assert_eq!(server.site.sql("SELECT id FROM tasks").await.len(), tasks, "after {commits} commits");
    true
}

async fn sweep_with_crashes(subject: Subject) {
    sweep(10, async |commits| upset_after(commits, subject, async |server, _| crash(server).await).await).await;
}

#[tokio::test]
async fn an_agent_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    sweep_with_crashes(AGENT).await;
}

#[tokio::test]
async fn a_workflow_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    sweep_with_crashes(Subject { kind: "workflow", name: "flow", landmark: "stage.completed", ..AGENT }).await;
}

#[tokio::test]
async fn a_script_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    let script =
        Subject { name: "coder", landmark: "script.advanced", output: "paid 20", writes: 20, tasks: 1, ..AGENT };
    sweep_with_crashes(script).await;
}

#[tokio::test]
async fn a_question_and_a_credential_lead_to_the_same_answer_and_one_write() {
    let asker =
        Subject { name: "asker", landmark: "action.resolved", output: "bought tea", writes: 1, tasks: 1, ..AGENT };
    sweep_with_crashes(asker).await;
}

#[tokio::test]
async fn a_reload_at_any_commit_changes_nothing() {
    let reload = async |server: Server, _: &Mock| {
        server.post("/v1/reload", json!({})).await.expect(200);
        mend_fuse(&server.site).await;
        server
    };
    sweep(10, async |commits| upset_after(commits, AGENT, reload).await).await;
}

#[tokio::test]
async fn a_backup_from_any_commit_is_restored_to_the_same_answer() {
    let restore = async |server: Server, mock: &Mock| {
        let (old, new) = (server.kill(), Site::new(mock, CONFIG).await);
        mend_fuse(&old).await;
        assert_eq!(old.run(&["backup", "copy.bak"]).await.code, Some(0));
        assert_eq!(new.run(&["restore", old.path("copy.bak").to_str().unwrap()]).await.code, Some(0));
        new.serve().await
    };
    sweep(10, async |commits| upset_after(commits, AGENT, restore).await).await;
}
