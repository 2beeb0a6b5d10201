//! Logs, metrics and spans.

use axum::{Json, Router, routing::post};
use tokio::sync::mpsc;

use crate::harness::*;

fn busy(ask: &Ask) -> Reply {
    match (ask.input.as_str(), ask.serial) {
        ("hold", _) => answer("never").held("never"),
        (_, 0) => Reply::error(503, "private overload"),
        (_, 1) => calls([
            ("look", json!({ "id": "private argument" })),
            ("pay", json!({ "status": 404 })),
            ("private_name", json!({})),
        ]),
        (_, 2) => answer(""),
        _ => answer("private answer"),
    }
}

#[tokio::test]
async fn the_log_has_request_and_task_ids_and_no_content() {
    let mock = Mock::start(busy).await;
    let server = Site::new(&mock, "").await.with("DALSEGNO_LOG", "dalsegno=debug").serve().await;
    let api = server.keyed("default", &[]).await.with("x-request-id", "req-7");
    let created = api
        .post("/v1/tasks", json!({ "agent": "test", "input": "private input", "user": "private", "wait": true }))
        .await;
    assert_eq!(created.headers["x-request-id"], "req-7");
    api.get("/v1/tasks?metadata.private=1").await.expect(200);
    eventually("the log", async || server.site.log().matches("req-7").count() == 2).await;

    let log = server.site.log();
    assert!(!log.contains("private") && !log.contains("dsk_") && !log.contains("sk-test"), "{log}");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).unwrap();
    let (request, ended, id) = (line("request"), line("task ended"), &created.body["id"]);
    assert_eq!(
        [&request["span"]["request_id"], &request["span"]["tenant"], &request["route"]],
        ["req-7", "default", "/v1/tasks"]
    );
    assert_eq!([&request["task_id"], &ended["span"]["task_id"]], [id, id]);
}

