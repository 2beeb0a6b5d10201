//! Where a replay parts from its recording, told so that a person can read it.

use std::time::Duration;

use dalsegno_core::{Call, Event, EventRecord, json, trace};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;
use utoipa::ToSchema;

use crate::eval::TaskExport;

const MAX_DIFF_CHARS: usize = 4000;
const MAX_LINE_CHARS: usize = 300;
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Divergence {
    pub step: u32,
    /// Of the recorded event.
    pub seq: i64,
    pub kind: DivergenceKind,
    /// What the task did, in a line.
    pub recorded: String,
    /// What it does now.
    pub replayed: String,
    /// A unified diff.
    pub diff: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DivergenceKind {
    /// The model would be sent something else. What it would say cannot be known offline.
    Request,
    /// The loop would do something else.
    Decision,
    /// The loop would end the task, or force an answer.
    Stop,
}

/// What a replay does in place of a recorded event.
pub(super) enum Instead {
    Event(Box<Event>),
    /// Something that needs the world.
    Words(&'static str),
}

impl Divergence {
    pub(super) fn of_request(export: &TaskExport, position: usize, replayed: &str) -> Option<Self> {
        let (EventRecord { seq, event, .. }, (recorded, _)) = (export.events.get(position)?, export.request(position)?);
        let diff = if recorded == replayed {
            "This release shows the model something else than the one that sent the request.".into()
        } else {
            diff(&serde_json::from_str(&recorded).ok()?, &serde_json::from_str(replayed).ok()?)
        };
        let (step, replayed) = (step_of(event)?, "sends the model another request".into());
        Some(Self { step, seq: *seq, kind: DivergenceKind::Request, recorded: describe(event), replayed, diff })
    }

    pub(super) fn of_decision(steps_done: u32, EventRecord { seq, event, .. }: &EventRecord, instead: Instead) -> Self {
        let (kind, replayed, now) = match instead {
            Instead::Words(words) => (DivergenceKind::Decision, words.into(), words.into()),
            Instead::Event(other) => (
                if stops(&other) { DivergenceKind::Stop } else { DivergenceKind::Decision },
                describe(&other),
                gist(&other),
            ),
        };
        let step = step_of(event).unwrap_or(steps_done);
        Self { step, seq: *seq, kind, recorded: describe(event), replayed, diff: diff(&gist(event), &now) }
    }
}

fn step_of(event: &Event) -> Option<u32> {
    match event {
        Event::ModelStarted(started) => Some(started.step),
        Event::ModelCompleted(reply) => Some(reply.step),
        _ => None,
    }
}

fn stops(event: &Event) -> bool {
    match event {
        Event::GuardTriggered { guard, .. } => !guard.asks_again(),
        other => matches!(other, Event::TaskFailed(_)),
    }
}

/// What was decided, without times, counts and wording. A later release may word a notice better and still agree.
pub(super) fn gist(event: &Event) -> Value {
    let call = |it: &Call| json!({ "tool": it.name, "arguments": it.arguments, "refused": it.problem.is_some() });
    let mut gist = match event {
        Event::ModelCompleted(reply) => json!({ "calls": Vec::from_iter(reply.tool_calls.iter().map(call)) }),
        Event::ScriptAdvanced(it) => {
            json!({ "results": it.checkpoint.results, "calls": Vec::from_iter(it.calls.iter().map(call)) })
        }
        Event::ToolCompleted(done) => {
            let (it, error) = (&done.envelope, done.envelope.error.as_ref().map(|error| &error.code));
            json!({ "call_id": done.call_id, "status": it.status, "error": error, "result": it.result, "untrusted": it.untrusted })
        }
        Event::ResultSummarised(it) => json!({ "call_id": it.call_id }),
        Event::ActionRequired { action } => {
            json!({ "action": action.r#type, "call_id": action.call_id, "arguments": action.arguments })
        }
        Event::ToolStarted { step, call_id, tool, arguments, .. } => {
            json!({ "step": step, "call_id": call_id, "tool": tool, "arguments": arguments })
        }
        Event::StageCalled(it) => {
            json!({ "call_id": it.call.id, "tool": it.call.name, "arguments": it.call.arguments, "refused": it.call.problem.is_some() })
        }
        Event::StageCompleted { stage, status, .. } => json!({ "stage": stage, "status": status }),
        Event::ToolRetrying { call_id, .. } | Event::ToolWaiting { call_id, .. } => json!({ "call_id": call_id }),
        Event::GuardTriggered { guard, .. } => json!({ "guard": guard }),
        Event::ContextCompacted(it) => {
            json!({ "trigger": it.trigger, "kept_messages": it.kept_messages, "pinned": it.digest.pinned.len() })
        }
        Event::MemoryRecalled(it) => json!({ "memories": it.memories }),
        Event::ModelStarted(it) => json!({ "step": it.step }),
        Event::TaskCompleted(it) | Event::TaskFailed(it) | Event::TaskCancelled(it) => {
            json!({ "stop_reason": it.stop_reason, "output": it.output, "error": it.error.as_ref().map(|error| &error.code) })
        }
        other => json!(other),
    };
    gist["type"] = event.name().into();
    gist
}

fn describe(event: &Event) -> String {
    let line = match event {
        Event::ModelStarted(started) => format!("asks the model `{}` for step {}", started.model, started.step),
        Event::ModelCompleted(reply) => format!("reads the reply as: {}", list(&reply.tool_calls)),
        Event::ScriptAdvanced(it) => format!("has a script call: {}", list(&it.calls)),
        Event::ToolStarted { tool, arguments, .. } => format!("runs {tool} {arguments}"),
        Event::ToolCompleted(done) => format!("tells the model of {}: {}", done.tool, trace::summary(&done.envelope)),
        Event::ActionRequired { action } => format!("waits on {} {}: {}", action.tool, action.arguments, action.reason),
        Event::GuardTriggered { guard, notice, .. } => format!("trips the guard `{}`: {notice}", json::name(guard)),
        Event::ContextCompacted(it) => format!("compacts its context, keeping {} messages", it.kept_messages),
        Event::StageStarted { stage, .. } => format!("begins the stage `{stage}`"),
        Event::StageCalled(it) => format!("has the stage `{}` call {} {}", it.stage, it.call.name, it.call.arguments),
        Event::StageCompleted { stage, status, .. } => format!("ends the stage `{stage}` as {}", json::name(status)),
        Event::TaskCompleted(ending) => format!("answers {}", ending.output),
        Event::TaskFailed(ending) => {
            let errors = ending.error.iter().map(|error| format!(" with `{}`: {}", error.code, error.message));
            format!("fails{}", errors.collect::<String>())
        }
        other => format!("records {}", other.name()),
    };
    json::excerpt(&line, MAX_LINE_CHARS)
}

fn list(calls: &[Call]) -> String {
    let calls = calls.iter().map(|call| match &call.problem {
        Some(problem) => format!("{} refused ({problem})", call.name),
        None => format!("{} {}", call.name, call.arguments),
    });
    Vec::from_iter(calls).join("; ")
}

fn diff(recorded: &Value, replayed: &Value) -> String {
    // A prompt is one JSON string, so its own lines are what make a change easy to see.
    let [recorded, replayed] = [recorded, replayed].map(|value| format!("{value:#}\n").replace("\\n", "\n"));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&recorded, &replayed);
    let text = diff.unified_diff().context_radius(2).header("recorded", "replayed").to_string();
    json::excerpt(&text, MAX_DIFF_CHARS)
}
