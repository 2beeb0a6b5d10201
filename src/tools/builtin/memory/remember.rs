//! `remember`: adds a note on the user.

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{LASTING_WRITE, user};
use crate::{
    memory::{MAX_TAG_CHARS, MAX_TAGS, MAX_TEXT_CHARS, MemoryError},
    store::NewMemory,
    tools::builtin::{BuiltIn, Properties, ToolCall},
};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// One short statement that stands alone.
    #[schemars(length(max = MAX_TEXT_CHARS))]
    text: String,
    /// Its topics, such as diet.
    #[serde(default)]
    #[schemars(length(max = MAX_TAGS), inner(length(max = MAX_TAG_CHARS)))]
    tags: Vec<String>,
    /// The id of a note that this one contradicts.
    replaces: Option<String>,
}

pub struct Remember;

impl BuiltIn for Remember {
    const NAME: &str = "remember";
    const DESCRIPTION: &str = "Use to note a lasting fact or preference of the user's for later tasks, never a passing \
        matter or a secret. Returns the note's id.";
    const PROPERTIES: Properties = LASTING_WRITE;

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let Arguments { text, tags, replaces } = arguments;
        let memory = NewMemory {
            id: call.invocation.call_id.clone(),
            user: user(call)?.to_owned(),
            text,
            tags,
            untrusted: call.invocation.is_tainted,
            task_id: Some(call.caller.task_id.to_string()),
            replaces,
        };
        match call.memories.add(call.store, &call.caller.tenant, memory).await {
            Ok(memory) => Ok(json!({ "id": memory.id })),
            Err(MemoryError::Store(error)) => Err(error.into()),
            Err(full @ MemoryError::Full(_)) => {
                Err(ToolError::new(ErrorCode::TooManyMemories, full.to_string(), Advice::GiveUp).into())
            }
            Err(invalid) => Err(ToolError::invalid_arguments(invalid.to_string()).into()),
        }
    }
}
