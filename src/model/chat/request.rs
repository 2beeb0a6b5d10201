//! Writes a prompt as a chat request, straight from borrowed history.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::reasoning;
use crate::{
    model::{body::Body, portable},
    session::{
        self, Input, ModelCompleted, ModelSpec, Part, Prompt, ToolSpec,
        json::{self, Object},
    },
};

pub fn request_body(spec: &ModelSpec, prompt: Prompt<'_>) -> String {
    let history = portable::history(spec, prompt).map(|(message, is_own)| Message::new(message, is_own, &spec.model));
    let messages: Vec<_> = std::iter::once(Message::System { content: prompt.system }).chain(history).collect();

    let mut body = Body::new(spec);
    body.field("messages", messages);
    body.list("tools", prompt.tools.iter().map(Tool::new));
    if let Some((name, limit)) = output_limit(spec) {
        body.field(name, limit);
    }
    body.field("stream", true);
    if spec.extra_body.get("stream").is_none_or(|stream| stream == true) {
        body.field("stream_options", json!({ "include_usage": true }));
    }
    body.finish()
}

/// OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
fn output_limit(spec: &ModelSpec) -> Option<(&'static str, u32)> {
    const NAMES: [&str; 2] = ["max_tokens", "max_completion_tokens"];
    let version = spec.model.strip_prefix("gpt-").or_else(|| spec.model.strip_prefix('o'));
    let is_openai = version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()));
    let is_overridden = NAMES.iter().any(|name| spec.extra_body.contains_key(*name));
    Some((NAMES[usize::from(is_openai)], spec.max_output_tokens.filter(|_| !is_overridden)?))
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        native: Option<Object>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
}

impl<'a> Message<'a> {
    fn new(message: &'a session::Message, is_own: bool, model: &str) -> Self {
        match message {
            session::Message::User(Input::Text(text)) | session::Message::Notice(text) => {
                Self::User { content: Content::Text(text) }
            }
            session::Message::User(input) => {
                Self::User { content: Content::Parts(input.parts().iter().map(ContentPart::new).collect()) }
            }
            session::Message::Assistant(reply) => Self::assistant(reply, is_own, model),
            session::Message::Tool(result) => {
                Self::Tool { tool_call_id: portable::call_id(&result.model_call_id, is_own), content: &result.content }
            }
        }
    }

    fn assistant(reply: &'a ModelCompleted, is_own: bool, model: &str) -> Self {
        let native = |native: &'a Option<Value>| native.as_ref().filter(|_| is_own)?.as_object();
        let call = |(position, call): (usize, &'a session::Call)| Call {
            id: portable::call_id(&call.model_call_id, is_own),
            function: Invocation { name: portable::tool_name(&call.name), arguments: json::text(&call.arguments) },
            native: native(&call.native)
                .map(Cow::Borrowed)
                .or_else(|| (position == 0 && !is_own).then(|| stand_in_signature(model))?.map(Cow::Owned)),
        };
        Self::Assistant {
            content: Some(reply.content.as_str()).filter(|content| !content.trim().is_empty()),
            tool_calls: reply.tool_calls.iter().enumerate().map(call).collect(),
            native: native(&reply.native)
                .map(|native| reasoning::restore(native, &reply.thinking))
                .or_else(|| stand_in_reasoning(model)),
        }
    }
}

/// Gemini refuses a step whose first call is unsigned, and takes this mark for one that it did not write.
fn stand_in_signature(model: &str) -> Option<Object> {
    let mark = || json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
    model.contains("gemini").then(|| Object::from_iter([("extra_content".into(), mark())]))
}

/// DeepSeek refuses a step without this field, even one that had no reasoning.
fn stand_in_reasoning(model: &str) -> Option<Object> {
    model.starts_with("deepseek").then(|| Object::from_iter([("reasoning_content".into(), "".into())]))
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: &'a str,
}

impl<'a> ContentPart<'a> {
    fn new(part: &'a Part) -> Self {
        match part {
            Part::Text { text } => Self::Text { text },
            Part::Image { url } => Self::ImageUrl { image_url: Image { url } },
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Invocation<'a>,
    #[serde(flatten)]
    native: Option<Cow<'a, Object>>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Definition<'a>,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

impl<'a> Tool<'a> {
    fn new(tool: &'a ToolSpec) -> Self {
        Self {
            function: Definition {
                name: &tool.name,
                description: &tool.description,
                parameters: portable::schema(tool),
            },
        }
    }
}
