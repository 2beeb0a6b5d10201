//! The pure core: what a task is, and what it does next.
//!
//! Nothing here reads a clock, draws a random number or does I/O. A live run and a recovery are the
//! same two functions, [`TaskSession::apply`] and [`TaskSession::next`], fed from different sources.

mod action;
mod agent;
pub mod arguments;
mod auxiliary;
mod budget;
mod calls;
mod checks;
mod context;
mod envelope;
mod estimate;
mod event;
pub mod files;
mod fork;
mod guard;
pub mod json;
mod language;
mod links;
mod loading;
mod loop_detection;
mod memory;
mod message;
mod permission;
mod plan;
pub mod prompt;
mod provider;
mod recorded;
mod reply;
pub mod request;
mod route;
mod rules;
mod schema;
#[cfg(test)]
mod simulation;
mod spec;
mod state;
mod steps;
mod summary;
pub mod template;
mod thread;
mod time;
mod today;
pub mod trace;
mod truncate;
mod usage;
pub mod workflow;

pub use action::{Action, ActionType, Decision, Resolution, Signal};
pub use auxiliary::{AuxCall, AuxReply, AuxRequest};
pub use budget::Budget;
pub use calls::{ChildEnded, ChildRequest, Invocation, MessageAnswered, ParentCall, SubAgent};

pub use agent::{AgentSpec, Api, Approval, CALCULATOR, Effect, ModelSpec, Price, ToolSpec};
pub use context::{Compaction, ContextPolicy};
pub use envelope::{Advice, Envelope, Outcome, ResultStatus, ResultView, ToolError};
pub use event::{
    Ending, Event, EventRecord, Failure, ModelCompleted, ModelStarted, PartialResult, StopReason, ToolCompleted,
};
pub use fork::Fork;
pub use guard::Guard;
#[cfg(feature = "local-models")]
pub use loading::LoadingPhase;
pub use loading::LoadingProgress;
pub use memory::{MemoryPolicy, REMEMBER, Recall, RecalledMemory};
pub use message::{Call, Expected, Input, Message, Part, Prompt, ToolResult};
pub use permission::Permission;
pub use plan::Plan;
pub use provider::Provider;
pub use recorded::{Recorded, RecordedReply, RecordedResult};
pub use reply::{FinishReason, ModelError, ModelErrorKind, RawCall, Refused, Reply};
pub use route::Route;
pub use rules::Rule;
pub use schema::Schema;
pub use spec::TaskSpec;
pub use state::{Command, TaskSession, TaskStatus};
pub use steps::ModelRequest;
pub use thread::Steering;
pub use time::Time;
pub use today::time_zone_named;
pub use usage::{StepUsage, TaskTotals, Tokens, UnknownCall, Usage, micros};
#[cfg(feature = "local-models")]
pub use {
    checks::{names_replacement, sets_condition},
    language::Language,
};

/// For a pattern that is written in the source.
#[expect(clippy::expect_used, reason = "such a pattern is fixed, and tested")]
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}
