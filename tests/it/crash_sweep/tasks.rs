//! A task with parallel reads, writes, an approval and a child, killed at each commit in turn.
//!
//! A trigger in the database is a fuse: it lets so many changes to tasks through, and refuses the next. The server has
//! then done all that it may do before that commit, and is killed.

use futures_util::future::join_all;

use crate::harness::*;

const CONFIG: &str = "server.lease_seconds = 1
tools.helper = { type = 'agent', agent = 'minion', description = 'Helps.' }
agents.minion = { model = 'main', tools = ['pay'] }
agents.test = { tools = ['look', 'pay', 'refund', 'helper'], context = { max_messages = 8, keep_steps = 1 } }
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
const BLOWN: &str = "the fuse has blown";
const CHANGES: &str = "NEW.seq <> OLD.seq OR NEW.status <> OLD.status OR NEW.mail <> OLD.mail";
const AT_ONCE: usize = 4;

/// It goes by the latest result, since a compaction takes the earlier steps out of view.
fn model(ask: &Ask) -> Reply {
    match (ask.input.as_str(), ask.last_tool()) {
        _ if ask.has_no_tools() => answer("A summary."),
        (_, None) if ask.tools() == ["run_code"] => calls([("run_code", json!({ "code": SCRIPT }))]),
        (_, Some("run_code")) => {
            answer(&ask.last()["value"].as_str().map_or_else(|| ask.results[0].to_string(), String::from))
        }
        ("help", None) => calls([("pay", json!({ "by": "child" }))]),
        ("help", Some(_)) => answer("helped"),
        (_, None) => calls([("look", json!({ "id": "a" })), ("look", json!({ "id": "b" }))]),
        (_, Some("look")) => calls([("pay", json!({ "by": "parent" }))]),
        (_, Some("pay")) => calls([("refund", json!({ "amount": 5 }))]),
        (_, Some("refund")) => calls([("helper", json!({ "input": "help" }))]),
        (_, Some(_)) => answer(&format!("all {}", ask.last().as_str().unwrap())),
    }
}

async fn fit_fuse(site: &Site, commits: usize) {
    let trigger = match site.postgres_url() {
        Some(_) => format!(
            "CREATE FUNCTION burn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 UPDATE fuse SET length = length - 1;
                 IF (SELECT length FROM fuse) < 0 THEN RAISE '{BLOWN}'; END IF;
                 RETURN NULL;
             END $$;
             CREATE TRIGGER burn AFTER UPDATE ON tasks FOR EACH ROW WHEN ({CHANGES}) EXECUTE FUNCTION burn()"
        ),
        None => format!(
            "CREATE TRIGGER burn AFTER UPDATE ON tasks WHEN {CHANGES} BEGIN
                 UPDATE fuse SET length = length - 1;
                 SELECT RAISE(ABORT, '{BLOWN}') FROM fuse WHERE length < 0;
             END"
        ),
    };
    site.execute(&format!("CREATE TABLE fuse AS SELECT {commits} AS length; {trigger}")).await;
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
async fn crash_after(commits: usize, Subject { kind, name, landmark, output, writes, tasks }: Subject) -> bool {
    let (mock, server) = start(CONFIG, model).await;
    fit_fuse(&server.site, commits).await;
    let (id, mut acknowledged) = (server.submit_as(json!({ kind: name, "input": "go" })).await, Vec::new());
    tokio::select! {
        () = attend(&server, &mock, &id, &mut acknowledged) => return false,
        () = eventually("the fuse", async || server.site.log().contains(BLOWN)) => {}
    }
    let site = server.kill();
    site.execute("UPDATE fuse SET length = 1000").await;
    let (server, mut journal) = (site.serve().await, Vec::new());
    attend(&server, &mock, &id, &mut journal).await;

    assert_eq!(
        mock.runs("pay").len() + mock.runs("refund").len(),
        writes,
        "a write was repeated after {commits} commits"
    );
    assert!(journal.starts_with(&acknowledged), "an event was lost after {commits} commits");
    assert_eq!(journal.last().unwrap().data["output"], output, "after {commits} commits");
    assert!(kinds(&journal).contains(&landmark));
    assert_eq!(site.sql("SELECT id FROM tasks").await.len(), tasks, "after {commits} commits");
    true
}

async fn sweep(subject: Subject) {
    let mut crashed = Vec::new();
    while !crashed.contains(&false) {
        let next = crashed.len()..crashed.len() + AT_ONCE;
        crashed.extend(join_all(next.map(|commits| crash_after(commits, subject))).await);
    }
    assert!(crashed.iter().filter(|crashed| **crashed).count() > 12, "{crashed:?}");
}

#[tokio::test]
async fn an_agent_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    sweep(AGENT).await;
}

#[tokio::test]
async fn a_workflow_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    sweep(Subject { kind: "workflow", name: "flow", landmark: "stage.completed", ..AGENT }).await;
}

#[tokio::test]
async fn a_script_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    sweep(Subject { name: "coder", landmark: "script.advanced", output: "paid 20", writes: 20, tasks: 1, ..AGENT })
        .await;
}
