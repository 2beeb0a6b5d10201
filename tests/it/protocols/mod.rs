//! Agents through OpenAI's API, MCP, AG-UI and A2A.

mod a2a;
mod handoffs;

use crate::harness::*;

const CONFIG: &str = "agents.test = { tools = ['calculator', 'refund', 'update_plan'], client_tools = true }
[workflows.flow]
parameters = { type = 'object', required = ['n'], properties.n.type = 'number' }
stages = [{ id = 'a', tool = 'calculator', arguments.expression = '{{ input.n }} * 2' }]
output.double = '{{ stages.a.result | int }}'";

/// Does what the first word of the user's latest message says.
fn model() -> impl Fn(&Ask) -> Reply {
    let has_stumbled = std::sync::atomic::AtomicBool::new(false);
    move |ask| {
        let said = ask.said_by("user");
        let has_result = ask.body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool";
        match (said.last().unwrap().split(' ').next().unwrap(), has_result) {
            ("calculate", false) => calls([("calculator", json!({ "expression": "6 * 7" }))]),
            ("calculate", true) => answer(&format!("答案 is {} exactly", ask.last().as_str().unwrap())),
            ("stumble", _) if !has_stumbled.swap(true, std::sync::atomic::Ordering::Relaxed) => {
                let chunk = json!({ "choices": [{ "index": 0, "delta": { "content": "Half a " } }] });
                Reply::raw(200, "text/event-stream", [format!("data: {chunk}\n\n").into()])
            }
            ("stumble", _) => answer("答案 is 42 exactly"),
            ("locate", false) => calls([("locate", json!({}))]),
            ("locate", true) => answer(&format!("You are in {}", ask.last().as_str().unwrap())),
            ("refund", false) => calls([("refund", json!({ "amount": 5 }))]),
            ("refund", true) => answer(if ask.last().is_null() { "Not refunded" } else { "Refunded" }),
            ("plan", false) => calls([("update_plan", json!({ "todo": ["查订单"] }))]),
            ("json", _) => answer("```json\n{\"total\": 42}\n```"),
            ("history", _) => answer(&said.join(" ")),
            ("transfer", _) if let Some(tool) = ask.tools().iter().find(|name| name.starts_with("transfer_to")) => {
                calls([(tool.as_str(), json!({}))])
            }
            (_, _) if ask.instructions().contains("You are billing") => answer(r#"{"total": 42}"#),
            ("total", _) if ask.results.is_empty() && ask.tools().contains(&"locate".into()) => {
                calls([("locate", json!({}))])
            }
            _ if ask.tools().contains(&"Answer".into()) => calls([("Answer", json!({ "total": 42 }))]),
            ("fail", _) => Reply::error(400, "refused"),
            ("slow", _) => answer("Slowly now").held_after(1, "never"),
            _ => answer("done"),
        }
    }
}

async fn keyed_server() -> (Mock, Server, String) {
    let (mock, server) = start(CONFIG, model()).await;
    let key = server.site.key("default", &["admin"]).await;
    (mock, server, key)
}

macro_rules! official_clients {
    ($($name:ident: $script:literal,)*) => {$(
        #[tokio::test]
        #[ignore = "needs the outside clients that .ci/clients/setup installs"]
        async fn $name() {
            let (_mock, server, key) = keyed_server().await;
            assert_eq!(server.site.client($script, &[&server.url, &key]).await, "passed\n");
        }
    )*};
}
official_clients! {
    the_openai_sdk_works_unchanged: "drive_openai.py",
    the_openai_agents_sdk_hands_off: "drive_agents.py",
    langchain_gets_its_structured_answer: "drive_langchain.py",
    the_vercel_ai_sdk_chats_over_several_turns_with_tools: "drive_ai_sdk.mjs",
    the_mcp_sdk_works_unchanged: "drive_mcp.py",
    the_ag_ui_client_works_unchanged: "drive_ag_ui.mjs",
    the_a2a_sdk_works_unchanged: "drive_a2a.py",
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn each_example_in_the_docs_gives_the_demos_answer() {
    let (_mock, server, key) = keyed_server().await;
    let page = include_str!("../../../docs/clients.md").replace("http://localhost:8080", &server.url);
    let examples: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    assert_eq!(examples.len(), 7);
    for (language, code) in examples {
        let printed = server.site.clone().with("KEY", &key).example(language, code).await;
        assert!(printed.contains("78.80 °F"), "{code}\n{printed}");
    }
}

fn chat(messages: Value, fields: Value) -> Value {
    merged(json!({ "model": "test", "messages": messages }), fields)
}

#[tokio::test]
async fn a_chats_history_instructions_and_settings_reach_the_model_under_the_same_version() {
    let (mock, server) = start(CONFIG, model()).await;
    let call = |id| json!({ "id": id, "type": "function", "function": { "name": "other", "arguments": "{broken" } });
    let messages = json!([
        { "role": "system", "content": "用中文回答" },
        { "role": "assistant", "content": "How can I help?" },
        { "role": "user", "content": [{ "type": "text", "text": "look" }] },
        { "role": "assistant", "content": null, "tool_calls": [call("a"), call("unanswered")] },
        { "role": "tool", "tool_call_id": "a", "content": "{\"n\": 1}" },
    ]);
    let fields = json!({ "temperature": 0.2, "max_tokens": 99, "seed": 7, "n": 1, "store": false, "stop": null });
    let reply = server.with("dalsegno-user", "%E5%BC%A0").post("/v1/chat/completions", chat(messages, fields)).await;
    let task = server.task(reply.headers["dalsegno-task"].to_str().unwrap()).await;
    assert_eq!([&reply.body["choices"][0]["message"]["content"], &task["user"]], ["done", "张"]);
    assert_eq!(task["agent_version"], server.get("/v1/agents/test").await.expect(200)["version"]);

    let ask = &mock.asks()[0];
    let most = ask.body.get("max_tokens").or(ask.body.get("max_completion_tokens")).unwrap();
    assert_eq!([&ask.body["temperature"], &ask.body["seed"], most], [&json!(0.2), &json!(7), &json!(99)]);
    assert!(ask.said_by("system")[0].contains("Serve the test.") && ask.instructions().ends_with("用中文回答\n"));
    assert_eq!((ask.results.len(), ask.last(), &ask.results[0]["untrusted"]), (1, &json!({ "n": 1 }), &json!(true)));
}

#[tokio::test]
async fn a_callers_function_survives_a_restart_and_never_stands_in_for_a_tool_of_the_server() {
    let (_mock, server) = start(CONFIG, model()).await;
    let tools = |name| json!({ "tools": [{ "type": "function", "function": { "name": name } }] });
    let mut messages = vec![json!({ "role": "user", "content": "locate" })];
    let asked = server.post("/v1/chat/completions", chat(json!(messages), tools("locate"))).await.expect(200);
    let message = &asked["choices"][0]["message"];
    messages.extend([
        message.clone(),
        json!({ "role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "成都" }),
    ]);
    let server = server.kill().serve().await;
    let done = server.post("/v1/chat/completions", chat(json!(messages), tools("locate"))).await.expect(200);
    assert_eq!(
        (&done["choices"][0]["message"]["content"], &done["task_id"]),
        (&json!("You are in 成都"), &asked["task_id"])
    );
    messages[2]["content"] = "北京".into();
    server.post("/v1/chat/completions", chat(json!(messages), tools("locate"))).await.assert_error(
        409,
        "action_closed",
        "already",
    );

    let hello = json!([{ "role": "user", "content": "hello" }]);
    let clash = server.post("/v1/chat/completions", chat(hello.clone(), tools("refund"))).await;
    clash.assert_error(400, "invalid_request", "a name of its own");
    let mut closed = chat(hello, tools("locate"));
    closed["model"] = "demo".into();
    let refused = server.post("/v1/chat/completions", closed).await;
    refused.assert_error(400, "invalid_request", "client_tools");
    assert_eq!(
        (&refused.body["error"]["param"], &refused.headers["x-should-retry"].to_str().unwrap()),
        (&json!("tools"), &"false")
    );
}

#[tokio::test]
async fn every_protocol_keeps_to_keys_scopes_and_tenants() {
    let (mock, server) = start(&CONFIG.replace("client_tools", "tenants = ['*'], client_tools"), model()).await;
    let (owner, rival) = (server.keyed("acme", &[]).await, server.keyed("rival", &["admin"]).await);
    let reader = server.keyed("acme", &["read"]).await;
    let waiting = owner.post("/v1/responses", json!({ "model": "test", "input": "refund" })).await.expect(200);
    let (response, action) =
        (format!("/v1/responses/{}", waiting["id"].as_str().unwrap()), &waiting["required_actions"][0]["id"]);
    let rpc = |method, params| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let said = json!([{ "id": "1", "role": "user", "content": "hello" }]);
    let approval = json!({ "messageId": "1", "role": "ROLE_USER", "taskId": waiting["task_id"], "parts": [{ "text": "approve" }] });
    let resume = json!([{ "interruptId": action, "status": "resolved", "payload": { "approved": true } }]);
    let (by_a2a, by_ag_ui) = (
        ("/a2a/test", rpc("SendMessage", json!({ "message": approval }))),
        ("/v1/agents/test/ag-ui", json!({ "threadId": "t", "runId": "r", "messages": said, "resume": resume })),
    );

    for (path, body) in [
        ("/v1/chat/completions", chat(said.clone(), json!({}))),
        ("/v1/responses", json!({ "model": "test", "input": "hello" })),
        (&format!("{response}/cancel"), json!({})),
        ("/mcp", rpc("tools/list", json!({}))),
        ("/v1/agents/test/ag-ui", json!({ "threadId": "t", "runId": "r", "messages": said })),
        ("/a2a/test", rpc("CancelTask", json!({ "id": waiting["task_id"] }))),
    ] {
        server.post(path, body.clone()).await.assert_error(401, "unauthorized", "Bearer");
        reader.post(path, body).await.assert_error(403, "forbidden", "run");
    }
    for (path, body) in [by_a2a.clone(), by_ag_ui.clone()] {
        owner.post(path, body).await.assert_error(403, "forbidden", "approve");
    }
    rival.get(&response).await.assert_error(404, "not_found", "there is no");
    rival.post(&format!("{response}/cancel"), json!({})).await.assert_error(404, "not_found", "there is no");
    let after = json!({ "model": "test", "input": "history", "previous_response_id": waiting["id"] });
    rival.post("/v1/responses", after.clone()).await.assert_error(404, "not_found", "there is no");
    owner.post("/v1/responses", after).await.assert_error(400, "invalid_request", "has not ended");
    rival.post(by_ag_ui.0, by_ag_ui.1).await.assert_error(404, "not_found", "action");
    assert_eq!(rival.post(by_a2a.0, by_a2a.1).await.expect(200)["error"]["code"], -32001);
    assert_eq!(
        (owner.get(&response).await.expect(200)["status"].clone(), mock.tools_run().len()),
        (json!("incomplete"), 0)
    );
}

#[tokio::test]
async fn an_sdks_retry_joins_the_task_of_its_first_attempt() {
    let (mock, server) = start(CONFIG, |_| answer("done").held("slow")).await;
    let send = async |count: &str| {
        let (api, request) = (server.with("x-stainless-retry-count", count), json!({ "model": "test", "input": "go" }));
        api.post("/v1/responses", request).await.expect(200)["task_id"].clone()
    };
    tokio::select! {
        _ = send("0") => unreachable!(),
        () = mock.arrived("slow", 1) => mock.open("slow"),
    }
    let retried = send("1").await;
    assert_eq!(mock.asks().len(), 1);
    assert_ne!(send("0").await, retried);
}

#[tokio::test]
async fn results_may_come_one_at_a_time_and_with_a_message_but_not_for_another_agent() {
    let first = calls([("locate", json!({ "who": "a" })), ("locate", json!({ "who": "b" }))]);
    let (mock, server) = start(CONFIG, one_step(first)).await;
    let tools = json!([{ "type": "function", "name": "locate" }]);
    let send = async |model: &str, input: Value| {
        server.post("/v1/responses", json!({ "model": model, "input": input, "tools": tools })).await
    };
    let asked = send("test", json!("go")).await.expect(200);
    let output = |at: usize| json!({ "type": "function_call_output", "call_id": asked["output"][at]["call_id"], "output": "here" });
    send("flow", json!("go")).await.assert_error(400, "invalid_request", "model: `flow` is a workflow");
    let to_other = json!({ "model": "demo", "input": [output(1)] });
    server.post("/v1/responses", to_other).await.assert_error(400, "invalid_request", "model: cannot change");

    assert_eq!(send("test", json!([output(1)])).await.expect(200)["output"], json!([asked["output"][0]]));
    let done = send("test", json!([output(0), { "role": "user", "content": "be brief" }])).await.expect(200);
    assert_eq!((&done["output"][0]["content"][0]["text"], &done["task_id"]), (&json!("done"), &asked["task_id"]));
    assert_eq!(mock.asks()[1].said_by("user"), ["go", "be brief"]);
    assert_eq!(server.post("/v1/backtests", json!({})).await.expect(200)["skipped"], 1);
}

#[tokio::test]
async fn an_a2a_message_that_is_sent_again_approves_nothing_more() {
    let refund = |amount| calls([("refund", json!({ "amount": amount }))]);
    let (mock, server) = start(CONFIG, steps([refund(1), refund(1000)])).await;
    let send = async |agent: &str, mut message: Value| {
        message["role"] = "ROLE_USER".into();
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message } });
        server.post(&format!("/a2a/{agent}"), request).await.expect(200)
    };
    let task = send("test", json!({ "messageId": "1", "parts": [{ "text": "go" }] })).await["result"]["task"].clone();
    for _ in 0..2 {
        let reply =
            send("test", json!({ "messageId": "2", "taskId": task["id"], "parts": [{ "text": "approve" }] })).await;
        assert_eq!(
            (&reply["result"]["task"]["status"]["state"], mock.runs("refund").len()),
            (&task["status"]["state"], 1)
        );
    }
    let beside =
        send("test", json!({ "messageId": "3", "contextId": task["contextId"], "parts": [{ "text": "and?" }] })).await;
    assert!(beside["error"]["message"].as_str().unwrap().contains(task["id"].as_str().unwrap()), "{beside}");

    let data = json!({ "messageId": "4", "parts": [{ "data": { "n": 21.0 } }] });
    let [first, again] =
        [send("flow", data.clone()).await, send("flow", data).await].map(|it| it["result"]["task"]["id"].clone());
    assert_eq!(
        (server.task(first.as_str().unwrap()).await["input"].to_string(), &again),
        (r#"{"n":21}"#.into(), &first)
    );
}

#[tokio::test]
async fn an_interrupt_is_resumed_only_for_its_own_agent_and_user() {
    let (mock, server) = start(CONFIG, model()).await;
    let (id, task) = server.run_with(json!({ "input": "refund", "user": "ann" })).await;
    let resume = json!([{ "interruptId": task["required_actions"][0]["id"], "status": "resolved", "payload": { "approved": true } }]);
    let run = async |agent: &str, user: &str| {
        let request = json!({ "threadId": "t", "runId": "r", "messages": [], "resume": resume });
        server.with("dalsegno-user", user).post(&format!("/v1/agents/{agent}/ag-ui"), request).await
    };
    run("test", "bob").await.assert_error(400, "invalid_request", "user: cannot change");
    run("demo", "ann").await.assert_error(400, "invalid_request", "model: cannot change");
    run("test", "ann").await.expect(200);
    assert_eq!((server.ended(&id).await["output"].clone(), mock.tools_run().len()), (json!("Refunded"), 1));
}

#[tokio::test]
async fn an_interrupt_that_is_approved_with_an_edit_runs_the_edited_call() {
    let (mock, server) = start(CONFIG, model()).await;
    for name in ["editedArgs", "arguments"] {
        let (id, task) = server.run("refund").await;
        let payload = json!({ "approved": true, name: { "amount": 2 } });
        let resume =
            json!([{ "interruptId": task["required_actions"][0]["id"], "status": "resolved", "payload": payload }]);
        let request = json!({ "threadId": "t", "runId": "r", "messages": [], "resume": resume });
        server.post("/v1/agents/test/ag-ui", request).await.expect(200);
        let started = server.journal(&id).await.into_iter().find(|event| event.data["type"] == "tool.started").unwrap();
        assert_eq!(started.data["arguments"], json!({ "amount": 2 }));
    }
    assert_eq!(mock.runs("refund").len(), 2);
}

#[tokio::test]
async fn an_interrupt_takes_an_answer_or_a_secret() {
    let api = Recorder::start().await;
    let config = format!(
        "agents.test.tools = ['ask_user', 'orders']
         tools.orders = {{ type = 'http', url = '{}', headers.authorization = '{{{{ secrets.shop }}}}', description = 'Reads.', effect = 'read' }}",
        api.url
    );
    let model = steps([calls([("ask_user", json!({ "question": "Which?" }))]), calls([("orders", json!({}))])]);
    let (mock, server) = start(&config, model).await;
    let (id, _) = server.run("go").await;
    for payload in [json!({ "answer": "the red one" }), json!({ "secret": "hush-hush-hush" })] {
        let action = server.task(&id).await["required_actions"][0]["id"].take();
        let resume = json!([{ "interruptId": action, "status": "resolved", "payload": payload }]);
        let request = json!({ "threadId": "t", "runId": "r", "messages": [], "resume": resume });
        server.post("/v1/agents/test/ag-ui", request).await.expect(200);
    }
    assert_eq!(server.ended(&id).await["output"], "done");
    assert_eq!((mock.asks()[1].last(), api.take_tokens()), (&json!("the red one"), vec!["hush-hush-hush".to_owned()]));
    assert!(!server.site.holds("hush-hush").await);
}

#[tokio::test]
async fn an_mcp_client_is_not_told_to_copy_arguments_into_headers() {
    let marked =
        CONFIG.replace("properties.n.type = 'number'", "properties.n = { type = 'integer', x-mcp-header = 'N' }");
    let (_mock, server) = start(&marked, model()).await;
    let client = server.with("accept", "application/json, text/event-stream");
    let listed = client.post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })).await.expect(200);
    assert!(dalsegno_core::json::plain(&listed).contains(r#""n":{"type":"integer"}"#), "{listed}");
}
