//! Cuts JSON down and keeps its structure.

use std::io;

use serde::Serialize;
use serde_json::Value;

use super::{
    shares::{self, Claim, Keep},
    table, text,
};
use crate::json::Object;

#[derive(Default)]
pub(super) struct Pruner {
    pub met_table: bool,
}

impl Pruner {
    /// Gives at most `room` characters of JSON, for a value that has more.
    pub fn cut(&mut self, value: &Value, room: usize) -> Value {
        if let Some(summary) = table::summarise(value, room) {
            self.met_table = true;
            return self.object(&summary, room);
        }
        match value {
            Value::String(text) => text::cut_quoted(text, room).into(),
            Value::Array(items) => self.array(items, room),
            Value::Object(fields) => self.object(fields, room),
            scalar => scalar.clone(),
        }
    }

    fn array(&mut self, items: &[Value], room: usize) -> Value {
        let marker = |count: usize| format!("… {count} more items");
        // Each item takes two characters at least, so those after these could never be shown.
        let claims: Vec<_> = items.iter().take(room).map(|item| Claim { fixed: 1, value: width(item, room) }).collect();
        let shares = shares::divide(&claims, inside(room), width(&marker(items.len()), room) + 1, Keep::Leading);
        let mut kept: Vec<_> =
            items.iter().zip(shares).map_while(|(item, share)| Some(self.fit(item, share?))).collect();
        if kept.len() < items.len() {
            kept.push(marker(items.len() - kept.len()).into());
        }
        kept.into()
    }

    fn object(&mut self, fields: &Object, room: usize) -> Value {
        let marker = |count: usize| format!("{count} more fields");
        let claim = |key: &str, value: usize| Claim { fixed: width(&key, room) + ":,".len(), value };
        let claims: Vec<_> = fields.iter().map(|(key, value)| claim(key, width(value, room))).collect();
        let Claim { fixed, value } = claim("…", width(&marker(fields.len()), room));
        let shares = shares::divide(&claims, inside(room), fixed + value, Keep::SmallFirst);
        let fitted = fields
            .iter()
            .zip(shares)
            .filter_map(|((key, value), share)| share.map(|share| (key.clone(), self.fit(value, share))));
        let mut kept: Object = fitted.collect();
        if kept.len() < fields.len() {
            kept.insert("…".into(), marker(fields.len() - kept.len()).into());
        }
        kept.into()
    }

    fn fit(&mut self, value: &Value, room: usize) -> Value {
        if width(value, room) <= room { value.clone() } else { self.cut(value, room) }
    }
}

/// Two brackets, less the comma that the last entry is charged for and does not have.
fn inside(room: usize) -> usize {
    room.saturating_sub(1)
}

/// Its characters as compact JSON. Counting stops at `cap + 1`, and nothing is allocated.
pub(super) fn width(value: &impl Serialize, cap: usize) -> usize {
    let mut counter = Counter { characters: 0, cap };
    serde_json::to_writer(&mut counter, value).map_or(cap + 1, |()| counter.characters)
}

struct Counter {
    characters: usize,
    cap: usize,
}

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let starts_a_character = |byte: &&u8| !matches!(byte, 0x80..0xc0);
        self.characters += bytes.iter().filter(starts_a_character).take(self.cap + 1).count();
        if self.characters > self.cap { Err(io::ErrorKind::StorageFull.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
