//! `read_result`: the whole of a result that was shortened, a page or a search at a time.

use dalsegno_core::{Advice, CallError, ErrorCode, ResultOrigin, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{BuiltIn, Properties, ToolCall, page};
use crate::cost;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// That of the shortened result.
    fingerprint: String,
    /// The character to start at. Default 0.
    offset: Option<usize>,
    /// Text to look for, in any letter case.
    search: Option<String>,
}

pub struct ReadResult;

impl BuiltIn for ReadResult {
    const NAME: &str = "read_result";
    const DESCRIPTION: &str = "Use to read or search the whole of a result that was shortened. Returns a page of it, or the places that match.";
    const PROPERTIES: Properties = Properties { result_origin: ResultOrigin::Task, ..Properties::HARMLESS };

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let Arguments { fingerprint, offset, search } = arguments;
        let _turn = page::TURNS.acquire().await;
        let whole = call.tenant_store().whole_result(&call.caller.task_id, &fingerprint).await?.ok_or_else(|| {
            let message =
                "No shortened result of this task has that `fingerprint`. Copy it from one that has a `note`.";
            ToolError::new(ErrorCode::ResultNotFound, message, Advice::ChangeArguments)
        })?;
        Ok(cost::process(whole.len(), || page::read(&whole, offset, search.as_deref(), call.caller.max_result_chars))?)
    }
}
