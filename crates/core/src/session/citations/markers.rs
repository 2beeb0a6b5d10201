//! Finds the marks by which an answer cites, in the ways that models write them: `[1]`, `[1, 2]`, `【1】`, `[ref 1]`.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::quotes;

const MAX_MARKERS: usize = 1000;
/// How far before a mark its sentence or its quotation may begin.
const LOOK_BACK_BYTES: usize = 2000;
/// Fewer bytes between quotation marks are a name or a term.
const MIN_QUOTE_BYTES: usize = 24;
const QUOTATION_MARKS: [(char, char); 3] = [('"', '"'), ('“', '”'), ('「', '」')];

/// Code is matched only so that what looks like a mark in it is passed over.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(?:(?i:ref)[ :：]*|\^)?[1-9][0-9]{0,2}";
    let quote = r#"\s*[:：,，]?\s*["“「](?<quote>[^\]】]+)["”」]"#;
    crate::pattern(&format!(
        r"(?s:```.*?```)|`[^`\n]*`|[\[【](?<refs>{number}(?:\s*[,，、;]\s*{number})*)(?:{quote})?[\]】]"
    ))
});

pub struct Marker<'a> {
    pub place: Range<usize>,
    pub refs: Vec<u32>,
    /// The sentence that it follows.
    pub claim: &'a str,
    /// Words that it says the passage has.
    pub quote: Option<&'a str>,
}

impl Marker<'_> {
    pub fn as_claimed(&self, answer: &str) -> String {
        let mark = &answer[self.place.clone()];
        self.quote
            .filter(|quote| !mark.contains(quote))
            .map_or_else(|| mark.into(), |quote| format!("\"{quote}\" {mark}"))
    }
}

pub fn find(answer: &str, is_shown: impl Fn(u32) -> bool) -> Vec<Marker<'_>> {
    let mut markers: Vec<Marker<'_>> = Vec::new();
    for found in MARKER.captures_iter(answer).take(MAX_MARKERS) {
        let (Some(refs), place) = (found.name("refs"), found.get_match().range()) else { continue };
        let refs: Vec<u32> =
            refs.as_str().split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect();
        let is_link = answer[place.end..].starts_with("(http");
        let is_list_of_numbers = refs.len() > 1 && !refs.iter().copied().any(&is_shown);
        if is_link || is_list_of_numbers {
            continue;
        }
        let start = markers.last().map_or(0, |last| last.place.end);
        let before =
            &answer[start.max(answer.floor_char_boundary(place.start.saturating_sub(LOOK_BACK_BYTES)))..place.start];
        let claim = quotes::sentences(before).last().or(markers.last().map(|last| last.claim)).unwrap_or_default();
        let quote = found.name("quote").map(|quote| quote.as_str()).or_else(|| quotation_ending(before));
        markers.push(Marker { place, refs, claim, quote });
    }
    markers
}

fn quotation_ending(text: &str) -> Option<&str> {
    let text = text.trim_end_matches([' ', '.', '。', '*', '_']);
    let inside = |(opening, closing): (char, char)| Some(text.strip_suffix(closing)?.rsplit_once(opening)?.1);
    QUOTATION_MARKS.into_iter().find_map(inside).filter(|quote| quote.len() >= MIN_QUOTE_BYTES)
}
