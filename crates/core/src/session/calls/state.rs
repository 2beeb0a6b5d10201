//! The calls that a task has open, and how far each has come.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use serde_json::Value;

use crate::{
    Action, ActionType, AgentSpec, Answer, Budget, Call, ChildEnded, Decision, Envelope, Event, EventRecord, Message,
    Resolution, ResultView, TaskSpec, Time, ToolSpec, script::ScriptAdvanced, session::context::Context,
};

#[derive(Default)]
pub struct Calls {
    /// Those of the current step, until each has its result. After them come those of its scripts that have none yet.
    open: VecDeque<OpenCall>,
    /// The ids of the open actions of its descendants.
    pub(super) childrens_actions: HashSet<String>,
    has_written: bool,
    /// Whether the task comes from a backup, and may already have made the writes that lie ahead of it.
    pub(super) is_restored: bool,
}

pub(super) struct OpenCall {
    pub(super) call: Call,
    pub(super) state: CallState,
    /// The script that made it, if one did.
    pub(super) parent: Option<Parent>,
    /// If it is a script that has started, how many calls it has made.
    script_calls: Option<usize>,
    /// What an approver put in place of the model's arguments.
    pub(super) edited: Option<Value>,
    /// How often it may have reached the tool, not counting the times that the tool did nothing but ask or wait.
    sends: u32,
    /// Whether the loop made it, to learn a server's tools.
    pub(super) is_listing: bool,
    /// The answer to the latest question of its tool.
    pub(super) answer: Option<Answer>,
    pub(super) times_asked: u32,
    /// When it gives up on a server that is down, and how often it has tried it.
    pub(super) outage: Option<(Time, u32)>,
    /// Whether it was sent with nobody asked.
    pub(super) is_unasked: bool,
    /// Whether permissions have changed since the gate let it pass, while it waited to be sent.
    pub(super) has_new_rules: bool,
    pub(super) retries: u32,
    /// While a child carries it out, and once that has ended.
    pub(super) child: Option<Child>,
    pub(super) report: Option<Box<ChildEnded>>,
}

pub(super) struct Parent {
    pub call_id: String,
    /// The call's place among those of the script, from 0.
    pub index: usize,
}

