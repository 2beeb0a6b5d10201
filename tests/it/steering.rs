//! A message that comes while a write has yet to run.

use crate::harness::*;

const TEAM: &str = "agents.test.tools = ['helper', 'refund']
tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }";

/// Asks for a refund, and does with each message what a sensible model would.
fn clerk(ask: &Ask) -> Reply {
    let is_aside = ask.results.last().is_some_and(|result| result["status"] == "waiting");
    let refund = |amount: u32| calls([("refund", json!({ "amount": amount }))]);
    match (*ask.said_by("user").last().unwrap(), is_aside) {
        ("lead", _) if ask.step == 1 => calls([("helper", json!({ "input": "refund" }))]),
        ("refund", _) if ask.step == 1 => refund(100),
        ("any news?", true) => answer("Not yet."),
        ("and now?", true) => refund(100),
        ("I have changed my mind", true) => answer("WITHDRAW"),
        ("make it 50", _) => refund(50),
        ("hello?", true) => Reply::error(500, "down"),
        _ => answer("ok"),
    }
}

async fn steer(api: &Api, id: &str, input: &str) {
    api.post(&format!("/v1/tasks/{id}/messages"), json!({ "input": input })).await.expect(202);
}

#[tokio::test]
async fn a_question_is_answered_and_the_approval_keeps_its_place() {
    for (question, reply) in [("any news?", "Not yet."), ("and now?", "That is still waiting for approval.")] {
        let (mock, server) = start("", clerk).await;
        let (id, task) = server.run("refund").await;
        server.run("refund").await;
        let inbox = server.get("/v1/actions").await.expect(200);
        steer(&server, &id, question).await;
        assert_eq!(server.events(&id).await.until("message.answered").await.data["content"], reply);

        let server = server.kill().serve().await;
        assert_eq!(server.get("/v1/actions").await.expect(200), inbox);
        server.approve(&id, &task["required_actions"][0]).await.expect(200);
        let task = server.ended(&id).await;
        assert_eq!((&task["output"], mock.runs("refund").len()), (&json!("ok"), 1));
        assert_eq!([&task["usage"]["steps"], &task["usage"]["prompt_tokens"]], [2, 300]);
    }
}

#[tokio::test]
async fn a_refusal_withdraws_the_call_and_so_does_any_doubt() {
    let (mock, server) = start(TEAM, clerk).await;
    for input in ["refund", "lead"] {
        for message in ["No, do not pay.", "先别退款", "I have changed my mind", "hello?"] {
            let id = server.submit(input).await;
            let action = server.action(&id).await;
            steer(&server, &id, message).await;
            assert_eq!(server.ended(&id).await["output"], "ok", "{input}: {message}");
            assert_eq!(mock.asks().pop().unwrap().said_by("user"), [input, message]);
            assert_eq!(server.approve(&id, &action).await.status, 409);
        }
    }
    assert!(mock.tools_run().is_empty());
}

#[tokio::test]
async fn a_change_of_plan_asks_anew() {
    let (mock, server) = start("", clerk).await;
    let (id, _) = server.run("refund").await;
    steer(&server, &id, "make it 50").await;
    let mut events = server.events(&id).await;
    assert_eq!(events.until("tool.completed").await.data["envelope"]["error"]["code"], "cancelled");
    let action = &events.until("action.required").await.data["action"];
    assert_eq!((&action["arguments"], mock.tools_run().len()), (&json!({ "amount": 50 }), 0));
}

#[tokio::test]
async fn a_write_that_was_planned_without_the_message_does_not_run() {
    let first = calls([("pay", json!({})), ("look", json!({ "id": "a" }))]).held("thinking");
    let (mock, server) = start("agents.test.max_steps = 1", one_step(first)).await;
    let id = server.submit("pay").await;
    mock.arrived("thinking", 1).await;
    steer(&server, &id, "to Bob, I mean").await;
    mock.open("thinking");
    assert_eq!(server.ended(&id).await["status"], "completed");
    assert_eq!(server.outcomes(&id, 1).await, ["error superseded", "ok"]);
    assert_eq!(mock.tools_run(), ["look"]);
}

#[tokio::test]
async fn an_approval_in_a_child_waits_for_the_parents_verdict_on_a_message() {
    let model = |ask: &Ask| match ask.results.last().is_some_and(|result| result["status"] == "waiting") {
        true => clerk(ask).held("verdict"),
        false => clerk(ask),
    };
    for (message, status, refunds) in [("I have changed my mind", 409, 0), ("any news?", 200, 1)] {
        let (mock, server) = start(TEAM, model).await;
        let (id, task) = server.run("lead").await;
        steer(&server, &id, message).await;
        mock.arrived("verdict", 1).await;
        let mut approval = std::pin::pin!(server.approve(&id, &task["required_actions"][0]));
        assert!(tokio::time::timeout(std::time::Duration::from_millis(300), &mut approval).await.is_err());
        mock.open("verdict");
        assert_eq!(approval.await.status, status);
        server.ended(&id).await;
        assert_eq!(mock.runs("refund").len(), refunds);
    }
}
