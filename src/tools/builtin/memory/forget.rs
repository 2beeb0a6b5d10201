//! `forget`: erases one note on the user.

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{LASTING_WRITE, user};
use crate::tools::builtin::{BuiltIn, Properties, ToolCall};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The note's id, as it stands in your notes.
    id: String,
}

pub struct Forget;

impl BuiltIn for Forget {
    const NAME: &str = "forget";
    const DESCRIPTION: &str =
        "Use when the user asks you to forget something. Erases one of your notes for good. Returns its id.";
    const PROPERTIES: Properties = LASTING_WRITE;

    type Arguments = Arguments;

    async fn run(&self, Arguments { id }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        // PostgreSQL cannot hold a NUL, so no id has one.
        if id.contains('\0') || call.tenant_store().erase_memories(user(call)?, Some(&id)).await? == 0 {
            let message = "The user has no note with this id, or no longer. Look the id up in your notes.";
            return Err(ToolError::new(ErrorCode::NotFound, message, Advice::ChangeArguments).into());
        }
        Ok(json!({ "forgotten": id }))
    }
}
