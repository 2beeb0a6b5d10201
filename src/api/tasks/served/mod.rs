//! Events as the API serves them. Whatever is not named here stays in the journal, and whatever is named here is
//! promised to users for ever.

mod bodies;

use dalsegno_core::{
    Action, Budget, Event, EventRecord, Failure, Guard, LoadingProgress, Permission, Plan, RawJson, StepUsage, Time,
    json::{self, is_default},
    workflow::StageStatus,
};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use self::bodies::*;

/// An event in its place in the journal.
#[derive(Serialize, ToSchema)]
#[schema(as = EventRecord)]
pub struct ServedRecord {
    seq: i64,
    at: Time,
    #[serde(flatten)]
    event: ServedEvent,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type")]
#[schema(as = Event)]
enum ServedEvent {
    #[serde(rename = "task.created")]
    TaskCreated(Box<ServedTaskCreated>),
    #[serde(rename = "task.started")]
    TaskStarted,
    /// A worker took the task up again, after a wait, a restart or the loss of a node.
    #[serde(rename = "task.resumed")]
    TaskResumed,
    /// The task comes from a backup, so it may have got further than its journal says.
    #[serde(rename = "task.restored")]
    TaskRestored,
    /// The task had failed, and goes on from there.
    #[serde(rename = "task.retried")]
    TaskRetried,
    /// These tools are now held more strictly than the task's version of its agent says.
    #[serde(rename = "permissions.tightened")]
    PermissionsTightened { tools: Vec<Permission> },
    /// The task waits while a local model is fetched for the first time.
    #[serde(rename = "model.loading")]
    ModelLoading {
        model: String,
        #[serde(flatten)]
        progress: LoadingProgress,
    },
    #[serde(rename = "model.started")]
    ModelStarted(ServedModelStarted),
    #[serde(rename = "model.retrying")]
    ModelRetrying {
        step: u32,
        attempt: u32,
        model: String,
        error: Failure,
        delay_ms: u64,
        /// Set if the next attempt goes to another model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fallback: Option<String>,
    },
    /// The model is down, so the task gives up its worker until it is back. It fails if that is not so by `until`.
    #[serde(rename = "model.waiting")]
    ModelWaiting { step: u32, model: String, error: Failure, until: Time },
    /// A cancel, the budget or a shutdown broke the call off. Providers still charge, so `usage` is an estimate.
    #[serde(rename = "model.interrupted")]
    ModelInterrupted { step: u32, model: String, usage: StepUsage, duration_ms: u64 },
    #[serde(rename = "model.completed")]
    ModelCompleted(ServedModelCompleted),
    #[serde(rename = "tool.started")]
    ToolStarted {
        step: u32,
        call_id: String,
        /// The script that made the call, if one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_call_id: Option<String>,
        tool: String,
        arguments: Value,
        /// The task that carries the call out, if a sub-agent does.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        child_id: Option<String>,
        /// That task's share of this one's budget.
        #[serde(default, skip_serializing_if = "is_default")]
        budget: Budget,
    },
    /// No verdict came back, and the tool is safe to run again.
    #[serde(rename = "tool.retrying")]
    ToolRetrying { step: u32, call_id: String, tool: String, reason: String },
    /// The call's server is down, so the task gives up its worker and tries again. It gives up at `until`.
    #[serde(rename = "tool.waiting")]
    ToolWaiting { step: u32, call_id: String, tool: String, reason: String, retry_at: Time, until: Time },
    /// The task asks an MCP server for its tools, by a call of its own.
    #[serde(rename = "tools.requested")]
    ToolsRequested { call_id: String, server: String },
    #[serde(rename = "tool.completed")]
    ToolCompleted(Box<ServedToolCompleted>),
    #[serde(rename = "script.advanced")]
    ScriptAdvanced(ServedScriptAdvanced),
    #[serde(rename = "child.cancel_requested")]
    ChildCancelRequested { child_id: String },
    #[serde(rename = "child.ended")]
    ChildEnded(ServedChildEnded),
    #[serde(rename = "stage.started")]
    StageStarted {
        stage: String,
        /// What `for_each` gave.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<Vec<Value>>)]
        items: Option<Vec<RawJson>>,
    },
    #[serde(rename = "stage.called")]
    StageCalled(ServedStageCalled),
    #[serde(rename = "stage.completed")]
    StageCompleted {
        stage: String,
        status: StageStatus,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Failure>,
    },
    #[serde(rename = "result.summarised")]
    ResultSummarised(Box<ServedResultSummarised>),
    #[serde(rename = "context.compacted")]
    ContextCompacted(ServedContextCompacted),
    #[serde(rename = "plan.updated")]
    PlanUpdated { step: u32, plan: Plan },
    #[serde(rename = "memory.recalled")]
    MemoryRecalled(ServedMemoryRecalled),
    #[serde(rename = "message.added")]
    MessageAdded(ServedMessageAdded),
    #[serde(rename = "message.answered")]
    MessageAnswered(ServedMessageAnswered),
    #[serde(rename = "action.required")]
    ActionRequired { action: Action },
    #[serde(rename = "action.resolved")]
    ActionResolved(ServedResolution),
    /// The loop stepped in. `notice` is what the model was told, or why the task must stop.
    #[serde(rename = "guard.triggered")]
    GuardTriggered { step: u32, guard: Guard, notice: String },
    #[serde(rename = "task.cancel_requested")]
    CancelRequested,
    #[serde(rename = "task.completed")]
    TaskCompleted(ServedEnding),
    #[serde(rename = "task.failed")]
    TaskFailed(ServedEnding),
    #[serde(rename = "task.cancelled")]
    TaskCancelled(ServedEnding),
}

impl ServedRecord {
    pub fn new(record: &EventRecord) -> Self {
        Self { seq: record.seq, at: record.at, event: record.event.clone().into() }
    }

