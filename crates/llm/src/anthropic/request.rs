//! Writes a prompt as a Messages request: roles that alternate, and marks that say what to cache.

use std::borrow::Cow;

use dalsegno_core::{self, Input, ModelSpec, Part, Prompt, RawJson, ShownText, ToolSpec, json::is_default};
use serde::Serialize;
use serde_json::{Value, json};

use crate::request::{
    body::RequestBody,
    layout::{self, Piece},
    portable,
    schema::{self, Definition},
};

pub fn request_body(spec: &ModelSpec, prompt: Prompt<'_>) -> String {
    let may_think = spec.thinking_budget().is_none() || is_own_turn(spec, prompt);
    let (mut system, mut messages) = (Vec::from_iter(Block::text(prompt.system)), messages(spec, prompt, may_think));

    // The system prompt is shared between tasks. The last message but one is where the step before left its
    // mark, which the provider would miss after a step of many calls: it looks back only 20 blocks.
    let mark = cache_mark(spec);
    let latest = messages.iter_mut().rev().filter(|message| message.role == Role::User).take(2);
    for block in latest.filter_map(|message| message.content.last_mut()).chain(&mut system) {
        block.cache_control = mark.as_ref();
    }

    let mut body = RequestBody::new(spec);
    body.field("max_tokens", spec.anthropic_output_limit());
    body.list("system", system);
    body.field("messages", messages);
    body.list("tools", prompt.tools.iter().map(|tool| Tool::new(spec, tool)));
    if let Some(schema) = schema::for_output(spec, prompt) {
        body.format_in("output_config", json!({ "type": "json_schema", "schema": schema }));
    }
    body.field("stream", true);
    body.leave_out("cache_control");
    if !may_think {
        body.leave_out("thinking");
    }
    body.finish()
}

/// With a thinking budget, the steps since the user last spoke must begin with signed thinking, which another
/// model cannot have written.
fn is_own_turn(spec: &ModelSpec, prompt: Prompt<'_>) -> bool {
    portable::history(spec, prompt).fold(true, |is_own_turn, (message, is_own)| match message {
        dalsegno_core::Message::User(_) => true,
        dalsegno_core::Message::Assistant(_) => is_own_turn && is_own,
        dalsegno_core::Message::Tool(_) | dalsegno_core::Message::ToolImages(_) | dalsegno_core::Message::Notice(_) => {
            is_own_turn
        }
    })
}

/// `cache_control` in `extra_body` is the mark to use, or `{}` for none.
fn cache_mark(spec: &ModelSpec) -> Option<Value> {
    match spec.extra_body.get("cache_control") {
        None => Some(json!({ "type": "ephemeral" })),
        Some(mark) => mark.get("type").and(Some(mark.clone())),
    }
}

fn messages<'a>(spec: &ModelSpec, prompt: Prompt<'a>, may_think: bool) -> Vec<Message<'a>> {
    let mut messages: Vec<Message<'_>> = Vec::new();
    for (message, is_own) in portable::history(spec, prompt) {
        let call_id = |id: &'a str| portable::call_id(id, is_own && portable::is_plain(id));
        let (role, content) = match message {
            dalsegno_core::Message::User(Input::Text(text)) | dalsegno_core::Message::Notice(text) => {
                (Role::User, Vec::from_iter(Block::text(text)))
            }
            dalsegno_core::Message::User(input) => (Role::User, input.parts().iter().filter_map(Block::part).collect()),
            dalsegno_core::Message::Tool(dalsegno_core::ToolResult { model_call_id, content, is_error }) => {
                let result = Content::ToolResult { tool_use_id: call_id(model_call_id), content, is_error: *is_error };
                (Role::User, vec![result.into()])
            }
            dalsegno_core::Message::ToolImages(urls) => {
                (Role::User, urls.iter().map(|url| Content::Image { source: Source::new(url) }.into()).collect())
            }
            dalsegno_core::Message::Assistant(reply) => {
                let block = |piece| match piece {
                    Piece::Reasoning(block) => Content::Native(block),
                    Piece::Text(text, _) => Content::Text { text },
                    Piece::Call(dalsegno_core::Call { model_call_id, name, arguments, .. }, _) => Content::ToolUse {
                        id: call_id(model_call_id),
                        name: portable::tool_name(name),
                        input: arguments,
                    },
                };
                let pieces = layout::restore(reply, is_own && may_think);
                (Role::Assistant, pieces.into_iter().map(block).map(Block::from).collect())
            }
        };
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ if content.is_empty() => {}
            _ => messages.push(Message { role, content }),
        }
    }
    messages
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<&'a Value>,
}

impl<'a> From<Content<'a>> for Block<'a> {
    fn from(content: Content<'a>) -> Self {
        Self { content, cache_control: None }
    }
}

impl<'a> Block<'a> {
    /// The API refuses a blank block.
    fn text(text: &'a str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Content::Text { text: text.into() }.into())
    }

    fn part(part: &'a Part) -> Option<Self> {
        match part {
            Part::Text { text } => Self::text(text),
            Part::Image { url } => Some(Content::Image { source: Source::new(url) }.into()),
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a ShownText,
        #[serde(skip_serializing_if = "is_default")]
        is_error: bool,
    },
    #[serde(untagged)]
    Native(Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

impl<'a> Source<'a> {
    fn new(url: &'a str) -> Self {
        let Some((head, data)) = url.strip_prefix("data:").and_then(|rest| rest.split_once(',')) else {
            return Self::Url { url };
        };
        match head.split(';').next().unwrap_or_default() {
            "image/jpg" => Self::Base64 { media_type: "image/jpeg", data },
            media_type => Self::Base64 { media_type, data },
        }
    }
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: Cow<'a, str>,
    input_schema: RawJson,
}

impl<'a> Tool<'a> {
    fn new(spec: &ModelSpec, tool: &'a ToolSpec) -> Self {
        let Definition { name, description, parameters } = Definition::new(spec, tool);
        Self { name, description, input_schema: parameters }
    }
}
