//! A text that every later request shows again, and that is therefore escaped and counted only once.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize, Serializer};

use super::estimate;
use crate::RawJson;

/// Its JSON is a plain string.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct ShownText(Arc<Forms>);

struct Forms {
    text: String,
    json: OnceLock<RawJson>,
    tokens: OnceLock<u64>,
}

impl ShownText {
    pub(crate) fn tokens(&self) -> u64 {
        *self.0.tokens.get_or_init(|| estimate::of_text(self))
    }
}

impl<T: Into<String>> From<T> for ShownText {
    fn from(text: T) -> Self {
        Self(Arc::new(Forms { text: text.into(), json: OnceLock::new(), tokens: OnceLock::new() }))
    }
}

impl Deref for ShownText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
    }
}

impl Serialize for ShownText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.get_or_init(|| RawJson::of(&self.0.text)).serialize(serializer)
    }
}

impl PartialEq for ShownText {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for ShownText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.text.fmt(f)
    }
}
