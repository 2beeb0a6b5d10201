//! Writes a request's JSON object: the model's name, an adapter's fields, and `extra_body` over them.

use dalsegno_core::{
    ModelSpec,
    json::{self, Object},
};
use serde::Serialize;
use serde_json::Value;

/// Fields that only some requests have. An empty table removes them, and is never sent in their place.
const OCCASIONAL: [&str; 14] = [
    "frequency_penalty",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "output_config",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "stream_options",
    "temperature",
    "text",
    "top_p",
];

pub struct RequestBody<'a> {
    /// The object so far, without its closing brace.
    text: String,
    extra: &'a Object,
    left_out: Vec<&'static str>,
}

impl<'a> RequestBody<'a> {
    pub fn new(spec: &'a ModelSpec) -> Self {
        let mut body = Self { text: "{".into(), extra: &spec.extra_body, left_out: Vec::new() };
        body.field("model", &spec.model);
        body
    }

    /// Writes one of our fields, unless `extra_body` has it. TOML has no null, so an empty table there removes it.
    pub fn field(&mut self, key: &'static str, value: impl Serialize) {
        match self.extra.get(key) {
            None => self.write(key, value),
            Some(extra) if is_empty_table(extra) => self.leave_out(key),
            Some(_) => {}
        }
    }

    /// A field that providers refuse when it is empty.
    pub fn list(&mut self, key: &'static str, items: impl IntoIterator<Item = impl Serialize>) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() || self.extra.contains_key(key) {
            self.field(key, items);
        }
    }

    /// Writes a `format` inside the table `key`, beside whatever else `extra_body` has there.
    pub fn format_in(&mut self, key: &'static str, format: Value) {
        let mut table = match self.extra.get(key) {
            None => Object::new(),
            Some(Value::Object(table)) if !table.is_empty() => table.clone(),
            Some(_) => return,
        };
        table.entry("format").or_insert(format);
        self.write(key, table);
        self.leave_out(key);
    }

    /// Keeps a field of `extra_body` out of the request.
    pub fn leave_out(&mut self, key: &'static str) {
        self.left_out.push(key);
    }

    pub fn finish(mut self) -> String {
        for (key, value) in self.extra {
            let is_removed = OCCASIONAL.contains(&key.as_str()) && is_empty_table(value);
            if !is_removed && !self.left_out.contains(&key.as_str()) {
                self.write(key, value);
            }
        }
        self.text + "}"
    }

    fn write(&mut self, key: &str, value: impl Serialize) {
        let comma = if self.text == "{" { "" } else { "," };
        self.text.extend([comma, &json::text(&key), ":", &json::text(&value)]);
    }
}

fn is_empty_table(value: &Value) -> bool {
    value.as_object().is_some_and(Object::is_empty)
}
