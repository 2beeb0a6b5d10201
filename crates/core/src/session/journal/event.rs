//! The facts of a task. The API serves them through types of its own.
//!
//! This is the stored format. A new field must be optional, and anything else needs a new format version and an
//! upgrade on read. `docs/compatibility.md` has the rest of the rules.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Action, Budget, Call, ChildEnded, ContextCompacted, Envelope, Extras, Failure, FailureScope, Guard,
    LoadingProgress, MemoryRecalled, MessageAnswered, ModelCompleted, Permission, Plan, RawJson, Resolution,
    ResultSummarised, ResultView, Route, Steering, StepUsage, TaskSpec, TaskStatus, Time,
    json::{self, is_default},
    script::ScriptAdvanced,
    workflow::{StageCalled, StageStatus},
};

const SMALL_EVENT_BYTES: usize = 256;

/// An event in its place in the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventRecord {
    pub seq: i64,
    pub at: Time,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Event {
    #[serde(rename = "task.created")]
    TaskCreated(Box<TaskSpec>),
    #[serde(rename = "task.started")]
    TaskStarted,
    /// A worker took the task up again, after a wait, a restart or the loss of a node.
    #[serde(rename = "task.resumed")]
    TaskResumed,
    /// The task comes from a backup, so it may have got further than its journal says.
    #[serde(rename = "task.restored")]
    TaskRestored,
    /// The task had failed, and goes on from there. `notice` is what the model is told of that, if anything.
    #[serde(rename = "task.retried")]
    TaskRetried {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        notice: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        extra_steps: u32,
    },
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
    ModelStarted(ModelStarted),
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
        #[serde(default, skip_serializing_if = "is_default")]
        scope: FailureScope,
    },
    /// The model is down, so the task gives up its worker until it is back. It fails if that is not so by `until`.
    #[serde(rename = "model.waiting")]
    ModelWaiting { step: u32, model: String, error: Failure, until: Time },
    /// A cancel, the budget or a shutdown broke the call off. Providers still charge, so `usage` is an estimate.
    #[serde(rename = "model.interrupted")]
    ModelInterrupted { step: u32, model: String, usage: StepUsage, duration_ms: u64 },
    #[serde(rename = "model.completed")]
    ModelCompleted(Box<ModelCompleted>),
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
    /// The loop makes this call itself, to learn the tools of an MCP server that the agent's version does not list.
    #[serde(rename = "tools.requested")]
    ToolsRequested { call: Box<Call> },
    #[serde(rename = "tool.completed")]
    ToolCompleted(Box<ToolCompleted>),
    #[serde(rename = "script.advanced")]
    ScriptAdvanced(Box<ScriptAdvanced>),
    #[serde(rename = "child.cancel_requested")]
    ChildCancelRequested { child_id: String },
    #[serde(rename = "child.ended")]
    ChildEnded(Box<ChildEnded>),
    #[serde(rename = "stage.started")]
    StageStarted {
        stage: String,
        /// What `for_each` gave.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        items: Option<Vec<RawJson>>,
    },
    #[serde(rename = "stage.called")]
    StageCalled(Box<StageCalled>),
    #[serde(rename = "stage.completed")]
    StageCompleted {
        stage: String,
        status: StageStatus,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Failure>,
    },
    #[serde(rename = "result.summarised")]
    ResultSummarised(Box<ResultSummarised>),
    #[serde(rename = "context.compacted")]
    ContextCompacted(Box<ContextCompacted>),
    #[serde(rename = "plan.updated")]
    PlanUpdated { step: u32, plan: Plan },
    #[serde(rename = "memory.recalled")]
    MemoryRecalled(Box<MemoryRecalled>),
    #[serde(rename = "message.added")]
    MessageAdded(Steering),
    #[serde(rename = "message.answered")]
    MessageAnswered(Box<MessageAnswered>),
    #[serde(rename = "action.required")]
    ActionRequired { action: Action },
    #[serde(rename = "action.resolved")]
    ActionResolved(Box<Resolution>),
    /// The loop stepped in. `notice` is what the model was told, or why the task must stop.
    #[serde(rename = "guard.triggered")]
    GuardTriggered { step: u32, guard: Guard, notice: String },
    #[serde(rename = "task.cancel_requested")]
    CancelRequested,
    #[serde(rename = "task.completed")]
    TaskCompleted(Ending),
    #[serde(rename = "task.failed")]
    TaskFailed(Ending),
    #[serde(rename = "task.cancelled")]
    TaskCancelled(Ending),
}

