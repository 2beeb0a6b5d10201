//! What a chat model is asked and what it replies.

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Map, Value};

/// It reads as the body of OpenAI's chat completions, because chat templates are written for that shape.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ChatRequest {
    pub messages: Vec<Value>,
    pub tools: Vec<Value>,
    pub tool_choice: ToolChoice,
    pub max_tokens: Option<usize>,
    /// At 0, which is the default, the likeliest token is always taken.
    pub temperature: f32,
    pub top_p: Option<f32>,
    pub seed: Option<u64>,
    /// A text, or a list of them, before which the answer ends.
    pub stop: Value,
    /// Variables for the chat template, such as `enable_thinking`.
    pub chat_template_kwargs: Map<String, Value>,
    /// The JSON Schema that a reply without calls must match.
    #[serde(skip)]
    pub output_schema: Option<Value>,
    /// Tools that stay in the prompt, so that it stays cached, but that this reply cannot call.
    #[serde(skip)]
    pub barred_tools: Vec<String>,
    /// After a call to one of these, a reply ends before it turns to another tool, which is likely to need the result.
    #[serde(skip)]
    pub reading_tools: Vec<String>,
    /// Whether a call that is opened with no tag, or with the wrong one, is started again as a call.
    #[serde(skip)]
    pub mends_untagged_calls: bool,
    /// What to think first, if the model can think and would not otherwise.
    #[serde(skip)]
    pub thought: Option<GuidedThought>,
    /// The date for a template that prints one. The default is the machine's.
    #[serde(skip)]
    pub today: Option<Date>,
    /// Requests share cached prompts only within one scope, since a hit reveals what another request began with.
    #[serde(skip)]
    pub cache_scope: String,
}

impl ChatRequest {
    /// The `function` of each tool that the reply may call.
    pub(crate) fn callable(&self) -> impl Iterator<Item = &Value> {
        self.tools.iter().map(|tool| &tool["function"]).filter(|tool| self.may_call(tool))
    }

    pub(crate) fn may_call(&self, function: &Value) -> bool {
        self.tool_choice != ToolChoice::None && !self.bars(function["name"].as_str().unwrap_or_default())
    }

    pub(crate) fn bars(&self, tool: &str) -> bool {
        self.barred_tools.iter().any(|barred| barred == tool)
    }

    /// Whether a reply that has called `first` may go on to call `next`.
    pub(crate) fn may_follow(&self, first: &str, next: &str) -> bool {
        next == first || self.reading_tools.iter().all(|tool| tool != first) && !self.bars(next)
    }

    pub(crate) fn stops(&self) -> Vec<&str> {
        let stops = self.stop.as_array().map_or(std::slice::from_ref(&self.stop), Vec::as_slice);
        stops.iter().filter_map(Value::as_str).filter(|stop| !stop.is_empty()).collect()
    }
}

/// A short spell of thinking. The reply then calls a tool if, and only if, the model has resolved to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuidedThought {
    /// Its first words. Without any, a model that was told not to think would stop at once.
    pub opening: String,
    /// From this length on, it ends with the first paragraph that shows no doubt.
    pub min_tokens: usize,
    /// From this length on, it ends with its sentence. None of it counts toward the request's `max_tokens`.
    pub max_tokens: usize,
    /// Tools that the reply may not call once the model has thought.
    pub spent_tools: Vec<String>,
    /// Its last words, if no call is to follow.
    pub before_answer: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    #[default]
    Auto,
    Required,
    None,
}

#[derive(Debug, Default, PartialEq)]
pub struct ChatReply {
    pub content: String,
    pub thinking: String,
    pub calls: Vec<GeneratedCall>,
    pub finish: StopCause,
    pub prompt_tokens: usize,
    /// Those of `prompt_tokens` that did not have to be read again.
    pub cached_tokens: usize,
    pub completion_tokens: usize,
    /// Those of `completion_tokens` that went into thinking.
    pub thinking_tokens: usize,
}

#[derive(Debug, PartialEq)]
pub struct GeneratedCall {
    pub name: String,
    /// A JSON object, as the model wrote it.
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StopCause {
    #[default]
    Stop,
    /// `max_tokens` or the end of the context cut the reply short.
    Length,
}
