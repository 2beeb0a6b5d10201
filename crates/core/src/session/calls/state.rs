//! The calls that a task has open, and how far each has come.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;

use crate::{
    Action, ActionType, AgentSpec, Budget, Call, ChildEnded, Decision, Envelope, Event, EventRecord, Message,
    Resolution, ResultView, TaskSpec, Time, ToolSpec, session::context::Context,
};

#[derive(Default)]
pub struct Calls {
    /// Those of the current step, until each has its result.
    open: Vec<OpenCall>,
    /// The ids of the open actions of its descendants.
    pub(super) childrens_actions: HashSet<String>,
    has_written: bool,
    /// Whether the task comes from a backup, and may already have made the writes that lie ahead of it.
    pub(super) is_restored: bool,
}

pub(super) struct OpenCall {
    pub(super) call: Call,
    pub(super) stage: CallState,
    /// What an approver put in place of the model's arguments.
    pub(super) edited: Option<Value>,
    /// Whether it may have reached the tool.
    pub(super) sent: bool,
    /// Whether it was sent with nobody asked.
    pub(super) is_unasked: bool,
    pub(super) retries: u32,
    /// While a child carries it out, and once that has ended.
    pub(super) child: Option<Child>,
    pub(super) report: Option<Box<ChildEnded>>,
}

pub(super) enum CallState {
    New,
    Asking(Action),
    /// Approved, or to be sent again.
    Cleared,
    Running(Time),
    /// Its action ended without clearing it.
    Settled(Box<Resolution>),
    Done(Box<Envelope>, ResultView),
}

/// A child that has not ended.
pub(super) struct Child {
    pub id: String,
    /// Set aside for it until it reports what it spent.
    pub budget: Budget,
    running_time_at_start: Duration,
    pub is_told_to_stop: bool,
}

impl OpenCall {
    fn new(call: Call) -> Self {
        Self {
            call,
            stage: CallState::New,
            edited: None,
            sent: false,
            is_unasked: false,
            retries: 0,
            child: None,
            report: None,
        }
    }

    pub(super) fn arguments(&self) -> &Value {
        self.edited.as_ref().unwrap_or(&self.call.arguments)
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.stage, CallState::Done(..))
    }
}

impl Calls {
    pub fn new(spec: &TaskSpec) -> Self {
        Self { is_restored: spec.parent_call.as_ref().is_some_and(|call| call.is_restored), ..Self::default() }
    }

    /// Whether the event is the result of a call, or the report of a child, that is not awaited.
    pub fn has_no_use_for(&self, event: &Event) -> bool {
        match event {
            Event::ToolCompleted(done) => self.get(&done.call_id).is_none(),
            Event::ChildEnded(ended) => self.running_time_at_start(&ended.call_id).is_none(),
            _ => false,
        }
    }

