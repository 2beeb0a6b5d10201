//! The model that both loops use: a GGUF file on the built-in engine, or any OpenAI-compatible server.

use std::ops::ControlFlow;

use clap::Args;
use dalsegno_inference::{ChatModel, ChatRequest, GeneratedCall};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    dates::today,
    server::{Result, send},
};

const CONTEXT_TOKENS: usize = 8192;
const MAX_OUTPUT_TOKENS: usize = 400;

#[derive(Args)]
pub struct ModelOptions {
    /// A GGUF file, such as the one that `dalsegno models pull` prints; or with --base-url, the provider's name for it
    #[arg(long)]
    model: String,
    #[arg(long)]
    base_url: Option<String>,
    /// The environment variable that holds the provider's key. Its name must not begin with OPENAI_ or DALSEGNO_.
    #[arg(long, value_name = "VARIABLE")]
    key_from: Option<String>,
}

pub enum Model<'a> {
    Local(Box<ChatModel>),
    Remote(reqwest::Client, &'a str, &'a ModelOptions),
}

impl ModelOptions {
    /// The table `[models.main]`.
    pub fn config(&self) -> String {
        let api = match &self.base_url {
            Some(url) => format!("api = 'openai-chat'\nbase_url = {}", json!(url)),
            None => "api = 'local'".into(),
        };
        let key = self.key_from.as_ref().map_or_else(String::new, |variable| format!("api_key = '${{{variable}}}'"));
        let model = std::fs::canonicalize(&self.model).map_or_else(|_| json!(self.model), |path| json!(path));
        format!(
            "[models.main]\n{api}\n{key}\nmodel = {model}\nmax_output_tokens = {MAX_OUTPUT_TOKENS}\n\
             extra_body = {{ temperature = 0 }}\n"
        )
    }

    pub fn open(&self) -> Result<Model<'_>> {
        Ok(match &self.base_url {
            Some(url) => Model::Remote(reqwest::Client::new(), url, self),
            None => Model::Local(ChatModel::load(self.model.as_ref(), CONTEXT_TOKENS)?.into()),
        })
    }
}

impl Model<'_> {
    /// The reply's `message` and `usage`, as OpenAI's chat API gives them.
    pub async fn complete(&mut self, messages: &[Value], tools: &[Value]) -> Result<(Value, Value)> {
        let mut body =
            json!({ "messages": messages, "tools": tools, "temperature": 0, "max_tokens": MAX_OUTPUT_TOKENS });
        match self {
            Self::Remote(http, url, options) => {
                body["model"] = options.model.as_str().into();
                let key = options.key_from.as_ref().map(std::env::var).transpose()?.unwrap_or_default();
                let reply: Value =
                    send(http.post(format!("{url}/chat/completions")).bearer_auth(key).json(&body)).await?;
                Ok((reply["choices"][0]["message"].clone(), reply["usage"].clone()))
            }
            Self::Local(model) => {
                let request = ChatRequest { today: Some(today()), ..ChatRequest::deserialize(body)? };
                let reply = model.chat(&request, &mut |_| ControlFlow::Continue(()))?;
                let call =
                    |GeneratedCall { name, arguments }| json!({ "function": { "name": name, "arguments": arguments } });
                let calls: Vec<_> = reply.calls.into_iter().map(call).collect();
                let usage =
                    json!({ "prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens });
                Ok((json!({ "role": "assistant", "content": reply.content, "tool_calls": calls }), usage))
            }
        }
    }
}
