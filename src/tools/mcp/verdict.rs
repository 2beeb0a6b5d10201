//! From what a server answered, or failed to answer, to a result or a fault.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, json};
use rmcp::{
    ErrorData, ServiceError,
    model::{CallToolResult, ContentBlock, ErrorCode as RpcCode, ResourceContents},
    transport::DynamicTransportError,
};
use serde_json::{Value, json};

use super::{MAX_REPLY_BYTES, http::HttpError};
use crate::tools::{ToolCall, reply};

pub(super) const LOST: &str = "The connection was lost after the request was sent.";
/// Our own code, outside the range that JSON-RPC reserves.
pub(super) const TOO_LARGE: RpcCode = RpcCode(-413_413);

/// Why a request has no result.
#[derive(Clone, Debug)]
pub(super) enum Miss {
    /// It certainly did not run, and a new connection may do better.
    NotRun(String),
    TooLarge,
    Fault(CallError),
}

impl Miss {
    pub fn unknown(reason: impl fmt::Display) -> Self {
        Self::Fault(CallError::Unknown(reason.to_string()))
    }
}

impl std::error::Error for Miss {}

impl fmt::Display for Miss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(out, "The reply is over {MAX_REPLY_BYTES} bytes."),
            Self::NotRun(message) | Self::Fault(CallError::Unknown(message) | CallError::Down(message)) => {
                out.write_str(message)
            }
            Self::Fault(CallError::Failed(error) | CallError::Unauthorized(error) | CallError::Partial(_, error)) => {
                out.write_str(&error.message)
            }
            Self::Fault(CallError::Needs(need)) => out.write_str(&need.reason),
        }
    }
}

impl From<ServiceError> for Miss {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::ResponseTooLarge { .. } => Self::TooLarge,
            ServiceError::TransportClosed => Self::unknown(LOST),
            error => Self::unknown(format!("The reply cannot be used: {error}")),
        }
    }
}

