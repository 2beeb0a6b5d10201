//! Drives [`ModelRegistry`] against a provider on the loopback interface.

mod histories;
mod replies;
mod requests;
mod schemas;
mod settings;
mod wire;

use std::convert::Infallible;

use axum::{Router, body::Body, http::Response};
use bytes::Bytes;
use dalsegno_core::{Call, ModelCompleted, ModelError, ModelSpec, Prompt, RawCall, Reply, ToolSpec};
use dalsegno_llm::request_body;
use futures_util::stream;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::ModelRegistry;
use crate::config::Config;

impl ModelRegistry {
    fn new(config: &Config, http: reqwest::Client) -> Result<Self, crate::config::ConfigError> {
        Self::default().next(&Config::default(), config, &http)
    }

    pub fn set_provider(&mut self, name: &str, provider: impl dalsegno_llm::ModelProvider + 'static) {
        std::sync::Arc::get_mut(self.models.get_mut(name).unwrap()).unwrap().provider = Box::new(provider);
    }
}

/// `settings` may name an `api` other than chat.
fn config(base_url: &str, settings: &str) -> Config {
    let api = if settings.starts_with("api =") { "" } else { "api = 'openai-chat'" };
    toml::from_str(&format!("[models.main]\n{api}\nmodel = 'm'\nbase_url = '{base_url}'\n{settings}")).unwrap()
}

fn spec(settings: &str) -> ModelSpec {
    config("http://127.0.0.1", settings).models["main"].spec("main")
}

fn calls(reply: &Reply) -> Value {
    let call = |call: &RawCall| json!({ "name": call.name, "arguments": first_object(&call.arguments) });
    reply.calls.iter().map(call).collect()
}

fn tools() -> [ToolSpec; 2] {
    ["ping", "lookup"].map(|name| {
        let tool = json!({
            "name": name, "description": "d", "parameters": { "type": "object" },
            "effect": "read", "approval": "never", "trusted": true,
        });
        serde_json::from_value(tool).unwrap()
    })
}

/// A reply as the history holds it.
pub fn completed(reply: Reply) -> ModelCompleted {
    let tool_calls = reply.calls.into_iter().enumerate().map(|(position, call)| Call {
        id: position.to_string(),
        model_call_id: format!("call_{position}"),
        name: call.name,
        arguments: first_object(&call.arguments),
        raw_arguments: None,
        repairs: Vec::new(),
        problem: None,
        native: call.native,
    });
    let Reply { content, thinking, native, finish, .. } = reply;
    ModelCompleted {
        step: 1,
        model: "main".into(),
        content,
        thinking,
        tool_calls: tool_calls.collect(),
        native,
        finish,
        ..ModelCompleted::default()
    }
}

/// Reads arguments as the session does: no text is `{}`, and the same object twice is that object.
fn first_object(arguments: &str) -> Value {
    let mut objects: Vec<Value> =
        serde_json::Deserializer::from_str(arguments).into_iter().map(Result::unwrap).collect();
    objects.dedup();
    assert!(objects.len() <= 1, "{arguments}");
    objects.pop().unwrap_or(json!({}))
}

struct Provider {
    address: String,
    _server: AbortOnDropHandle<()>,
}

impl Provider {
    async fn serve(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = TaskTracker::new().spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { address, _server: AbortOnDropHandle::new(server) }
    }

    /// Sends `body` in HTTP chunks of `size` bytes.
    async fn sending(status: u16, body: &str, size: usize) -> Self {
        let chunks: Vec<_> = body.as_bytes().chunks(size).map(Bytes::copy_from_slice).collect();
        let respond = move || {
            let body = Body::from_stream(stream::iter(chunks.clone().into_iter().map(Ok::<_, Infallible>)));
            async move { Response::builder().status(status).body(body).unwrap() }
        };
        Self::serve(Router::new().fallback(respond)).await
    }

    async fn ask(&self, settings: &str) -> (Result<Reply, ModelError>, String) {
        ask(&config(&format!("http://{}/v1/?key=url-secret", self.address), settings)).await
    }
}

/// The reply, and the text that was streamed.
async fn ask(config: &Config) -> (Result<Reply, ModelError>, String) {
    fn sendable<F: Future + Send>(future: F) -> F {
        assert!(size_of::<F>() < 4096, "{}", size_of::<F>());
        future
    }
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let spec = config
        .models
        .get("main")
        .filter(|model| model.model.is_some())
        .map_or_else(|| spec(""), |model| model.spec("main"));
    let (models, tools) = (ModelRegistry::new(config, http).unwrap(), tools());
    let (prompt, mut streamed) =
        (Prompt { system: "s", tools: &tools, messages: &[], ..Prompt::default() }, String::new());
    let reply = sendable(
        models.generate("default", &spec, prompt, request_body(&spec, prompt), &mut |text| streamed.push_str(text)),
    )
    .await;
    (reply, streamed)
}
