//! Tasks that are given their history, their results or their replies.

use crate::harness::*;

#[tokio::test]
async fn recorded_results_stand_in_and_no_write_runs() {
    let look = |id| ("look", json!({ "id": id }));
    let model = one_step(calls([
        look("a"),
        look("a"),
        look("a"),
        look("live"),
        ("refund", json!({ "amount": 5 })),
        ("pay", json!({})),
        look("denied"),
    ]));
    let (mock, server) = start("tools.look.deny = [{ argument = 'id', pattern = 'denied' }]", model).await;
    let results = json!([
        { "tool": "look", "arguments": { "id": "a" }, "error": { "code": "http_busy", "message": "later" } },
        { "tool": "look", "arguments": { "id": "a" }, "result": "second" },
        { "tool": "look", "arguments": { "id": "denied" } },
        { "tool": "refund", "result": "refunded" },
    ]);
    let history = json!([{ "role": "user", "content": "hi" }]);
    let (id, _) = server.run_with(json!({ "recorded": { "results": results }, "history": history })).await;
    let expected = ["error http_busy", "ok", "ok", "ok", "ok", "error not_recorded", "error denied_by_rule"];
    assert_eq!(
        (server.outcomes(&id, 1).await, mock.tools_run()),
        (expected.map(String::from).into(), vec!["look".into()])
    );
    let ask = &mock.asks()[1];
    assert_eq!(
        (ask.said_by("user"), &ask.results[2]["result"], &ask.results[2]["untrusted"]),
        (vec!["hi", "go"], &json!("second"), &json!(true))
    );
}

#[tokio::test]
async fn recorded_replies_reach_nothing_outside_and_cost_nothing() {
    let (mock, server) = start("", |_| answer("live")).await;
    let both = json!([{ "name": "calculator", "arguments": "{'expression': '6*7'}" }, { "name": "look", "arguments": { "id": "a" } }]);
    let first = json!({ "tool_calls": both, "prompt_tokens": 500 });
    let (id, task) = server.run_with(json!({ "recorded": { "replies": [first, { "content": "42" }] } })).await;
    assert_eq!((&task["output"], &task["usage"]["cost_micros"]), (&json!("42"), &json!(1000)));
    assert_eq!(server.outcomes(&id, 1).await, ["ok", "error not_recorded"]);
    assert_eq!(server.run_with(json!({ "recorded": { "replies": [first] } })).await.1["error"]["code"], "not_recorded");
    assert_eq!((mock.asks().len(), mock.tools_run().len()), (0, 0));
    assert_eq!(server.get("/v1/usage").await.expect(200)["data"], json!([]));
}

#[tokio::test]
async fn a_made_up_tool_never_runs_even_under_a_real_ones_name() {
    let (mock, server) = start("", one_step(calls([("pay", json!({}))]))).await;
    let tools = json!([{ "name": "pay", "description": "Made up.", "parameters": { "type": "object" } }]);
    let (id, task) = server.run_with(json!({ "recorded": { "tools": tools, "max_steps": 1 } })).await;
    assert_eq!(
        (&task["stop_reason"], server.outcomes(&id, 1).await),
        (&json!("max_steps"), vec!["error not_recorded".into()])
    );
    assert_eq!((mock.asks()[0].body["tools"].as_array().unwrap().len(), mock.tools_run().len()), (1, 0));

    for (fields, cause) in [
        (json!({ "recorded": {}, "thread_id": "t" }), "thread_id"),
        (json!({ "history": [{ "role": "assistant", "content": "x" }] }), "begin with the user"),
        (json!({ "recorded": { "tools": [{ "name": "a.b", "description": "", "parameters": {} }] } }), "a.b"),
    ] {
        let mut request = fields;
        (request["agent"], request["input"]) = (json!("test"), json!("go"));
        server.post("/v1/tasks", request).await.assert_error(400, "invalid_request", cause);
    }
}

#[tokio::test]
async fn a_recorded_error_may_invite_a_retry_and_numbers_match_at_any_depth() {
    let call = || calls([("put", json!({ "order": { "n": 100.0 } }))]);
    let (_mock, server) = start("", steps([call(), call()])).await;
    let results = json!([
        { "tool": "put", "error": { "code": "http_busy", "message": "later" }, "next": "retry" },
        { "tool": "put", "arguments": { "order": { "n": 100 } }, "result": "stored" },
    ]);
    let (id, task) = server.run_with(json!({ "recorded": { "results": results } })).await;
    assert_eq!((&task["stop_reason"], server.outcomes(&id, 2).await), (&json!("answered"), vec!["ok".into()]));
}
