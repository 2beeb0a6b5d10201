//! A model that reads as many pages as its input says, and the tool that gives them.

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use crate::server::Result;

pub async fn start() -> Result<String> {
    let page = async |Json(call): Json<Value>| Json(json!({ "page": call["page"], "text": "word ".repeat(800) }));
    let routes = Router::new().route("/chat/completions", post(reply)).route("/page", post(page));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    #[expect(clippy::disallowed_methods, reason = "it ends with the benchmark")]
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

async fn reply(Json(request): Json<Value>) -> Json<Value> {
    let contents = request["messages"].as_array().into_iter().flatten().filter_map(|it| it["content"].as_str());
    // After a compaction, the summary follows the input in the same message.
    let contents: Vec<Value> = contents.filter_map(|it| serde_json::from_str(it.lines().next()?).ok()).collect();
    let wanted = contents.iter().rev().find_map(Value::as_u64).unwrap_or(0);
    let read = contents.iter().rev().find_map(|it| it["result"]["page"].as_u64()).unwrap_or(0);
    let call = json!({ "id": format!("c{read}"), "function": { "name": "get_page", "arguments": json!({ "page": read + 1 }).to_string() } });
    let message = if read < wanted {
        json!({ "tool_calls": [call] })
    } else {
        json!({ "content": "A summary, or the answer. ".repeat(10) })
    };
    Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
}
