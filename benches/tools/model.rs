//! A server whose one agent has a document's operations, and a mock for both its model and the document's API.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use axum::{Json, Router, routing::post};
use reqwest::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::server::{Log, Result, SQLITE, Server, send};

const MODEL_PATIENCE: Duration = Duration::from_secs(1800);

pub struct Mock {
    url: String,
    pub first_request: Arc<OnceLock<String>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Mock {
    pub async fn start() -> Result<Self> {
        let (listener, first_request) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await?, Arc::<OnceLock<_>>::default());
        let (url, first) = (format!("http://{}", listener.local_addr()?), first_request.clone());
        let chat = async move |Json(request): Json<Value>| {
            first.get_or_init(|| request.to_string());
            Json(json!({ "choices": [{ "message": reply(&request), "finish_reason": "stop" }] }))
        };
        let routes = Router::new().route("/chat/completions", post(chat)).fallback(async || Json(json!({})));
        let serving = tokio_util::task::TaskTracker::new().spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, first_request, _serving: AbortOnDropHandle::new(serving) })
    }

    pub fn serve(&self, folder: &Path, document: &Path, embeddings: &str) -> Result<Server> {
        let config = format!(
            "server.requests_per_minute = 1000000
             embeddings = {{ {embeddings} }}
             models.main = {{ api = 'openai-chat', base_url = '{0}', model = 'mock' }}
             tools.api = {{ type = 'openapi', spec = {document:?}, base_url = '{0}' }}
             agents.bench = {{ model = 'main', tools = ['api'], check_replies = false }}",
            self.url
        );
        Server::start(folder, SQLITE, &config, Log::Brief)
    }
}

/// The input is a query and the right tool. It searches, and calls that tool only if the search has found it.
fn reply(request: &Value) -> Value {
    let input = request["messages"][1]["content"].as_str().unwrap_or_default();
    let (query, tool) = serde_json::from_str::<(String, String)>(input).unwrap_or_default();
    let is_found = request["tools"].as_array().into_iter().flatten().any(|it| it["function"]["name"] == tool);
    let call = |name: &str, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "tool_calls": [{ "id": name, "type": "function", "function": function }] })
    };
    match request["messages"].as_array().map(Vec::len) {
        Some(2) => call("find_tools", json!({ "query": query })),
        Some(4) if is_found => call(&tool, json!({})),
        _ => json!({ "content": "Done." }),
    }
}

impl Server {
    pub async fn run(&self, query: &str, tool: &str) -> Result<()> {
        let request = json!({ "agent": "bench", "input": json!([query, tool]).to_string(), "wait": true });
        let task: Value = send(self.request(Method::POST, "/v1/tasks").json(&request)).await?;
        if task["status"] == "completed" { Ok(()) } else { Err(task.to_string().into()) }
    }

    /// The names of the best five, and the server's warning.
    pub async fn search(&self, query: &str) -> Result<(Vec<String>, Option<String>)> {
        let request = self.request(Method::GET, "/v1/agents/bench/tools").query(&[("query", query), ("limit", "5")]);
        let page: Value = send(request).await?;
        let names = page["data"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
        Ok((names.map(String::from).collect(), page["warning"].as_str().map(String::from)))
    }

    pub async fn await_vectors(&self) -> Result<Duration> {
        let started = Instant::now();
        while let (_, Some(warning)) = self.search("anything").await? {
            if started.elapsed() > MODEL_PATIENCE {
                return Err(warning.into());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(started.elapsed())
    }
}
