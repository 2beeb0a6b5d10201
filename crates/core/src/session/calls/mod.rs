//! The tools' half of a step. Every call gets exactly one result, and the model sees them in call order.

mod children;
mod gate;
mod interruption;
mod order;
mod results;
pub mod script;
mod state;
mod sums;
mod waits;

use std::time::Duration;

use serde_json::Value;

use self::state::{CallState, Child, OpenCall};
use crate::{
    Action, ActionDetails, ActionType, Advice, Budget, Command, Decision, Effect, ErrorCode, Event, Outcome,
    Resolution, TaskSession, Time, ToolError, ToolSpec,
};

pub use self::{
    children::{ChildEnded, ChildRequest, ParentCall},
    interruption::MessageAnswered,
};
pub(crate) use self::{
    interruption::PendingMessages,
    results::Results,
    script::Scripts,
    state::Calls,
    sums::{Sums, Unasked},
};

const MAX_PARALLEL_READS: usize = 32;
/// Further runs of a repeatable call whose outcome is unknown.
const MAX_RETRIES: u32 = 2;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A call that has passed the gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub call_id: String,
    pub tool: String,
    pub arguments: Value,
    /// How long to hold off, when this is a retry or a repeated read.
    pub pause: Duration,
    pub is_tainted: bool,
    /// Set when the call goes on after its tool has asked a question.
    pub answer: Option<Box<Answer>>,
    /// The search of this task that found the tool.
    pub found_by: Option<String>,
    /// The chunk of the passage that a call of `read_knowledge` names.
    pub chunk: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub asked: ActionDetails,
    pub value: Value,
}

impl TaskSession {
    fn invocation(&self, open: &OpenCall) -> Invocation {
        let may_be_poll = |tool: &ToolSpec| tool.effect == Effect::Read && !tool.local && !tool.repeatable;
        let pause = match open.retries {
            0 if self.agent.tool(&open.call.name).is_some_and(may_be_poll) => self.loop_guard.pause(&open.call),
            retries => RETRY_PAUSE * retries,
        };
        Invocation {
            call_id: open.call.id.clone(),
            tool: open.call.name.clone(),
            arguments: open.arguments().clone(),
            pause,
            is_tainted: self.trust.is_tainted(),
            answer: open.answer.clone().map(Box::new),
            found_by: self.discovery.query_for(&open.call.name),
            chunk: self.passages.chunk_named_by(open.arguments()),
        }
    }

    pub fn tool_started(&self, invocation: &Invocation) -> Event {
        self.started(invocation, None, Budget::default())
    }

    fn started(&self, invocation: &Invocation, child_id: Option<String>, budget: Budget) -> Event {
        let Invocation { call_id, tool, arguments, .. } = invocation.clone();
        let (step, parent_call_id) = (self.totals.usage.steps, self.calls.get(&call_id).and_then(OpenCall::parent_id));
        Event::ToolStarted { step, call_id, parent_call_id, tool, arguments, child_id, budget }
    }

    /// The event for what came of a call. `None` if the call is not open.
    pub fn tool_returned(&self, call_id: &str, outcome: Outcome, at: Time) -> Option<Event> {
        let open = self.calls.iter().find(|open| open.call.id == call_id && !open.is_done())?;
        if let Some(wait) = self.wait_for(open, &outcome, at) {
            return Some(wait);
        }
        Some(match (outcome, self.effect(open)) {
            (Outcome::Unknown(reason), Effect::Write) => self.action_required(open, ActionType::InDoubt, &reason, at),
            (Outcome::Unknown(reason), _) if open.retries < MAX_RETRIES => {
                let (call_id, tool) = (call_id.to_owned(), open.call.name.clone());
                Event::ToolRetrying { step: self.totals.usage.steps, call_id, tool, reason }
            }
            (Outcome::Unknown(reason), Effect::Read) => self.completed(
                open,
                Outcome::Failed(ToolError::new(ErrorCode::ToolUnavailable, reason, Advice::Retry)),
                at,
            ),
            // This attempt did nothing, but an earlier one may have.
            (Outcome::Failed(error), Effect::Idempotent) if open.retries > 0 => {
                self.completed(open, Outcome::Unknown(error.message), at)
            }
            (Outcome::Down(reason), Effect::Idempotent) if open.retries > 0 => {
                self.completed(open, Outcome::Unknown(reason), at)
            }
            (outcome, _) => self.completed(open, outcome, at),
        })
    }

    /// The next move in closing the open calls without running them.
    pub(crate) fn abandon_call(&self, code: ErrorCode, reason: &str) -> Option<Command> {
        self.abandon_among(|_| true, code, reason)
    }

    /// A script is closed after its calls, so that it can tell which of them took effect.
    fn abandon_among(&self, is_meant: impl Fn(&OpenCall) -> bool, code: ErrorCode, reason: &str) -> Option<Command> {
        let calls = || self.calls.iter().filter(|open| is_meant(open) && !open.is_done());
        if let Some(action) = calls().find_map(OpenCall::action) {
            return Some(Command::Record(resolved(action, Decision::Cancelled)));
        }
        let has_calls = |open: &OpenCall| self.scripts.get(&open.call.id).is_some_and(|it| it.has_open_calls());
        let Some(open) = calls().find(|open| open.child.is_none() && !has_calls(open)) else {
            return children::stop(calls().filter_map(|open| open.child.as_ref()));
        };
        let outcome = match (&open.state, &open.report) {
            (_, Some(report)) => report.outcome(),
            (CallState::Settled(resolution), _) => self.settle(open, resolution),
            _ => self.not_run(open, ToolError::new(code, format!("It was stopped: {reason}."), Advice::GiveUp)),
        };
        Some(Command::Record(self.completed(open, outcome, self.lifecycle.now())))
    }

    fn action_required(&self, open: &OpenCall, kind: ActionType, reason: &str, at: Time) -> Event {
        Event::ActionRequired { action: self.action(open, kind, reason, at) }
    }

    fn action(&self, open: &OpenCall, kind: ActionType, reason: &str, at: Time) -> Action {
        let is_for_staff = matches!(kind, ActionType::Approval | ActionType::InDoubt);
        let details = if is_for_staff { self.sources.origins_of(open.arguments()) } else { Default::default() };
        Action {
            id: format!("{}-a{}", self.id, self.seq() + 1),
            r#type: kind,
            call_id: open.call.id.clone(),
            tool: open.call.name.clone(),
            arguments: open.arguments().clone(),
            reason: reason.to_owned(),
            expires_at: at + Duration::from_secs(self.agent.action_timeout_seconds),
            child_id: None,
            parent_call_id: open.parent_id(),
            details: Box::new(details),
        }
    }
}

fn resolved(action: &Action, decision: Decision) -> Event {
    Event::ActionResolved(Box::new(Resolution::by_server(action, decision)))
}
