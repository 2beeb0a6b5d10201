//! A scripted model behind OpenAI's chat API, and the service that the realistic task's tools call.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    routing::{get, post},
    serve::ListenerExt,
};
use futures_util::stream;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{net::TcpSocket, task::JoinHandle};

use crate::{
    Result,
    prefix::{PrefixCache, Reuse},
    realistic,
};

#[derive(Deserialize)]
pub struct Message {
    pub role: String,
    pub content: Option<String>,
}

/// The latest question, and the results that have come since.
pub struct Turn<'a> {
    pub question: &'a str,
    pub results: Vec<&'a str>,
}

pub enum Reply {
    Call { tool: String, arguments: Value },
    Answer(String),
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    tools: &'a RawValue,
    messages: Vec<&'a RawValue>,
}

pub struct Model {
    pub url: String,
    cache: Arc<Mutex<PrefixCache>>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Model {
    pub async fn start(script: fn(&Turn) -> Reply, delay: Duration) -> Result<Self> {
        let cache = Arc::<Mutex<PrefixCache>>::default();
        let shared = cache.clone();
        let complete = async move |body: Bytes| {
            let chunks = answer(&body, script, &shared).map_err(|error| error.to_string())?;
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            Ok::<_, String>(Body::from_stream(stream::iter(chunks.into_iter().map(Ok::<_, Infallible>))))
        };
        let routes =
            Router::new().route("/chat/completions", post(complete)).route("/tools/{name}", get(realistic::search));
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let url = format!("http://{}", socket.local_addr()?);
        let listener = socket.listen(4096)?.tap_io(|stream| _ = stream.set_nodelay(true));
        Ok(Self { url, cache, serving: tokio::spawn(axum::serve(listener, routes).into_future()) })
    }

    /// Of the requests since this was last called.
    pub fn take_reuse(&self) -> Reuse {
        std::mem::take(&mut self.cache.lock().unwrap_or_else(PoisonError::into_inner).reuse)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

fn answer(body: &[u8], script: fn(&Turn) -> Reply, cache: &Mutex<PrefixCache>) -> Result<Vec<String>> {
    let Request { tools, messages: texts } = serde_json::from_slice(body)?;
    let mut results = Vec::new();
    let mut latest_first = texts.iter().rev().map(|text| serde_json::from_str::<Message>(text.get()));
    let question = loop {
        let Message { role, content } = latest_first.next().ok_or("no message is the user's")??;
        match &*role {
            "user" => break content.unwrap_or_default(),
            "tool" => results.insert(0, content.unwrap_or_default()),
            _ => {}
        }
    };
    if let Some(thread) = realistic::thread_of(&question) {
        // Providers put the tools before the messages, whatever the order of the request's fields.
        let prompt = [tools].iter().chain(&texts).map(|part| part.get()).collect();
        cache.lock().unwrap_or_else(PoisonError::into_inner).add(thread, prompt, results.is_empty());
    }
    let reply = script(&Turn { question: &question, results: results.iter().map(String::as_str).collect() });
    Ok(chunks(reply, texts.len(), body.len()))
}

fn chunks(reply: Reply, position: usize, request_bytes: usize) -> Vec<String> {
    let (mut deltas, finish): (Vec<_>, _) = match reply {
        Reply::Call { tool, arguments } => {
            let function = json!({ "name": tool, "arguments": arguments.to_string() });
            let call =
                json!({ "index": 0, "id": format!("call_{position}"), "type": "function", "function": function });
            (vec![json!({ "tool_calls": [call] })], "tool_calls")
        }
        Reply::Answer(text) => (text.split_inclusive(' ').map(|word| json!({ "content": word })).collect(), "stop"),
    };
    deltas[0]["role"] = "assistant".into();
    let (prompt, completion) = (request_bytes / 4, deltas.len());
    let usage =
        json!({ "prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion });
    let head = format!(
        r#""id":"reply-{}","object":"chat.completion.chunk","created":0,"model":"bench""#,
        uuid::Uuid::now_v7()
    );
    let fields =
        deltas.iter().map(|delta| format!(r#""choices":[{{"index":0,"delta":{delta},"finish_reason":null}}]"#));
    let end = format!(r#""choices":[{{"index":0,"delta":{{}},"finish_reason":"{finish}"}}]"#);
    let fields = fields.chain([end, format!(r#""choices":[],"usage":{usage}"#)]);
    fields.map(|fields| format!("data: {{{head},{fields}}}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}
