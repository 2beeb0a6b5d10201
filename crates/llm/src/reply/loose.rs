//! A field that takes any JSON value, so that one of an unexpected type does not spoil its event.

use std::{borrow::Cow, ops::Deref};

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};

/// Any JSON value as text: a string is its contents, null is empty, and the rest is as written.
#[derive(Default)]
pub struct Loose<'a> {
    text: Cow<'a, str>,
    is_json: bool,
}

impl Loose<'_> {
    /// The value, unless it is a string or null.
    pub fn json(&self) -> Option<Value> {
        self.is_json.then(|| serde_json::from_str(self).ok())?
    }

    /// The value, if it is a string with something in it.
    pub fn string(&self) -> Option<&str> {
        Some(&**self).filter(|text| !text.is_empty() && !self.is_json)
    }

    pub fn count(&self) -> u64 {
        self.parse::<f64>().map_or(0, |count| count as u64)
    }

    pub fn is_set(&self) -> bool {
        !matches!(&**self, "" | "{}" | "false")
    }
}

impl Deref for Loose<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Loose<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let source = <&RawValue>::deserialize(deserializer)?.get();
        let text = match source.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(escaped) if escaped.contains('\\') => Cow::Owned(serde_json::from_str(source).map_err(Error::custom)?),
            Some(plain) => plain.into(),
            None if source == "null" => "".into(),
            None => return Ok(Self { text: source.into(), is_json: true }),
        };
        Ok(Self { text, is_json: false })
    }
}
