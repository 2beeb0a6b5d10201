//! From the content blocks of a server's reply to a call's result.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use dalsegno_core::{Advice, ErrorCode, ToolError, json};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use crate::tools::{ToolCall, http::reply};

pub(super) fn read(result: CallToolResult) -> Result<Value, ToolError> {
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
    use crate::tools::mcp::transport::parsable;

    #[test]
    fn a_long_number_keeps_its_digits_in_a_result_and_its_type_in_a_schema() {
        let result = br#"{"content": [], "structuredContent": {"id": 123456789012345678901, "n": 7}}"#;
        let result = read(serde_json::from_str(&parsable(result)).unwrap());
        assert_eq!(result, Ok(json!({ "id": "123456789012345678901", "n": 7 })));
        let schema = r#"{"maximum": 18446744073709552000}"#;
        assert_eq!(parsable(schema.as_bytes()), schema);
    }
}
