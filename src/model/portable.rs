//! Puts ids, names and schemas in a form that every provider accepts, whichever model wrote the history.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::{
    config::check_name,
    session::{
        Api, Message, ModelSpec, Prompt, ToolSpec,
        json::{self, Object},
    },
};

/// Stands in the history for a tool name that providers would refuse.
const UNNAMED_TOOL: &str = "invalid_tool_name";
/// The tightest limit, which is that of OpenAI's chat API.
const MAX_ID_BYTES: usize = 40;
/// Anthropic and OpenAI refuse these at the top of a schema.
const COMBINATORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];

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

/// The tool's parameters, with `properties` and without a combinator at the top. What is taken out is told in
/// the description, and arguments are still checked against the whole schema.
pub fn schema(tool: &ToolSpec) -> Cow<'_, Value> {
    let original = tool.parameters.json();
    let is_refused = |fields: &&Object| {
        !fields.contains_key("properties") || COMBINATORS.iter().any(|key| fields.contains_key(*key))
    };
    let Some(fields) = original.as_object().filter(is_refused) else { return Cow::Borrowed(original) };

    let (rules, mut schema): (Object, Object) =
        fields.clone().into_iter().partition(|(key, _)| COMBINATORS.contains(&key.as_str()));
    let branches = rules.values().filter_map(Value::as_array).flatten();
    let mut properties = original["properties"].as_object().cloned().unwrap_or_default();
    for (name, property) in branches.filter_map(|branch| branch["properties"].as_object()).flatten() {
        let known = properties.entry(name).or_insert_with(|| property.clone());
        // Branches that disagree leave the choice to the description.
        if known != property && original["properties"].get(name).is_none() {
            *known = json!({});
        }
    }
    schema.insert("properties".into(), properties.into());
    if !rules.is_empty() {
        let said = original["description"].as_str().unwrap_or_default();
        let description = format!("{said} The arguments must also match {}", json::text(&rules));
        schema.insert("description".into(), description.trim_start().into());
    }
    Cow::Owned(schema.into())
}
