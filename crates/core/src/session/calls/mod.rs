//! The tools' half of a step. Every call gets exactly one result, and the model sees them in call order.

mod children;
mod gate;
mod interruption;
mod order;
mod results;
mod sums;

use std::time::Duration;

use serde_json::Value;

use self::children::Child;
use crate::{
    Action, ActionType, Advice, Budget, Call, Command, Decision, Effect, Envelope, Event, Message, Outcome, Resolution,
    ResultView, TaskSession, Time, ToolError, ToolSpec,
};

pub use self::{
    children::{ChildEnded, ChildRequest, ParentCall},
    interruption::MessageAnswered,
};
pub(crate) use self::{
    interruption::Interruption,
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
}

pub(crate) struct OpenCall {
    call: Call,
    stage: Stage,
    /// What an approver put in place of the model's arguments.
    edited: Option<Value>,
    /// Whether it may have reached the tool.
    sent: bool,
    /// Whether it was sent with nobody asked.
    is_unasked: bool,
    retries: u32,
    /// While a child carries it out, and once that has ended.
    child: Option<Child>,
    report: Option<Box<ChildEnded>>,
}

enum Stage {
    New,
    Asking(Action),
    /// Approved, or to be sent again.
    Cleared,
    Running(Time),
    /// Its action ended without clearing it.
    Settled(Box<Resolution>),
    Done(Box<Envelope>, ResultView),
}

impl OpenCall {
    pub(crate) fn new(call: Call) -> Self {
        Self {
            call,
            stage: Stage::New,
            edited: None,
            sent: false,
            is_unasked: false,
            retries: 0,
            child: None,
            report: None,
        }
    }

    fn arguments(&self) -> &Value {
        self.edited.as_ref().unwrap_or(&self.call.arguments)
    }

    fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done(..))
    }
}

impl TaskSession {
    fn invocation(&self, open: &OpenCall) -> Invocation {
        let may_be_poll = |tool: &ToolSpec| tool.effect == Effect::Read && !tool.local && !tool.repeatable;
        let pause = match open.retries {
            0 if self.agent.tool(&open.call.name).is_some_and(may_be_poll) => self.loop_detector.pause(&open.call),
            retries => RETRY_PAUSE * retries,
        };
        Invocation {
            call_id: open.call.id.clone(),
            tool: open.call.name.clone(),
            arguments: open.arguments().clone(),
            pause,
            is_tainted: self.tainted,
        }
    }

    pub fn tool_started(&self, invocation: &Invocation) -> Event {
        let Invocation { call_id, tool, arguments, .. } = invocation.clone();
        Event::ToolStarted {
            step: self.totals.usage.steps,
            call_id,
            tool,
            arguments,
            child_id: None,
            budget: Budget::default(),
        }
    }

    /// The event for what came of a call. `None` if the call is not open.
    pub fn tool_returned(&self, call_id: &str, outcome: Outcome, at: Time) -> Option<Event> {
        let open = self.calls.iter().find(|open| open.call.id == call_id && !open.is_done())?;
        Some(match (outcome, self.effect(open)) {
            (Outcome::Unknown(reason), Effect::Write) => self.action_required(open, ActionType::InDoubt, &reason, at),
            (Outcome::Unknown(reason), _) if open.retries < MAX_RETRIES => {
                let (call_id, tool) = (call_id.to_owned(), open.call.name.clone());
                Event::ToolRetrying { step: self.totals.usage.steps, call_id, tool, reason }
            }
            (Outcome::Unknown(reason), Effect::Read) => {
                self.completed(open, Outcome::Failed(ToolError::new("tool_unavailable", reason, Advice::Retry)), at)
            }
            // This attempt did nothing, but an earlier one may have.
            (Outcome::Failed(error), Effect::Idempotent) if open.retries > 0 => {
                self.completed(open, Outcome::Unknown(error.message), at)
            }
            (outcome, _) => self.completed(open, outcome, at),
        })
    }

    /// The next move in closing the open calls without running them.
    pub(crate) fn abandon_call(&self, code: &'static str, reason: &str) -> Option<Command> {
        if let Some(action) = self.open_actions().next() {
            return Some(Command::Record(resolved(action, Decision::Cancelled)));
        }
        let Some(open) = self.calls.iter().find(|open| !open.is_done() && open.child.is_none()) else {
            return self.stop_children();
        };
        let outcome = match (&open.stage, &open.report) {
            (_, Some(report)) => report.outcome(),
            (Stage::Settled(resolution), _) => self.settle(open, resolution),
            _ => self.not_run(open, ToolError::new(code, format!("It was stopped: {reason}."), Advice::GiveUp)),
        };
        Some(Command::Record(self.completed(open, outcome, self.now)))
    }

