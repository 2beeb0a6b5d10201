//! `recall`: searches the notes on the user.

use dalsegno_core::{CallError, RecalledMemory};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{READ, user};
use crate::tools::builtin::{BuiltIn, Properties, ToolCall};

const RECALL_COUNT: usize = 5;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// What you want to know.
    query: String,
}

pub struct Recall;

impl BuiltIn for Recall {
    const NAME: &str = "recall";
    const DESCRIPTION: &str =
        "Use to search your notes on the user from earlier tasks. Returns the closest ones, which may not all apply.";
    const PROPERTIES: Properties = READ;

    type Arguments = Arguments;

    async fn run(&self, Arguments { query }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let found = call.memories.search(call.store, &call.caller.tenant, user(call)?, &query, RECALL_COUNT).await?;
        let mut result =
            json!({ "memories": found.memories.into_iter().map(RecalledMemory::from).collect::<Vec<_>>() });
        if found.warning.is_some() {
            result["note"] = "The search went by exact words, so try the words that a note would use.".into();
        }
        Ok(result)
    }
}
