//! Finds the one JSON value in a text that may also hold prose, fences, thinking and special tokens.
//!
//! Whatever begins like JSON must parse. The search never resumes inside something broken, where it
//! would take a part for the whole.

use serde_json::Value;

use crate::{
    arguments::{
        Notes, Repair,
        flaw::Flaw,
        parser::{self, narrow},
        quoted,
    },
    json::Object,
};

const THINKING: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<reasoning>", "</reasoning>")];

/// What to look for among prose. A scalar counts only if it stands alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Object,
    ObjectOrArray,
}

pub fn value(text: &str, wanted: Wanted, notes: &mut Notes) -> Result<Value, Flaw> {
    if let Some(value) = parser::whole(text, notes) {
        return Ok(value);
    }
    let core = core(text);
    // `{\"a\": 1}` is the inside of a string whose own quotes were lost.
    if core.starts_with("{\\\"")
        && let Ok(decoded) = serde_json::from_str::<String>(&format!("\"{core}\""))
        && let Some(value) = parser::whole(&decoded, notes)
    {
        notes.add(Repair::Decoded);
        return Ok(value);
    }
    notes.add(Repair::Extracted);
    // Prompt templates double their braces, and models copy them.
    let undoubled = core.strip_prefix('{').and_then(|inner| inner.strip_suffix('}'));
    if let Some(value) = parser::whole(undoubled.filter(|inner| inner.starts_with('{')).unwrap_or(core), notes) {
        return Ok(value);
    }
    // This is a broken string, or members that lost their opening brace.
    if quoted::starts(core) {
        return Err(parser::leading(core, notes).map_or_else(|flaw| flaw, |(_, rest)| Flaw::Stray(rest.into())));
    }
    search(text, wanted, notes)
}

/// `text` without the thinking before it and the fence around it.
pub fn core(text: &str) -> &str {
    let text = text.trim();
    let text = after_thinking(text).and_then(Result::ok).unwrap_or(text).trim_start();
    let Some(fenced) = text.strip_prefix("```").and_then(|inner| inner.strip_suffix("```")) else { return text };
    fenced.strip_prefix("json").or_else(|| fenced.strip_prefix("JSON")).unwrap_or(fenced).trim()
}

fn search(text: &str, wanted: Wanted, notes: &mut Notes) -> Result<Value, Flaw> {
    let (mut rest, mut found, mut open_brackets) = (text, None, 0_usize);
    while let Some(next) = rest.chars().next() {
        let (before, after) = (&text[..text.len() - rest.len()], &rest[next.len_utf8()..]);
        if let Some(after) = after_thinking(rest) {
            rest = after?;
            continue;
        }
        match narrow(next) {
            // Some chat templates open the thinking themselves, so only its end is in the text.
            '<' if THINKING.iter().any(|(_, close)| rest.starts_with(close)) => (found, open_brackets) = (None, 0),
            bracket @ ('{' | '[') if begins_json(before, bracket, after, wanted) => {
                let (value, after) = parser::leading(rest, notes)?;
                if open_brackets > 0 {
                    return Err(Flaw::CutOff);
                }
                if !is_footnote(&value, after) {
                    found = Some(choose(found, value, notes)?);
                }
                rest = after_value(after)?;
                continue;
            }
            '{' | '[' => open_brackets += 1,
            '}' | ']' => open_brackets = open_brackets.checked_sub(1).ok_or_else(|| Flaw::Stray(rest.into()))?,
            _ => {}
        }
        rest = after;
    }
    if open_brackets > 0 { Err(Flaw::CutOff) } else { found.ok_or(Flaw::NoJson) }
}

/// What follows the block of thinking with which `text` starts, if it starts with one.
fn after_thinking(text: &str) -> Option<Result<&str, Flaw>> {
    let (_, close) = THINKING.iter().find(|(open, _)| text.starts_with(open))?;
    Some(text.split_once(close).map(|(_, after)| after).ok_or(Flaw::CutOff))
}

/// Tells JSON from brackets in prose, such as `{name}`, `[TOOL_CALLS]` and `see [1]`.
fn begins_json(before: &str, bracket: char, inside: &str, wanted: Wanted) -> bool {
    let inside = inside.trim_start();
    let Some(first) = inside.chars().next().map(narrow) else { return true };
    if bracket == '{' {
        return matches!(first, '}' | '/' | '#' | '\\') || begins_member(inside);
    }
    let before = before.trim_end_matches(' ');
    let is_set_apart = before.is_empty() || before.ends_with(['\n', ':', '：', '`', '>']);
    let is_scalar = matches!(first, '0'..='9' | '-' | ']') || matches!(parser::split_name(inside).0, "true" | "false");
    let is_array = first == '[' || quoted::starts(inside) || (is_scalar && is_set_apart);
    first == '{' || (wanted == Wanted::ObjectOrArray && is_array)
}

fn begins_member(text: &str) -> bool {
    let (name, rest) = parser::split_name(text);
    quoted::starts(text) || (!name.is_empty() && rest.trim_start().starts_with([':', '：', '=']))
}

/// As in `[1] Smith, 2020`.
fn is_footnote(value: &Value, after: &str) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_number))
        && after.trim_start_matches([' ', ':', '(']).starts_with(char::is_alphanumeric)
}

/// Skips spare closing brackets. Refuses text that goes on like JSON, since the value then closed too early.
fn after_value(text: &str) -> Result<&str, Flaw> {
    let rest = text.trim_start_matches(|next: char| next.is_whitespace() || matches!(narrow(next), '}' | ']'));
    let goes_on = match rest.strip_prefix(|next| narrow(next) == ',') {
        Some(after_comma) => begins_member(after_comma.trim_start()),
        None => quoted::starts(rest),
    };
    if goes_on { Err(Flaw::Stray(rest.into())) } else { Ok(rest) }
}

/// Streams repeat the arguments, or send `{}` before them. Any other second value is a second opinion.
fn choose(earlier: Option<Value>, later: Value, notes: &mut Notes) -> Result<Value, Flaw> {
    let is_empty = |value: &Value| value.as_object().is_some_and(Object::is_empty);
    match earlier {
        Some(earlier) if earlier == later => {
            notes.add(Repair::Duplicate);
            Ok(earlier)
        }
        Some(earlier) if is_empty(&later) => Ok(earlier),
        Some(earlier) if !is_empty(&earlier) => Err(Flaw::TwoValues),
        _ => Ok(later),
    }
}
