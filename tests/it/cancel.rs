//! Cancelling in each state. Every call still gets exactly one result.

use crate::harness::*;

#[tokio::test]
async fn when_queued_it_needs_no_free_worker() {
    let (mock, server) = start("server.workers = 1", |_| answer("done").held("busy")).await;
    let running = server.submit("first").await;
    let queued = server.submit("second").await;
    assert_eq!(server.task(&queued).await["status"], "queued");
    server.cancel(&queued).await;
    assert_eq!(kinds(&server.journal(&queued).await), ["task.created", "task.cancel_requested", "task.cancelled"]);
    mock.open("busy");
    assert_eq!(server.ended(&running).await["status"], "completed");
    assert_eq!(mock.asks().len(), 1);
}

#[tokio::test]
async fn in_a_model_call() {
    let (mock, server) = start("", |_| calls([("pay", json!({}))]).held_after(1, "never")).await;
    let id = server.submit("go").await;
    mock.arrived("never", 1).await;
    server.cancel(&id).await;
    let task = server.ended(&id).await;
    assert_eq!([&task["status"], &task["stop_reason"]], ["cancelled", "cancelled"]);
    assert_eq!(mock.tools_run(), [""; 0]);
}

#[tokio::test]
async fn in_a_read() {
    let first = calls([("look", json!({ "id": "a", "hold": "never" })), ("pay", json!({}))]);
    let (mock, server) = start("", one_step(first)).await;
    let id = server.submit("go").await;
    mock.arrived("never", 1).await;
    server.cancel(&id).await;
    assert_eq!(server.ended(&id).await["status"], "cancelled");
    assert_eq!(server.outcomes(&id, 1).await, ["error cancelled", "error cancelled"]);
    assert_eq!(mock.tools_run(), ["look"]);
}

#[tokio::test]
async fn in_a_write_it_waits_for_the_result() {
    let (mock, server) = start("", one_step(calls([("pay", json!({ "hold": "paying" })), ("put", json!({}))]))).await;
    let id = server.submit("go").await;
    mock.arrived("paying", 1).await;
    server.cancel(&id).await;
    assert_eq!(server.task(&id).await["status"], "running");
    mock.open("paying");
    assert_eq!(server.ended(&id).await["status"], "cancelled");
    assert_eq!(server.outcomes(&id, 1).await, ["ok", "error cancelled"]);
    assert_eq!((mock.tools_run().len(), mock.asks().len()), (1, 1));
}

#[tokio::test]
async fn it_survives_a_crash_and_the_write_closes_as_unknown() {
    let (mock, server) = start("", one_step(calls([("pay", json!({ "hold": "never" }))]))).await;
    let id = server.submit("go").await;
    mock.arrived("never", 1).await;
    server.cancel(&id).await;
    let server = server.kill().serve().await;
    let task = server.ended(&id).await;
    assert_eq!([&task["status"], &task["unknown_calls"][0]["tool"]], ["cancelled", "pay"]);
    assert_eq!(server.outcomes(&id, 1).await, ["unknown outcome_unknown"]);
}

#[tokio::test]
async fn while_waiting_nothing_stays_pending() {
    let (mock, server) = start("", one_step(calls([("refund", json!({ "amount": 5 }))]))).await;
    let (id, task) = server.run("go").await;
    server.cancel(&id).await;
    let late = server.approve(&id, &task["required_actions"][0]).await;
    late.assert_error(409, "action_closed", "cancelled");
    let task = server.ended(&id).await;
    assert_eq!((&task["status"], &task["required_actions"]), (&json!("cancelled"), &json!([])));
    assert_eq!(server.outcomes(&id, 1).await, ["error cancelled"]);
    assert_eq!(mock.tools_run(), [""; 0]);
}

#[tokio::test]
async fn an_ended_task_stays_as_it_is() {
    let (_mock, server) = start("", |_| answer("done")).await;
    let (id, task) = server.run("go").await;
    server.cancel(&id).await;
    assert_eq!(server.task(&id).await, task);
}

#[tokio::test]
async fn racing_with_the_loop_leaves_a_whole_journal() {
    let (mock, server) = start("", errand).await;
    let mut writes = 0;
    for events_read in 1..=16 {
        let mut events = server.stream("free").await;
        let id = events.next().await.unwrap().task_id();
        for _ in 1..events_read {
            events.next().await;
        }
        server.cancel(&id).await;
        let journal = server.journal(&id).await;
        let asked: usize = journal.iter().filter_map(|event| event.data["tool_calls"].as_array()).map(Vec::len).sum();
        let results: Vec<_> = journal.iter().filter(|event| event.kind == "tool.completed").collect();
        assert_eq!(results.len(), asked);
        writes += results.iter().filter(|it| it.data["tool"] == "pay" && it.data["envelope"]["status"] == "ok").count();
    }
    assert_eq!(mock.runs("pay").len(), writes);
}
