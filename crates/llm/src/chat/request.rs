//! Writes a prompt as a chat request, straight from borrowed history.

use std::borrow::Cow;

use dalsegno_core::{
    self, Input, ModelCompleted, ModelSpec, Part, Prompt, Provider, ShownText,
    json::{self, Object},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::reasoning;
use crate::request::{
    body::RequestBody,
    portable,
    schema::{self, Definition},
};

/// Stands between messages that are sent as one. It is wider than the gap between paragraphs.
const GAP: &str = "\n\n\n";
/// Stands for the reply that Mistral's models demand between a result and the user.
const AFTER_RESULTS: &str = "I have the results.";

pub fn request_body(spec: &ModelSpec, prompt: Prompt<'_>) -> String {
    let mut body = RequestBody::new(spec);
    body.field("messages", messages(spec, prompt));
    body.list("tools", prompt.tools.iter().map(|tool| Tool { function: Definition::new(spec, tool) }));
    if let Some(schema) = schema::for_output(spec, prompt) {
        let format = json!({ "name": "answer", "strict": true, "schema": schema });
        body.field("response_format", json!({ "type": "json_schema", "json_schema": format }));
    }
    if let Some((name, limit)) = output_limit(spec) {
        body.field(name, limit);
    }
    body.field("stream", true);
    if spec.extra_body.get("stream").is_none_or(|stream| stream == true) {
        body.field("stream_options", json!({ "include_usage": true }));
    }
    body.finish()
}

/// Many chat templates refuse two messages in a row from the user, or from the model.
fn messages<'a>(spec: &ModelSpec, prompt: Prompt<'a>) -> Vec<Message<'a>> {
    let name = spec.model.to_lowercase();
    let is_mistral = name.contains("stral") || name.contains("ixtral");
    let mut messages = vec![Message::System { content: prompt.system }];
    for (message, is_own) in portable::history(spec, prompt) {
        match (messages.last_mut(), Message::new(message, is_own, &spec.model)) {
            (Some(Message::User { content }), Message::User { content: more }) => content.append(more),
            (
                Some(Message::Assistant { content: Some(said), tool_calls, native }),
                Message::Assistant { content, tool_calls: calls, native: later },
            ) if tool_calls.is_empty() => {
                content.iter().for_each(|more| said.to_mut().extend([GAP, &**more]));
                (*tool_calls, *native) = (calls, later);
            }
            (Some(Message::Tool { .. }), user @ Message::User { .. }) if is_mistral => {
                let content = Some(AFTER_RESULTS.into());
                messages.extend([Message::Assistant { content, tool_calls: Vec::new(), native: None }, user]);
            }
            (_, message) => messages.push(message),
        }
    }
    messages
}

/// OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
fn output_limit(spec: &ModelSpec) -> Option<(&'static str, u32)> {
    const NAMES: [&str; 2] = ["max_tokens", "max_completion_tokens"];
    let version = spec.model.strip_prefix("gpt-").or_else(|| spec.model.strip_prefix('o'));
    let is_openai = matches!(spec.provider, Provider::Openai | Provider::Azure)
        || version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()));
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
        content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        native: Option<Object>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a ShownText,
    },
}

impl<'a> Message<'a> {
    fn new(message: &'a dalsegno_core::Message, is_own: bool, model: &str) -> Self {
        match message {
            dalsegno_core::Message::User(Input::Text(text)) | dalsegno_core::Message::Notice(text) => {
                Self::User { content: Content::Text(text.into()) }
            }
            dalsegno_core::Message::User(input) => {
                Self::User { content: Content::Parts(input.parts().iter().map(ContentPart::new).collect()) }
            }
            dalsegno_core::Message::ToolImages(urls) => {
                let images = urls.iter().map(|url| ContentPart::ImageUrl { image_url: Image { url } });
                Self::User { content: Content::Parts(images.collect()) }
            }
            dalsegno_core::Message::Assistant(reply) => Self::assistant(reply, is_own, model),
            dalsegno_core::Message::Tool(result) => {
                Self::Tool { tool_call_id: portable::call_id(&result.model_call_id, is_own), content: &result.content }
            }
        }
    }

    fn assistant(reply: &'a ModelCompleted, is_own: bool, model: &str) -> Self {
        let native = |native: &'a Option<Value>| native.as_ref().filter(|_| is_own)?.as_object();
        let call = |(position, call): (usize, &'a dalsegno_core::Call)| Call {
            id: portable::call_id(&call.model_call_id, is_own),
            function: Invocation { name: portable::tool_name(&call.name), arguments: json::text(&call.arguments) },
            native: native(&call.native)
                .map(Cow::Borrowed)
                .or_else(|| (position == 0 && !is_own).then(|| stand_in_signature(model))?.map(Cow::Owned)),
        };
        Self::Assistant {
            content: Some(Cow::from(&reply.content)).filter(|content| !content.trim().is_empty()),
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
    Text(Cow<'a, str>),
    Parts(Vec<ContentPart<'a>>),
}

impl<'a> Content<'a> {
    /// Text stays a string, since not every server takes a list of parts.
    fn append(&mut self, more: Self) {
        *self = match (std::mem::replace(self, Self::Parts(Vec::new())), more) {
            (Self::Text(text), Self::Text(more)) => Self::Text((text.into_owned() + GAP + &*more).into()),
            (first, more) => Self::Parts([first, more].into_iter().flat_map(Self::into_parts).collect()),
        };
    }

    fn into_parts(self) -> Vec<ContentPart<'a>> {
        match self {
            Self::Text(text) => vec![ContentPart::Text { text }],
            Self::Parts(parts) => parts,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: Image<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: &'a str,
}

impl<'a> ContentPart<'a> {
    fn new(part: &'a Part) -> Self {
        match part {
            Part::Text { text } => Self::Text { text: text.into() },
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
