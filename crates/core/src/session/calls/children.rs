//! Calls that another task carries out: what the child is given, and what it reports back.
//!
//! A child is created with its parent's `tool.started`, and each report is sent with the event that it tells of.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CallState, Child, Invocation, OpenCall, Sums};
use crate::{
    Action, Advice, Command, Ending, ErrorCode, Event, Input, Outcome, Signal, StepUsage, SubAgent, TaskSession,
    TaskSpec, TaskStatus, TaskTotals, ToolError, UnknownCall,
    json::{self, is_default},
};

/// The call that a child is carrying out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParentCall {
    pub call_id: String,
    /// 1 for a child of a task that has no parent.
    pub depth: u32,
    /// Whether it descends from a fork, and so asks before every write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_fork: bool,
    /// Whether it descends from a restored task whose writes are still in doubt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_restored: bool,
    /// Between how many tasks it shares what is left of a limit on a sum.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sharers: u64,
}

/// A child that is due. Its spec has no version yet.
#[derive(Debug, PartialEq)]
pub struct ChildRequest {
    pub call: Invocation,
    pub spec: TaskSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChildEnded {
    pub call_id: String,
    pub child_id: String,
    pub status: TaskStatus,
    #[serde(flatten)]
    pub ending: Ending,
    /// With that of its own children.
    pub usage: StepUsage,
    pub running_ms: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_calls: Vec<UnknownCall>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_written: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unasked: Sums,
}

impl ChildEnded {
    /// For a child whose journal cannot tell what it did, so that the worst is assumed.
    pub fn of_broken(
        call_id: String,
        child_id: String,
        status: TaskStatus,
        ending: Ending,
        totals: &TaskTotals,
    ) -> Self {
        Self {
            call_id,
            child_id,
            status,
            ending,
            usage: totals.usage.total,
            running_ms: 0,
            unknown_calls: totals.unknown_calls.clone(),
            untrusted: true,
            has_written: true,
            unasked: Sums::default(),
        }
    }

    pub(super) fn outcome(&self) -> Outcome {
        let Ending { output, error, partial_results, .. } = &self.ending;
        let error = match error {
            None if self.status == TaskStatus::Completed => return Outcome::Done(output.clone()),
            None => ToolError::new(ErrorCode::Cancelled, "The agent was cancelled.", Advice::GiveUp),
            Some(error) => {
                let message = format!("The agent failed with `{}`: {}", error.code, error.message);
                ToolError::new(ErrorCode::ChildFailed, message, Advice::GiveUp)
            }
        };
        match self.unknown_calls.is_empty() {
            false => Outcome::Unknown(error.message),
            // A plain failure would say that it had no effect.
            true if self.has_written => Outcome::Partial(json!({ "partial_results": partial_results }).into(), error),
            true => Outcome::Failed(error),
        }
    }
}

impl TaskSession {
    pub(super) fn depth(&self) -> u32 {
        self.spec.parent_call.as_ref().map_or(0, |call| call.depth)
    }

    pub fn is_in_fork(&self) -> bool {
        self.spec.forked_from.is_some() || self.spec.parent_call.as_ref().is_some_and(|call| call.in_fork)
    }

    pub(super) fn sub_agent(&self, open: &OpenCall) -> Option<&SubAgent> {
        self.agent.tool(&open.call.name)?.sub_agent.as_ref()
    }

    fn children(&self) -> impl Iterator<Item = &Child> {
        self.calls.iter().filter_map(|open| open.child.as_ref())
    }

    pub fn has_children(&self) -> bool {
        self.children().next().is_some()
    }

    /// `None` while other children hold all that is left of the budget.
    pub(super) fn child_request(&self, open: &OpenCall) -> Option<Command> {
        let SubAgent { agent, output_schema, .. } = self.sub_agent(open)?.clone();
        let is_due =
            |it: &&OpenCall| matches!(it.state, CallState::New | CallState::Cleared) && self.sub_agent(it).is_some();
        let sharers = self.calls.iter().filter(is_due).count() as u64;
        let budget = self.share_of_budget(self.children().map(|child| child.budget), sharers)?;
        let TaskSpec { user, metadata, files, files_notice, trace_context, .. } = &self.spec;
        let (input, (unasked, sharers)) = (child_input(open.arguments()), self.share_of_sums());
        let links = self.trust.links().given_in(&input);
        let spec = TaskSpec {
            agent,
            input: Input::Text(input),
            user: user.clone(),
            groups: self.spec.groups.clone(),
            by_user: self.spec.by_user,
            time_zone: self.spec.time_zone.clone(),
            parent_id: Some(self.id.to_string()),
            parent_call: Some(ParentCall {
                call_id: open.call.id.clone(),
                depth: self.depth() + 1,
                in_fork: self.is_in_fork(),
                is_restored: self.calls.is_restored,
                sharers,
            }),
            unasked,
            links,
            metadata: metadata.clone(),
            files: files.clone(),
            files_notice: files_notice.clone(),
            untrusted: self.trust.is_tainted(),
            budget,
            outage_seconds: self.spec.outage_seconds,
            trace_context: trace_context.clone(),
            ..TaskSpec::default().with_output_schema(output_schema)
        };
        Some(Command::SpawnChild(Box::new(ChildRequest { call: self.invocation(open), spec })))
    }

    pub fn child_started(&self, ChildRequest { call, spec }: &ChildRequest, child_id: &str) -> Event {
        self.started(call, Some(child_id.to_owned()), spec.budget)
    }

    /// The signal that must be sent with this event, and the task that it is for.
    pub fn signal_for(&self, event: &Event) -> Option<(String, Signal)> {
        if let Event::ChildCancelRequested { child_id } = event {
            return Some((child_id.clone(), Signal::Cancel));
        }
        let (parent_id, call) = self.spec.parent_id.as_ref().zip(self.spec.parent_call.as_ref())?;
        let signal = match event {
            Event::ActionRequired { action } => {
                let child_id = action.child_id.clone().or_else(|| Some(self.id.to_string()));
                Signal::ChildAsked { action: Box::new(Action { child_id, ..action.clone() }) }
            }
            Event::ActionResolved(resolution) => Signal::ChildDecided(resolution.clone()),
            _ => {
                let (status, ending) = event.ending()?;
                Signal::ChildEnded(Box::new(ChildEnded {
                    call_id: call.call_id.clone(),
                    child_id: self.id.to_string(),
                    status,
                    ending: ending.clone(),
                    usage: self.totals.usage.total,
                    running_ms: self.budget.running_time().as_millis() as u64,
                    unknown_calls: self.totals.unknown_calls.clone(),
                    untrusted: self.trust.is_tainted(),
                    has_written: self.calls.has_written(),
                    unasked: self.unasked.own().clone(),
                }))
            }
        };
        Some((parent_id.clone(), signal))
    }

    pub fn is_childs_action(&self, action_id: &str) -> bool {
        self.calls.childrens_actions.contains(action_id)
    }
}

/// What is left to do before these may be given up. It waits for each, whose write may be under way.
pub(super) fn stop<'a>(children: impl Iterator<Item = &'a Child>) -> Option<Command> {
    let child = children.min_by_key(|child| child.is_told_to_stop)?;
    Some(match child.is_told_to_stop {
        true => Command::Wait(None),
        false => Command::Record(Event::ChildCancelRequested { child_id: child.id.clone() }),
    })
}

/// A lone `input` is passed as it is, and anything else as JSON.
fn child_input(arguments: &Value) -> String {
    let lone = arguments.as_object().filter(|all| all.len() == 1).and_then(|all| all.get("input"));
    json::plain(lone.unwrap_or(arguments)).into_owned()
}
