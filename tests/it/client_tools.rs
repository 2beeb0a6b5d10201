//! Tools that the caller runs.

use crate::harness::*;

const CLIENT: &str = "
    tools.locate = { type = 'client', description = 'Finds the user.', effect = 'read' }
    tools.print = { type = 'client', description = 'Prints.' }
    agents.test.tools = ['locate', 'print', 'refund']";

#[tokio::test]
async fn the_caller_runs_client_tools_in_any_order_but_cannot_approve() {
    let first = calls([
        ("print", json!({ "n": 1 })),
        ("print", json!({ "n": 2 })),
        ("refund", json!({ "amount": 1 })),
        ("print", json!({ "n": 3 })),
    ]);
    let (mock, server) = start(CLIENT, one_step(first)).await;
    let (caller, approver) = (server.keyed("default", &[]).await, server.keyed("default", &["approve"]).await);
    let (id, task) = caller.run("go").await;
    let inbox = caller.get("/v1/actions?type=client_tool").await.expect(200)["data"].clone();
    assert_eq!(inbox.as_array().unwrap().len(), 2, "a write waits for the approval before it");
    assert_eq!([&inbox[0]["task_id"], &inbox[0]["agent"], &inbox[0]["tool"]], [&id, "test", "print"]);

    let actions = &task["required_actions"];
    let mut events = caller.events(&id).await;
    caller.decide(&id, &actions[1], json!({ "decision": "deny", "reason": "没纸了" })).await.expect(200);
    caller.decide(&id, &actions[0], json!({ "decision": "result", "result": { "pages": 2 } })).await.expect(200);
    caller.approve(&id, &actions[2]).await.assert_error(403, "forbidden", "approve");
    approver.approve(&id, &actions[2]).await.expect(200);
    events.until("tool.started").await;
    let last = events.until("action.required").await;
    caller.decide(&id, &last.data["action"], json!({ "decision": "result", "result": null })).await.expect(200);
    caller.ended(&id).await;
    assert_eq!(caller.outcomes(&id, 1).await, ["ok", "error client_error", "ok", "ok"]);
    let seen = &mock.asks()[1].results[0];
    assert_eq!([&seen["result"], &seen["untrusted"]], [&json!({ "pages": 2 }), &json!(true)]);
    assert_eq!(caller.get("/v1/actions").await.expect(200), json!({ "data": [], "has_more": false }));
}

#[tokio::test]
async fn a_client_write_that_never_reports_is_unknown() {
    let config = format!("{CLIENT}\nagents.test.action_timeout_seconds = 1");
    let (_mock, server) = start(&config, one_step(calls([("locate", json!({})), ("print", json!({}))]))).await;
    let id = server.submit("go").await;
    server.ended(&id).await;
    assert_eq!(server.outcomes(&id, 1).await, ["error client_timeout", "unknown outcome_unknown"]);
}