pub(super) enum CallState {
    New,
    Asking(Box<Action>),
    /// Approved, or to be sent again.
    Cleared,
    Running(Time),
    /// Its server is down, and is tried again at this time.
    Paused(Time),
    /// Its action ended without clearing it.
    Settled(Box<Resolution>),
    /// It has its result, with the URLs of any images.
    Done(Box<Envelope>, ResultView, Vec<String>),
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
            state: CallState::New,
            parent: None,
            script_calls: None,
            edited: None,
            sends: 0,
            is_listing: false,
            answer: None,
            times_asked: 0,
            outage: None,
            is_unasked: false,
            has_new_rules: false,
            retries: 0,
            child: None,
            report: None,
        }
    }

    pub(super) fn arguments(&self) -> &Value {
        self.edited.as_ref().unwrap_or(&self.call.arguments)
    }

    /// Whether it may have reached the tool.
    pub(super) fn is_sent(&self) -> bool {
        self.sends > 0
    }

    pub(super) fn parent_id(&self) -> Option<String> {
        self.parent.as_ref().map(|parent| parent.call_id.clone())
    }

    pub(super) fn is_made_by(&self, script_id: &str) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.call_id == script_id)
    }

    pub(super) fn action(&self) -> Option<&Action> {
        if let CallState::Asking(action) = &self.state { Some(action) } else { None }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, CallState::Done(..))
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
            Event::PermissionsTightened { .. } => {
                self.open.iter_mut().for_each(|open| open.has_new_rules = open.is_unasked && !open.is_sent());
            }
            Event::ModelCompleted(reply) => self.open = reply.tool_calls.iter().cloned().map(OpenCall::new).collect(),
            Event::StageCalled(called) => self.open.push_back(OpenCall::new(called.call.clone())),
            Event::ScriptAdvanced(advanced) => self.open_for_script(advanced),
            Event::ToolsRequested { call } => {
                self.open.push_back(OpenCall { is_listing: true, ..OpenCall::new(Call::clone(call)) })
            }
            Event::ToolStarted { call_id, tool, child_id, budget, .. } if let Some(open) = self.get_mut(call_id) => {
                open.is_unasked |= matches!(open.state, CallState::New);
                (open.state, open.sends, open.has_new_rules) = (CallState::Running(*at), open.sends + 1, false);
                let child =
                    |id| Child { id, budget: *budget, running_time_at_start: running_time, is_told_to_stop: false };
                open.child = child_id.clone().map(child);
                self.has_written |= acts_outside(tool);
            }
            Event::ToolRetrying { call_id, .. } if let Some(open) = self.get_mut(call_id) => {
                open.state = CallState::Cleared;
                open.retries += 1;
            }
            Event::ToolWaiting { call_id, retry_at, until, .. } if let Some(open) = self.get_mut(call_id) => {
                (open.state, open.sends) = (CallState::Paused(*retry_at), open.sends.saturating_sub(1));
                open.outage = Some((*until, open.outage.map_or(1, |(_, tries)| tries + 1)));
            }
            // No model is shown these.
            Event::ToolCompleted(done)
                if agent.workflow.is_some()
                    || self.get(&done.call_id).is_some_and(|open| open.is_listing || open.parent.is_some()) =>
            {
                let position = self.iter().position(|open| open.call.id == done.call_id);
                position.and_then(|position| self.open.remove(position));
            }
            Event::ToolCompleted(done) if let Some(open) = self.get_mut(&done.call_id) => {
                let images = done.extras.as_ref().map(|extras| extras.images.clone()).unwrap_or_default();
                open.state = CallState::Done(Box::new(done.envelope.clone()), done.view, images);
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
                let was_sent = matches!(action.r#type, ActionType::ClientTool | ActionType::InDoubt);
                if action.r#type.is_for_user() {
                    open.sends = open.sends.saturating_sub(u32::from(!action.details.under_way));
                    (open.times_asked, open.outage) = (open.times_asked + 1, None);
                }
                open.has_new_rules &= action.r#type != ActionType::Approval;
                open.answer.take_if(|_| action.r#type == ActionType::InDoubt);
                open.is_unasked |= action.r#type == ActionType::ClientTool && matches!(open.state, CallState::New);
                open.state = CallState::Asking(action.clone().into());
                open.sends = open.sends.max(was_sent.into());
                self.has_written |= was_sent && acts_outside(&action.tool);
            }
            Event::ActionResolved(resolution) => self.resolve(resolution),
            _ => {}
        }
    }

    fn open_for_script(&mut self, ScriptAdvanced { call_id, calls, .. }: &ScriptAdvanced) {
        let Some(made) = self.get_mut(call_id).map(|script| script.script_calls.get_or_insert(0)) else { return };
        let first = std::mem::replace(made, *made + calls.len());
        for (call, index) in calls.iter().zip(first..) {
            let parent = Some(Parent { call_id: call_id.clone(), index });
            self.open.push_back(OpenCall { parent, ..OpenCall::new(call.clone()) });
        }
    }

    fn resolve(&mut self, resolution: &Resolution) {
        self.childrens_actions.remove(&resolution.action_id);
        let asked =
            |open: &&mut OpenCall| matches!(&open.state, CallState::Asking(it) if it.id == resolution.action_id);
        let Some(open) = self.open.iter_mut().find(asked) else { return };
        let Some(Action { r#type: kind, details, .. }) = open.action() else { return };
        // If this write never went out, then neither did any that would have followed it.
        self.is_restored &= (*kind, resolution.decision) != (ActionType::InDoubt, Decision::Retry);
        if (*kind, resolution.decision) == (ActionType::Question, Decision::Result) {
            open.answer =
                Some(Answer { asked: *details.clone(), value: resolution.result.clone().unwrap_or_default() });
            open.state = CallState::Cleared;
            return;
        }
        open.edited = resolution.arguments.clone().or(open.edited.take());
        open.state = match resolution.decision {
            Decision::Approve | Decision::Retry => CallState::Cleared,
            Decision::Deny | Decision::Result | Decision::Expired | Decision::Cancelled => {
                CallState::Settled(Box::new(resolution.clone()))
            }
        };
    }

    /// Ends the step.
    pub(super) fn take(&mut self) -> Vec<OpenCall> {
        std::mem::take(&mut self.open).into()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &OpenCall> {
        self.open.iter()
    }

    /// The calls that no script made.
    pub(super) fn outermost(&self) -> impl Iterator<Item = &OpenCall> {
        self.iter().filter(|open| open.parent.is_none())
    }

    pub(super) fn get(&self, call_id: &str) -> Option<&OpenCall> {
        self.iter().find(|open| open.call.id == call_id)
    }

    pub fn arguments_of(&self, call_id: &str) -> Option<&Value> {
        self.get(call_id).map(OpenCall::arguments)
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
        self.iter().all(|open| matches!(open.state, CallState::New)).then_some(&reply.tool_calls)
    }

    /// Whether some wait for a decision, a child or a server, and none is under way.
    pub fn wait_for_others(&self) -> bool {
        let waits =
            |open: &OpenCall| open.child.is_some() || matches!(open.state, CallState::Asking(_) | CallState::Paused(_));
        let is_under_way = |open: &OpenCall| {
            !waits(open)
                && open.script_calls.is_none()
                && matches!(open.state, CallState::Running(_) | CallState::Cleared)
        };
        self.iter().any(waits) && !self.iter().any(is_under_way)
    }

    /// When each call whose server is down is next tried.
    pub(super) fn retry_times(&self) -> impl Iterator<Item = Time> {
        self.iter().filter_map(|open| if let CallState::Paused(at) = open.state { Some(at) } else { None })
    }

    pub fn open_actions(&self) -> impl Iterator<Item = &Action> {
        self.iter().filter_map(OpenCall::action)
    }
}
