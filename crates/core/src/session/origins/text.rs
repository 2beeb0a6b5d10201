//! Whether a value stands in a text: whole, in any letter case, and for a number in any usual spelling.

use std::sync::OnceLock;

use serde_json::Value;

use crate::{RawJson, json, session::checks::numbers};

/// Above this, two whole numbers can be the same float.
const MAX_EXACT: f64 = 1e15;

/// Most tasks ask nobody, so it is read only when it is first searched.
pub(super) struct Text {
    json: RawJson,
    words: OnceLock<String>,
    /// In order.
    numbers: OnceLock<Vec<f64>>,
}

pub(super) struct Needle {
    words: String,
    number: Option<f64>,
}

impl Needle {
    /// `None` for what any text might be said to hold, such as `true`.
    pub fn of(value: &Value) -> Option<Self> {
        let words = json::plain(value).trim().to_lowercase();
        let is_amount = value.is_number() || words.contains('.');
        let number = words.parse().ok().filter(|number| is_amount && (0.0..MAX_EXACT).contains(number));
        (!words.is_empty() && (value.is_string() || value.is_number())).then_some(Self { words, number })
    }
}

impl Text {
    pub fn new(json: RawJson) -> Self {
        Self { json, words: OnceLock::new(), numbers: OnceLock::new() }
    }

    pub fn bytes(&self) -> usize {
        self.json.as_str().len()
    }

    pub fn has(&self, Needle { words: wanted, number }: &Needle) -> bool {
        let words = self.words.get_or_init(|| {
            let mut words = String::new();
            add_values(&self.json.parse(), &mut words);
            words.to_lowercase()
        });
        let numbers = || {
            let mut numbers: Vec<_> = numbers::find(words).map(|number| number.value).collect();
            numbers.sort_by(f64::total_cmp);
            numbers
        };
        let is_whole = |(start, found): (usize, &str)| {
            !goes_on(found.chars().next(), words[..start].chars().rev())
                && !goes_on(found.chars().next_back(), words[start + found.len()..].chars())
        };
        number.is_some_and(|it| self.numbers.get_or_init(numbers).binary_search_by(|own| own.total_cmp(&it)).is_ok())
            || words.contains(wanted.as_str()) && words.match_indices(wanted.as_str()).any(is_whole)
    }
}

/// Whether a word, number or address that has `edge` at one end continues with these characters.
fn goes_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    let is_letter = |it: Option<char>| it.is_some_and(|it| it.is_ascii_alphanumeric());
    let next = beyond.next();
    is_letter(edge) && (is_letter(next) || next.is_some_and(|it| ".-_@".contains(it)) && is_letter(beyond.next()))
}

fn add_values(value: &Value, words: &mut String) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| {
            words.extend([name, "\n"]);
            add_values(field, words);
        }),
        Value::Array(items) => items.iter().for_each(|item| add_values(item, words)),
        _ => words.extend([&*json::plain(value), "\n"]),
    }
}