    pub fn without_thinking(mut self) -> Self {
        if let ServedEvent::ModelCompleted(reply) = &mut self.event {
            reply.thinking.clear();
        }
        self
    }
}

impl From<Event> for ServedEvent {
    fn from(event: Event) -> Self {
        match event {
            Event::TaskCreated(spec) => Self::TaskCreated(Box::new((*spec).into())),
            Event::TaskStarted => Self::TaskStarted,
            Event::TaskResumed => Self::TaskResumed,
            Event::TaskRestored => Self::TaskRestored,
            Event::TaskRetried { .. } => Self::TaskRetried,
            Event::PermissionsTightened { tools } => Self::PermissionsTightened { tools },
            Event::ModelLoading { model, progress } => Self::ModelLoading { model, progress },
            Event::ModelStarted(started) => Self::ModelStarted(started.into()),
            Event::ModelRetrying { step, attempt, model, error, delay_ms, fallback, .. } => {
                Self::ModelRetrying { step, attempt, model, error, delay_ms, fallback }
            }
            Event::ModelWaiting { step, model, error, until } => Self::ModelWaiting { step, model, error, until },
            Event::ModelInterrupted { step, model, usage, duration_ms } => {
                Self::ModelInterrupted { step, model, usage, duration_ms }
            }
            Event::ModelCompleted(reply) => Self::ModelCompleted(reply.for_readers().into()),
            Event::ToolStarted { step, call_id, parent_call_id, tool, arguments, child_id, budget } => {
                Self::ToolStarted { step, call_id, parent_call_id, tool, arguments, child_id, budget }
            }
            Event::ToolRetrying { step, call_id, tool, reason } => Self::ToolRetrying { step, call_id, tool, reason },
            Event::ToolWaiting { step, call_id, tool, reason, retry_at, until } => {
                Self::ToolWaiting { step, call_id, tool, reason, retry_at, until }
            }
            Event::ToolsRequested { call } => {
                Self::ToolsRequested { server: json::plain(&call.arguments["server"]).into_owned(), call_id: call.id }
            }
            Event::ToolCompleted(done) => Self::ToolCompleted(Box::new((*done).into())),
            Event::ScriptAdvanced(advanced) => Self::ScriptAdvanced((*advanced).into()),
            Event::ChildCancelRequested { child_id } => Self::ChildCancelRequested { child_id },
            Event::ChildEnded(ended) => Self::ChildEnded((*ended).into()),
            Event::StageStarted { stage, items } => Self::StageStarted { stage, items },
            Event::StageCalled(called) => Self::StageCalled((*called).into()),
            Event::StageCompleted { stage, status, error } => Self::StageCompleted { stage, status, error },
            Event::ResultSummarised(summarised) => Self::ResultSummarised(Box::new((*summarised).into())),
            Event::ContextCompacted(compacted) => Self::ContextCompacted((*compacted).into()),
            Event::PlanUpdated { step, plan } => Self::PlanUpdated { step, plan },
            Event::MemoryRecalled(recalled) => Self::MemoryRecalled((*recalled).into()),
            Event::MessageAdded(steering) => Self::MessageAdded(steering.into()),
            Event::MessageAnswered(answered) => Self::MessageAnswered((*answered).into()),
            Event::ActionRequired { action } => Self::ActionRequired { action },
            Event::ActionResolved(resolution) => Self::ActionResolved((*resolution).into()),
            Event::GuardTriggered { step, guard, notice } => Self::GuardTriggered { step, guard, notice },
            Event::CancelRequested => Self::CancelRequested,
            Event::TaskCompleted(ending) => Self::TaskCompleted(ending.into()),
            Event::TaskFailed(ending) => Self::TaskFailed(ending.into()),
            Event::TaskCancelled(ending) => Self::TaskCancelled(ending.into()),
        }
    }
}
