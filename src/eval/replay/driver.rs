//! Stands where the live driver does, and takes from the journal what that would take from the world.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use dalsegno_core::{
    Advice, AuxReply, Call, Command, Decision, Envelope, ErrorCode, Event, EventRecord, Guard, Invocation,
    ModelCompleted, ModelRequest, Need, Outcome, RawCall, RawJson, Reply, ResultStatus, StopReason, TaskSession, Time,
    ToolCompleted, ToolError,
    script::{ScriptAdvanced, ScriptProgress},
};

use super::{Divergence, divergence::Instead};
use crate::eval::TaskExport;

/// A timer and the journal's clock may differ by this much.
const TIMER_SLACK: Duration = Duration::from_millis(50);

pub(super) struct ReplayDriver<'a> {
    export: &'a TaskExport,
    pub session: TaskSession,
    /// The body of the latest request.
    pub request: String,
    /// The model call that is under way.
    ask: Option<ModelRequest>,
    /// Calls that the session has asked for together, and the ids of those that have started.
    starting: VecDeque<Invocation>,
    running: HashSet<String>,
}

impl<'a> ReplayDriver<'a> {
    pub fn new(export: &'a TaskExport, session: TaskSession) -> Self {
        Self { export, session, request: String::new(), ask: None, starting: VecDeque::new(), running: HashSet::new() }
    }

    /// The event that the session makes in this one's place, or `None` if it is a fact from outside.
    pub fn redo(
        &mut self,
        EventRecord { at, event, .. }: &EventRecord,
        previous: Time,
    ) -> Result<Option<Event>, Instead> {
        let ask = self.ask.take();
        if let Some((call_id, outcome)) = self.outcome(event) {
            return Ok(match (self.session.tool_returned(&call_id, outcome, *at), event) {
                // A refusal that follows an attempt with no answer is stored as unknown too, but is not tried again.
                (Some(Event::ToolRetrying { reason, .. }), Event::ToolCompleted(_)) => {
                    let refusal = ToolError::new(ErrorCode::ToolFailed, reason, Advice::GiveUp);
                    self.session.tool_returned(&call_id, Outcome::Failed(refusal), *at)
                }
                (replayed, _) => replayed,
            });
        }
        if let Event::ToolStarted { call_id, .. } = event {
            return self.start(call_id, event).map(Some);
        }
        if let Some(call) = self.starting.pop_front() {
            return Ok(Some(self.session.tool_started(&call)));
        }
        self.running.clear();
        let is_out_of_time = self.session.time_left().is_some_and(|left| left <= at.since(previous) + TIMER_SLACK);
        match (event, ask) {
            (Event::ModelCompleted(reply), Some(ask)) => {
                Ok(Some(Event::ModelCompleted(self.session.model_replied(&ask, as_received(reply), *at))))
            }
            (Event::TaskFailed(ending), Some(_)) if ending.stop_reason == StopReason::ModelError => Ok(None),
            (Event::GuardTriggered { guard: Guard::Budget, .. }, _) if is_out_of_time => Ok(None),
            (Event::ActionResolved(it), _) if self.session.is_childs_action(&it.action_id) => Ok(None),
            _ if is_fact(event) => Ok(None),
            _ => self.follow(self.session.next(), event).map(Some),
        }
    }

    fn follow(&mut self, command: Command, recorded: &Event) -> Result<Event, Instead> {
        let session = &self.session;
        Ok(match (command, recorded) {
            (Command::Record(event) | Command::Commit(event), _) => event,
            (Command::CallModel(ask), _) => {
                let model_spec = session.spec().tune(session.agent().model_named(&ask.model));
                self.request = dalsegno_llm::request_body(&model_spec, session.prompt());
                session.model_started(self.ask.insert(ask), &self.request)
            }
            (Command::RunWrite(call), _) => session.tool_started(&call),
            (Command::SpawnChild(request), Event::ToolStarted { child_id: Some(child_id), .. }) => {
                session.child_started(&request, child_id)
            }
            (Command::SpawnChild(request), _) => session.tool_started(&request.call),
            (Command::RunReads(calls), _) => {
                self.starting = calls.into();
                session.tool_started(&self.starting.pop_front().ok_or(Instead::Words("waits"))?)
            }
            (Command::Recall(_), Event::MemoryRecalled(it)) => {
                session.recalled(it.memories.clone(), it.warning.clone())
            }
            (Command::Compact(compaction), Event::ContextCompacted(it)) => {
                let text = it.digest.summary.clone();
                session
                    .compacted(&compaction, it.summariser.clone().map(|aux| AuxReply { text, calls: Vec::new(), aux }))
            }
            (Command::Summarise { fingerprint }, Event::ResultSummarised(it)) => {
                let whole = self.export.results.get(&fingerprint).map_or("", String::as_str);
                let text = it.envelope.as_ref().map(|envelope| envelope.result.plain().into_owned());
                session
                    .result_summarised(whole, AuxReply { text, calls: Vec::new(), aux: it.aux.clone() })
                    .ok_or(Instead::Words("waits"))?
            }
            (Command::RunScript(request), Event::ScriptAdvanced(it)) => session.script_advanced(&request, as_run(it)),
            (Command::RunScript(_), _) => return Err(Instead::Words("runs a script")),
            (Command::AnswerMessages, Event::MessageAnswered(_)) => recorded.clone(),
            (Command::AnswerMessages, _) => return Err(Instead::Words("has the model answer a message")),
            (Command::Recall(_), _) => return Err(Instead::Words("searches the user's memories")),
            (Command::Compact(_), _) => return Err(Instead::Words("compacts its context")),
            (Command::Summarise { .. }, _) => return Err(Instead::Words("has a result summarised")),
            (Command::Wait(_), _) => return Err(Instead::Words("waits for a decision or a child")),
            (Command::Stop, _) => return Err(Instead::Words("has ended")),
        })
    }