    /// The step's calls, if nothing has been done about any of them yet.
    pub(crate) fn fresh_calls(&self) -> Option<&[Call]> {
        let Some(Message::Assistant(reply)) = self.context.messages().last() else { return None };
        self.calls.iter().all(|open| matches!(open.stage, Stage::New)).then_some(&reply.tool_calls)
    }

    /// Whether it waits for a decision or a child, and has no call of its own under way.
    pub(crate) fn waits_for_others(&self) -> bool {
        let waits = |open: &OpenCall| open.child.is_some() || matches!(open.stage, Stage::Asking(_));
        let is_under_way = |open: &OpenCall| !waits(open) && matches!(open.stage, Stage::Running(_) | Stage::Cleared);
        self.calls.iter().any(waits) && !self.calls.iter().any(is_under_way)
    }

    pub(crate) fn open_actions(&self) -> impl Iterator<Item = &Action> {
        self.calls.iter().filter_map(|open| match &open.stage {
            Stage::Asking(action) => Some(action),
            _ => None,
        })
    }

    fn action_required(&self, open: &OpenCall, kind: ActionType, reason: &str, at: Time) -> Event {
        let action = Action {
            id: format!("{}-a{}", self.id, self.seq() + 1),
            r#type: kind,
            call_id: open.call.id.clone(),
            tool: open.call.name.clone(),
            arguments: open.arguments().clone(),
            reason: reason.to_owned(),
            expires_at: at + Duration::from_secs(self.agent.action_timeout_seconds),
            child_id: None,
        };
        Event::ActionRequired { action }
    }

    pub(crate) fn on_tool_started(&mut self, call_id: &str) {
        if let Some(open) = find(&mut self.calls, call_id) {
            open.is_unasked |= matches!(open.stage, Stage::New);
            open.stage = Stage::Running(self.now);
            open.sent = true;
            self.has_written |= self.agent.tool(&open.call.name).is_none_or(ToolSpec::acts_outside);
        }
    }

    pub(crate) fn on_tool_retrying(&mut self, call_id: &str) {
        if let Some(open) = find(&mut self.calls, call_id) {
            open.stage = Stage::Cleared;
            open.retries += 1;
        }
    }

    pub(crate) fn on_action_required(&mut self, action: &Action) {
        if action.child_id.is_some() {
            self.childrens_actions.insert(action.id.clone());
            self.fruitless_resumes = 0;
        } else if let Some(open) = find(&mut self.calls, &action.call_id) {
            open.is_unasked |= action.r#type == ActionType::ClientTool && matches!(open.stage, Stage::New);
            open.stage = Stage::Asking(action.clone());
            if action.r#type != ActionType::Approval {
                open.sent = true;
                self.has_written |= self.agent.tool(&action.tool).is_none_or(ToolSpec::acts_outside);
            }
        }
    }

    pub(crate) fn on_action_resolved(&mut self, resolution: &Resolution) {
        self.fruitless_resumes = 0;
        self.childrens_actions.remove(&resolution.action_id);
        let asked = |open: &&mut OpenCall| matches!(&open.stage, Stage::Asking(it) if it.id == resolution.action_id);
        let Some(open) = self.calls.iter_mut().find(asked) else { return };
        // If this write never went out, then neither did any that would have followed it.
        self.is_restored &= resolution.decision != Decision::Retry;
        open.edited = resolution.arguments.clone().or(open.edited.take());
        open.stage = match resolution.decision {
            Decision::Approve | Decision::Retry => Stage::Cleared,
            Decision::Deny | Decision::Result | Decision::Expired | Decision::Cancelled => {
                Stage::Settled(Box::new(resolution.clone()))
            }
        };
    }
}

fn find<'a>(calls: &'a mut [OpenCall], call_id: &str) -> Option<&'a mut OpenCall> {
    calls.iter_mut().find(|open| open.call.id == call_id)
}

fn resolved(action: &Action, decision: Decision) -> Event {
    Event::ActionResolved(Box::new(Resolution::by_server(action, decision)))
}
