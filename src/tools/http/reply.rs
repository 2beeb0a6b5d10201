//! From the text of a reply to a result, without changing a digit.

use dalsegno_core::json;
use serde::de::IgnoredAny;
use serde_json::Value;

/// JSON if it parses, or else the text. A number too long for 64 bits becomes a string.
pub fn read(text: String) -> Value {
    if serde_json::from_str::<IgnoredAny>(&text).is_err() {
        return text.into();
    }
    serde_json::from_str(&json::text_with_whole_characters(&json::with_exact_numbers(&text)))
        .unwrap_or_else(|_| text.into())
}
