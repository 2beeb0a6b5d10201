//! One task with parallel reads, a write, an approval, a compaction and a child, killed at each commit in turn.
//!
//! A trigger in the database is a fuse: it lets so many changes to tasks through, and refuses the next. The server has
//! then done all that it may do before that commit, and is killed.

use futures_util::future::join_all;

use crate::harness::*;

const CONFIG: &str = "server.lease_seconds = 1
tools.helper = { type = 'agent', agent = 'minion', description = 'Helps.' }
agents.minion = { model = 'main', tools = ['pay'] }
agents.test = { tools = ['look', 'pay', 'refund', 'helper'], context = { max_messages = 8, keep_steps = 1 } }";
const BLOWN: &str = "the fuse has blown";
const CHANGES: &str = "NEW.seq <> OLD.seq OR NEW.status <> OLD.status OR NEW.mail <> OLD.mail";
const AT_ONCE: usize = 4;

/// It goes by the latest result, since a compaction takes the earlier steps out of view.
fn model(ask: &Ask) -> Reply {
    match (ask.input.as_str(), ask.results.last().map(|result| result["source"].as_str().unwrap())) {
        _ if ask.is_aside() => answer("A summary."),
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
            Some(_) if has_run() => json!({ "decision": "result", "result": "done" }),
            Some(_) => json!({ "decision": "retry" }),
            None => continue,
        };
        api.decide(id, &action, decision).await;
    }
}

/// How many writes were sent in all, or `None` if the task ends within this many commits.
async fn crash_after(commits: usize, tampering: &str) -> Option<usize> {
    let (mock, server) = start(CONFIG, model).await;
    fit_fuse(&server.site, commits).await;
    let (id, mut acknowledged) = (server.submit("go").await, Vec::new());
    tokio::select! {
        () = attend(&server, &mock, &id, &mut acknowledged) => return None,
        () = eventually("the fuse", async || server.site.log().contains(BLOWN)) => {}
    }
    let site = server.kill();
    site.execute(&format!("UPDATE fuse SET length = 1000; {tampering}")).await;
    let (server, mut journal) = (site.serve().await, Vec::new());
    attend(&server, &mock, &id, &mut journal).await;

    assert_eq!(journal.last().unwrap().data["output"], "all helped", "after {commits} commits");
    assert!(kinds(&journal).contains(&"context.compacted"));
    assert_eq!(site.sql("SELECT id FROM tasks").await.len(), 2, "after {commits} commits");
    assert!(!tampering.is_empty() || journal.starts_with(&acknowledged), "an event was lost after {commits} commits");
    Some(mock.runs("pay").len() + mock.runs("refund").len())
}

#[tokio::test]
async fn killed_at_every_commit_it_gives_the_same_answer_loses_no_event_and_repeats_no_write() {
    let mut writes = Vec::new();
    while !writes.contains(&None) {
        writes.extend(join_all((writes.len()..writes.len() + AT_ONCE).map(|commits| crash_after(commits, ""))).await);
    }
    let writes: Vec<_> = writes.into_iter().flatten().collect();
    assert!(writes.len() > 15 && writes.iter().all(|count| *count == 3), "{writes:?}");
}

/// Takes away a write's `tool.started` if that is the last event, as if it had not been made durable first.
#[tokio::test]
async fn the_sweep_catches_a_server_that_does_not_record_its_intent_first() {
    let forget_intent = r#"
        DELETE FROM events WHERE (task_id, seq) IN (SELECT id, seq FROM tasks) AND body LIKE '{"type":"tool.started"%"pay"%';
        UPDATE tasks SET seq = (SELECT max(seq) FROM events WHERE task_id = id)"#;
    let mut commits = 0;
    while crash_after(commits, forget_intent).await.expect("no write was repeated") == 3 {
        commits += 1;
    }
}
