//! The task that is measured: three model calls, two calls of the calculator, and an answer in 40 chunks.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use axum::{Json, Router, body::Body, routing::post, serve::ListenerExt};
use futures_util::stream;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{net::TcpSocket, sync::watch};

use crate::server::{self, Result, Server};

pub struct Model {
    pub url: String,
    requests: watch::Receiver<usize>,
}

impl Model {
    pub async fn start(delay: Duration) -> Result<Self> {
        let (counter, requests) = watch::channel(0);
        let reply = move |Json(request): Json<Value>| {
            counter.send_modify(|count| *count += 1);
            async move {
                if !delay.is_zero() {
                    tokio::time::sleep(delay).await;
                }
                Body::from_stream(stream::iter(chunks(&request).into_iter().map(Ok::<_, Infallible>)))
            }
        };
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let url = format!("http://{}", socket.local_addr()?);
        let listener = socket.listen(4096)?.tap_io(|stream| _ = stream.set_nodelay(true));
        #[expect(clippy::disallowed_methods, reason = "it ends with the benchmark")]
        tokio::spawn(axum::serve(listener, Router::new().route("/chat/completions", post(reply))).into_future());
        Ok(Self { url, requests })
    }

    pub async fn asked(&self, count: usize) -> Result<()> {
        Ok(self.requests.clone().wait_for(|requests| *requests >= count).await.map(drop)?)
    }
}

/// It adds one to its input, doubles that, and says the result.
fn chunks(request: &Value) -> Vec<String> {
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let last = messages.last().and_then(|message| message["content"].as_str()).unwrap_or_default();
    let last: Value = serde_json::from_str(last).unwrap_or_default();
    let number = last["result"].as_str().map_or_else(|| last.to_string(), str::to_owned);
    let call = |expression: String| {
        let function = json!({ "name": "calculator", "arguments": json!({ "expression": expression }).to_string() });
        (
            vec![json!({ "tool_calls": [{ "index": 0, "id": format!("c{}", messages.len()), "function": function }] })],
            "tool_calls",
        )
    };
    let (deltas, finish) = match messages.len() {
        2 => call(format!("{number} + 1")),
        4 => call(format!("{number} * 2")),
        _ => (answer(&number).split_inclusive(' ').map(|word| json!({ "content": word })).collect(), "stop"),
    };
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 20 });
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": finish }], "usage": usage });
    let chunks = deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).chain([end]);
    chunks.map(|chunk| format!("data: {chunk}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}

fn answer(result: &str) -> String {
    format!("{}{result}.", "word ".repeat(39))
}

/// Streams one task to its end, checks its answer, and says how long it took.
pub async fn run(server: &Server, number: usize) -> Result<Duration> {
    let (began, request) = (Instant::now(), json!({ "agent": "adder", "input": number.to_string(), "stream": true }));
    let events = server.request(Method::POST, "/v1/tasks").json(&request).send().await?.text().await?;
    let is_right = events.contains(&format!(r#""output":"{}""#, answer(&((number + 1) * 2).to_string())));
    if is_right { Ok(began.elapsed()) } else { Err(format!("task {number} went wrong: {events}").into()) }
}

pub async fn submit(server: &Server, agent: &str, number: usize) -> Result<Value> {
    let request = json!({ "agent": agent, "input": number.to_string() });
    server::send(server.request(Method::POST, "/v1/tasks").json(&request)).await
}
