//! A task's whole state, folded from its journal.
//!
//! `next` decides and `apply` only folds, so a change to a rule never rewrites an old task.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    calls::{Interruption, OpenCall, Unasked},
    checks::Checks,
    context::Context,
    links::Links,
    loop_detection::LoopDetector,
    steps::StepState,
    summary::CutText,
    task::thread::ThreadState,
};
use crate::{
    AgentSpec, ChildRequest, Compaction, Ending, Event, EventRecord, Failure, Invocation, Message, ModelRequest,
    PartialResult, Permission, Plan, Prompt, Recall, Signal, Steering, StopReason, TaskSpec, TaskTotals, Time,
    workflow::WorkflowProgress,
};

/// How often a task may be taken up without progress before it is taken to be what kills workers.
const MAX_FRUITLESS_RESUMES: u32 = 20;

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
    Recall(Recall),
    /// Run these side by side.
    RunReads(Vec<Invocation>),
    /// Run this alone, once its start is durable.
    RunWrite(Invocation),
    /// Create this child, in the transaction that records its start.
    SpawnChild(Box<ChildRequest>),
    /// Give the worker up until a signal comes, or this time does.
    Wait(Option<Time>),
    Stop,
}

pub struct TaskSession {
    pub(crate) id: Arc<str>,
    pub(crate) spec: TaskSpec,
    pub(crate) agent: Arc<AgentSpec>,
    created_at: Time,
    seq: i64,
    /// The time of the latest event, which is the only clock a session has.
    pub(crate) now: Time,
    pub(crate) totals: TaskTotals,
    pub(crate) running_time: Duration,
    /// In place of the agent spec's, if the task adds to it.
    system_prompt: Option<String>,
    pub(crate) context: Context,
    /// The size of the smallest request that a provider has refused as too long.
    pub(crate) refused_tokens: Option<u64>,
    /// How many messages the latest request had, and how many tokens.
    pub(crate) measured_prompt: Option<(usize, u64)>,
    pub(crate) step: StepState,
    /// The calls of the current step, until each has its result.
    pub(crate) calls: Vec<OpenCall>,
    /// The ids of the open actions of its descendants.
    pub(crate) childrens_actions: HashSet<String>,
    /// Whether it or a descendant has started a call that changes something outside.
    pub(crate) has_written: bool,
    pub(crate) progress: WorkflowProgress,
    pub(crate) unasked: Unasked,
    /// Whether it comes from a backup, and may already have made the writes that lie ahead of it.
    pub(crate) is_restored: bool,
    /// Steering, and what the model has said to it, which waits for the results of the open calls.
    pub(crate) unshown: Vec<Message>,
    pub(crate) interruption: Option<Interruption>,
    pub(crate) steering_keys: HashSet<String>,
    pub(crate) extra_steps: u32,
    /// A plan that the model has made, until `plan.updated` tells of it.
    pub(crate) new_plan: Option<Plan>,
    /// The positions of the recorded results that a call has had.
    pub(crate) used_results: HashSet<usize>,
    /// How many steps have gone round in circles.
    pub(crate) loop_count: u32,
    /// As the journal last told of them.
    tightened: Vec<Permission>,
    pub(crate) has_recalled: bool,
    pub(crate) has_answered: bool,
    /// The results so far, by tool and fingerprint.
    pub(crate) seen: HashSet<String>,
    /// Results that the model has yet to see, and would see only the ends of.
    pub(crate) cut_texts: Vec<CutText>,
    pub(crate) links: Links,
    pub(crate) partial_results: VecDeque<PartialResult>,
    pub(crate) loop_detector: LoopDetector,
    /// Whether every call of the latest step succeeded.
    pub(crate) went_well: bool,
    pub(crate) failed_models: Vec<String>,
    pub(crate) must_answer: bool,
    pub(crate) has_ignored_forced_answer: bool,
    /// The loop guard's word, which follows the results of the calls that it stopped.
    pub(crate) pending_notice: Option<String>,
    pub(crate) checks: Checks,
    pub(crate) overspent: Option<Failure>,
    pub(crate) tainted: bool,
    pub(crate) fruitless_resumes: u32,
    /// It stays set while the task winds down, although that counts as getting further.
    is_stalled: bool,
    started: bool,
    cancelled: bool,
    pub(crate) ended: bool,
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
        let ThreadState { mut context, mut links, tainted, mut unasked } = past;
        context.begin_turn(spec.turn, &spec.history);
        context.add_goal(Message::User(spec.input.clone()));
        let dates = spec.today.iter().filter_map(|today| today.notice.as_ref());
        dates.chain(&spec.files_notice).for_each(|notice| context.add_goal(Message::Notice(notice.clone())));
        links.learn_from_spec(&spec, &agent);
        unasked.raise_to(&spec.unasked);
        let is_restored = spec.parent_call.as_ref().is_some_and(|call| call.is_restored);
        let (mut progress, mut totals) = (WorkflowProgress::default(), TaskTotals::default());
        if agent.workflow.is_some() {
            (progress, totals.usage.total.cost_micros) = (WorkflowProgress::new(&id, &spec), Some(0));
        }
        let mut session = Self {
            id,
            system_prompt: spec.system_prompt(&agent.system_prompt),
            agent,
            created_at,
            seq: 1,
            now: created_at,
            totals,
            context,
            refused_tokens: None,
            running_time: Duration::ZERO,
            measured_prompt: None,
            step: StepState::default(),
            calls: Vec::new(),
            childrens_actions: HashSet::new(),
            has_written: false,
            progress,
            unasked: Unasked { total: unasked, ..Unasked::default() },
            is_restored,
            unshown: Vec::new(),
            interruption: None,
            steering_keys: HashSet::new(),
            extra_steps: 0,
            new_plan: None,
            used_results: HashSet::new(),
            loop_count: 0,
            tightened: Vec::new(),
            has_recalled: false,
            has_answered: false,
            seen: HashSet::new(),
            cut_texts: Vec::new(),
            links,
            partial_results: VecDeque::new(),
            loop_detector: LoopDetector::default(),
            went_well: false,
            failed_models: Vec::new(),
            must_answer: false,
            has_ignored_forced_answer: false,
            pending_notice: None,
            checks: Checks::default(),
            overspent: None,
            tainted: tainted || spec.untrusted,
            fruitless_resumes: 0,
            is_stalled: false,
            started: false,
            cancelled: false,
            ended: false,
            spec,
        };
        session.leave_origin();
        session
    }

    pub fn apply(&mut self, record: &EventRecord) {
        self.count_running_time(record);
        self.seq = record.seq;
        self.now = record.at;
        match &record.event {
            Event::TaskCreated(_) | Event::ModelLoading { .. } => {}
            Event::TaskStarted => self.started = true,
            Event::TaskResumed => self.on_task_resumed(),
            Event::TaskRestored => self.is_restored = true,
            Event::PermissionsTightened { tools } => self.tightened.clone_from(tools),
            Event::ModelStarted(started) => self.on_model_started(started),
            Event::ModelRetrying { model, error, delay_ms, fallback, .. } => {
                self.on_model_retrying(model, error, *delay_ms, fallback.is_some())
            }
            Event::ModelInterrupted { usage, .. } => self.totals.usage.spend(usage),
            Event::ModelCompleted(reply) => self.on_model_completed(reply),
            Event::GuardTriggered { guard, notice, .. } => self.on_guard_triggered(*guard, notice),
            Event::ToolStarted { call_id, child_id, budget, .. } => {
                self.on_tool_started(call_id);
                child_id.iter().for_each(|child_id| self.on_child_started(call_id, child_id, *budget));
            }
            Event::ChildCancelRequested { child_id } => self.on_child_cancel_requested(child_id),
            Event::ChildEnded(ended) => self.on_child_ended(ended),
            Event::StageStarted { stage, items } => self.progress.on_stage_started(stage, items.as_deref()),
            Event::StageCalled(called) => {
                self.progress.on_stage_called(called);
                self.links.learn_from_call(&called.call, &self.agent);
                self.calls.push(OpenCall::new(called.call.clone()));
            }
            Event::StageCompleted { stage, status, error } => {
                self.progress.on_stage_completed(stage, *status, error.clone())
            }
            Event::ToolRetrying { call_id, .. } => self.on_tool_retrying(call_id),
            Event::ToolCompleted(completed) => self.on_tool_completed(completed),
            Event::ResultSummarised(summarised) => self.on_result_summarised(summarised),
            Event::ContextCompacted(compacted) => self.on_context_compacted(compacted),
            Event::PlanUpdated { plan, .. } => (self.totals.plan, self.new_plan) = (Some(plan.clone()), None),
            Event::MemoryRecalled(recalled) => self.on_memory_recalled(recalled),
            Event::MessageAdded(steering) => self.on_message_added(steering),
            Event::MessageAnswered(answered) => self.on_message_answered(answered),
            Event::ActionRequired { action } => self.on_action_required(action),
            Event::ActionResolved(resolution) => self.on_action_resolved(resolution),
            Event::CancelRequested => self.cancelled = true,
            Event::TaskCompleted(_) => (self.ended, self.has_answered) = (true, true),
            Event::TaskFailed(ending) => self.on_task_failed(ending),
            Event::TaskCancelled(_) => self.ended = true,
        }
        self.leave_origin();
    }

    fn on_task_resumed(&mut self) {
        // A task that waits for others is woken by every signal, even by a repeat that brings nothing.
        self.fruitless_resumes += u32::from(!self.waits_for_others());
        self.is_stalled |= self.fruitless_resumes > MAX_FRUITLESS_RESUMES;
    }

    /// Must not be called while a call runs: it reads a start without a result as a crash.
    pub fn next(&self) -> Command {
        if self.ended {
            Command::Stop
        } else if let Some(plan) = &self.new_plan {
            Command::Record(Event::PlanUpdated { step: self.totals.usage.steps, plan: plan.clone() })
        } else if self.cancelled {
            let ending = Ending {
                stop_reason: StopReason::Cancelled,
                output: Value::Null,
                error: None,
                partial_results: Vec::new(),
            };
            let closing = self.abandon_call("cancelled", "the task was cancelled");
            closing.unwrap_or(Command::Commit(Event::TaskCancelled(ending)))
        } else if self.is_stalled {
            let reason = format!("the task was taken up {MAX_FRUITLESS_RESUMES} times without getting further");
            self.wind_down(StopReason::Stalled, Failure::new("stalled", reason))
        } else if let Some(error) = &self.overspent {
            self.wind_down(StopReason::Budget, error.clone())
        } else if let Some(workflow) = &self.agent.workflow {
            self.next_in_workflow(workflow)
        } else if let Some(command) = self.check_forced_answer() {
            command
        } else if let Some((content, finish)) = &self.step.said {
            self.judge_answer(content, *finish)
        } else if let Some(event) = self.check_budget() {
            Command::Record(event)
        } else if self.calls.is_empty() {
            self.next_step()
        } else {
            let objection = self.check_calls().or_else(|| self.check_loop());
            objection.or_else(|| self.check_interruption()).unwrap_or_else(|| self.next_call())
        }
    }

    /// What a worker records when it takes the task up.
    pub fn resume(&self) -> impl Iterator<Item = Event> + use<> {
        let tools = &self.agent.tightened;
        let news = (*tools != self.tightened).then(|| Event::PermissionsTightened { tools: tools.clone() });
        let start = if self.started { Event::TaskResumed } else { Event::TaskStarted };
        // All that is left of a cancelled task is to close it.
        (!self.cancelled && !self.ended).then_some(start).into_iter().chain(news.filter(|_| !self.ended))
    }

    /// For a replay, which learns of stricter permissions from the journal.
    pub fn set_agent(&mut self, agent: Arc<AgentSpec>) {
        self.agent = agent;
    }

    /// The event for a signal, or `None` if it comes too late to matter.
    pub fn receive(&self, signal: Signal) -> Option<Event> {
        match signal {
            _ if self.ended => None,
            Signal::Message(steering) if self.is_repeat(&steering) => None,
            // Even a cancelled task keeps it, for its thread.
            Signal::Message(steering) => {
                Some(Event::MessageAdded(Steering { holds_calls: self.has_calls_to_hold(), ..steering }))
            }
            Signal::ChildAsked { action } => Some(Event::ActionRequired { action: *action }),
            Signal::ChildDecided(resolution) => Some(Event::ActionResolved(resolution)),
            Signal::ChildEnded(ended) => Some(Event::ChildEnded(ended)),
            _ if self.cancelled => None,
            Signal::Restored => Some(Event::TaskRestored),
            Signal::Cancel => Some(Event::CancelRequested),
            Signal::Decision(resolution) => {
                let is_open = self.open_actions().any(|action| action.id == resolution.action_id);
                is_open.then_some(Event::ActionResolved(resolution))
            }
        }
    }

    /// Gives every open call its result, and only then fails the task.
    pub(crate) fn wind_down(&self, stop_reason: StopReason, error: Failure) -> Command {
        let closing = self.abandon_call("task_stopped", &error.message);
        closing.unwrap_or_else(|| Command::Commit(self.failure(stop_reason, error)))
    }

    pub(crate) fn failure(&self, stop_reason: StopReason, error: Failure) -> Event {
        let partial_results = self.partial_results.iter().cloned().collect();
        Event::TaskFailed(Ending { stop_reason, output: Value::Null, error: Some(error), partial_results })
    }

    pub fn prompt(&self) -> Prompt<'_> {
        let system = self.system_prompt.as_ref().unwrap_or(&self.agent.system_prompt);
        let (output_schema, today) = (self.spec.output_schema.as_ref(), self.spec.today.as_ref().map(|it| it.date));
        Prompt {
            system,
            tools: &self.agent.tools,
            messages: self.context.messages(),
            output_schema,
            today,
            expected: self.checks.expected,
        }
    }

    pub fn spec(&self) -> &TaskSpec {
        &self.spec
    }

    pub fn agent(&self) -> &Arc<AgentSpec> {
        &self.agent
    }

    pub fn created_at(&self) -> Time {
        self.created_at
    }

    pub fn seq(&self) -> i64 {
        self.seq
    }

    pub fn totals(&self) -> &TaskTotals {
        &self.totals
    }
}