impl From<DynamicTransportError> for Miss {
    fn from(DynamicTransportError { error, .. }: DynamicTransportError) -> Self {
        match (error.downcast_ref::<HttpError>(), error.downcast_ref::<std::io::Error>()) {
            (Some(HttpError::Client(miss)), _) => miss.clone(),
            // Nobody was left to read the end of the line.
            (_, Some(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                Self::NotRun("it closed the connection".into())
            }
            _ => Self::unknown(error),
        }
    }
}

impl From<ErrorData> for Miss {
    fn from(error: ErrorData) -> Self {
        let details = error.data.map(|data| format!(" {data}")).unwrap_or_default();
        let message = format!("The server answered with error {}: {}{details}", error.code.0, error.message);
        let (code, next) = match error.code {
            TOO_LARGE => return Self::TooLarge,
            RpcCode::INTERNAL_ERROR => return Self::unknown(message),
            RpcCode::INVALID_PARAMS if names_no_tool(&error.message) => (ErrorCode::UnknownTool, Advice::GiveUp),
            RpcCode::INVALID_PARAMS => (ErrorCode::InvalidArguments, Advice::ChangeArguments),
            RpcCode::METHOD_NOT_FOUND => (ErrorCode::UnknownTool, Advice::GiveUp),
            _ => (ErrorCode::McpError, Advice::GiveUp),
        };
        Self::Fault(ToolError::new(code, message, next).into())
    }
}

/// The protocol has one code for a bad argument and for a tool that does not exist, so only the words tell them apart.
fn names_no_tool(message: &str) -> bool {
    let message = message.to_lowercase();
    let message = message.trim_start_matches("mcp error -32602:");
    let words: Vec<_> = message.split_whitespace().map(|word| word.trim_matches([':', '.'])).collect();
    matches!(
        words[..],
        ["unknown", "tool", ..] | ["tool", "not", "found", ..] | ["tool", _, "not", "found"] | ["tool", _, "disabled"]
    )
}

/// A message as rmcp can parse it without loss. Only a result's numbers are quoted, since a schema needs its own.
pub(super) fn parsable(message: &[u8]) -> String {
    let text = String::from_utf8_lossy(&json::with_whole_characters(message)).into_owned();
    if text.contains(r#""structuredContent""#) { reply::with_exact_numbers(&text).into_owned() } else { text }
}

pub(super) fn of_result(result: CallToolResult) -> Result<Value, ToolError> {
    if result.is_error != Some(true) {
        return Ok(content(result));
    }
    let message = match blocks(result.content).or(result.structured_content) {
        Some(reason) => json::plain(&reason).into_owned(),
        None => "The tool failed and gave no reason.".into(),
    };
    Err(ToolError::new(ErrorCode::ToolError, message, Advice::ChangeArguments))
}

/// Makes each image, sound or binary resource one of the task's files, and leaves a block that names it.
pub(super) async fn keep_files(mut result: CallToolResult, call: &ToolCall<'_>) -> CallToolResult {
    for block in &mut result.content {
        let Some((media_type, base64)) = binary(block) else { continue };
        // Some servers repeat an image in `structuredContent`.
        result.structured_content.take_if(|structured| !base64.is_empty() && structured.to_string().contains(base64));
        let kept = match BASE64_STANDARD_NO_PAD.decode(base64.replace(['\r', '\n', '='], "")) {
            Ok(bytes) => call.keep_file(&media_type.to_lowercase(), &bytes).await,
            Err(_) => json!({ "omitted": "it is not base64", "media_type": media_type }),
        };
        *block = ContentBlock::text(kept.to_string());
    }
    result
}

fn content(CallToolResult { content, structured_content, .. }: CallToolResult) -> Value {
    match (structured_content, blocks(content)) {
        (Some(structured), Some(text)) if holds(&structured, &text) => structured,
        (Some(structured), Some(text)) if holds(&text, &structured) => text,
        (Some(structured), Some(text)) => json!({ "content": text, "structured": structured }),
        (structured, text) => structured.or(text).unwrap_or_default(),
    }
}

/// Servers are told to repeat `structuredContent` as text, and SDKs wrap a plain value in an object to send it there.
fn holds(whole: &Value, part: &Value) -> bool {
    let is_part = |value: &Value| {
        json::same(value, part)
            || value.as_str().is_some_and(|text| reply::read(text.into()) == *part)
            || value.as_array().is_some_and(|items| matches!(&items[..], [only] if json::same(only, part)))
    };
    is_part(whole) || whole.as_object().is_some_and(|fields| fields.values().any(is_part))
}

/// One block stands alone, and several make a list.
fn blocks(content: Vec<ContentBlock>) -> Option<Value> {
    let mut values: Vec<_> = content.into_iter().map(block).collect();
    if values.len() > 1 { Some(values.into()) } else { values.pop() }
}

fn block(block: ContentBlock) -> Value {
    match block {
        ContentBlock::Text(block) => reply::read(block.text),
        ContentBlock::Resource(block) => match block.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                json!({ "uri": uri, "content": reply::read(text) })
            }
            _ => json!({ "omitted": "unknown" }),
        },
        ContentBlock::ResourceLink(link) => json!({ "uri": link.uri, "name": link.name }),
        _ => json!({ "omitted": "unknown" }),
    }
}

/// Its media type and its base64.
fn binary(block: &ContentBlock) -> Option<(&str, &str)> {
    match block {
        ContentBlock::Image(image) => Some((&image.mime_type, &image.data)),
        ContentBlock::Audio(audio) => Some((&audio.mime_type, &audio.data)),
        ContentBlock::Resource(block) => match &block.resource {
            ResourceContents::BlobResourceContents { blob, mime_type, .. } => {
                Some((mime_type.as_deref().unwrap_or("application/octet-stream"), blob))
            }
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_number_keeps_its_digits_in_a_result_and_its_type_in_a_schema() {
        let result = br#"{"content": [], "structuredContent": {"id": 123456789012345678901, "n": 7}}"#;
        let result = of_result(serde_json::from_str(&parsable(result)).unwrap());
        assert_eq!(result, Ok(json!({ "id": "123456789012345678901", "n": 7 })));
        let schema = r#"{"maximum": 18446744073709552000}"#;
        assert_eq!(parsable(schema.as_bytes()), schema);
    }
}
