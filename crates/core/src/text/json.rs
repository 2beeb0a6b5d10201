//! Small measures of JSON and text that the journal depends on.

use std::{borrow::Cow, sync::LazyLock};

use regex::bytes::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub type Object = serde_json::Map<String, Value>;

/// The deepest JSON taken from outside. The parser stops at 128 levels, and an event wraps what it
/// holds in a few more, so anything deeper could be stored but never read back.
pub const MAX_DEPTH: usize = 64;

pub fn too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| exceeds(item, levels - 1)),
            Value::Object(fields) => levels == 0 || fields.values().any(|field| exceeds(field, levels - 1)),
            _ => false,
        }
    }
    exceeds(value, MAX_DEPTH)
}

/// [`too_deep`] for a text, which need not be JSON.
pub fn text_too_deep(json: &[u8]) -> bool {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_DEPTH) {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_DEPTH
}

/// Replaces the escape of half a character with that of U+FFFD. JavaScript writes one when it cuts a text in the middle
/// of an emoji, and the parser would refuse the whole document for it.
pub fn with_whole_characters(json: &[u8]) -> Cow<'_, [u8]> {
    #[expect(clippy::expect_used, reason = "the pattern is fixed, and tested")]
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let (high, low) = (r"\\u[dD][89abAB][[:xdigit:]]{2}", r"\\u[dD][c-fC-F][[:xdigit:]]{2}");
        Regex::new(&format!(r"\\\\|{high}{low}|({high}|{low})")).expect("the pattern is valid")
    });
    ESCAPE.replace_all(json, |found: &Captures| found.get(1).map_or(&found[0], |_| br"\ufffd").to_vec())
}

/// [`with_whole_characters`] for a text.
pub fn text_with_whole_characters(json: &str) -> Cow<'_, str> {
    // This runs for each token of a reply, and few of them have an escape.
    if !json.contains('\\') {
        return json.into();
    }
    match with_whole_characters(json.as_bytes()) {
        Cow::Borrowed(_) => json.into(),
        Cow::Owned(mended) => String::from_utf8_lossy(&mended).into_owned().into(),
    }
}

/// Writes each number of a JSON text as `change` says. Digits inside strings stay as they are.
pub fn map_numbers(json: &str, change: impl Fn(&str) -> String) -> Cow<'_, str> {
    static STRING_OR_NUMBER: LazyLock<regex::Regex> =
        LazyLock::new(|| crate::pattern(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#));
    STRING_OR_NUMBER.replace_all(json, |found: &regex::Captures| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        number => change(number),
    })
}

/// Puts quotes round each number that the parser would round.
pub fn with_exact_numbers(json: &str) -> Cow<'_, str> {
    // A float holds any number of 15 digits that has no exponent.
    static MAY_BE_ROUNDED: LazyLock<regex::Regex> = LazyLock::new(|| crate::pattern("[0-9.]{16}|[0-9][eE][0-9+-]"));
    if !MAY_BE_ROUNDED.is_match(json) {
        return json.into();
    }
    map_numbers(json, |number| if survives_parsing(number) { number.into() } else { format!("\"{number}\"") })
}

fn survives_parsing(number: &str) -> bool {
    if !number.contains(['.', 'e', 'E']) {
        return number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    }
    number.parse::<f64>().is_ok_and(|float| float.is_finite() && digits(&format!("{float:e}")) == digits(number))
}

fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

/// Compact JSON for one of our own types.
#[expect(clippy::expect_used, reason = "only a map with keys that are not strings can fail, and we have none")]
pub fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value has string keys")
}

/// The length of [`text`], without making it.
pub fn size(value: &impl Serialize) -> usize {
    struct Counter(usize);

    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

/// A string as it is, and any other value as JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// The first 64 bits of SHA-256, in hex. It tells contents apart; it protects no secret.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(content)[..8])
}

/// Tells requests apart, whatever the order of their keys. A retry may come after an upgrade, so a field that is added
/// to a request must be left out of its JSON while it has its default.
pub fn request_hash(request: &impl Serialize) -> String {
    let mut request = serde_json::json!(request);
    request.sort_all_objects();
    fingerprint(request.to_string())
}

/// At most `limit` characters of `text`, with an ellipsis if any were dropped.
pub fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// For `skip_serializing_if`: defaults are left out of the journal.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The name that a unit variant has in JSON, for use in SQL, labels and messages.
pub fn name(variant: &impl Serialize) -> String {
    text(variant).trim_matches('"').to_owned()
}

/// How many characters stand for this one inside a JSON string.
pub fn escaped_width(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        ..' ' => 6,
        _ => 1,
    }
}

/// Equality in which 2 is 2.0, since a model may write either.
pub fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, one)| other.get(key).is_some_and(|it| same(one, it)))
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        let json = br#"["\ud83c\udf75 \ud83c", "\uDF75\ud83c\ud83c\udf75", "\\ud83c"]"#;
        let texts: Vec<String> = serde_json::from_slice(&with_whole_characters(json)).unwrap();
        assert_eq!(texts, ["🍵 \u{fffd}", "\u{fffd}\u{fffd}🍵", r"\ud83c"]);
    }
}