    fn start(&mut self, call_id: &str, recorded: &Event) -> Result<Event, Instead> {
        let event = match self.starting.pop_front() {
            Some(call) => self.session.tool_started(&call),
            None if self.running.is_empty() => self.follow(self.session.next(), recorded)?,
            None => return self.session.objection(call_id).ok_or(Instead::Words("runs it later")),
        };
        match &event {
            Event::ToolStarted { call_id: started, child_id, .. } if started == call_id => {
                self.running.extend(child_id.is_none().then(|| started.clone()))
            }
            Event::ToolStarted { .. } => return Ok(self.session.objection(call_id).unwrap_or(event)),
            _ => {}
        }
        Ok(event)
    }

    /// What came of a call that is running, if the event tells of that.
    fn outcome(&mut self, event: &Event) -> Option<(String, Outcome)> {
        let (call_id, outcome) = match event {
            Event::ToolCompleted(done) => (&done.call_id, as_returned(done, self.export)),
            Event::ToolRetrying { call_id, reason, .. } => (call_id, Outcome::Unknown(reason.clone())),
            Event::ToolWaiting { call_id, reason, .. } => (call_id, Outcome::Down(reason.clone())),
            Event::ActionRequired { action } if action.r#type.is_for_user() => {
                let need =
                    Need { kind: action.r#type, reason: action.reason.clone(), details: *action.details.clone() };
                (&action.call_id, Outcome::Needs(Box::new(need)))
            }
            Event::ActionRequired { action } => (&action.call_id, Outcome::Unknown(action.reason.clone())),
            _ => return None,
        };
        Some((self.running.take(call_id).filter(|_| self.starting.is_empty())?, outcome))
    }

    pub fn diverge(&self, recorded: &EventRecord, instead: Instead) -> Divergence {
        Divergence::of_decision(self.session.totals().usage.steps, recorded, instead)
    }
}

/// Whether the event came from outside the session, so that a replay takes it as it is.
fn is_fact(event: &Event) -> bool {
    match event {
        Event::ActionResolved(resolution) => !matches!(resolution.decision, Decision::Expired | Decision::Cancelled),
        Event::GuardTriggered { guard, .. } => *guard == Guard::SpendLimit,
        Event::TaskStarted | Event::TaskResumed | Event::TaskRestored | Event::PermissionsTightened { .. } => true,
        Event::ModelLoading { .. } | Event::ModelRetrying { .. } | Event::ModelInterrupted { .. } => true,
        Event::ModelWaiting { .. } | Event::TaskRetried { .. } => true,
        Event::CancelRequested | Event::MessageAdded(_) | Event::ChildEnded(_) => true,
        Event::ActionRequired { action } => action.child_id.is_some(),
        Event::TaskFailed(ending) => {
            ending.error.as_ref().is_some_and(|error| error.code == ErrorCode::Broken || error.code.is_from_outage())
        }
        _ => false,
    }
}

/// The reply before its arguments were read.
fn as_received(reply: &ModelCompleted) -> Reply {
    let raw = |call: &Call| RawCall {
        id: call.model_call_id.clone(),
        name: call.name.clone(),
        arguments: as_written(call),
        native: None,
    };
    Reply {
        content: reply.content.clone(),
        calls: reply.tool_calls.iter().map(raw).collect(),
        tokens: Some(reply.usage.tokens),
        finish: reply.finish,
        ..Reply::default()
    }
}

/// The same for what a script did. It is not run again, since a redacted export has other results.
fn as_run(ScriptAdvanced { calls, checkpoint, end, .. }: &ScriptAdvanced) -> ScriptProgress {
    let calls = calls.iter().map(|call| (call.name.clone(), as_written(call))).collect();
    ScriptProgress { calls, fingerprint: checkpoint.fingerprint.clone(), end: end.clone() }
}

fn as_written(call: &Call) -> String {
    call.raw_arguments.clone().unwrap_or_else(|| call.arguments.to_string())
}

/// The outcome before it was shortened and put in its envelope.
fn as_returned(done: &ToolCompleted, export: &TaskExport) -> Outcome {
    let Envelope { status, result, error, next, cached_at, note, fingerprint, .. } = done.envelope.clone();
    let result = match export.results.get(&fingerprint).filter(|_| note.is_some()) {
        Some(whole) if done.is_cut_text => RawJson::of(whole),
        Some(whole) => serde_json::from_str(whole).unwrap_or_else(|_| RawJson::of(whole)),
        None => result,
    };
    let error = error.map(|it| ToolError { code: it.code, message: it.message, next: next.unwrap_or(Advice::GiveUp) });
    match (status, error, cached_at) {
        (ResultStatus::Unknown, error, _) => Outcome::Unknown(error.map(|it| it.message).unwrap_or_default()),
        (ResultStatus::Error, Some(error), _) => Outcome::Failed(error),
        (_, Some(error), _) => Outcome::Partial(result, error),
        (_, None, Some(fetched)) => Outcome::Cached(result, fetched),
        (_, None, None) if let Some(extras) = &done.extras => Outcome::Extended(result, extras.clone()),
        (_, None, None) => Outcome::Done(result),
    }
}
