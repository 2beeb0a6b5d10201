//! A model that makes one step of calls, as its input asks, and then answers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::post,
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::server::Result;

#[derive(Default)]
pub struct Outage {
    pub is_on: AtomicBool,
    pub requests: AtomicUsize,
}

/// Returns its URL.
pub fn start(outage: Arc<Outage>) -> Result<String> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("http://{}", socket.local_addr()?);
    let listener = socket.listen(4096)?.tap_io(|stream| _ = stream.set_nodelay(true));
    let routes = Router::new().route("/{model}/chat/completions", post(reply)).with_state(outage);
    #[expect(clippy::disallowed_methods, reason = "it ends with the benchmark")]
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

async fn reply(
    State(outage): State<Arc<Outage>>,
    Path(model): Path<String>,
    Json(request): Json<Value>,
) -> (StatusCode, String) {
    if model == "flaky" && outage.is_on.load(Relaxed) {
        outage.requests.fetch_add(1, Relaxed);
        return (StatusCode::SERVICE_UNAVAILABLE, json!({ "error": { "message": "overloaded" } }).to_string());
    }
    if model == "slow" {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let last = request["messages"].as_array().and_then(|messages| messages.last()).unwrap_or(&Value::Null);
    let calls = calls(last["content"].as_str().filter(|_| last["role"] == "user").unwrap_or_default());
    let (delta, finish) = match calls.is_empty() {
        true => (json!({ "content": "done" }), "stop"),
        false => (json!({ "tool_calls": calls }), "tool_calls"),
    };
    let chunk = json!({ "choices": [{ "delta": delta, "finish_reason": finish }] });
    (StatusCode::OK, format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}

fn calls(input: &str) -> Vec<Value> {
    let (tool, count, arguments): (_, _, fn(usize) -> Value) = match input.split_whitespace().next() {
        Some("add") => ("calculator", 1, |_| json!({ "expression": "1 + 1" })),
        Some("spin") => ("run_code", 8, |n| json!({ "code": format!("while (true) {{}} // {n}") })),
        Some("query") => {
            ("query_table", 3, |n| json!({ "path": "a.csv", "sql": format!("SELECT count(*) + {n} FROM data") }))
        }
        _ => return Vec::new(),
    };
    let function = |index| json!({ "name": tool, "arguments": arguments(index).to_string() });
    (0..count)
        .map(|index| json!({ "index": index, "id": fastrand::u64(..).to_string(), "function": function(index) }))
        .collect()
}
