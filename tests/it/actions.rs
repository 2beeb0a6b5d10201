//! Approvals and doubtful writes.

use futures_util::future::join_all;

use crate::harness::*;

fn refund(amount: u32) -> (&'static str, Value) {
    ("refund", json!({ "amount": amount }))
}

#[tokio::test]
async fn an_approval_outlives_a_restart_and_its_free_sibling_runs_once() {
    let (mock, server) = start("", one_step(calls([refund(5), ("look", json!({ "id": "a" }))]))).await;
    let (id, task) = server.run("go").await;
    let action = &task["required_actions"][0];
    assert_eq!([&task["status"], &action["type"], &action["tool"]], ["waiting", "approval", "refund"]);
    assert_eq!(mock.tools_run(), ["look"]);

    let server = server.kill().serve().await;
    assert_eq!(server.task(&id).await, task);
    server.approve(&id, action).await.expect(200);
    assert_eq!(server.ended(&id).await["output"], "done");
    assert_eq!(mock.tools_run(), ["look", "refund"]);
    assert_eq!(server.outcomes(&id, 1).await, ["ok", "ok"]);
}

#[tokio::test]
async fn of_twenty_approvals_at_once_one_counts() {
    let (mock, server) = start("", one_step(calls([refund(5)]))).await;
    let (id, task) = server.run("go").await;
    let approve = |_| server.approve(&id, &task["required_actions"][0]);
    let mut statuses: Vec<_> = join_all((0..20).map(approve)).await.iter().map(|response| response.status).collect();
    statuses.sort();
    assert_eq!(statuses, [&[200][..], &[409; 19]].concat());
    server.ended(&id).await;
    assert_eq!(mock.tools_run(), ["refund"]);
}

#[tokio::test]
async fn each_decision_reaches_its_own_call() {
    let (mock, server) = start("", one_step(calls([refund(1), refund(2)]))).await;
    let (id, task) = server.run("go").await;
    let actions = &task["required_actions"];
    let left = server.approve(&id, &actions[1]).await.expect(200);
    assert_eq!(left["required_actions"], json!([actions[0]]));
    server.decide(&id, &actions[0], json!({ "decision": "deny", "reason": "太多了" })).await.expect(200);
    server.ended(&id).await;
    assert_eq!(mock.runs("refund").iter().map(|run| &run.arguments["amount"]).collect::<Vec<_>>(), [2]);
    assert_eq!(server.outcomes(&id, 1).await, ["error denied", "ok"]);
    assert_eq!(mock.asks()[1].results[0]["error"]["message"], "a person denied the call: 太多了");
}

#[tokio::test]
async fn a_bad_decision_leaves_the_action_open_and_an_edit_is_what_runs() {
    let (mock, server) = start("", one_step(calls([refund(500)]))).await;
    let (id, task) = server.run("go").await;
    let action = &task["required_actions"][0];
    for (decision, cause) in [
        (json!({ "decision": "retry" }), "decision"),
        (json!({ "decision": "expired" }), "decision"),
        (json!({ "decision": "approve", "arguments": { "amount": "lots" } }), "/amount"),
        (json!({ "decision": "deny", "arguments": { "amount": 1 } }), "arguments"),
    ] {
        server.decide(&id, action, decision).await.assert_error(400, "invalid_request", cause);
    }
    server.decide(&id, &json!({ "id": "other" }), json!({ "decision": "deny" })).await.assert_error(
        404,
        "not_found",
        "other",
    );

    server.decide(&id, action, json!({ "decision": "approve", "arguments": { "amount": 50 } })).await.expect(200);
    server.ended(&id).await;
    assert_eq!(mock.runs("refund")[0].arguments, json!({ "amount": 50 }));
    assert_eq!(mock.asks()[1].results[0]["edited_arguments"], json!({ "amount": 50 }));
}

#[tokio::test]
async fn a_write_that_gets_a_5xx_runs_again_only_when_told() {
    let (mock, server) = start("", one_step(calls([("pay", json!({ "status": 502 }))]))).await;
    let mut events = server.stream("go").await;
    let first = events.until("action.required").await;
    let id = first.task_id();
    assert_eq!(first.data["action"]["type"], "in_doubt");
    server.approve(&id, &first.data["action"]).await.assert_error(400, "invalid_request", "retry");
    assert_eq!(mock.runs("pay").len(), 1);

    server.decide(&id, &first.data["action"], json!({ "decision": "retry" })).await.expect(200);
    let second = events.until("action.required").await;
    server
        .decide(&id, &second.data["action"], json!({ "decision": "result", "result": { "receipt": 7 } }))
        .await
        .expect(200);
    events.until("task.completed").await;
    let runs = mock.runs("pay");
    assert_eq!((runs.len(), &runs[0].key), (2, &runs[1].key));
    assert_eq!(mock.asks()[1].last(), &json!({ "receipt": 7 }));
}

#[tokio::test]
async fn an_approval_expires_to_denied_and_a_doubt_to_unknown() {
    let first = calls([("pay", json!({ "status": 500 })), refund(5)]);
    let (mock, server) = start("agents.test.action_timeout_seconds = 1", one_step(first)).await;
    let id = server.submit("go").await;
    assert_eq!(server.ended(&id).await["output"], "done");
    assert_eq!(server.outcomes(&id, 1).await, ["unknown outcome_unknown", "error denied"]);
    assert_eq!(mock.tools_run(), ["pay"]);
}

#[tokio::test]
async fn a_waiting_task_holds_no_worker() {
    let (_mock, server) =
        start("server.workers = 1", |ask| if ask.input == "ask" { calls([refund(5)]) } else { answer("done") }).await;
    assert_eq!(server.run("ask").await.1["status"], "waiting");
    assert_eq!(server.run("chat").await.1["status"], "completed");
}

#[tokio::test]
async fn outside_content_makes_an_if_tainted_tool_ask() {
    let (_mock, server) = start("tools.pay.approval = 'if_tainted'", |ask| match (ask.step, ask.input.as_str()) {
        (1, "outside") => calls([("look", json!({ "id": "a" }))]),
        (1, _) => calls([("calculator", json!({ "expression": "1" }))]),
        (2, _) => calls([("pay", json!({}))]),
        _ => answer("done"),
    })
    .await;
    assert_eq!(server.run("inside").await.1["status"], "completed");
    assert_eq!(server.run("outside").await.1["status"], "waiting");
    let marked = json!({ "agent": "test", "input": "inside", "untrusted": true, "wait": true });
    assert_eq!(server.post("/v1/tasks", marked).await.expect(200)["status"], "waiting");
}

#[tokio::test]
async fn the_inbox_pages_through_every_task() {
    let (_mock, server) = start("", one_step(calls([("refund", json!({ "amount": 1 }))]))).await;
    let ids = [server.run("a").await.0, server.run("b").await.0];
    let first = server.get("/v1/actions?limit=1").await.expect(200);
    let second =
        server.get(&format!("/v1/actions?after={}", first["data"][0]["id"].as_str().unwrap())).await.expect(200);
    assert_eq!([&first["data"][0]["task_id"], &second["data"][0]["task_id"]], [&ids[0], &ids[1]]);
    assert_eq!([&first["has_more"], &second["has_more"]], [true, false]);
    assert_eq!(server.get("/v1/actions?agent=demo").await.expect(200)["data"], json!([]));
}
