//! One page of a long text, or the places in it that hold some words. Offsets count characters.

use std::sync::LazyLock;

use dalsegno_core::{ToolError, json::escaped_width};
use regex::{Match, RegexBuilder};
use serde_json::{Value, json};

use crate::cost::FairSemaphore;

/// Held while a whole text is in memory.
pub static TURNS: LazyLock<FairSemaphore> = LazyLock::new(|| FairSemaphore::new(6, 4));

const MAX_SEARCH_CHARS: usize = 1000;
/// On each side of a match.
const CONTEXT_CHARS: usize = 80;

/// Never over `limit` characters as JSON, so that it is not shortened again.
pub fn read(text: &str, offset: Option<usize>, search: Option<&str>, limit: usize) -> Result<Value, ToolError> {
    let total = text.chars().count();
    // Some models fill in every parameter, so an empty search is none.
    match (offset, search.filter(|words| !words.is_empty())) {
        (Some(offset), _) if offset > total => {
            Err(ToolError::invalid_arguments(format!("`offset` is past the end: the text has {total} characters.")))
        }
        (_, Some(words)) => find(text, words, offset.unwrap_or(0), total, limit),
        (None, None) if start_of(text, limit.saturating_sub(2)).len() == text.len() => Ok(text.into()),
        (_, None) => Ok(page(text, offset.unwrap_or(0), total, limit)),
    }
}

fn page(text: &str, offset: usize, total: usize, limit: usize) -> Value {
    let frame = |text: &str, next: Option<usize>| {
        with_next(json!({ "text": text, "offset": offset, "total_chars": total }), next)
    };
    let rest = text.char_indices().nth(offset).map_or("", |(start, _)| &text[start..]);
    let shown = start_of(rest, limit.saturating_sub(width(&frame("", Some(total)))));
    frame(shown, (shown.len() < rest.len()).then(|| offset + shown.chars().count()))
}

fn find(text: &str, words: &str, from: usize, total: usize, limit: usize) -> Result<Value, ToolError> {
    let too_long = || ToolError::invalid_arguments(format!("`search` may have {MAX_SEARCH_CHARS} characters."));
    if words.chars().count() > MAX_SEARCH_CHARS {
        return Err(too_long());
    }
    let pattern = RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().map_err(|_| too_long())?;
    let count = pattern.find_iter(text).count();
    let frame = |matches: Vec<Value>, next| with_next(json!({ "matches": matches, "total_matches": count }), next);
    let mut room = limit.saturating_sub(width(&frame(Vec::new(), Some(total))));
    let (mut matches, mut byte, mut offset) = (Vec::new(), 0, 0);
    for found in pattern.find_iter(text) {
        offset += text[byte..found.start()].chars().count();
        byte = found.start();
        if offset < from {
            continue;
        }
        let entry = |text: &str| json!({ "offset": offset, "text": text });
        let mut shown = entry(in_context(text, found));
        if width(&shown) >= room {
            if !matches.is_empty() {
                return Ok(frame(matches, Some(offset)));
            }
            // One match is always shown, or the search would never move on.
            shown = entry(start_of(&text[byte..], room.saturating_sub(width(&entry("")))));
        }
        room = room.saturating_sub(width(&shown) + 1);
        matches.push(shown);
    }
    Ok(frame(matches, None))
}

fn in_context<'a>(text: &'a str, found: Match<'_>) -> &'a str {
    let before: usize = text[..found.start()].chars().rev().take(CONTEXT_CHARS).map(char::len_utf8).sum();
    let after: usize = text[found.end()..].chars().take(CONTEXT_CHARS).map(char::len_utf8).sum();
    &text[found.start() - before..found.end() + after]
}

/// As much as takes `room` characters inside a JSON string.
fn start_of(text: &str, room: usize) -> &str {
    let mut used = 0;
    let end = text.find(|character| {
        used += escaped_width(character);
        used > room
    });
    &text[..end.unwrap_or(text.len())]
}

fn with_next(mut reply: Value, next: Option<usize>) -> Value {
    if let Some(next) = next {
        reply["next_offset"] = next.into();
    }
    reply
}

fn width(value: &Value) -> usize {
    value.to_string().chars().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every reply, following `next_offset` from the start.
    fn replies(text: &str, search: Option<&str>, limit: usize) -> Vec<Value> {
        let at = |offset| read(text, offset, search, limit).unwrap();
        let next = |reply: &Value| reply["next_offset"].as_u64().map(|next| at(Some(next as usize)));
        let replies: Vec<_> = std::iter::successors(Some(at(None)), next).take(1000).collect();
        assert!(replies.iter().all(|reply| width(reply) <= limit), "{replies:?}");
        replies
    }

    #[test]
    fn pages_add_up_to_the_text_and_searches_find_each_match_once() {
        let text = "北京 \"Été\" (a+b)\\\n\u{1}🌧".repeat(60);
        for limit in (100..130).chain([500, 1000]) {
            let pages = replies(&text, None, limit);
            assert_eq!(pages.iter().map(|page| page["text"].as_str().unwrap()).collect::<String>(), text);

            let found = replies(&text, Some("éTÉ\" (A+"), limit);
            let matches = found.iter().flat_map(|reply| reply["matches"].as_array().unwrap());
            let offsets: Vec<_> = matches.map(|found| found["offset"].as_u64().unwrap()).collect();
            assert_eq!(offsets, Vec::from_iter((0..60).map(|n| n * 18 + 4)));
            assert!(found.iter().all(|reply| reply["total_matches"] == 60));
        }
    }

    #[test]
    fn a_short_text_is_read_in_each_way() {
        let cases = [
            (None, None, json!("北京 Rain")),
            (None, Some(""), json!("北京 Rain")),
            (Some(3), None, json!({ "text": "Rain", "offset": 3, "total_chars": 7 })),
            (Some(7), None, json!({ "text": "", "offset": 7, "total_chars": 7 })),
            (None, Some("rain"), json!({ "matches": [{ "offset": 3, "text": "北京 Rain" }], "total_matches": 1 })),
            (None, Some("."), json!({ "matches": [], "total_matches": 0 })),
        ];
        for (offset, search, expected) in cases {
            assert_eq!(read("北京 Rain", offset, search, 200), Ok(expected));
        }
    }

    #[test]
    fn an_offset_past_the_end_and_an_endless_search_are_refused() {
        let message = |offset, search| read("北京", offset, search, 200).unwrap_err().message;
        assert_eq!(message(Some(3), None), "`offset` is past the end: the text has 2 characters.");
        assert_eq!(message(None, Some(&"k".repeat(1001))), "`search` may have 1000 characters.");
        assert!(read("北京", None, Some(&"k".repeat(1000)), 200).is_ok());
    }
}
