//! JSON that is kept as its text. A parsed tree of small values takes twenty to forty times the room.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Value, value::RawValue};

/// It is compact, and its clones share the text.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct RawJson(Arc<RawValue>);

impl RawJson {
    /// For one of our own types.
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).unwrap_or_default().into())
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// It was made from a tree or read by the same parser, so it parses.
    pub fn parse(&self) -> Value {
        serde_json::from_str(self.as_str()).unwrap_or_default()
    }

    /// As [`super::json::plain`].
    pub fn plain(&self) -> Cow<'_, str> {
        serde_json::from_str::<String>(self.as_str()).map_or_else(|_| self.as_str().into(), Cow::from)
    }
}

impl Default for RawJson {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Display for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self::of(&value)
    }
}

/// It is written anew, because a tagged or flattened type no longer has the text by the time it reads its fields.
impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = serde_json::value::to_raw_value(&serde_transcode::Transcoder::new(deserializer));
        raw.map(|raw| Self(raw.into())).map_err(D::Error::custom)
    }
}
