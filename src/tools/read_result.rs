//! `read_result`: the whole of a result that was shortened, a page or a search at a time.

use dalsegno_core::{Advice, CallError, ToolError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CallIdentity, built_in::ToolDefinition, page};
use crate::store::Store;

#[derive(Deserialize)]
pub struct Arguments {
    fingerprint: String,
    offset: Option<usize>,
    search: Option<String>,
}

pub fn manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to read or search the whole of a result that was shortened. Returns a page of it, or the places that match.",
        &["fingerprint"],
        json!({
            "fingerprint": { "type": "string", "description": "That of the shortened result." },
            "offset": { "type": "integer", "minimum": 0, "description": "The character to start at. Default 0." },
            "search": { "type": "string", "description": "Text to look for, in any letter case." },
        }),
    )
}

pub async fn run(store: &Store, caller: &CallIdentity, arguments: Arguments) -> Result<Value, CallError> {
    let Arguments { fingerprint, offset, search } = arguments;
    let whole = store.of(&caller.tenant).whole_result(&caller.task_id, &fingerprint).await?.ok_or_else(|| {
        let message = "No shortened result of this task has that `fingerprint`. Copy it from one that has a `note`.";
        ToolError::new("result_not_found", message, Advice::ChangeArguments)
    })?;
    Ok(page::read(&whole, offset, search.as_deref(), caller.max_result_chars)?)
}
