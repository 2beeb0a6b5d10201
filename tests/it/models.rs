//! Retries, fallback, routing, a model's limits, and images.

use futures_util::future::join_all;

use crate::harness::*;

const OTHERS: &str = "
models.spare = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'spare', max_attempts = 2, price = { input = 1, output = 1 } }
models.cheap = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'cheap', price = { input = 0.1, output = 0.1 } }
";

fn models_asked(mock: &Mock) -> Vec<Value> {
    mock.asks().iter().map(|ask| ask.body["model"].clone()).collect()
}

async fn routes(api: &Api, id: &str) -> Vec<String> {
    let route = |step: &Value| format!("{} {}", step["model"].as_str().unwrap(), step["route"].as_str().unwrap());
    api.trace(id).await["steps"].as_array().unwrap().iter().map(route).collect()
}

fn millis(frame: &Frame) -> i64 {
    frame.data["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

#[tokio::test]
async fn retries_wait_for_retry_after_and_spread_out() {
    let busy = Reply::error(429, "slow down").with("retry-after", "1");
    let refused = std::sync::Mutex::new(std::collections::HashSet::new());
    let model =
        move |ask: &Ask| if refused.lock().unwrap().insert(ask.input.clone()) { busy.clone() } else { answer("done") };
    let (_mock, server) = start("", model).await;
    let mut delays = std::collections::HashSet::new();
    // A fourth refusal in a row would count as an outage, and hold the others' requests back.
    for events in join_all(["a", "b", "c"].map(|input| server.stream(input))).await {
        let events = events.rest().await;
        assert_eq!(
            kinds(&events[2..]),
            ["model.started", "model.retrying", "model.started", "model.completed", "task.completed"]
        );
        let delay = events[3].data["delay_ms"].as_i64().unwrap();
        assert!((1000..=1250).contains(&delay) && millis(&events[4]) - millis(&events[3]) >= delay - 1);
        delays.insert(delay);
    }
    assert!(delays.len() > 1);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_for_longer_than_another_failure() {
    let (_mock, server) = start("", |ask| Reply::error(429, &ask.input)).await;
    for (message, waits) in
        [("Slow down.", &[5000][..]), ("Try again in 45.5s.", &[45_500]), ("Try again in 9ms.", &[250, 500, 20_000])]
    {
        let id = server.submit(message).await;
        let mut events = server.events(&id).await;
        for &least in waits {
            let delay = events.until("model.retrying").await.data["delay_ms"].as_u64().unwrap();
            assert!((least..=least + 1000).contains(&delay), "{message} {delay}");
        }
        server.cancel(&id).await;
        assert_eq!(server.ended(&id).await["status"], "cancelled");
    }
}

#[tokio::test]
async fn a_providers_structured_output_is_used_and_done_without_if_it_is_refused() {
    let (mock, server) = start("models.main.provider = 'openai'", |ask| match ask.body.get("response_format") {
        Some(_) if ask.input == "old" => Reply::error(400, "'json_schema' is not supported with this model"),
        _ => answer(r#"{"n": 1}"#),
    })
    .await;
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    for input in ["new", "old"] {
        let (_, task) = server.run_with(json!({ "input": input, "output_schema": schema })).await;
        assert_eq!(task["output"], json!({ "n": 1 }));
    }
    let has_format: Vec<_> = mock.asks().iter().map(|ask| ask.body.get("response_format").is_some()).collect();
    assert_eq!(has_format, [true, true, false]);
}

#[tokio::test]
async fn a_stalled_stream_is_timed_out_and_none_of_it_runs() {
    let stalled = calls([("pay", json!({}))]).held_after(1, "never");
    let (mock, server) =
        start(
            "models.main.stall_timeout_seconds = 1",
            move |ask| if ask.serial == 0 { stalled.clone() } else { answer("done") },
        )
        .await;
    let mut events = server.stream("go").await;
    assert_eq!(events.until("model.retrying").await.data["error"]["code"], "model_timeout");
    assert_eq!(events.until("task.completed").await.data["output"], "done");
    assert_eq!(mock.tools_run(), [""; 0]);
}

#[tokio::test]
async fn a_failing_model_gives_way_to_the_next_and_is_tried_last_from_then_on() {
    let (mock, server) = start(&format!("{OTHERS}agents.test.fallback_models = ['spare']"), |ask| {
        match (ask.body["model"].as_str().unwrap(), ask.step) {
            ("mock", 1) | ("spare", 3) => Reply::error(503, "down"),
            (_, 1 | 2) => calls([("look", json!({ "id": ask.step.to_string() }))]),
            _ => answer("done"),
        }
    })
    .await;
    let (id, task) = server.run("go").await;
    assert_eq!(models_asked(&mock), ["mock", "mock", "spare", "spare", "spare", "spare", "mock"]);
    assert_eq!(routes(&server, &id).await, ["spare fallback", "spare fallback", "main routine"]);
    assert_eq!(task["usage"]["cost_micros"], 110 + 110 + 260);
}

#[tokio::test]
async fn only_the_operators_problems_skip_the_fallback() {
    let config = format!("{OTHERS}agents.test.fallback_models = ['spare']");
    for (status, message, code, asked) in [
        (401, "Incorrect API key", "model_unauthorized", 1),
        (402, "Insufficient Balance", "model_no_credit", 1),
        (400, "This model's maximum context length is 8192 tokens", "context_overflow", 2),
        (503, "down", "model_unavailable", 4),
    ] {
        let (mock, server) = start(&config, move |_| Reply::error(status, message)).await;
        let (_, task) = server.run("go").await;
        assert_eq!([&task["stop_reason"], &task["error"]["code"]], ["model_error", code]);
        assert!(task["error"]["message"].as_str().unwrap().contains(message));
        assert_eq!(mock.asks().len(), asked);
    }
}

#[tokio::test]
async fn the_cheap_model_gets_only_routine_steps() {
    let (mock, server) = start(&format!("{OTHERS}agents.test.routine_model = 'cheap'"), |ask| match ask.step {
        1 => calls([("look", json!({ "id": "1" }))]),
        2 => calls([("look", json!({ "id": "2", "status": 404 }))]),
        3 | 4 => calls([("put", json!({ "id": "3" }))]),
        _ => answer("done"),
    })
    .await;
    let (id, _) = server.run("go").await;
    assert_eq!(
        routes(&server, &id).await,
        ["main planning", "cheap routine", "main recovery", "cheap routine", "main forced_answer"]
    );
    assert_eq!(models_asked(&mock), ["mock", "cheap", "mock", "cheap", "mock"]);
}

#[tokio::test]
async fn a_models_limit_queues_tasks_and_lets_a_chat_in_between() {
    let config = "models.main.limits.concurrent = 2\nagents.chat.model = 'main'";
    let (mock, server) = start(config, |ask| answer("done").held(&ask.input)).await;
    let mut ids = vec![server.submit("first").await];
    mock.arrived("first", 1).await;
    for _ in 0..20 {
        ids.push(server.submit("batch").await);
    }
    mock.arrived("batch", 1).await;
    let cancelled = server.submit("cancelled").await;
    server.cancel(&cancelled).await;
    assert_eq!(server.ended(&cancelled).await["status"], "cancelled");
    let chat = server.submit_as(json!({ "agent": "chat", "input": "chat" })).await;
    server.events(&chat).await.until("task.started").await;
    assert_eq!(mock.asks().len(), 2);

    mock.open("batch");
    mock.arrived("chat", 1).await;
    assert!(mock.asks().len() <= 4, "the chat waited for the whole batch");
    mock.open("first");
    mock.open("chat");
    for id in ids {
        assert_eq!(server.ended(&id).await["output"], "done");
    }
}

#[tokio::test]
async fn an_image_reaches_the_model() {
    let (mock, server) = start("", |_| answer("a cat")).await;
    let input = |url| json!([{ "type": "text", "text": "这是什么？" }, { "type": "image", "url": url }]);
    let url = "data:image/png;base64,iVBORw0KGgo=";
    let task =
        server.post("/v1/tasks", json!({ "agent": "test", "input": input(url), "wait": true })).await.expect(200);
    assert_eq!(task["input"], input(url));
    assert_eq!(mock.asks()[0].body["messages"][1]["content"][1]["image_url"]["url"], url);
    let local = server.post("/v1/tasks", json!({ "agent": "test", "input": input("file:///cat.png") })).await;
    local.assert_error(400, "invalid_request", "https://");
}
