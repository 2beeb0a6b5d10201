//! `ask_user`: has the task wait on a `question` action, and returns the answer.

use dalsegno_core::{ASK_USER, ActionDetails, CallError, Need};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{BuiltIn, Properties, Reach, ToolCall};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// One question, in the user's language.
    #[schemars(length(min = 1, max = 2000))]
    question: String,
    /// Answers to choose from, if there are only a few.
    #[serde(default)]
    #[schemars(length(max = 20), inner(length(min = 1, max = 200)))]
    options: Vec<String>,
}

pub struct AskUser;

impl BuiltIn for AskUser {
    const NAME: &str = ASK_USER;
    const DESCRIPTION: &str =
        "Use when you cannot go on without something that only the user knows. Returns their answer.";
    const PROPERTIES: Properties = Properties { reach: Reach::Fixed, ..Properties::HARMLESS };

    type Arguments = Arguments;

    async fn run(&self, Arguments { question, options }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let asking = || Need::question(question, ActionDetails { options, ..ActionDetails::default() }).into();
        call.invocation.answer.as_ref().map(|answer| answer.value.clone()).ok_or_else(asking)
    }
}
