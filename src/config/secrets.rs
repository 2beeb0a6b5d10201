//! Connection fields, which may read the environment or a file, and keeping what they hold out of the journal.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

/// A shorter "secret", such as a placeholder key, would blank ordinary words out of results.
const MIN_SECRET_CHARS: usize = 8;
/// `${file:PATH}` stands for what that file holds.
pub(super) const FILE_PREFIX: &str = "file:";
/// What an unset variable stands for while a config is only checked: at the start of a field, and within one.
const STAND_INS: [&str; 2] = ["http://unset.invalid", "0"];
const REDACTED: &str = "[redacted]";

/// A connection field, in which loading the config fills in each `${NAME}`. `Debug` hides it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expanded {
    whole: SecretString,
    pieces: Vec<Piece>,
    is_unset: bool,
}

impl PartialEq for Expanded {
    fn eq(&self, other: &Self) -> bool {
        self.pieces().eq(other.pieces())
    }
}

#[derive(Clone, Debug)]
struct Piece {
    /// The variable it came from, or `None` if it was written in the file.
    variable: Option<String>,
    text: SecretString,
}

impl Expanded {
    /// Text in which `${` means nothing.
    pub fn literal(text: &str) -> Self {
        Self { whole: text.into(), pieces: vec![Piece { variable: None, text: text.into() }], is_unset: false }
    }

    /// Returns the names of the variables that are not set.
    pub(super) fn fill_in(&mut self, variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let (mut unset, mut has_begun) = (Vec::new(), false);
        for piece in &mut self.pieces {
            if let Some(name) = &piece.variable {
                let value = variable(name);
                unset.extend(value.is_none().then(|| name.clone()));
                piece.text = value.unwrap_or_else(|| STAND_INS[usize::from(has_begun)].into()).into();
            }
            has_begun |= !piece.text.expose_secret().is_empty();
        }
        (self.whole, self.is_unset) = (joined(&self.pieces), !unset.is_empty());
        unset
    }

    /// Whether the config's own text has a template's tags.
    pub fn is_template(&self) -> bool {
        self.pieces().any(|(variable, text)| variable.is_none() && (text.contains("{{") || text.contains("{%")))
    }

    /// Whether part of it is only a stand-in, as it can be in `dalsegno check`.
    pub fn is_unset(&self) -> bool {
        self.is_unset
    }

    pub fn expose(&self) -> &str {
        self.whole.expose_secret()
    }

    /// The text in order, each piece with the name of the variable that it came from, if any.
    pub fn pieces(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.pieces.iter().map(|piece| (piece.variable.as_deref(), piece.text.expose_secret()))
    }
}

impl TryFrom<String> for Expanded {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), source.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) = after.split_once('}').ok_or("a `${` has no closing `}`")?;
            pieces.push(Piece { variable: None, text: before.into() });
            pieces.push(Piece { variable: Some(name.to_owned()), text: SecretString::default() });
            rest = after;
        }
        pieces.push(Piece { variable: None, text: rest.into() });
        Ok(Self { whole: joined(&pieces), pieces, is_unset: false })
    }
}

fn joined(pieces: &[Piece]) -> SecretString {
    pieces.iter().map(|piece| piece.text.expose_secret()).collect::<String>().into()
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [FILE_PREFIX, "auth", "cookie", "key", "pass", "secret", "sig", "token"].iter().any(|word| name.contains(word))
}

/// Whatever came from the environment, and the last word of any header named like a credential.
pub(super) fn in_headers(headers: &BTreeMap<String, Expanded>) -> Vec<String> {
    let from_environment = headers.values().flat_map(Expanded::pieces).filter_map(|(name, text)| name.and(Some(text)));
    let credentials = headers.iter().filter(|(name, _)| sounds_secret(name));
    let last_words = credentials.filter_map(|(_, value)| value.expose().split_whitespace().next_back());
    from_environment.chain(last_words).map(str::to_owned).collect()
}

/// The password, and variables and query values named like credentials. The address itself is no secret.
pub(super) fn in_url(url: &Expanded) -> Vec<String> {
    let variables = url.pieces().filter(|(name, text)| name.is_some_and(sounds_secret) && !text.contains("://"));
    let mut secrets: Vec<_> = variables.map(|(_, text)| text.to_owned()).collect();
    if let Ok(url) = url::Url::parse(url.expose()) {
        secrets.extend(url.password().map(str::to_owned));
        secrets.extend(url.query_pairs().filter(|(name, _)| sounds_secret(name)).map(|(_, value)| value.into_owned()));
    }
    secrets
}

/// Blanks known credentials out of text that a tool or a provider sent back.
#[derive(Clone, Debug, Default)]
pub struct Scrubber(Vec<SecretString>);

impl Scrubber {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        Self::default().with(secrets.into_iter().filter(|secret| secret.len() >= MIN_SECRET_CHARS))
    }

    /// For what is known to be secret, however short it is.
    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        let more = more.into_iter().filter(|secret| !secret.is_empty()).map(SecretString::from);
        let mut secrets: Vec<_> = self.0.iter().cloned().chain(more).collect();
        // Longest first, in case one holds another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Self(secrets)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret.expose_secret()))
    }

    pub fn text(&self, text: &mut String) {
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                *text = text.replace(secret, REDACTED);
            }
        }
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => {
                let scrub = |(mut key, mut field): (String, Value)| {
                    self.text(&mut key);
                    self.value(&mut field);
                    (key, field)
                };
                *fields = std::mem::take(fields).into_iter().map(scrub).collect();
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
