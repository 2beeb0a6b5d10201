//! How far each script has come, folded from the journal.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Checkpoint, ScriptAdvanced, ScriptEnd, ScriptResult};
use crate::{
    AgentSpec, Call, Effect, ErrorCode, Event, EventRecord, Outcome, RawJson, ResultStatus, Time, ToolCompleted,
    ToolError, ToolSpec, json,
    session::{
        calls::{Calls, OpenCall},
        links::FETCH_URL,
    },
};

/// A script could spell a secret out by its choice among given links, so only this many go unasked.
const MAX_FREE_FETCHES: usize = 128;

#[derive(Default)]
pub(crate) struct Scripts {
    /// By call id.
    running: HashMap<String, Script>,
    /// The size of the events that the task's scripts have caused.
    pub(super) bytes: usize,
    fetches: usize,
    /// In code mode, the writes since the user last spoke. A model that mends a script runs all of it again, and the loop
    /// guard sees only the new code.
    writes: HashSet<String>,
    /// The open calls that would repeat one of those.
    repeats: HashSet<String>,
}

#[derive(Default)]
pub(in crate::session::calls) struct Script {
    pub(super) started_at: Time,
    is_stage: bool,
    pub(super) calls: usize,
    pub(super) results: Vec<ScriptResult>,
    pub(super) checkpoint: Option<Checkpoint>,
    /// Whether it has run since the task was last taken up.
    pub(super) is_confirmed: bool,
    pub(super) end: Option<ScriptEnd>,
    /// Its calls that took effect, or may have.
    writes: Vec<RawJson>,
    pub has_read_outside: bool,
}

impl Scripts {
    pub fn apply(&mut self, EventRecord { at, event, .. }: &EventRecord, calls: &Calls, agent: &AgentSpec) {
        if !self.running.is_empty() {
            self.bytes += event.size();
        }
        match event {
            Event::ModelCompleted(reply) => self.note_writes(&reply.tool_calls, agent),
            Event::ToolStarted { parent_call_id: Some(_), tool, .. } => self.fetches += usize::from(tool == FETCH_URL),
            Event::ToolStarted { call_id, tool, .. }
                if let Some(spec) = agent.tool(tool).and_then(|it| it.script.as_ref()) =>
            {
                let script = Script { started_at: *at, is_stage: spec.text.is_some(), ..Script::default() };
                self.running.insert(call_id.clone(), script);
            }
            Event::ScriptAdvanced(advanced) => {
                self.running.get_mut(&advanced.call_id).into_iter().for_each(|script| script.advance(advanced));
                self.note_writes(&advanced.calls, agent);
            }
            Event::ToolCompleted(done) if let Some(open) = calls.get(&done.call_id) => self.complete(done, open, agent),
            Event::TaskResumed => self.running.values_mut().for_each(|script| script.is_confirmed = false),
            _ => {}
        }
    }

    fn note_writes(&mut self, calls: &[Call], agent: &AgentSpec) {
        let runs_only_once = |call: &&Call| agent.tool(&call.name).is_some_and(ToolSpec::runs_only_once);
        for call in calls.iter().filter(|_| agent.has_code_mode()).filter(runs_only_once) {
            if !self.writes.insert(identity(call)) {
                self.repeats.insert(call.id.clone());
            }
        }
    }

    fn complete(
        &mut self,
        ToolCompleted { call_id, tool, envelope, .. }: &ToolCompleted,
        open: &OpenCall,
        agent: &AgentSpec,
    ) {
        self.running.remove(call_id);
        let has_failed = envelope.status == ResultStatus::Error;
        // Nobody should have to deny the same call twice.
        let is_denied = envelope.error.as_ref().is_some_and(|error| error.code == ErrorCode::Denied);
        if !self.repeats.remove(call_id) && has_failed && !is_denied && !self.writes.is_empty() {
            self.writes.remove(&identity(&open.call));
        }
        let Some((script, index)) =
            open.parent.as_ref().and_then(|it| Some((self.running.get_mut(&it.call_id)?, it.index)))
        else {
            return;
        };
        let (result, error) = (envelope.result.clone(), envelope.error.clone());
        script.results.push(ScriptResult { index, at: envelope.at, result, error });
        script.has_read_outside |= envelope.untrusted;
        let is_write = agent.tool(tool).is_some_and(|tool| tool.effect != Effect::Read && tool.sub_agent.is_none());
        if !has_failed && (is_write || open.report.as_ref().is_some_and(|report| report.has_written)) {
            script
                .writes
                .push(json!({ "tool": tool, "arguments": open.arguments(), "status": envelope.status }).into());
        }
    }

    /// The user may well have asked for the same thing again.
    pub fn on_message_shown(&mut self) {
        self.writes.clear();
    }

    pub(in crate::session::calls) fn get(&self, call_id: &str) -> Option<&Script> {
        self.running.get(call_id)
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn is_repeat(&self, call_id: &str) -> bool {
        self.repeats.contains(call_id)
    }

    pub fn may_fetch_unasked(&self) -> bool {
        self.fetches < MAX_FREE_FETCHES
    }
}

impl Script {
    fn advance(&mut self, ScriptAdvanced { checkpoint, calls, end, .. }: &ScriptAdvanced) {
        self.calls += calls.len();
        (self.checkpoint, self.end, self.is_confirmed) = (Some(checkpoint.clone()), end.clone(), true);
    }

    pub fn has_open_calls(&self) -> bool {
        self.results.len() < self.calls
    }

    pub(super) fn outcome(&self, ScriptEnd { result, printed, error }: &ScriptEnd) -> Outcome {
        match error {
            Some(error) => self.failure(error.clone()),
            None if self.is_stage => Outcome::Done(result.clone()),
            None if printed.is_empty() => json!({ "value": result }).into(),
            None => json!({ "value": result, "printed": printed }).into(),
        }
    }

    /// A plain failure would say that it had no effect.
    pub fn failure(&self, error: ToolError) -> Outcome {
        let printed = self.end.as_ref().map(|end| &end.printed).filter(|it| !it.is_empty() && !self.is_stage);
        let writes = Some(&self.writes).filter(|writes| !writes.is_empty());
        let parts = [writes.map(|it| ("writes", json!(it))), printed.map(|it| ("printed", json!(it)))];
        match parts {
            [None, None] => Outcome::Failed(error),
            parts => Outcome::Partial(Value::from_iter(parts.into_iter().flatten()).into(), error),
        }
    }
}

fn identity(call: &Call) -> String {
    json::request_hash(&(&call.name, &call.arguments))
}
