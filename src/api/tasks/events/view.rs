//! How much of an event each reader is shown.

use dalsegno_core::{
    EventRecord,
    json::{self, Object},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::tasks::served::ServedRecord;

/// What a task token may see. Naming what stays keeps a field that is added later private.
const PUBLIC_FIELDS: [&str; 25] = [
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
    "parent_call_id",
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
    "citations",
];
const PUBLIC_PARTS: [(&str, &[&str]); 4] = [
    ("plan", &["done", "doing", "todo"]),
    ("envelope", &["status"]),
    ("action", &["id", "type", "call_id", "tool", "expires_at", "question", "options", "schema", "secret", "url"]),
    ("error", &["code"]),
];

/// The `data` of an event that has an id.
#[derive(Serialize, ToSchema)]
pub struct EventData<'a> {
    task_id: &'a str,
    #[serde(flatten)]
    record: ServedRecord,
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
    WithoutThinking,
    WithThinking,
}

impl From<Option<Include>> for View {
    fn from(include: Option<Include>) -> Self {
        include.map_or(Self::WithoutThinking, |Include::Thinking| Self::WithThinking)
    }
}

impl View {
    pub fn data(self, task_id: &str, record: &EventRecord) -> String {
        let record = ServedRecord::new(record);
        match self {
            Self::Public => public(json!(EventData { task_id, record })).to_string(),
            Self::WithoutThinking => json::text(&EventData { task_id, record: record.without_thinking() }),
            Self::WithThinking => json::text(&EventData { task_id, record }),
        }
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
