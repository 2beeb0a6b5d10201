//! From the text of a reply to a result, without changing a digit.

use std::{borrow::Cow, sync::LazyLock};

use dalsegno_core::{json, pattern};
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

/// A float holds any number of 15 digits that has no exponent.
static MAY_BE_ROUNDED: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9.]{16}|[0-9][eE][0-9+-]"));

/// JSON if it parses, or else the text. A number too long for 64 bits becomes a string.
pub fn read(text: String) -> Value {
    if serde_json::from_str::<IgnoredAny>(&text).is_err() {
        return text.into();
    }
    serde_json::from_str(&json::text_with_whole_characters(&with_exact_numbers(&text))).unwrap_or_else(|_| text.into())
}

/// Puts quotes round each number that the parser would round.
pub fn with_exact_numbers(json: &str) -> Cow<'_, str> {
    if !MAY_BE_ROUNDED.is_match(json) {
        return json.into();
    }
    json::map_numbers(json, |number| if survives_parsing(number) { number.into() } else { format!("\"{number}\"") })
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
