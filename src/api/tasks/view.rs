//! How much of an event each reader is shown.

use dalsegno_core::{Event, EventRecord, json::Object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::published::keep_published;

/// What a task token may see. Naming what stays keeps a field that is added later private.
const PUBLIC_FIELDS: [&str; 23] = [
    "task_id",
    "seq",
    "at",
    "type",
    "agent",
    "workflow",
    "stage",
    "status",
    "input",
    "step",
    "attempt",
    "content",
    "call_id",
    "tool",
    "duration_ms",
    "action_id",
    "decision",
    "guard",
    "phase",
    "done_bytes",
    "total_bytes",
    "stop_reason",
    "output",
];
const PUBLIC_PARTS: [(&str, &[&str]); 4] = [
    ("plan", &["done", "doing", "todo"]),
    ("envelope", &["status"]),
    ("action", &["id", "type", "call_id", "tool", "expires_at"]),
    ("error", &["code"]),
];

/// The `data` of an event that has an id.
#[derive(Serialize, ToSchema)]
pub struct EventData<'a> {
    task_id: &'a str,
    #[serde(flatten)]
    record: &'a EventRecord,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Include {
    Thinking,
}

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// For an end user's browser.
    Public,
    Usual,
    WithThinking,
}

impl From<Option<Include>> for View {
    fn from(include: Option<Include>) -> Self {
        include.map_or(Self::Usual, |Include::Thinking| Self::WithThinking)
    }
}

impl View {
    pub fn data(self, task_id: &str, record: &EventRecord) -> String {
        let mut data = json!(EventData { task_id, record });
        if let Event::ModelCompleted(reply) = &record.event {
            for (field, defused) in [("content", &reply.defused_content), ("thinking", &reply.defused_thinking)] {
                defused.iter().for_each(|text| data[field] = text.as_str().into());
            }
        }
        keep_published(&mut data, record.event.name());
        if let Some(fields) = data.as_object_mut().filter(|_| self != Self::WithThinking) {
            fields.shift_remove("thinking");
        }
        if self == Self::Public { public(data) } else { data }.to_string()
    }
}

fn public(data: Value) -> Value {
    let pick = |from: &Value, names: &[&str]| -> Object {
        names.iter().filter_map(|&name| Some((name.to_owned(), from.get(name)?.clone()))).collect()
    };
    let parts =
        PUBLIC_PARTS.iter().filter_map(|&(name, fields)| Some((name.to_owned(), pick(data.get(name)?, fields).into())));
    // A child's answer is the result of a call.
    let is_shown = |(name, _): &(String, Value)| name != "output" || data["type"] == "task.completed";
    pick(&data, &PUBLIC_FIELDS).into_iter().filter(is_shown).chain(parts).collect()
}