    pub fn apply(&mut self, EventRecord { at, event, .. }: &EventRecord, agent: &AgentSpec, running_time: Duration) {
        let acts_outside = |tool: &str| agent.tool(tool).is_none_or(ToolSpec::acts_outside);
        match event {
            Event::TaskRestored => self.is_restored = true,
            Event::ModelCompleted(reply) => self.open = reply.tool_calls.iter().cloned().map(OpenCall::new).collect(),
            Event::StageCalled(called) => self.open.push(OpenCall::new(called.call.clone())),
            Event::ToolStarted { call_id, tool, child_id, budget, .. } if let Some(open) = self.get_mut(call_id) => {
                open.is_unasked |= matches!(open.stage, CallState::New);
                (open.stage, open.sent) = (CallState::Running(*at), true);
                let child =
                    |id| Child { id, budget: *budget, running_time_at_start: running_time, is_told_to_stop: false };
                open.child = child_id.clone().map(child);
                self.has_written |= acts_outside(tool);
            }
            Event::ToolRetrying { call_id, .. } if let Some(open) = self.get_mut(call_id) => {
                open.stage = CallState::Cleared;
                open.retries += 1;
            }
            Event::ToolCompleted(done) if agent.workflow.is_some() => {
                self.open.retain(|open| open.call.id != done.call_id)
            }
            Event::ToolCompleted(done) if let Some(open) = self.get_mut(&done.call_id) => {
                open.stage = CallState::Done(Box::new(done.envelope.clone()), done.view);
            }
            Event::ChildCancelRequested { child_id } => {
                let children = self.open.iter_mut().filter_map(|open| open.child.as_mut());
                children.filter(|child| child.id == *child_id).for_each(|child| child.is_told_to_stop = true);
            }
            Event::ChildEnded(ended) if let Some(open) = self.get_mut(&ended.call_id) => {
                (open.child, open.report) = (None, Some(ended.clone()));
                self.has_written |= ended.has_written;
            }
            Event::ActionRequired { action } if action.child_id.is_some() => {
                self.childrens_actions.insert(action.id.clone());
            }
            Event::ActionRequired { action } if let Some(open) = self.get_mut(&action.call_id) => {
                let was_sent = action.r#type != ActionType::Approval;
                open.is_unasked |= action.r#type == ActionType::ClientTool && matches!(open.stage, CallState::New);
                open.stage = CallState::Asking(action.clone());
                open.sent |= was_sent;
                self.has_written |= was_sent && acts_outside(&action.tool);
            }
            Event::ActionResolved(resolution) => self.resolve(resolution),
            _ => {}
        }
    }

    fn resolve(&mut self, resolution: &Resolution) {
        self.childrens_actions.remove(&resolution.action_id);
        let asked =
            |open: &&mut OpenCall| matches!(&open.stage, CallState::Asking(it) if it.id == resolution.action_id);
        let Some(open) = self.open.iter_mut().find(asked) else { return };
        // If this write never went out, then neither did any that would have followed it.
        self.is_restored &= resolution.decision != Decision::Retry;
        open.edited = resolution.arguments.clone().or(open.edited.take());
        open.stage = match resolution.decision {
            Decision::Approve | Decision::Retry => CallState::Cleared,
            Decision::Deny | Decision::Result | Decision::Expired | Decision::Cancelled => {
                CallState::Settled(Box::new(resolution.clone()))
            }
        };
    }

    /// Ends the step.
    pub(super) fn take(&mut self) -> Vec<OpenCall> {
        std::mem::take(&mut self.open)
    }

    pub(super) fn iter(&self) -> std::slice::Iter<'_, OpenCall> {
        self.open.iter()
    }

    pub(super) fn get(&self, call_id: &str) -> Option<&OpenCall> {
        self.iter().find(|open| open.call.id == call_id)
    }

    fn get_mut(&mut self, call_id: &str) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|open| open.call.id == call_id)
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn are_done(&self) -> bool {
        self.iter().all(OpenCall::is_done)
    }

    /// Whether the task or a descendant has started a call that changes something outside.
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    /// How long the task had run when it started this call's child. `None` if there is no such child now.
    pub fn running_time_at_start(&self, call_id: &str) -> Option<Duration> {
        Some(self.get(call_id)?.child.as_ref()?.running_time_at_start)
    }

    /// The step's calls, if nothing has been done about any of them yet.
    pub fn fresh<'a>(&self, context: &'a Context) -> Option<&'a [Call]> {
        let Some(Message::Assistant(reply)) = context.messages().last() else { return None };
        self.iter().all(|open| matches!(open.stage, CallState::New)).then_some(&reply.tool_calls)
    }

    /// Whether some wait for a decision or a child, and none is under way.
    pub fn wait_for_others(&self) -> bool {
        let waits = |open: &OpenCall| open.child.is_some() || matches!(open.stage, CallState::Asking(_));
        let is_under_way =
            |open: &OpenCall| !waits(open) && matches!(open.stage, CallState::Running(_) | CallState::Cleared);
        self.iter().any(waits) && !self.iter().any(is_under_way)
    }

    pub fn open_actions(&self) -> impl Iterator<Item = &Action> {
        self.iter().filter_map(|open| if let CallState::Asking(action) = &open.stage { Some(action) } else { None })
    }
}
