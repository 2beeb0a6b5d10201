//! The floor: the least that a server on dalsegno's libraries must do for the small task.
//!
//! It has no keys, limits, retries, recovery or way to read a task. It accepts a task, and sends an event, only
//! after their commit.

mod calculator;
mod store;
mod task;

use std::{env, sync::Arc};

use axum::{
    Json, Router, body::Body, extract::State, http::StatusCode, response::IntoResponse, routing::post,
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use self::{store::Row, task::Task};
use crate::Result;

/// The argument that makes the benchmark's own binary serve as the floor.
pub const COMMAND: &str = "serve-floor";

pub struct App {
    http: reqwest::Client,
    model: reqwest::Url,
    tools: Value,
    writer: mpsc::UnboundedSender<Row>,
}

#[tokio::main]
pub async fn serve() -> Result<()> {
    let (db, (writer, queue)) = (store::open(&env::var("DATABASE")?).await?, mpsc::unbounded_channel());
    tokio::spawn(store::write(db, queue));
    let parameters =
        json!({"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]});
    let function =
        json!({"name": "calculator", "description": "Evaluate an arithmetic expression.", "parameters": parameters});
    let app = App {
        http: reqwest::Client::builder().no_proxy().build()?,
        model: format!("{}/chat/completions", env::var("MODEL_URL")?).parse()?,
        tools: json!([{"type": "function", "function": function}]),
        writer,
    };
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], env::var("PORT")?.parse()?).into())?;
    let listener = socket.listen(4096)?.tap_io(|stream| _ = stream.set_nodelay(true));
    let routes = Router::new().route("/v1/tasks", post(submit)).with_state(Arc::new(app));
    Ok(axum::serve(listener, routes).await?)
}

async fn submit(State(app): State<Arc<App>>, Json(body): Json<Value>) -> axum::response::Result<impl IntoResponse> {
    let input = body["input"].as_str().ok_or(StatusCode::BAD_REQUEST)?.to_owned();
    let (client, frames) = mpsc::unbounded_channel();
    let id = uuid::Uuid::now_v7().to_string();
    let mut task = Task { app, id: id.as_str().into(), seq: 0, client };
    let (frame, commit) = task.store("task.created", json!({"id": id}), Some(input.clone()));
    if let Some(commit) = commit {
        commit.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    }
    _ = task.client.send((frame, None));
    tokio::spawn(async move {
        match task.run(input).await {
            Ok(output) => task.emit("task.completed", json!({"output": output})),
            Err(error) => {
                eprintln!("task {id} failed: {error:?}");
                task.emit("task.failed", json!({"error": error.to_string()}));
            }
        }
    });
    // Frames leave in order, each after its commit. Those that are ready together share one write.
    let stream = futures_util::stream::unfold((frames, None), |(mut frames, held)| async move {
        let (mut text, commit) = match held {
            Some(frame) => frame,
            None => frames.recv().await?,
        };
        if let Some(commit) = commit {
            commit.await.ok()?;
        }
        let mut held = None;
        while let Ok((next, mut commit)) = frames.try_recv() {
            if commit.as_mut().is_some_and(|commit| commit.try_recv().is_err()) {
                held = Some((next, commit));
                break;
            }
            text += &next;
        }
        Some((Result::Ok(text), (frames, held)))
    });
    Ok(([("content-type", "text/event-stream")], Body::from_stream(stream)))
}