impl Event {
    /// The same word as the JSON's `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::TaskCreated(_) => "task.created",
            Self::TaskStarted => "task.started",
            Self::TaskResumed => "task.resumed",
            Self::TaskRestored => "task.restored",
            Self::TaskRetried { .. } => "task.retried",
            Self::PermissionsTightened { .. } => "permissions.tightened",
            Self::ModelLoading { .. } => "model.loading",
            Self::ModelStarted(_) => "model.started",
            Self::ModelRetrying { .. } => "model.retrying",
            Self::ModelWaiting { .. } => "model.waiting",
            Self::ModelInterrupted { .. } => "model.interrupted",
            Self::ModelCompleted(_) => "model.completed",
            Self::ToolStarted { .. } => "tool.started",
            Self::ToolRetrying { .. } => "tool.retrying",
            Self::ToolWaiting { .. } => "tool.waiting",
            Self::ToolsRequested { .. } => "tools.requested",
            Self::ToolCompleted(_) => "tool.completed",
            Self::ScriptAdvanced(_) => "script.advanced",
            Self::ChildCancelRequested { .. } => "child.cancel_requested",
            Self::ChildEnded(_) => "child.ended",
            Self::StageStarted { .. } => "stage.started",
            Self::StageCalled(_) => "stage.called",
            Self::StageCompleted { .. } => "stage.completed",
            Self::ResultSummarised(_) => "result.summarised",
            Self::ContextCompacted(_) => "context.compacted",
            Self::PlanUpdated { .. } => "plan.updated",
            Self::MemoryRecalled(_) => "memory.recalled",
            Self::MessageAdded(_) => "message.added",
            Self::MessageAnswered(_) => "message.answered",
            Self::ActionRequired { .. } => "action.required",
            Self::ActionResolved(_) => "action.resolved",
            Self::GuardTriggered { .. } => "guard.triggered",
            Self::CancelRequested => "task.cancel_requested",
            Self::TaskCompleted(_) => "task.completed",
            Self::TaskFailed(_) => "task.failed",
            Self::TaskCancelled(_) => "task.cancelled",
        }
    }

    /// Roughly, the bytes that it takes. Only the parts that can be large are measured.
    pub fn size(&self) -> usize {
        let of_call = |call: &Call| json::size(&call.arguments);
        SMALL_EVENT_BYTES
            + match self {
                Self::TaskCreated(spec) => json::size(spec),
                Self::ModelCompleted(it) => it.content.len() + it.tool_calls.iter().map(of_call).sum::<usize>(),
                Self::ToolStarted { arguments, .. } => json::size(arguments),
                Self::ToolCompleted(it) => {
                    let extras = it.extras.as_ref().map_or(0, json::size);
                    it.envelope.result.as_str().len() + it.whole.as_ref().map_or(0, String::len) + extras
                }
                Self::ScriptAdvanced(it) => json::size(it),
                Self::StageStarted { items, .. } => json::size(items),
                Self::StageCalled(it) => of_call(&it.call),
                Self::ChildEnded(it) => json::size(&it.ending),
                Self::MessageAdded(it) => json::size(&it.input),
                Self::ActionResolved(it) => json::size(it),
                other => other.ending().map_or(0, |(_, ending)| json::size(ending)),
            }
    }

    /// For an event that ends a model call: the model, what it cost, and how many milliseconds it took.
    pub fn spending(&self) -> Option<(&str, &StepUsage, u64)> {
        let aux = match self {
            Self::ModelCompleted(reply) => return Some((&reply.model, &reply.usage, reply.duration_ms)),
            Self::ModelInterrupted { model, usage, duration_ms, .. } => return Some((model, usage, *duration_ms)),
            Self::ResultSummarised(summarised) => &summarised.aux,
            Self::MessageAnswered(answered) => &answered.aux,
            Self::ContextCompacted(compacted) => compacted.summariser.as_ref()?,
            _ => return None,
        };
        (aux.usage.tokens.total() > 0).then_some((&aux.model, &aux.usage, aux.duration_ms))
    }

    /// For an event that ends a task, how it ended. Only `task.retried` can follow one.
    pub fn ending(&self) -> Option<(TaskStatus, &Ending)> {
        match self {
            Self::TaskCompleted(ending) => Some((TaskStatus::Completed, ending)),
            Self::TaskFailed(ending) => Some((TaskStatus::Failed, ending)),
            Self::TaskCancelled(ending) => Some((TaskStatus::Cancelled, ending)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelStarted {
    pub step: u32,
    pub attempt: u32,
    pub model: String,
    pub route: Route,
    pub input_messages_count: usize,
    /// The request is not stored. It is rebuilt from the journal and checked against this.
    pub request_hash: String,
    /// Of what the model was shown, in no provider's format. A replay compares this. Early journals lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_hash: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCompleted {
    pub step: u32,
    pub call_id: String,
    /// The script that made the call, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
    pub tool: String,
    pub envelope: Envelope,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child_id: Option<String>,
    /// Set if the result is text of which only the head and tail are shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cut_text: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub view: ResultView,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<Box<Extras>>,
    /// A result that was shortened. It is stored apart, once for each fingerprint.
    #[serde(skip)]
    pub whole: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub stop_reason: StopReason,
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub output: RawJson,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// The last successful calls of a task that failed, so that its work is not lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partial_results: Vec<PartialResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<crate::Citation>,
    /// The marks that the model made up a second time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_citations: Vec<String>,
}

impl Ending {
    /// With nothing to show for it.
    pub fn new(stop_reason: StopReason) -> Self {
        let (partial_results, citations, dropped_citations) = Default::default();
        Self { stop_reason, output: RawJson::default(), error: None, partial_results, citations, dropped_citations }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Answered,
    /// The loop guard demanded an answer. The task has failed if none came.
    Loop,
    MaxSteps,
    Budget,
    ModelError,
    InvalidOutput,
    StageFailed,
    /// An MCP server did not tell its tools.
    ToolsUnavailable,
    /// Worker after worker took the task up and died before it got any further.
    Stalled,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PartialResult {
    pub tool: String,
    pub arguments: Value,
    #[schema(value_type = Value)]
    pub result: RawJson,
}
