//! Puts ids and names in a form that every provider accepts, whichever model wrote the history.

use std::borrow::Cow;

use dalsegno_core::{Api, Message, ModelSpec, Prompt, check_name, json};

/// Stands in the history for a tool name that providers would refuse.
const UNNAMED_TOOL: &str = "invalid_tool_name";
/// The tightest limit, which is that of OpenAI's chat API.
const MAX_ID_BYTES: usize = 40;

/// Each message, and whether the step that it belongs to was written by this model.
///
/// Claude's signatures cover all that came before, so after a compaction its own steps count as another's.
pub fn history<'a>(spec: &ModelSpec, prompt: Prompt<'a>) -> impl Iterator<Item = (&'a Message, bool)> {
    let signs_the_past = spec.api == Api::Anthropic || spec.model.contains("claude");
    prompt.messages.iter().scan(true, move |is_own, message| {
        if let Message::Assistant(reply) = message {
            *is_own = reply.model == spec.name && !(signs_the_past && reply.has_lost_its_past);
        }
        Some((message, *is_own))
    })
}

/// A model gets its own ids back as they came, because some keep meaning in them.
pub fn call_id(model_call_id: &str, is_own: bool) -> Cow<'_, str> {
    if is_own || model_call_id.len() <= MAX_ID_BYTES && is_plain(model_call_id) {
        model_call_id.into()
    } else {
        format!("call_{}", json::fingerprint(model_call_id)).into()
    }
}

pub fn is_plain(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

pub fn tool_name(name: &str) -> &str {
    check_name(name).map_or(UNNAMED_TOOL, |()| name)
}
