//! `read_file`: a text file, a page or a search at a time.

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use dalsegno_sandbox::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{READ, content};
use crate::{
    cost,
    tools::builtin::{BuiltIn, Properties, ToolCall, page},
};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// As list_files gives it.
    path: String,
    /// The character to start at. Default 0.
    offset: Option<usize>,
    /// Text to look for, in any letter case.
    search: Option<String>,
}

pub struct ReadFile;

impl BuiltIn for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Use to read or search a text file. Returns a page of it, or the places that match.";
    const PROPERTIES: Properties = READ;

    type Arguments = Arguments;

    async fn run(
        &self,
        Arguments { path, offset, search }: Arguments,
        call: &ToolCall<'_>,
    ) -> Result<Value, CallError> {
        let _turn = page::TURNS.acquire().await;
        let content = content(call, &path).await?;
        cost::process(content.len(), || {
            let text = text::decode(&content, None);
            if text::is_binary(&text) {
                let message = format!("`{path}` is not text. If it is a spreadsheet, it needs `query_table`.");
                return Err(ToolError::new(ErrorCode::NotText, message, Advice::GiveUp).into());
            }
            Ok(page::read(&text, offset, search.as_deref(), call.caller.max_result_chars)?)
        })
    }
}
