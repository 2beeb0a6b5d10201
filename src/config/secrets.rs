//! Finds the credentials in connection fields, and keeps them out of the journal.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{Expanded, expanded::FILE_PREFIX};

/// A shorter "secret", such as a placeholder key, would blank ordinary words out of results.
const MIN_SECRET_CHARS: usize = 8;
const REDACTED: &str = "[redacted]";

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
