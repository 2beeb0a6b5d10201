//! A caller that changes its instructions or tools half-way, or forces a call.

use super::*;

const PATH: &str = "/v1/chat/completions";

fn functions(names: &[&str]) -> Value {
    names.iter().map(|name| json!({ "type": "function", "function": { "name": name } })).collect()
}

/// The messages that follow a reply: itself, and a result for its one call.
fn answered(reply: &Value) -> [Value; 2] {
    let message = &reply["choices"][0]["message"];
    [message.clone(), json!({ "role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "转接成功" })]
}

/// Pays, hands off, and tries to pay again.
fn triage(ask: &Ask) -> Reply {
    match (ask.instructions().contains("You are billing"), ask.results.len()) {
        (false, 0) | (true, 2) => calls([("pay", json!({ "amount": 60 + ask.results.len() }))]),
        (false, _) => calls([("transfer", json!({}))]),
        (true, _) => answer("done"),
    }
}

#[tokio::test]
async fn a_handoff_brings_new_instructions_and_tools_and_keeps_what_was_done_and_its_sums() {
    let config = "agents.test.client_tools = true\ntools.pay.approve_when = [{ argument = 'amount', above = 100 }]";
    let (mock, server) = start(config, triage).await;
    let user = json!({ "role": "user", "content": "Pay my bill" });
    let first = server
        .post(PATH, chat(json!([user]), json!({ "tools": functions(&["transfer"]), "user": "ann" })))
        .await
        .expect(200);
    let [call, result] = answered(&first);
    let messages = json!([{ "role": "system", "content": "You are billing." }, user, call, result]);
    let task_id = first["task_id"].as_str().unwrap();

    let clash = server.post(PATH, chat(messages.clone(), json!({ "tools": functions(&["refund"]) }))).await;
    clash.assert_error(400, "invalid_request", "a name of its own");
    let other_user = server.post(PATH, chat(messages.clone(), json!({ "user": "bob" }))).await;
    other_user.assert_error(400, "invalid_request", "user");
    assert_eq!(server.task(task_id).await["status"], "waiting");

    let server = server.kill().serve().await;
    let request = chat(messages, json!({ "tools": functions(&["invoice"]) }));
    let second = server.post(PATH, request.clone()).await.expect(200);
    assert_eq!((&second["required_actions"][0]["tool"], mock.runs("pay").len()), (&json!("pay"), 1));
    let ask = mock.asks().pop().unwrap();
    assert!(ask.tools().contains(&"invoice".into()) && !ask.tools().contains(&"transfer".into()));
    assert_eq!((&ask.results[0]["status"], ask.last()), (&json!("ok"), &json!("转接成功")));
    assert_eq!(server.task(second["task_id"].as_str().unwrap()).await["user"], "ann");
    assert_eq!(server.task(task_id).await["status"], "cancelled");
    assert_eq!(server.post(PATH, request).await.expect(200)["task_id"], second["task_id"]);
}

#[tokio::test]
async fn a_forced_call_takes_the_place_of_the_answer_and_leaves_nothing_waiting() {
    let model = |ask: &Ask| match ask.serial {
        0 => calls([("calculator", json!({ "expression": "6 * 7" }))]),
        2 => calls([("Answer", json!({ "total": 42 }))]),
        _ => answer("It is 42."),
    };
    let (mock, server) = start(CONFIG, model).await;
    let (user, tools) = (json!({ "role": "user", "content": "6 * 7?" }), functions(&["Answer", "other"]));
    let force = |name| json!({ "tools": tools, "tool_choice": { "type": "function", "function": { "name": name } } });
    server.post(PATH, chat(json!([user]), force("calculator"))).await.assert_error(
        400,
        "invalid_request",
        "request's `tools`",
    );

    let forced = server.post(PATH, chat(json!([user]), force("Answer"))).await.expect(200);
    let [call, result] = answered(&forced);
    assert_eq!(call["tool_calls"][0]["function"], json!({ "name": "Answer", "arguments": r#"{"total":42}"# }));
    assert!(!mock.asks()[0].tools().contains(&"other".into()));
    assert_eq!(server.task(forced["task_id"].as_str().unwrap()).await["status"], "completed");

    let free = server.post(PATH, chat(json!([user, call, result]), json!({ "tools": tools }))).await.expect(200);
    assert_eq!(free["choices"][0]["message"]["content"], "It is 42.");
    assert_eq!(mock.asks()[3].results[0]["result"], "42", "the agent's own call is still in view");
    let stubborn = server.post(PATH, chat(json!([user]), json!({ "tools": tools, "tool_choice": "required" }))).await;
    stubborn.assert_error(424, "unusable_reply", "Answer, other");
}

#[tokio::test]
async fn a_reference_stands_for_an_earlier_item_of_the_same_tenant() {
    let (mock, server) = start(CONFIG, model()).await;
    let (own, other) = (server.keyed("default", &[]).await, server.keyed("acme", &[]).await);
    let tools = json!([{ "type": "function", "name": "locate" }]);
    let ask = async |api: &Api, agent: &str, input: Value| {
        api.post("/v1/responses", json!({ "model": agent, "input": input, "tools": tools })).await
    };
    let reference = |response: &Value| json!({ "type": "item_reference", "id": response["output"][0]["id"] });
    let user = |text: &str| json!({ "role": "user", "content": text });

    let called = ask(&own, "test", json!("locate")).await.expect(200);
    assert_eq!(called["tools"][0].get("strict"), Some(&Value::Null));
    let output = json!({ "type": "function_call_output", "call_id": called["output"][0]["call_id"], "output": "成都" });
    let told = ask(&own, "test", json!([user("locate"), reference(&called), output])).await.expect(200);
    ask(&own, "test", json!([user("locate"), reference(&called), output, reference(&told), user("thanks")]))
        .await
        .expect(200);
    let last = mock.asks().pop().unwrap();
    assert_eq!((last.last(), last.said_by("assistant").pop()), (&json!("成都"), Some("You are in 成都")));
    for response in [&called, &told] {
        assert_eq!(ask(&other, "demo", json!([reference(response), user("repeat")])).await.status, 404);
    }
}
