//! The one gate before every call: allow-list, arguments, deny rules, approval.

use serde_json::Value;

use super::{CallState, OpenCall, interruption::superseded, script};
use crate::{
    ActionType, Advice, Approval, Decision, Effect, ErrorCode, Event, FIND_TOOLS, Outcome, Resolution, TaskSession,
    ToolError, ToolSpec, json, session::links::FETCH_URL,
};

const MAX_CALLS_PER_STEP: usize = 128;

pub(super) enum GateVerdict {
    Run(Effect),
    /// The caller is to run it.
    RunOnClient(Effect),
    /// A child is to carry it out.
    SpawnChild,
    WithChild,
    /// It is a script, whose own calls come to the gate one by one.
    StartScript,
    InScript,
    AskPerson(ActionType, String),
    /// It has asked, and waits.
    Pending(ActionType),
    /// It waits for its server.
    Paused,
    /// It gets this result without running.
    Close(Outcome),
}

impl TaskSession {
    pub(super) fn gate(&self, position: usize, open: &OpenCall) -> GateVerdict {
        match &open.state {
            _ if open.child.is_some() => return GateVerdict::WithChild,
            CallState::Running(_) if self.scripts.get(&open.call.id).is_some() => return GateVerdict::InScript,
            _ if let Some(report) = &open.report => return GateVerdict::Close(report.outcome()),
            CallState::Asking(action) => return GateVerdict::Pending(action.r#type),
            CallState::Settled(resolution) => return GateVerdict::Close(self.settle(open, resolution)),
            CallState::Running(_) if self.effect(open) == Effect::Write => {
                return GateVerdict::AskPerson(
                    ActionType::InDoubt,
                    "the server stopped while the call was under way".into(),
                );
            }
            CallState::Paused(until) if *until > self.lifecycle.now() => return GateVerdict::Paused,
            CallState::New
            | CallState::Cleared
            | CallState::Running(_)
            | CallState::Paused(_)
            | CallState::Done(..) => {}
        }
        let tool = match self.admit(position, open) {
            Ok(tool) => tool,
            Err(refusal) => return GateVerdict::Close(self.not_run(open, refusal)),
        };
        if self.is_interrupted() && self.is_held_back(open) {
            return GateVerdict::Close(self.not_run(open, superseded()));
        }
        if self.spec.recorded.is_some() {
            return self.dry_run(tool, open.arguments());
        }
        let is_unjudged = matches!(open.state, CallState::New) || open.has_new_rules;
        match is_unjudged.then(|| self.reason_to_ask(tool, open.arguments())).flatten() {
            Some(reason) => GateVerdict::AskPerson(ActionType::Approval, reason),
            None if tool.sub_agent.is_some() => GateVerdict::SpawnChild,
            None if tool.script.is_some() => GateVerdict::StartScript,
            None if self.calls.is_restored && tool.effect == Effect::Write => GateVerdict::AskPerson(
                ActionType::InDoubt,
                "the task was restored from a backup, and may have done this since".into(),
            ),
            None if let Some(outcome) = self.final_outcome(tool).filter(|_| open.parent.is_none()) => {
                GateVerdict::Close(outcome)
            }
            None if tool.client => GateVerdict::RunOnClient(tool.effect),
            None => GateVerdict::Run(tool.effect),
        }
    }

    /// Nothing that could have a side effect runs, and nobody is asked.
    fn dry_run(&self, tool: &ToolSpec, arguments: &Value) -> GateVerdict {
        let may_reach_out = self.spec.recorded_replies().is_none()
            && tool.effect == Effect::Read
            && !tool.client
            && tool.sub_agent.is_none();
        match self.recorded_result(&tool.name, arguments) {
            Some(outcome) => GateVerdict::Close(outcome),
            None if tool.script.is_some() => GateVerdict::StartScript,
            None if tool.local || may_reach_out && self.reason_to_ask(tool, arguments).is_none() => {
                GateVerdict::Run(tool.effect)
            }
            None => {
                let error = ToolError::new(ErrorCode::NotRecorded, "This call is not available now.", Advice::GiveUp);
                GateVerdict::Close(Outcome::Failed(error))
            }
        }
    }

    /// What the gate would record in place of running this call, if it would not run it.
    pub fn objection(&self, call_id: &str) -> Option<Event> {
        let (position, open) = self.calls.iter().enumerate().find(|(_, open)| open.call.id == call_id)?;
        match self.gate(if open.parent.is_some() { 0 } else { position }, open) {
            GateVerdict::AskPerson(kind, reason) => {
                Some(self.action_required(open, kind, &reason, self.lifecycle.now()))
            }
            GateVerdict::Close(outcome) => Some(self.completed(open, outcome, self.lifecycle.now())),
            GateVerdict::Run(_)
            | GateVerdict::RunOnClient(_)
            | GateVerdict::SpawnChild
            | GateVerdict::WithChild
            | GateVerdict::StartScript
            | GateVerdict::InScript
            | GateVerdict::Pending(_)
            | GateVerdict::Paused => None,
        }
    }

    fn reason_to_ask(&self, tool: &ToolSpec, arguments: &Value) -> Option<String> {
        let is_given_link = || {
            let url = arguments["url"].as_str().filter(|_| tool.name == FETCH_URL && self.scripts.may_fetch_unasked());
            url.is_some_and(|url| self.trust.links().has(url))
        };
        let by_rule = tool.approve_when.iter().find_map(|rule| rule.judge(arguments));
        by_rule.or_else(|| self.sum_over_limit(tool, arguments)).or_else(|| match tool.approval {
            Approval::Always => Some("this tool always needs approval".into()),
            Approval::IfTainted if self.trust.is_tainted() && !is_given_link() => {
                Some("the task has read outside content".into())
            }
            _ if self.is_in_fork() && tool.acts_outside() => {
                Some("the task is a fork, so its origin may have done this already".into())
            }
            Approval::IfTainted | Approval::Never => None,
        })
    }

    fn allowed_tool(&self, open: &OpenCall) -> Result<&ToolSpec, ToolError> {
        let name = &open.call.name;
        let script = open.parent.as_ref().and_then(|parent| self.script_spec(&parent.call_id));
        let allowed =
            || self.agent.tools.iter().filter(|tool| !tool.withdrawn && script.is_none_or(|it| it.may_call(tool)));
        let listing = self.agent.tool(name).filter(|_| open.is_listing);
        allowed().find(|tool| tool.name == *name).or(listing).ok_or_else(|| {
            let names: Vec<_> = allowed().map(|tool| tool.name.as_str()).collect();
            if allowed().any(|tool| tool.name == FIND_TOOLS && tool.local) {
                let message =
                    format!("`{name}` is not among the tools that you are shown. Search with `{FIND_TOOLS}`.");
                return ToolError::new(ErrorCode::UnknownTool, message, Advice::ChangeArguments);
            }
            let message = format!("There is no tool `{name}`. Your tools are: [{}].", names.join(", "));
            ToolError::new(ErrorCode::UnknownTool, message, Advice::GiveUp)
        })
    }

    /// The call's tool, unless the call is refused whatever a person might say.
    fn admit(&self, position: usize, open: &OpenCall) -> Result<&ToolSpec, ToolError> {
        let tool = self.allowed_tool(open)?;
        if position >= MAX_CALLS_PER_STEP {
            let message = format!("A step may make {MAX_CALLS_PER_STEP} calls. Make this one in the next step.");
            return Err(ToolError::new(ErrorCode::TooManyCalls, message, Advice::Retry));
        }
        if let Some(sub_agent) = tool.sub_agent.as_ref().filter(|sub_agent| self.depth() >= sub_agent.max_depth) {
            let message = format!("Agents may call agents {} levels deep. Do this yourself.", sub_agent.max_depth);
            return Err(ToolError::new(ErrorCode::TooDeep, message, Advice::GiveUp));
        }
        self.check_repeat(position, open, tool)?;
        tool.script.iter().try_for_each(|_| script::check_length(open.arguments()))?;
        let problem = match &open.edited {
            Some(edited) => tool.parameters.validate(edited).err(),
            None => open.call.problem.clone(),
        };
        if let Some(problem) = problem {
            return Err(ToolError::invalid_arguments(problem));
        }
        // The model is not told the rule, which would only help it round.
        match tool.denial(open.arguments()) {
            Some(_) => {
                Err(ToolError::new(ErrorCode::DeniedByRule, "The operator does not allow this call.", Advice::GiveUp))
            }
            None => Ok(tool),
        }
    }

    fn check_repeat(&self, position: usize, open: &OpenCall, tool: &ToolSpec) -> Result<(), ToolError> {
        let is_twin = |earlier: &OpenCall| {
            earlier.call.name == open.call.name && json::same(&earlier.call.arguments, &open.call.arguments)
        };
        let message = if !tool.runs_only_once() || open.call.problem.is_some() {
            return Ok(());
        } else if self.calls.iter().take(position).any(is_twin) {
            "This step has made the very same call already, and a write is not made twice."
        } else if self.scripts.is_repeat(&open.call.id) {
            "This task has asked for the very same write already, and it is not made twice. Leave it out."
        } else {
            return Ok(());
        };
        Err(ToolError::new(ErrorCode::Loop, message, Advice::GiveUp))
    }

    /// A call that will not run now is an error only if it cannot have had an effect earlier.
    pub(super) fn not_run(&self, open: &OpenCall, refusal: ToolError) -> Outcome {
        if let Some(script) = self.scripts.get(&open.call.id) {
            return script.failure(refusal);
        }
        let may_have_acted = open.is_sent() && self.effect(open) != Effect::Read;
        if may_have_acted { Outcome::Unknown(refusal.message) } else { Outcome::Failed(refusal) }
    }

    pub(super) fn effect(&self, open: &OpenCall) -> Effect {
        self.agent.tool(&open.call.name).map_or(Effect::Write, |tool| tool.effect)
    }

    /// The result of a call whose action did not clear it to run.
    pub(super) fn settle(&self, open: &OpenCall, resolution: &Resolution) -> Outcome {
        let is_with_client = open.is_sent() && self.agent.tool(&open.call.name).is_some_and(|tool| tool.client);
        let (code, what) = match resolution.decision {
            Decision::Result => return resolution.result.clone().unwrap_or_default().into(),
            Decision::Expired if is_with_client => (ErrorCode::ClientTimeout, "no result came in time"),
            Decision::Expired => (ErrorCode::Denied, "nobody decided in time"),
            Decision::Cancelled
                if !self.messages.is_empty() && !self.lifecycle.is_cancelled() && open.times_asked > 0 =>
            {
                return self.not_run(open, superseded());
            }
            Decision::Cancelled => (ErrorCode::Cancelled, "the task stopped before anyone decided"),
            _ if is_with_client => (ErrorCode::ClientError, "the caller could not run it"),
            _ if open.times_asked > 0 => (ErrorCode::Denied, "the user declined to give what it needs"),
            _ if open.is_sent() => (ErrorCode::Denied, "a person left it unresolved"),
            _ => (ErrorCode::Denied, "a person denied the call"),
        };
        let message = resolution.reason.as_ref().map_or_else(|| what.to_owned(), |reason| format!("{what}: {reason}"));
        let error = ToolError::new(code, message, Advice::GiveUp);
        let is_vouched_for = is_with_client && resolution.decision == Decision::Deny;
        if is_vouched_for { Outcome::Failed(error) } else { self.not_run(open, error) }
    }
}
