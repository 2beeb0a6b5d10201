//! The conversation as a model is shown it, in no provider's format.

use std::{borrow::Cow, collections::BTreeMap};

use jiff::civil::Date;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    FinishReason, ModelSpec, RawJson, Schema, ShownText, StepUsage, ToolSpec,
    arguments::Repair,
    json::{self, is_default},
};

/// What the user asks: text, a list of text and image parts or, for a workflow, any JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, from = "RawJson")]
pub enum Input {
    Text(String),
    Parts(Vec<Part>),
    #[schema(value_type = Value)]
    Data(RawJson),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Part {
    Text {
        text: String,
    },
    /// An `https:` URL, which the provider fetches, or a base64 `data:` URL.
    Image {
        url: String,
    },
}

impl Default for Input {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<RawJson> for Input {
    fn from(json: RawJson) -> Self {
        let text = json.as_str();
        // Serde would also read a part from an array.
        let has_objects = || serde_json::from_str::<Vec<BTreeMap<String, IgnoredAny>>>(text).is_ok();
        match (serde_json::from_str(text), serde_json::from_str(text)) {
            (Ok(text), _) => Self::Text(text),
            (_, Ok(parts)) if has_objects() => Self::Parts(parts),
            _ => Self::Data(json),
        }
    }
}

impl From<Value> for Input {
    fn from(value: Value) -> Self {
        RawJson::from(value).into()
    }
}

impl Input {
    /// The words alone, without images.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Data(data) => data.as_str().into(),
            Self::Parts(parts) => {
                let texts = parts.iter().filter_map(|part| match part {
                    Part::Text { text } => Some(text.as_str()),
                    Part::Image { .. } => None,
                });
                texts.collect::<Vec<_>>().join("\n").into()
            }
        }
    }

    pub fn to_json(&self) -> RawJson {
        if let Self::Data(data) = self { data.clone() } else { RawJson::of(self) }
    }

    pub fn parts(&self) -> &[Part] {
        if let Self::Parts(parts) = self { parts } else { &[] }
    }

    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.parts().iter().filter_map(|part| match part {
            Part::Image { url } => Some(url.as_str()),
            Part::Text { .. } => None,
        })
    }
}

/// One use of a tool that a model asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Call {
    /// No other call ever has it. The tool gets it as its `Idempotency-Key`.
    pub id: String,
    /// The id under which the model knows the call. Unique in its context and never empty.
    pub model_call_id: String,
    pub name: String,
    /// Always an object, so that the history stays well formed; empty if the text was unreadable.
    #[schema(value_type = Object)]
    pub arguments: Value,
    /// What the model wrote, if it had to be repaired or refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw_arguments: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<Repair>,
    /// Why the arguments were refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The provider's own fields on this call. They go back only to the model that wrote them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub native: Option<Value>,
}

impl Call {
    /// One that no model of this task wrote.
    pub fn new(id: String, name: String, arguments: Value) -> Self {
        Self {
            model_call_id: id.clone(),
            id,
            name,
            arguments,
            raw_arguments: None,
            repairs: Vec::new(),
            problem: None,
            native: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub model_call_id: String,
    /// The envelope, as JSON text.
    pub content: ShownText,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Input),
    /// Has text or calls. Each call is followed by its result, in call order.
    Assistant(Box<ModelCompleted>),
    Tool(ToolResult),
    /// The images in the results before it, as `data:` URLs. Not every provider takes one within a result.
    ToolImages(Vec<String>),
    /// A word from the loop itself. Providers take it in the user's role.
    Notice(String),
}

/// An image's URL, or a call's name and arguments.
type Attachment<'a> = (&'a str, Option<&'a Value>);

#[derive(Serialize)]
#[serde(untagged)]
enum Words<'a> {
    Plain(Cow<'a, str>),
    Shown(&'a ShownText),
}

impl Message {
    /// Its role, its text, and its images or calls.
    fn neutral(&self) -> (&str, Words<'_>, Vec<Attachment<'_>>) {
        match self {
            Self::User(input) => ("user", Words::Plain(input.text()), input.images().map(|url| (url, None)).collect()),
            Self::Assistant(reply) => {
                let calls = reply.tool_calls.iter().map(|call| (&*call.name, Some(&call.arguments)));
                ("assistant", Words::Plain((&reply.content).into()), calls.collect())
            }
            Self::Tool(result) => ("tool", Words::Shown(&result.content), Vec::new()),
            Self::ToolImages(urls) => {
                ("user", Words::Plain("".into()), urls.iter().map(|url| (&**url, None)).collect())
            }
            Self::Notice(notice) => ("user", Words::Plain(notice.into()), Vec::new()),
        }
    }
}

/// What the latest notice asks the reply to be. A model in this process is held to it; others only read the notice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expected {
    #[default]
    Anything,
    Call,
    /// A call that changes nothing.
    Read,
    /// The same, to a tool that knows something, which a calculator does not.
    Lookup,
    ReadOrAnswer,
    Answer,
}

/// Everything that one request shows a model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    /// What the answer must match, for a model that can be held to it.
    pub output_schema: Option<&'a Schema>,
    /// For a model whose chat template prints the date.
    pub today: Option<Date>,
    pub expected: Expected,
}

impl Prompt<'_> {
    /// Counts the system prompt as a message.
    pub fn message_count(&self) -> usize {
        self.messages.len() + 1
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::User(input) if input.images().next().is_some()))
    }

    /// Tells apart what two requests ask of a model, however an adapter writes them. Journals keep it, so it is made
    /// of tuples, whose JSON no new field can change.
    pub fn hash(&self, model: &ModelSpec) -> String {
        let tools: Vec<_> =
            self.tools.iter().map(|tool| (&tool.name, &tool.description, tool.parameters.text())).collect();
        let messages: Vec<_> = self.messages.iter().map(Message::neutral).collect();
        let settings = (model.api, &model.model, model.max_output_tokens, &model.extra_body);
        json::fingerprint(json::text(&(settings, self.system, tools, messages, self.output_schema)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelCompleted {
    pub step: u32,
    /// The model's name in the config.
    pub model: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Call>,
    /// The provider's own fields. They go back only to the model that wrote them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub finish: FinishReason,
    pub usage: StepUsage,
    pub duration_ms: u64,
    /// Set in a context, once a compaction or a refusal has changed what stands before this reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_lost_its_past: bool,
    /// What readers get in place of `content` and `thinking`, if those hold a URL that could carry data out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defused_content: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defused_thinking: Option<String>,
}

impl ModelCompleted {
    /// The text for anyone but the model and the trace.
    pub fn shown_content(&self) -> &str {
        self.defused_content.as_ref().unwrap_or(&self.content)
    }

    /// With its links defused, and its calls without the provider's own fields.
    pub fn for_readers(mut self) -> Self {
        self.content = self.defused_content.take().unwrap_or(self.content);
        self.thinking = self.defused_thinking.take().unwrap_or(self.thinking);
        self.tool_calls.iter_mut().for_each(|call| call.native = None);
        self
    }
}
