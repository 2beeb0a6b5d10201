//! The one gate before every call: allow-list, arguments, deny rules, approval.

use serde_json::Value;

use super::{OpenCall, Stage, interruption::superseded};
use crate::session::{
    ActionType, Approval, Decision, Effect, Event, Outcome, Remedy, Resolution, TaskSession, ToolError, ToolSpec,
    links::FETCH_URL, recorded::NOT_RECORDED,
};

const MAX_CALLS_PER_STEP: usize = 128;

pub(super) enum Verdict {
    Run(Effect),
    /// The caller is to run it.
    Delegate(Effect),
    /// A child is to carry it out.
    HandOver,
    WithChild,
    Ask(ActionType, String),
    /// It has asked, and waits.
    Pending(ActionType),
    /// It gets this result without running.
    Close(Outcome),
}

impl TaskSession {
    pub(super) fn gate(&self, position: usize, open: &OpenCall) -> Verdict {
        match &open.stage {
            _ if open.child.is_some() => return Verdict::WithChild,
            _ if let Some(report) = &open.report => return Verdict::Close(report.outcome()),
            Stage::Asking(action) => return Verdict::Pending(action.r#type),
            Stage::Settled(resolution) => return Verdict::Close(self.settle(open, resolution)),
            Stage::Running(_) if self.effect(open) == Effect::Write => {
                return Verdict::Ask(ActionType::InDoubt, "the server stopped while the call was under way".into());
            }
            Stage::New | Stage::Cleared | Stage::Running(_) | Stage::Done(..) => {}
        }
        let tool = match self.admit(position, open) {
            Ok(tool) => tool,
            Err(refusal) => return Verdict::Close(self.not_run(open, refusal)),
        };
        if self.interruption.is_some() && self.is_held_back(open) {
            return Verdict::Close(self.not_run(open, superseded()));
        }
        if self.goal.recorded.is_some() {
            return self.rehearse(tool, open.arguments());
        }
        match matches!(open.stage, Stage::New).then(|| self.reason_to_ask(tool, open.arguments())).flatten() {
            Some(reason) => Verdict::Ask(ActionType::Approval, reason),
            None if tool.sub_agent.is_some() => Verdict::HandOver,
            None if self.is_restored && tool.effect == Effect::Write => Verdict::Ask(
                ActionType::InDoubt,
                "the task was restored from a backup, and may have done this since".into(),
            ),
            None if tool.client => Verdict::Delegate(tool.effect),
            None => Verdict::Run(tool.effect),
        }
    }

    /// Nothing that could have a side effect runs, and nobody is asked.
    fn rehearse(&self, tool: &ToolSpec, arguments: &Value) -> Verdict {
        let may_reach_out = self.goal.recorded_replies().is_none()
            && tool.effect == Effect::Read
            && !tool.client
            && tool.sub_agent.is_none();
        match self.recorded_result(&tool.name, arguments) {
            Some((_, outcome)) => Verdict::Close(outcome),
            None if tool.local || may_reach_out && self.reason_to_ask(tool, arguments).is_none() => {
                Verdict::Run(tool.effect)
            }
            None => {
                let error = ToolError::new(NOT_RECORDED, "This call is not available now.", Remedy::GiveUp);
                Verdict::Close(Outcome::Failed(error))
            }
        }
    }

    /// What the gate would record in place of running this call, if it would not run it.
    pub fn objection(&self, call_id: &str) -> Option<Event> {
        let (position, open) = self.calls.iter().enumerate().find(|(_, open)| open.call.id == call_id)?;
        match self.gate(position, open) {
            Verdict::Ask(kind, reason) => Some(self.action_required(open, kind, &reason, self.now)),
            Verdict::Close(outcome) => Some(self.completed(open, outcome, self.now)),
            Verdict::Run(_) | Verdict::Delegate(_) | Verdict::HandOver | Verdict::WithChild | Verdict::Pending(_) => {
                None
            }
        }
    }

    fn reason_to_ask(&self, tool: &ToolSpec, arguments: &Value) -> Option<String> {
        let is_given_link =
            || tool.name == FETCH_URL && arguments["url"].as_str().is_some_and(|url| self.links.has(url));
        let by_rule = tool.approve_when.iter().find_map(|rule| rule.judge(arguments));
        by_rule.or_else(|| self.sum_over_limit(tool, arguments)).or_else(|| match tool.approval {
            Approval::Always => Some("this tool always needs approval".into()),
            Approval::IfTainted if self.tainted && !is_given_link() => Some("the task has read outside content".into()),
            _ if self.is_in_fork() && tool.acts_outside() => {
                Some("the task is a fork, so its origin may have done this already".into())
            }
            Approval::IfTainted | Approval::Never => None,
        })
    }

    fn admit(&self, position: usize, open: &OpenCall) -> Result<&ToolSpec, ToolError> {
        let name = &open.call.name;
        let allowed = || self.snapshot.tools.iter().filter(|tool| !tool.withdrawn);
        let tool = allowed().find(|tool| tool.name == *name).ok_or_else(|| {
            let names: Vec<_> = allowed().map(|tool| tool.name.as_str()).collect();
            let message = format!("There is no tool `{name}`. Your tools are: [{}].", names.join(", "));
            ToolError::new("unknown_tool", message, Remedy::GiveUp)
        })?;
        if position >= MAX_CALLS_PER_STEP {
            let message = format!("A step may make {MAX_CALLS_PER_STEP} calls. Make this one in the next step.");
            return Err(ToolError::new("too_many_calls", message, Remedy::Retry));
        }
        if let Some(sub_agent) = tool.sub_agent.as_ref().filter(|sub_agent| self.depth() >= sub_agent.max_depth) {
            let message = format!("Agents may call agents {} levels deep. Do this yourself.", sub_agent.max_depth);
            return Err(ToolError::new("too_deep", message, Remedy::GiveUp));
        }
        let problem = match &open.edited {
            Some(edited) => tool.parameters.validate(edited).err(),
            None => open.call.problem.clone(),
        };
        if let Some(problem) = problem {
            return Err(ToolError::invalid_arguments(problem));
        }
        // The model is not told the rule, which would only help it round.
        match tool.denial(open.arguments()) {
            Some(_) => Err(ToolError::new("denied_by_rule", "The operator does not allow this call.", Remedy::GiveUp)),
            None => Ok(tool),
        }
    }

    /// A call that will not run now is an error only if it cannot have had an effect earlier.
    pub(super) fn not_run(&self, open: &OpenCall, refusal: ToolError) -> Outcome {
        let may_have_acted = open.sent && self.effect(open) != Effect::Read;
        if may_have_acted { Outcome::Unknown(refusal.message) } else { Outcome::Failed(refusal) }
    }

    pub(super) fn effect(&self, open: &OpenCall) -> Effect {
        self.snapshot.tool(&open.call.name).map_or(Effect::Write, |tool| tool.effect)
    }

    /// The result of a call whose action did not clear it to run.
    pub(super) fn settle(&self, open: &OpenCall, resolution: &Resolution) -> Outcome {
        let is_with_client = open.sent && self.snapshot.tool(&open.call.name).is_some_and(|tool| tool.client);
        let (code, what) = match resolution.decision {
            Decision::Result => return Outcome::Done(resolution.result.clone().unwrap_or_default()),
            Decision::Expired if is_with_client => ("client_timeout", "no result came in time"),
            Decision::Expired => ("denied", "nobody decided in time"),
            Decision::Cancelled => ("cancelled", "the task stopped before anyone decided"),
            _ if is_with_client => ("client_error", "the caller could not run it"),
            _ if open.sent => ("denied", "a person left it unresolved"),
            _ => ("denied", "a person denied the call"),
        };
        let message = resolution.reason.as_ref().map_or_else(|| what.to_owned(), |reason| format!("{what}: {reason}"));
        let error = ToolError::new(code, message, Remedy::GiveUp);
        let is_vouched_for = is_with_client && resolution.decision == Decision::Deny;
        if is_vouched_for { Outcome::Failed(error) } else { self.not_run(open, error) }
    }
}
