//! A task's whole state, folded from its journal.
//!
//! `next` decides and `apply` only folds, so a change to a rule never rewrites an old task.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    budget::BudgetState,
    calls::{Calls, PendingMessages, Results, Scripts, Unasked, script::ScriptRequest},
    checks::Checks,
    citations::ShownPassages,
    context::{Context, PromptSize},
    discovery::Discovery,
    lifecycle::{Lifecycle, MAX_FRUITLESS_RESUMES},
    loop_detection::LoopGuard,
    origins::Sources,
    steps::Steps,
    task::thread::ThreadState,
    trust::Trust,
    workflow::WorkflowProgress,
};
use crate::{
    AgentSpec, ChildRequest, Compaction, Ending, ErrorCode, Event, EventRecord, Failure, Invocation, Message,
    ModelRequest, Prompt, RecallRequest, Signal, Steering, StopReason, TaskSpec, TaskTotals, Time, ToolSpec, json,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Queued,
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl TaskStatus {
    pub const UNFINISHED: [Self; 3] = [Self::Queued, Self::Running, Self::Waiting];

    pub fn is_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// What the driver must do next.
#[derive(Debug, PartialEq)]
pub enum Command {
    /// Add this to the journal.
    Record(Event),
    /// Add this to the journal unless a signal waits in the inbox, because it cannot be taken back.
    Commit(Event),
    CallModel(ModelRequest),
    /// Have a model summarise this stored result.
    Summarise {
        fingerprint: String,
    },
    /// Have a model summarise the messages that are about to be dropped.
    Compact(Compaction),
    /// Have the model answer the messages that came while a call waits for a person.
    AnswerMessages,
    /// Search the user's memories.
    Recall(RecallRequest),
    /// Run these side by side.
    RunReads(Vec<Invocation>),
    /// Run this alone, once its start is durable.
    RunWrite(Invocation),
    RunScript(ScriptRequest),
    /// Create this child, in the transaction that records its start.
    SpawnChild(Box<ChildRequest>),
    /// Give the worker up until a signal comes, or this time does.
    Wait(Option<Time>),
    Stop,
}

/// Each part owns its fields, and changes them only as events tell it to.
pub struct TaskSession {
    pub(super) id: Arc<str>,
    pub(super) spec: TaskSpec,
    pub(super) pinned_agent: Arc<AgentSpec>,
    /// The same, with the tools that it has found.
    pub(super) agent: Arc<AgentSpec>,
    /// What the model is shown in place of that agent's tools.
    pub(super) tools_in_code_mode: Option<Vec<ToolSpec>>,
    /// In place of the agent spec's, if the task adds to it.
    system_prompt: Option<String>,

    pub(super) lifecycle: Lifecycle,
    pub(super) totals: TaskTotals,
    pub(super) budget: BudgetState,
    pub(super) trust: Trust,
    pub(super) context: Context,
    pub(super) size: PromptSize,
    pub(super) steps: Steps,
    pub(super) checks: Checks,
    pub(super) loop_guard: LoopGuard,
    pub(super) calls: Calls,
    pub(super) scripts: Scripts,
    pub(super) results: Results,
    pub(super) sources: Sources,
    pub(super) discovery: Discovery,
    pub(super) passages: ShownPassages,
    pub(super) unasked: Unasked,
    pub(super) messages: PendingMessages,
    pub(super) progress: WorkflowProgress,
}

impl TaskSession {
    /// The session as it stands after `task.created`, of a task that no other comes before.
    pub fn new(id: Arc<str>, spec: TaskSpec, created_at: Time, agent: Arc<AgentSpec>) -> Self {
        Self::after(ThreadState::default(), id, spec, created_at, agent)
    }

    pub(crate) fn after(
        past: ThreadState,
        id: Arc<str>,
        spec: TaskSpec,
        created_at: Time,
        agent: Arc<AgentSpec>,
    ) -> Self {
        let ThreadState { mut context, mut trust, unasked, found_tools, passages, mut sources } = past;
        let size = json::size(&(&spec, context.messages()));
        context.begin_turn(spec.turn, &spec.history);
        context.add_goal(Message::User(spec.input.clone()));
        let dates = spec.today.iter().filter_map(|today| today.notice.as_ref());
        dates.chain(&spec.files_notice).for_each(|notice| context.add_goal(Message::Notice(notice.clone())));
        trust.begin_task(&spec, &agent);
        sources.begin_task(&spec, &agent);
        let (mut progress, mut totals) = (WorkflowProgress::default(), TaskTotals::default());
        if agent.workflow.is_some() {
            (progress, totals.usage.total.cost_micros) = (WorkflowProgress::new(&id, &spec), Some(0));
        }
        let mut session = Self {
            id,
            system_prompt: spec.system_prompt(&agent.system_prompt),
            pinned_agent: agent.clone(),
            agent,
            tools_in_code_mode: None,
            lifecycle: Lifecycle::new(created_at, size),
            totals,
            budget: BudgetState::default(),
            trust,
            context,
            size: PromptSize::default(),
            steps: Steps::default(),
            checks: Checks::default(),
            loop_guard: LoopGuard::default(),
            calls: Calls::new(&spec),
            scripts: Scripts::default(),
            results: Results::default(),
            sources,
            discovery: Discovery::inheriting(found_tools),
            passages,
            unasked: Unasked::new(unasked, &spec),
            messages: PendingMessages::default(),
            progress,
            spec,
        };
        session.extend_agent();
        session.leave_origin();
        session
    }

    /// A part that reads another comes before it, and so sees it as it was before the event.
    pub fn apply(&mut self, record: &EventRecord) {
        let event = &record.event;
        self.budget.apply(record, self.lifecycle.now(), &self.calls);
        self.lifecycle.apply(record, &self.calls);
        if !self.calls.has_no_use_for(event) {
            self.totals.apply(event);
            self.trust.apply(event, &self.agent);
            self.size = self.size.after(event, self.prompt());
            self.steps.apply(record);
            self.checks.apply(event, &self.calls, &self.context);
            self.loop_guard.apply(event, &self.agent.tools);
            self.context.apply(event, &self.calls, &self.results);
            self.results.apply(event, &self.calls, &self.spec);
            self.scripts.apply(record, &self.calls, &self.agent);
            self.sources.apply(event, &self.calls, &self.agent);
            self.discovery.apply(event, &self.calls);
            self.passages.apply(event);
            self.unasked.apply(event, &self.calls, &self.agent);
            self.messages.apply(event);
            self.progress.apply(event, &self.agent);
            self.calls.apply(record, &self.agent, self.budget.running_time());
            match event {
                _ if self.agent.workflow.is_some() => {}
                Event::ToolCompleted(_) | Event::MessageAdded(_) if self.calls.is_empty() => self.show_messages(),
                Event::ToolCompleted(_) if self.calls.are_done() => self.close_step(),
                _ => {}
            }
            self.show_found_tools();
        }
        self.leave_origin();
    }

    /// Must not be called while a call runs: it reads a start without a result as a crash.
    pub fn next(&self) -> Command {
        if self.lifecycle.has_ended() {
            Command::Stop
        } else if let Some(plan) = self.results.new_plan() {
            Command::Record(Event::PlanUpdated { step: self.totals.usage.steps, plan: plan.clone() })
        } else if self.lifecycle.is_cancelled() {
            let closing = self.abandon_call(ErrorCode::Cancelled, "the task was cancelled");
            closing.unwrap_or(Command::Commit(Event::TaskCancelled(Ending::new(StopReason::Cancelled))))
        } else if self.lifecycle.is_stalled() {
            let reason = format!("the task was taken up {MAX_FRUITLESS_RESUMES} times without getting further");
            self.wind_down(StopReason::Stalled, Failure::new(ErrorCode::Stalled, reason))
        } else if let Some(error) = self.budget.overspent() {
            self.wind_down(StopReason::Budget, error.clone())
        } else if let Some(workflow) = &self.agent.workflow {
            self.next_in_workflow(workflow)
        } else if let Some(command) = self.check_forced_answer() {
            command
        } else if let Some((content, finish)) = self.steps.said() {
            self.judge_answer(content, *finish)
        } else if let Some(event) = self.check_budget() {
            Command::Record(event)
        } else if self.calls.is_empty() {
            self.complete_with_calls().unwrap_or_else(|| self.next_step())
        } else {
            let objection = self.check_calls().or_else(|| self.check_loop());
            objection.or_else(|| self.check_interruption()).unwrap_or_else(|| self.next_call())
        }
    }

    /// What a worker records when it takes the task up.
    pub fn resume(&self) -> impl Iterator<Item = Event> + use<> {
        self.lifecycle.resume(&self.agent.tightened)
    }

    /// For a replay, which learns of stricter permissions from the journal.
    pub fn set_agent(&mut self, agent: Arc<AgentSpec>) {
        self.pinned_agent = agent;
        self.extend_agent();
    }

    /// The event for a signal, or `None` if it comes too late to matter.
    pub fn receive(&self, signal: Signal) -> Option<Event> {
        match signal {
            _ if self.lifecycle.has_ended() => None,
            Signal::Message(steering) if self.messages.is_repeat(&steering) => None,
            // Even a cancelled task keeps it, for its thread.
            Signal::Message(steering) => {
                Some(Event::MessageAdded(Steering { holds_calls: self.has_calls_to_hold(), ..steering }))
            }
            Signal::ChildAsked { action } => Some(Event::ActionRequired { action: *action }),
            Signal::ChildDecided(resolution) => Some(Event::ActionResolved(resolution)),
            Signal::ChildEnded(ended) => Some(Event::ChildEnded(ended)),
            _ if self.lifecycle.is_cancelled() => None,
            Signal::Restored => Some(Event::TaskRestored),
            Signal::Cancel => Some(Event::CancelRequested),
            Signal::Decision(resolution) => {
                let is_open = self.calls.open_actions().any(|action| action.id == resolution.action_id);
                is_open.then_some(Event::ActionResolved(resolution))
            }
        }
    }

    /// Gives every open call its result, and only then fails the task.
    pub(crate) fn wind_down(&self, stop_reason: StopReason, error: Failure) -> Command {
        let closing = self.abandon_call(ErrorCode::TaskStopped, &error.message);
        closing.unwrap_or_else(|| Command::Commit(self.failure(stop_reason, error)))
    }

    pub(crate) fn failure(&self, stop_reason: StopReason, error: Failure) -> Event {
        let partial_results = self.results.partial();
        Event::TaskFailed(Ending { error: Some(error), partial_results, ..Ending::new(stop_reason) })
    }

    pub fn prompt(&self) -> Prompt<'_> {
        let system = self.system_prompt.as_ref().unwrap_or(&self.agent.system_prompt);
        let (output_schema, today) = (self.spec.output_schema.as_ref(), self.spec.today.as_ref().map(|it| it.date));
        Prompt {
            system,
            tools: self.tools_in_code_mode.as_ref().unwrap_or(&self.agent.tools),
            messages: self.context.messages(),
            output_schema,
            today,
            expected: self.checks.expected(),
        }
    }

    pub fn spec(&self) -> &TaskSpec {
        &self.spec
    }

    pub fn agent(&self) -> &Arc<AgentSpec> {
        &self.agent
    }

    /// Whether it or a descendant has started a call that changes something outside.
    pub fn has_written(&self) -> bool {
        self.calls.has_written()
    }

    pub fn has_ended(&self) -> bool {
        self.lifecycle.has_ended()
    }

    pub fn is_cancelled(&self) -> bool {
        self.lifecycle.is_cancelled()
    }

    pub fn created_at(&self) -> Time {
        self.lifecycle.created_at()
    }

    pub fn seq(&self) -> i64 {
        self.lifecycle.seq()
    }

    /// Roughly, the bytes that it was folded from.
    pub fn size(&self) -> usize {
        self.lifecycle.size()
    }

    /// Whether deciding can take long even if it is small, since it runs templates, a script's many calls or a caller's schemas.
    pub fn may_decide_slowly(&self) -> bool {
        self.agent.workflow.is_some()
            || self.has_scripts()
            || self.spec.output_schema.is_some()
            || self.agent.tools.iter().any(|tool| tool.from_request)
    }

    pub fn totals(&self) -> &TaskTotals {
        &self.totals
    }
}
