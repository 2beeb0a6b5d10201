//! Writes a prompt as a Responses request. The provider stores nothing, so each request holds the whole history.

use std::borrow::Cow;

use dalsegno_core::{
    Input, Message, ModelSpec, Part, Prompt, ShownText,
    json::{self, Object},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::request::{
    body::RequestBody,
    layout::{self, Piece},
    portable,
    schema::{self, Definition},
};

pub fn request_body(spec: &ModelSpec, prompt: Prompt<'_>) -> String {
    let input = portable::history(spec, prompt).flat_map(|(message, is_own)| OutputItem::all(message, is_own));
    let mut body = RequestBody::new(spec);
    body.field("instructions", prompt.system);
    body.field("input", input.collect::<Vec<_>>());
    body.list("tools", prompt.tools.iter().map(|tool| Tool { definition: Definition::new(spec, tool), strict: false }));
    if let Some(schema) = schema::for_output(spec, prompt) {
        body.format_in("text", json!({ "type": "json_schema", "name": "answer", "strict": true, "schema": schema }));
    }
    if let Some(limit) = spec.max_output_tokens {
        body.field("max_output_tokens", limit);
    }
    body.field("store", false);
    body.list("include", may_reason(&spec.model).then_some("reasoning.encrypted_content"));
    body.field("stream", true);
    body.finish()
}

/// OpenAI's models without reasoning refuse a request for it.
fn may_reason(model: &str) -> bool {
    !(model.contains("gpt-4") || model.contains("gpt-3") || model.contains("gpt-") && model.contains("-chat"))
}

/// The fields of a message from the model.
pub fn said(text: &str) -> Object {
    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
    let fields = [
        ("type", "message".into()),
        ("role", "assistant".into()),
        ("status", "completed".into()),
        ("content", content),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OutputItem<'a> {
    Message {
        role: &'static str,
        content: Vec<Content<'a>>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: String,
        #[serde(flatten)]
        fields: Object,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: &'a ShownText,
    },
    #[serde(untagged)]
    Native(Value),
}

impl<'a> OutputItem<'a> {
    fn all(message: &'a Message, is_own: bool) -> Vec<Self> {
        let user = |content| vec![Self::Message { role: "user", content }];
        match message {
            Message::User(Input::Text(text)) | Message::Notice(text) => user(vec![Content::InputText { text }]),
            Message::User(input) => user(input.parts().iter().map(Content::new).collect()),
            Message::ToolImages(urls) => {
                user(urls.iter().map(|url| Content::InputImage { image_url: url, detail: "auto" }).collect())
            }
            Message::Assistant(reply) => {
                layout::restore(reply, is_own).into_iter().map(|piece| Self::written(piece, is_own)).collect()
            }
            Message::Tool(result) => {
                let call_id = portable::call_id(&result.model_call_id, is_own);
                vec![Self::FunctionCallOutput { call_id, output: &result.content }]
            }
        }
    }

    fn written(piece: Piece<'a>, is_own: bool) -> Self {
        match piece {
            Piece::Reasoning(item) => Self::Native(item),
            Piece::Text(text, fields) => Self::Native(said(&text).into_iter().chain(fields).collect()),
            Piece::Call(call, fields) => Self::FunctionCall {
                call_id: portable::call_id(&call.model_call_id, is_own),
                name: portable::tool_name(&call.name),
                arguments: json::text(&call.arguments),
                fields,
            },
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    InputText { text: &'a str },
    InputImage { image_url: &'a str, detail: &'static str },
}

impl<'a> Content<'a> {
    fn new(part: &'a Part) -> Self {
        match part {
            Part::Text { text } => Self::InputText { text },
            Part::Image { url } => Self::InputImage { image_url: url, detail: "auto" },
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    definition: Definition<'a>,
    /// Left to itself, this API turns strict mode on, which makes every optional parameter required.
    strict: bool,
}