#[tokio::test]
async fn an_error_code_that_a_caller_made_up_becomes_no_label() {
    let (_mock, server) = start("", one_step(calls([("look", json!({ "id": "1" }))]))).await;
    for code in ["private_one", "private_two"] {
        let result = json!({ "tool": "look", "error": { "code": code, "message": "no" } });
        server.run_with(json!({ "recorded": { "results": [result] } })).await;
    }
    let metrics = server.get("/metrics").await.expect(200);
    let errors = metrics.as_str().unwrap().lines().filter(|line| line.starts_with("dalsegno_tool_errors_total"));
    assert_eq!(Vec::from_iter(errors), [r#"dalsegno_tool_errors_total{tool="look",code="(other)"} 2"#]);
}

#[tokio::test]
async fn metrics_count_what_happened() {
    let limits = "spend_limits = [{ period = 'day', tokens = 1_000_000, cost = 0.78 }]";
    let (_mock, server) = start(&format!("server.workers = 1\n{limits}"), busy).await;
    server.run("go").await;
    for _ in 0..3 {
        server.submit("hold").await;
    }
    let metrics = server.get("/metrics").await.expect(200);
    let metrics = metrics.as_str().unwrap();
    for expected in [
        "dalsegno_queue_depth 2",
        "dalsegno_oldest_action_seconds 0",
        r#"dalsegno_agent_tasks_total{tenant="default",agent="test",status="completed"} 1"#,
        r#"dalsegno_agent_cost_micros_total{tenant="default",agent="test"} 780"#,
        r#"dalsegno_model_breaker{model="main",state="closed"} 1"#,
        r#"dalsegno_spend_limit_used_ratio{tenant="default",limit="1",period="day",agent="",per_user="false"} 0.001"#,
        r#"dalsegno_tasks{status="running"} 1"#,
        r#"dalsegno_workers{state="busy"} 1"#,
        r#"dalsegno_task_duration_seconds_count{status="completed",stop_reason="answered"} 1"#,
        r#"dalsegno_model_duration_seconds_count{model="main"} 3"#,
        r#"dalsegno_tokens_total{model="main",kind="prompt"} 300"#,
        r#"dalsegno_cost_micros_total{model="main"} 780"#,
        r#"dalsegno_model_retries_total{model="main",code="model_unavailable"} 1"#,
        r#"dalsegno_tool_errors_total{tool="(unknown)",code="unknown_tool"} 1"#,
        r#"dalsegno_tool_duration_seconds_count{tool="pay",status="error"} 1"#,
        r#"dalsegno_guard_triggers_total{guard="unusable_reply"} 1"#,
        r#"dalsegno_http_request_duration_seconds_count{method="POST",route="/v1/tasks",status="202"} 3"#,
    ] {
        assert!(metrics.lines().any(|line| line == expected), "no `{expected}` in\n{metrics}");
    }
}

#[tokio::test]
async fn metrics_show_how_long_work_has_waited_an_open_breaker_and_the_user_nearest_a_limit() {
    let model = |ask: &Ask| match &*ask.input {
        "hold" => answer("never").held("never"),
        "down" => Reply::error(503, "down"),
        _ => calls([("refund", json!({ "amount": 1 }))]),
    };
    let config = "server.workers = 1\nspend_limits = [{ period = 'month', per_user = true, cost = 0.026 }]";
    let (_mock, server) = start(config, model).await;
    for user in ["ann", "ann", "bob"] {
        server.run_with(json!({ "user": user })).await;
    }
    let value = async |name: &str| {
        let metrics = server.get("/metrics").await.expect(200);
        let line = metrics.as_str().unwrap().lines().find(|line| line.starts_with(&format!("dalsegno_{name}")));
        line.unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    assert_eq!((value("spend_limit_used_ratio").await, value("oldest_queued_task_seconds").await), (0.02, 0.0));
    let held = server.submit("hold").await;
    server.submit("down").await;
    eventually("the ages", async || {
        value("oldest_action_seconds").await >= 1.0 && value("oldest_queued_task_seconds").await >= 1.0
    })
    .await;
    server.cancel(&held).await;
    eventually("the breaker", async || value(r#"model_breaker{model="main",state="open"}"#).await == 1.0).await;
}

#[tokio::test]
async fn the_alert_rules_and_the_dashboard_name_only_metrics_that_exist() {
    let (_mock, server) = start(&Recorder::start().await.as_webhook("ops"), busy).await;
    server.run("go").await;
    server.site.configure("spend_limits = [{ period = 'day', tokens = 1000 }]");
    let before = server.get("/metrics").await.expect(200);
    server.post("/v1/reload", json!({})).await.expect(200);
    let metrics = format!("{before} {}", server.get("/metrics").await.expect(200));
    let used = [include_str!("../../deploy/alerts.yaml"), include_str!("../../deploy/grafana.json")].concat();
    let names = regex::Regex::new(r"dalsegno_\w+").unwrap();
    for name in names.find_iter(&used).map(|name| name.as_str()) {
        assert!(["{", " "].iter().any(|end| metrics.contains(&format!("\\n{name}{end}"))), "there is no {name}");
    }
}

/// Returns its URL, and the spans that it is sent.
async fn collector() -> (String, mpsc::UnboundedReceiver<Value>) {
    let (sender, spans) = mpsc::unbounded_channel();
    let collect = async move |Json(export): Json<Value>| {
        assert!(export["resourceSpans"][0]["resource"].to_string().contains(r#""dalsegno""#));
        let batch = export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
        batch.iter().for_each(|span| sender.send(span.clone()).unwrap());
        "{}"
    };
    (listen(Router::new().route("/v1/traces", post(collect))).await, spans)
}

fn attribute(span: &Value, key: &str) -> Option<String> {
    let found = span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key)?;
    Some(found["value"].as_object()?.values().next()?.to_string().trim_matches('"').to_owned())
}

#[tokio::test]
async fn spans_continue_the_callers_trace_across_a_crash() {
    let (trace_id, caller) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
    let (url, mut received) = collector().await;
    let mock = Mock::start(|ask| if ask.serial == 2 { answer("lost").held("never") } else { busy(ask) }).await;
    let site = Site::new(&mock, "")
        .await
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", &url)
        .with("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    let server = site.serve().await;
    let id = server.with("traceparent", &format!("00-{trace_id}-{caller}-01")).submit("private input").await;
    mock.arrived("never", 1).await;
    let mut server = server.kill().serve().await;
    server.ended(&id).await;
    server.with("traceparent", &format!("00-{trace_id}-{caller}-00")).run("not sampled").await;
    server.signal("TERM");
    assert!(server.exited().await.success());

    let spans: Vec<_> = std::iter::from_fn(|| received.try_recv().ok()).collect();
    let (root, children) = spans.split_last().unwrap();
    assert_eq!([&root["name"], &root["traceId"], &root["parentSpanId"]], ["invoke_agent test", trace_id, caller]);
    assert_eq!(attribute(root, "dalsegno.task.id"), Some(id));
    assert!(children.iter().all(|span| span["traceId"] == trace_id && span["parentSpanId"] == root["spanId"]));
    let told: Vec<_> =
        children.iter().map(|span| (span["name"].as_str().unwrap(), attribute(span, "error.type").is_some())).collect();
    let (chat, failed_chat) = (("chat mock", false), ("chat mock", true));
    assert_eq!(told, [failed_chat, chat, ("execute_tool look", false), ("execute_tool pay", true), failed_chat, chat]);
    let values = ["gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.usage.input_tokens"]
        .map(|key| attribute(&children[1], key).unwrap());
    assert_eq!(values, ["chat", "openai", "100"]);
    assert_eq!(attribute(&children[2], "gen_ai.tool.call.id").unwrap(), mock.runs("look")[0].key);
    assert!(!json!(spans).to_string().contains("private"));
}
