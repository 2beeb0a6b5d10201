//! kill -9, and the gentler ways in which a server stops.

use std::collections::HashSet;

use futures_util::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn fifty_tasks_survive_kill_9_and_no_write_runs_twice() {
    let (mock, server) = start("server.workers = 45", errand).await;
    let inputs: Vec<_> = (0..50).map(|number| format!("{} {number}", ["write", "put", "model"][number % 3])).collect();
    let mut ids = Vec::new();
    for input in &inputs {
        ids.push(server.submit(input).await);
    }
    mock.arrived("stuck", 45).await;
    let mut watched = server.events(&ids[2]).await;
    let mut seen = Vec::new();
    while let Some(frame) = watched.next().await.filter(|frame| frame.id.is_some()) {
        seen.push(frame);
    }

    let site = server.kill();
    mock.open("stuck");
    let server = site.serve().await;
    for (input, id) in inputs.iter().zip(&ids).take(45).filter(|(input, _)| input.starts_with("write")) {
        let action = server.action(id).await;
        assert_eq!([&action["type"], &action["tool"], &action["arguments"]["id"]], ["in_doubt", "pay", input]);
        server.decide(id, &action, json!({ "decision": "result", "result": "paid" })).await.expect(200);
    }
    for (input, task) in inputs.iter().zip(join_all(ids.iter().map(|id| server.ended(id))).await) {
        assert_eq!(task["output"], format!("did {input}"));
    }

    let keys = |tool| mock.runs(tool).into_iter().map(|run| run.key).collect::<Vec<_>>();
    for (tool, runs) in [("look", 50), ("pay", 50), ("put", 50 + 15)] {
        assert_eq!((keys(tool).len(), HashSet::<_>::from_iter(keys(tool)).len()), (runs, 50), "{tool}");
    }
    let rest = server.with("last-event-id", &seen.len().to_string()).events(&ids[2]).await.rest().await;
    assert_eq!(kinds(&rest), ["task.resumed", "model.started", "model.completed", "task.completed"]);
    assert_eq!([seen, rest].concat(), server.journal(&ids[2]).await);
    assert_resumable(&server, &ids[0]).await;
}

#[tokio::test]
async fn of_three_calls_the_done_stays_done_the_running_is_in_doubt_and_the_unstarted_runs() {
    let first =
        calls([1, 2, 3].map(|number| ("pay", json!({ "number": number, "hold": (number == 2).then_some("stuck") }))));
    let (mock, server) = start("", one_step(first)).await;
    let id = server.submit("pay three").await;
    mock.arrived("stuck", 1).await;
    let server = server.kill().serve().await;
    let action = server.action(&id).await;
    let numbers = || mock.runs("pay").iter().map(|run| run.arguments["number"].clone()).collect::<Vec<_>>();
    assert_eq!(server.task(&id).await["status"], "waiting");
    assert_eq!(numbers(), [1, 2]);

    server.decide(&id, &action, json!({ "decision": "deny", "reason": "cannot tell" })).await.expect(200);
    let task = server.ended(&id).await;
    assert_eq!(numbers(), [1, 2, 3]);
    assert_eq!(server.outcomes(&id, 1).await, ["ok", "unknown outcome_unknown", "ok"]);
    assert_eq!(task["unknown_calls"][0]["call_id"], action["call_id"]);
}

#[tokio::test]
async fn a_finished_read_is_kept_while_its_sibling_is_run_again() {
    let first = calls([("look", json!({ "id": "stuck", "hold": "stuck" })), ("look", json!({ "id": "quick" }))]);
    let (mock, server) = start("", one_step(first)).await;
    let id = server.stream("go").await.until("tool.completed").await.task_id();
    mock.arrived("stuck", 1).await;
    let site = server.kill();
    mock.open("stuck");
    assert_eq!(site.serve().await.ended(&id).await["output"], "done");
    let runs_of = |id| mock.runs("look").iter().filter(|run| run.arguments["id"] == id).count();
    assert_eq!((runs_of("stuck"), runs_of("quick")), (2, 1));
}

#[tokio::test]
async fn a_task_keeps_its_prompt_but_obeys_stricter_permissions() {
    let first = calls([("look", json!({ "id": "a" })), ("pay", json!({}))]).held("stuck");
    let (mock, server) = start("", one_step(first)).await;
    let id = server.submit("go").await;
    mock.arrived("stuck", 1).await;
    let site = server.kill();
    site.configure("tools.pay.approval = 'always'\nagents.test = { instructions = 'Changed.', tools = ['pay'] }");
    mock.open("stuck");
    let server = site.serve().await;

    assert_eq!(server.events(&id).await.until("action.required").await.data["action"]["type"], "approval");
    assert_eq!(server.outcomes(&id, 1).await, ["error unknown_tool"]);
    assert_eq!(mock.asks()[1].body, mock.asks()[0].body);
    assert_eq!(mock.tools_run(), [""; 0]);
    let newer = server.submit("go").await;
    assert_ne!(server.task(&newer).await["agent_version"], server.task(&id).await["agent_version"]);
}

#[tokio::test]
async fn shutdown_lets_a_write_finish_and_starts_nothing_new() {
    let (mock, mut server) = start("", errand).await;
    let events = server.stream("write").await;
    mock.arrived("stuck", 1).await;
    server.signal("TERM");
    eventually("readiness to end", async || server.get("/readyz").await.status == 503).await;
    server.post("/v1/tasks", json!({"agent": "test", "input": "late"})).await.assert_error(
        503,
        "shutting_down",
        "shutting down",
    );
    mock.open("stuck");
    let before = events.rest().await;
    assert!(server.exited().await.success());
    assert_eq!(before.last().unwrap().kind, "tool.completed");
    assert_eq!(mock.asks().len(), 2);

    assert_eq!(server.kill().serve().await.ended(&before[0].task_id()).await["output"], "did write");
    assert_eq!(mock.tools_run(), ["look", "pay", "put"]);
}

#[tokio::test]
async fn shutdown_does_not_wait_for_ever() {
    let (mock, mut server) = start("server.shutdown_seconds = 0", errand).await;
    let (asking, writing) = (server.submit("model").await, server.submit("write").await);
    mock.arrived("stuck", 2).await;
    server.signal("TERM");
    assert!(server.exited().await.success());
    mock.open("stuck");
    let server = server.kill().serve().await;
    assert_eq!(server.ended(&asking).await["output"], "did model");
    assert_eq!(server.task(&writing).await["required_actions"][0]["type"], "in_doubt");
}

#[tokio::test]
async fn a_call_never_gets_the_key_of_a_read_that_a_crash_left_no_trace_of() {
    let (mock, server) = start("", |ask| match ask.serial {
        0 => calls([("look", json!({ "id": "a", "hold": "read" }))]),
        1 => calls([("pay", json!({}))]),
        _ => answer("done"),
    })
    .await;
    let id = server.submit("go").await;
    mock.arrived("read", 1).await;
    let site = server.kill();
    // As if the crash had come before the reply was durable, which a read does not wait for.
    site.execute("DELETE FROM events WHERE seq > 3; UPDATE tasks SET seq = 3").await;
    assert_eq!(site.serve().await.ended(&id).await["output"], "done");
    assert_ne!(mock.runs("pay")[0].key, mock.runs("look")[0].key);
}
