//! Masks text in an export, in such a way that it still replays.
//!
//! Equal texts get equal masks, different ones different masks, and each mask is as long as its text.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use dalsegno_core::json;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::TaskExport;

const EMAIL: &str = r"[A-Za-z0-9._%+-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+";
/// Nine digits or more, as in telephone, card and identity numbers. A date has eight.
const NUMBER: &str = r"\+?[0-9]([ -]?[0-9]){8,}[Xx]?";
const MAX_PATTERN_BYTES: usize = 1 << 20;
/// Each search is linear, but one that reads to the end for every match makes the whole quadratic.
const SEARCH_TIME: Duration = Duration::from_millis(300);
const SEARCH_TIME_PER_BYTE: Duration = Duration::from_micros(2);
/// Below these, every key and value is the user's, the model's or a tool's.
const PAYLOADS: [&str; 9] =
    ["input", "items", "echo", "arguments", "edited_arguments", "result", "output", "metadata", "output_schema"];
/// Outside a payload, these hold our own names, ids and times.
const STRUCTURE: &str = "type at cached_at expires_at retry_at until day id model_call_id call_id parent_call_id action_id task_id parent_id child_id \
    stage needs workflow agent agent_version model api name tool source code status next route finish repairs guard \
    trigger decision stop_reason effect approval parameters deny approve_when date view phase";
/// A provider's or a tool's own fields, images and paths into arguments cannot be masked, and a hash of a short text gives it away.
const DROPPED: [&str; 7] = ["native", "trace_context", "key", "images", "state", "origins", "origin_calls"];
const HASHES: [&str; 3] = ["fingerprint", "prompt_hash", "request_hash"];

#[derive(Debug, thiserror::Error)]
#[error("a pattern reads far ahead for each match, and so takes too long; avoid `.*` and the like")]
pub struct SlowPatternError;

pub struct Redactor {
    pattern: Regex,
    /// What is left of the time for searching. `None` once it has run out.
    time_left: Option<Duration>,
    numbers: HashMap<String, usize>,
}

impl Redactor {
    /// Each is `email`, `number`, `user` or a regular expression.
    pub fn new(patterns: &[String], user: Option<&str>) -> Result<Self, regex::Error> {
        let expression = |pattern: &String| match pattern.as_str() {
            "email" => Some(EMAIL.to_owned()),
            "number" => Some(NUMBER.to_owned()),
            "user" => user.map(regex::escape),
            other => Some(other.to_owned()),
        };
        let compile = |expression: &str| RegexBuilder::new(expression).size_limit(MAX_PATTERN_BYTES).build();
        // Each alone first, so that an error quotes only the one at fault.
        let checked = patterns.iter().filter_map(expression).map(|it| compile(&it).map(|_| format!("(?:{it})")));
        let pattern = compile(&checked.collect::<Result<Vec<_>, _>>()?.join("|"))?;
        Ok(Self { pattern, time_left: Some(SEARCH_TIME), numbers: HashMap::new() })
    }

    pub fn redact(mut self, mut export: TaskExport) -> Result<Value, SlowPatternError> {
        let results = std::mem::take(&mut export.results);
        export.results =
            results.iter().map(|(hash, whole)| (self.number(hash).to_string(), self.whole(whole))).collect();
        export.redacted = true;
        let mut export = serde_json::json!(export);
        for part in ["agent", "earlier", "events"] {
            export.get_mut(part).into_iter().for_each(|part| self.walk(part));
        }
        self.time_left.map(|_| export).ok_or(SlowPatternError)
    }

    fn walk(&mut self, value: &mut Value) {
        let Value::Object(fields) = value else {
            return match value {
                Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item)),
                Value::String(text) => *text = self.mask(text),
                _ => {}
            };
        };
        fields.retain(|key, _| !DROPPED.contains(&key.as_str()));
        let is_file = fields.contains_key("bytes");
        for (key, field) in fields {
            match key.as_str() {
                "price" => {}
                key if PAYLOADS.contains(&key) || key == "name" && is_file => self.payload(field),
                key if HASHES.contains(&key) => *field = self.number(&json::plain(field)).to_string().into(),
                key if !field.is_object() && STRUCTURE.split(' ').any(|name| name == key) || key == "parameters" => {}
                _ => self.walk(field),
            }
        }
    }

    fn payload(&mut self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                let masked = std::mem::take(fields).into_iter().map(|(key, mut field)| {
                    self.payload(&mut field);
                    (self.mask(&key), field)
                });
                *fields = masked.collect();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.payload(item)),
            Value::String(text) => *text = self.mask(text),
            // It stays a number, so that it still fits its schema.
            Value::Number(number) if self.mask(&number.to_string()).contains('*') => {
                *value = self.number(&number.to_string()).into();
            }
            _ => {}
        }
    }

    fn whole(&mut self, whole: &str) -> String {
        match serde_json::from_str(whole) {
            Ok(mut value @ (Value::Array(_) | Value::Object(_))) => {
                self.payload(&mut value);
                value.to_string()
            }
            _ => self.mask(whole),
        }
    }

    fn mask(&mut self, text: &str) -> String {
        let Some(left) = self.time_left else { return String::new() };
        let deadline = Instant::now() + left + SEARCH_TIME_PER_BYTE * text.len() as u32;
        let (mut masked, mut end) = (String::new(), 0);
        for found in self.pattern.find_iter(text).take_while(|_| Instant::now() < deadline).filter(|it| !it.is_empty())
        {
            let number = number(&mut self.numbers, found.as_str()).to_string();
            let stars = "*".repeat(found.as_str().chars().count().saturating_sub(number.len()).max(1));
            masked.extend([&text[end..found.start()], &stars, &number]);
            end = found.end();
        }
        self.time_left = deadline.checked_duration_since(Instant::now());
        masked + &text[end..]
    }

    fn number(&mut self, text: &str) -> usize {
        number(&mut self.numbers, text)
    }
}

fn number(numbers: &mut HashMap<String, usize>, text: &str) -> usize {
    let next = numbers.len() + 1;
    *numbers.entry(text.to_owned()).or_insert(next)
}
