//! How much of an event each reader is shown.

use dalsegno_core::{Event, EventRecord, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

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
        let data = EventData { task_id, record: &self.outward(record) };
        if self == Self::Public { public(serde_json::json!(data)).to_string() } else { json::text(&data) }
    }

    /// Leaves out what the journal keeps only for the server. Whatever stays is promised for ever.
    fn outward(self, record: &EventRecord) -> EventRecord {
        let mut record = record.clone();
        match &mut record.event {
            Event::TaskCreated(spec) => {
                (spec.history, spec.recorded, spec.echo, spec.trace_context) = Default::default();
                (spec.files_notice, spec.output_instructions, spec.today, spec.unasked, spec.links) =
                    Default::default();
                if let Some(call) = &mut spec.parent_call {
                    (call.is_restored, call.sharers) = Default::default();
                }
            }
            Event::ModelCompleted(reply) => {
                reply.native = None;
                reply.defused_content.take().into_iter().for_each(|content| reply.content = content);
                reply.defused_thinking.take().into_iter().for_each(|thinking| reply.thinking = thinking);
                reply.tool_calls.iter_mut().for_each(|call| call.native = None);
                if self != Self::WithThinking {
                    reply.thinking.clear();
                }
            }
            Event::ModelStarted(started) => started.prompt_hash = None,
            Event::ToolCompleted(done) => (done.is_cut_text, done.view) = Default::default(),
            Event::ChildEnded(ended) => (ended.has_written, ended.unasked) = Default::default(),
            Event::ContextCompacted(compacted) => compacted.unasked = Default::default(),
            Event::ActionResolved(resolution) => resolution.key = None,
            Event::MessageAdded(steering) => (steering.key, steering.holds_calls) = Default::default(),
            _ => {}
        }
        record
    }
}

fn public(data: Value) -> Value {
    let pick = |from: &Value, names: &[&str]| -> json::Object {
        names.iter().filter_map(|&name| Some((name.to_owned(), from.get(name)?.clone()))).collect()
    };
    let parts =
        PUBLIC_PARTS.iter().filter_map(|&(name, fields)| Some((name.to_owned(), pick(data.get(name)?, fields).into())));
    // A child's answer is the result of a call.
    let is_shown = |(name, _): &(String, Value)| name != "output" || data["type"] == "task.completed";
    pick(&data, &PUBLIC_FIELDS).into_iter().filter(is_shown).chain(parts).collect()
}
