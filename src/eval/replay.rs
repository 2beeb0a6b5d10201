//! Runs the real session on a task's recorded replies and results, and compares what it decides.
//!
//! It stands where the driver does, and takes from the journal what the driver would take from the world.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use dalsegno_core::{
    Advice, AgentSpec, AuxReply, Call, Command, Decision, Envelope, ErrorCode, Event, EventRecord, Guard, Invocation,
    ModelCompleted, ModelRequest, Need, Outcome, RawCall, RawJson, Reply, ResultStatus, StopReason, TaskSession, Time,
    ToolCompleted, ToolError,
    script::{ScriptAdvanced, ScriptProgress},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Divergence, TaskExport,
    divergence::{Instead, gist},
};

/// A timer and the journal's clock may differ by this much.
const TIMER_SLACK: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Replay {
    pub identical: bool,
    /// The first difference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
    /// If that is in a request: the first decision to differ, supposing that the model replied as it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_decision: Option<Divergence>,
}

impl TaskExport {
    /// With `other`, under that agent in place of its own. `None` if the journal does not open with `task.created`.
    pub fn replay(&self, other: Option<&Arc<AgentSpec>>) -> Option<Replay> {
        let (request, decision) = self.first_differences(other)?;
        let request = request.and_then(|(position, replayed)| Divergence::of_request(self, position, &replayed));
        let (divergence, later_decision) = if request.is_some() { (request, decision) } else { (decision, None) };
        Some(Replay { identical: divergence.is_none(), divergence, later_decision })
    }

    /// The first request that differs, with its position, and the first decision.
    #[expect(clippy::type_complexity, reason = "its two callers take it apart at once")]
    pub(super) fn first_differences(
        &self,
        other: Option<&Arc<AgentSpec>>,
    ) -> Option<(Option<(usize, String)>, Option<Divergence>)> {
        // A fork's copied steps are its origin's to answer for.
        let given = self.spec()?.forked_from.as_ref().map_or(1, |fork| fork.copied_seq.max(1) as usize);
        let session = self.session(other.unwrap_or(&self.agent), given)?;
        let mut driver = ReplayDriver {
            export: self,
            session,
            ask: None,
            starting: VecDeque::new(),
            running: HashSet::new(),
            request: String::new(),
        };
        let (mut request, mut previous) = (None, self.events[given - 1].at);
        for (position, record) in self.events.iter().enumerate().skip(given) {
            let mut record = record.clone();
            match (driver.redo(&record, previous), &mut record.event) {
                (Ok(None), Event::PermissionsTightened { tools }) if other.is_none() => {
                    let mut agent = AgentSpec::clone(&self.agent);
                    agent.tighten(tools.clone());
                    driver.session.set_agent(Arc::new(agent));
                }
                (Ok(None), _) => {}
                (Ok(Some(Event::ModelStarted(replayed))), Event::ModelStarted(recorded)) => {
                    let is_same = match &recorded.prompt_hash {
                        Some(_) if !self.redacted => replayed.prompt_hash == recorded.prompt_hash,
                        // With no hash to go by, only another agent can be seen to ask something else.
                        _ => other.is_none() || self.prompt_hash(position) == replayed.prompt_hash,
                    };
                    if !is_same && request.is_none() {
                        request = Some((position, std::mem::take(&mut driver.request)));
                    }
                }
                (Ok(Some(replayed)), recorded) if gist(&replayed) == gist(recorded) => {
                    // At the other agent's price, which its budget goes by.
                    if let (Event::ModelCompleted(replayed), Event::ModelCompleted(recorded)) = (replayed, recorded) {
                        recorded.usage.cost_micros = replayed.usage.cost_micros;
                    }
                }
                (Ok(Some(replayed)), _) => {
                    return Some((request, Some(driver.diverge(&record, Instead::Event(replayed.into())))));
                }
                (Err(instead), _) => return Some((request, Some(driver.diverge(&record, instead)))),
            }
            driver.session.apply(&record);
            previous = record.at;
        }
        Some((request, None))
    }
}

struct ReplayDriver<'a> {
    export: &'a TaskExport,
    session: TaskSession,
    /// The model call that is under way, and the latest request.
    ask: Option<ModelRequest>,
    request: String,
    /// Calls that the session has asked for together, and the ids of those that have started.
    starting: VecDeque<Invocation>,
    running: HashSet<String>,
}

impl ReplayDriver<'_> {
    /// The event that the session makes in this one's place, or `None` if it is a fact from outside.
    fn redo(&mut self, EventRecord { at, event, .. }: &EventRecord, previous: Time) -> Result<Option<Event>, Instead> {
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

    fn diverge(&self, recorded: &EventRecord, instead: Instead) -> Divergence {
        Divergence::of_decision(self.session.totals().usage.steps, recorded, instead)
    }
}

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
