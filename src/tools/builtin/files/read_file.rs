//! `read_file`: a text file or a document, a page or a search at a time.

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use dalsegno_sandbox::{document, text};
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
    const DESCRIPTION: &str =
        "Use to read or search a text, PDF or Office file. Returns a page of it, or the places that match.";
    const PROPERTIES: Properties = Properties { keeps_own_time: true, ..READ };

    type Arguments = Arguments;

    async fn run(
        &self,
        Arguments { path, offset, search }: Arguments,
        call: &ToolCall<'_>,
    ) -> Result<Value, CallError> {
        let _turn = page::TURNS.acquire().await;
        let content = content(call, &path).await?;
        if document::is_packed(&content) {
            let text = call.sandbox.read_document(content, call.timeout).await.map_err(|fault| named(&path, fault))?;
            let page =
                || page::read(&String::from_utf8_lossy(&text), offset, search.as_deref(), call.caller.max_result_chars);
            return Ok(cost::process(text.len(), page)?);
        }
        cost::process(content.len(), || {
            let text = text::decode(&content, None);
            if text::is_binary(&text) {
                let message = format!("`{path}` is neither text nor a PDF or Office file.");
                return Err(ToolError::new(ErrorCode::NotText, message, Advice::GiveUp).into());
            }
            Ok(page::read(&text, offset, search.as_deref(), call.caller.max_result_chars)?)
        })
    }
}

fn named(path: &str, mut fault: CallError) -> CallError {
    if let CallError::Failed(error) = &mut fault {
        error.message = format!("`{path}` cannot be read. {}", error.message);
    }
    fault
}
