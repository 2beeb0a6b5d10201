//! Recognises and reads the call markup that a server failed to parse and left in the text.

use dalsegno_core::{
    RawCall, ToolSpec,
    json::{self, Object},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// How the common model families begin a call.
pub const MARKERS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<tools>",
    "<function_calls>",
    "<minimax:tool_call>",
    "<function=",
    "<invoke name=",
    "<｜DSML｜",
    "<｜tool▁call",
    "<|tool_call",
    "<|python_tag|>",
    "[TOOL_CALLS]",
];
/// A call with no markup at all. It counts only as the whole text.
pub const BARE_JSON: &str = "{\"name\"";

const WRAPPERS: [&str; 5] = ["tool_call", "tool_calls", "tools", "function_calls", "minimax:tool_call"];
const MAX_CALLS: usize = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonCall<'a> {
    name: String,
    #[serde(borrow, alias = "parameters")]
    arguments: Option<&'a RawValue>,
}

/// Whether `text`, which begins with a marker, goes on like a call and not like a sentence about one.
pub fn is_call(text: &str, tools: &[ToolSpec]) -> bool {
    match MARKERS.iter().find(|marker| text.starts_with(*marker)) {
        Some(tag) if tag.ends_with(['>', ']']) => {
            let rest = text[tag.len()..].trim_start();
            rest.is_empty()
                || rest.starts_with(['{', '[', '<'])
                || tools.iter().any(|tool| rest.starts_with(&tool.name))
        }
        Some(_) => true,
        None => json_call(text).is_some_and(|call| is_offered(&call, tools) && !call.arguments.is_empty()),
    }
}

/// The calls, if `markup` is nothing but complete, tagged calls to offered tools.
pub fn calls(markup: &str, tools: &[ToolSpec]) -> Option<Vec<RawCall>> {
    // DeepSeek's markup is the `invoke` form with a prefix on each tag.
    let markup = markup.replace("<｜DSML｜", "<").replace("</｜DSML｜", "</");
    let (mut rest, mut calls) = (markup.trim(), Vec::new());
    while !rest.is_empty() {
        let wrapped = WRAPPERS.iter().find_map(|tag| element(rest, &format!("<{tag}>"), &format!("</{tag}>")));
        let (inside, after) = wrapped.unwrap_or((rest, ""));
        match wrapped.and_then(|_| json_call(inside)) {
            Some(call) => calls.push(call),
            None => calls.extend(xml_calls(inside)?),
        }
        rest = after;
    }
    let is_sound = (1..=MAX_CALLS).contains(&calls.len()) && calls.iter().all(|call| is_offered(call, tools));
    is_sound.then_some(calls)
}

fn is_offered(call: &RawCall, tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| tool.name == call.name)
}

fn json_call(text: &str) -> Option<RawCall> {
    let JsonCall { name, arguments } = serde_json::from_str(text).ok()?;
    let arguments = arguments.map_or("", RawValue::get);
    let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| arguments.to_owned());
    Some(RawCall { name, arguments, ..RawCall::default() })
}

fn xml_calls(text: &str) -> Option<Vec<RawCall>> {
    let (mut rest, mut calls) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let (name, body, after) = named(rest, "function").or_else(|| named(rest, "invoke"))?;
        let body = body.trim();
        let arguments = if body.starts_with('{') { body.to_owned() } else { json::text(&parameters(body)?) };
        calls.push(RawCall { name: name.to_owned(), arguments, ..RawCall::default() });
        rest = after;
    }
    Some(calls)
}

/// The markup has no types, so each value stays a string until the tool's schema says otherwise.
fn parameters(mut rest: &str) -> Option<Object> {
    let mut arguments = Object::new();
    while !rest.is_empty() {
        let (name, value, after) = named(rest, "parameter")?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        if arguments.insert(name.to_owned(), Value::from(value)).is_some() {
            return None;
        }
        rest = after;
    }
    Some(arguments)
}

/// The name, the body and what follows, of `<tag=NAME>…</tag>` or `<tag name="NAME">…</tag>`.
fn named<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (inside, after) = element(text, &format!("<{tag}"), &format!("</{tag}>"))?;
    let (head, body) = inside.split_once('>')?;
    let name = head.strip_prefix('=').or_else(|| head.strip_prefix(" name=\"")?.split('"').next())?;
    // A tag that opens again inside itself was never closed.
    (!body.contains(&format!("<{tag}"))).then_some((name, body, after))
}

fn element<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let (inside, after) = text.strip_prefix(open)?.split_once(close)?;
    Some((inside, after.trim_start()))
}
