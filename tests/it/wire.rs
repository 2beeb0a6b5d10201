//! Replies and arguments as providers and models really send them, through the whole server.

use axum::body::Bytes;
use futures_util::{StreamExt, stream};

use crate::harness::*;

const AGENT: &str = r#"
agents.test.tools = ["ping", "lookup"]
tools.ping = { type = "http", description = "Pings.", url = "${MOCK}/tools/ping", effect = "read" }

[tools.lookup]
type = "http"
description = "Looks up."
url = "${MOCK}/tools/lookup"
effect = "read"
parameters.type = "object"
parameters.required = ["query"]
parameters.properties.query.type = "string"
parameters.properties.limit.type = "integer"
parameters.properties.tags = { type = "array", items.type = "string" }
parameters.properties.exact.type = "boolean"
"#;

fn cases(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each case is a task whose input is the case's name. `first` makes the first reply, and "done" is the next.
async fn play(cases: &[Value], first: impl Fn(&Value) -> Reply, check: impl Fn(&Value, Value, Vec<Ask>, Vec<Value>)) {
    let replies = cases.iter().map(|case| (case["name"].as_str().unwrap().to_owned(), first(case)));
    let unsent = std::sync::Mutex::new(replies.collect::<std::collections::HashMap<_, _>>());
    let (mock, server) =
        start(AGENT, move |ask| unsent.lock().unwrap().remove(&ask.input).unwrap_or(answer("done"))).await;
    let run = async |case: &Value| {
        let name = case["name"].as_str().unwrap();
        let (id, _) = server.run(name).await;
        let asks = mock.asks().into_iter().filter(|ask| ask.input == name).collect();
        let mut runs: Vec<_> = [mock.runs("lookup"), mock.runs("ping")].concat();
        runs.retain(|run| run.key.starts_with(&id));
        runs.sort_by(|a, b| a.key.cmp(&b.key));
        let runs = runs.into_iter().map(|run| json!({ "name": run.tool, "arguments": run.arguments })).collect();
        check(case, server.trace(&id).await, asks, runs);
    };
    assert!(stream::iter(cases).map(run).buffer_unordered(8).count().await >= 45);
}

async fn play_replies(piece_bytes: usize) {
    let first = |case: &Value| {
        let pieces = case["body"].as_str().unwrap().as_bytes().chunks(piece_bytes).map(Bytes::copy_from_slice);
        Reply::raw(case["status"].as_u64().unwrap() as u16, case["content_type"].as_str().unwrap(), pieces)
    };
    let check = |case: &Value, trace: Value, asks: Vec<Ask>, runs: Vec<Value>| {
        let (name, expect, task) = (&case["name"], &case["expect"], &trace["task"]);
        assert_eq!(json!(runs), *expect.get("calls").unwrap_or(&json!([])), "{name}");
        let is_resent = asks.len() == 2 && asks[0].body == asks[1].body;
        assert_eq!(is_resent, expect["retry"] == true, "{name}");
        let is_overflow = name.as_str().unwrap().starts_with("overflow");
        if expect["fail"] == true || is_overflow {
            assert_eq!(task["error"]["code"] == "context_overflow", is_overflow, "{name}");
            assert_eq!((&task["status"], asks.len()), (&json!("failed"), 1), "{name}");
        } else {
            assert_eq!(task["output"], *expect.get("text").unwrap_or(&json!("done")), "{name}");
        }
        for echo in case["echo"].as_array().into_iter().flatten() {
            assert!(asks[1].body.to_string().contains(echo.as_str().unwrap()), "{name} must send back {echo}");
        }
    };
    play(&cases(include_str!("../fixtures/wire.jsonl")), first, check).await;
}

#[tokio::test]
async fn every_reply_case_served_whole() {
    play_replies(usize::MAX).await;
}

#[tokio::test]
async fn every_reply_case_served_byte_by_byte() {
    play_replies(1).await;
}

#[tokio::test]
async fn every_argument_case() {
    let check = |case: &Value, trace: Value, asks: Vec<Ask>, runs: Vec<Value>| {
        let (name, call) = (&case["name"], &trace["steps"][0]["model_response"]["tool_calls"][0]);
        if case["expect"].is_null() {
            assert!(runs.is_empty(), "{name}");
            assert!(asks[1].results[0]["error"]["message"].as_str().unwrap().contains("JSON object only"), "{name}");
        } else {
            assert_eq!(runs, [json!({ "name": "lookup", "arguments": case["expect"] })], "{name}");
        }
        if serde_json::from_str::<Value>(case["raw"].as_str().unwrap()).ok().as_ref() != Some(&case["expect"]) {
            assert_eq!(call["raw_arguments"], case["raw"], "{name}");
            assert!(call["repairs"].is_array() || call["problem"].is_string(), "{name}");
        }
    };
    play(&cases(include_str!("../fixtures/arguments.jsonl")), |case| calls([("lookup", case["raw"].clone())]), check)
        .await;
}
