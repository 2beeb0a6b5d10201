//! Reads TOML, for the config, scripts and suites alike.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

use crate::config::ConfigError;

/// Names the line of a mistake without quoting it, as the parser would: it may hold a secret.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, ConfigError> {
    let parsed = DeTable::parse(text).and_then(|mut table| {
        table.get_mut().iter_mut().for_each(|(_, value)| quote_times(value));
        T::deserialize(Deserializer::from(table))
    });
    parsed.map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let stray = text.lines().nth(line - 1).and_then(stray_character).filter(|_| DeTable::parse(text).is_err());
        ConfigError::Syntax {
            path: path.into(),
            line,
            message: error.message().to_owned() + &stray.unwrap_or_default(),
        }
    })
}

/// Web pages and input methods bring characters that look like TOML's own.
fn stray_character(line: &str) -> Option<String> {
    line.chars().find_map(|character| {
        let (name, plain) = match character {
            '\u{a0}' | '\u{202f}' => ("a no-break space", "a plain space"),
            '\u{3000}' => ("a full-width space", "a plain space"),
            '\u{200b}' | '\u{feff}' => ("a zero-width space", "nothing"),
            '“' | '”' | '‘' | '’' => ("a curly quote", "a straight one"),
            '＝' | '，' => ("a full-width sign", "the ASCII one"),
            _ => return None,
        };
        Some(format!("; the line has {name} (U+{:04X}), which outside a string must be {plain}", u32::from(character)))
    })
}

/// JSON has no dates, so one without quotes is the text that it would be with them.
fn quote_times(value: &mut Spanned<DeValue<'_>>) {
    match value.get_mut() {
        DeValue::Datetime(time) => *value.get_mut() = DeValue::String(time.to_string().into()),
        DeValue::Array(items) => items.iter_mut().for_each(quote_times),
        DeValue::Table(fields) => fields.iter_mut().for_each(|(_, field)| quote_times(field)),
        DeValue::String(_) | DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => {}
    }
}
