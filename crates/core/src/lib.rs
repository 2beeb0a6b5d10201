//! The pure core: what a task is, and what it does next.
//!
//! Nothing here reads a clock, draws a random number or does I/O. A live run and a recovery are the
//! same two functions, [`TaskSession::apply`] and [`TaskSession::next`], fed from different sources.

#![forbid(unsafe_code)]

mod agent;
mod error_code;
mod failure;
mod model;
mod session;
mod text;
mod time;
mod tool;

pub use self::{
    agent::{
        code_mode::{MAX_CODE_BYTES, RUN_CODE, ScriptSpec},
        limits::{Budget, ContextPolicy, MemoryPolicy, micros},
        permission::Permission,
        prompt,
        provider::Provider,
        rules::Rule,
        schema::Schema,
        spec::{
            AgentSpec, Api, Approval, CALCULATOR, Effect, ModelSpec, Price, ResultOrigin, SubAgent, ToolSpec,
            check_name,
        },
        workflow::{StageSpec, Workflow},
    },
    error_code::ErrorCode,
    failure::{Failure, LeftOut, innermost},
    model::{
        auxiliary::{AuxCall, AuxReply, AuxRequest},
        loading::{LoadingPhase, LoadingProgress},
        message::{Call, Expected, Input, Message, ModelCompleted, Part, Prompt, ToolResult},
        reply::{FailureScope, FinishReason, ModelError, ModelErrorKind, RawCall, Refused, Reply},
        shown_text::ShownText,
        usage::{StepUsage, Tokens, Usage},
    },
    session::{
        calls::{Answer, ChildEnded, ChildRequest, Invocation, MessageAnswered, ParentCall, script},
        checks::{names_replacement, sets_condition},
        citations::{Citation, Passage, PassageSource, Passages, READ_KNOWLEDGE, SEARCH_KNOWLEDGE},
        context::{Compaction, ContextCompacted, Digest, Trigger},
        discovery::{FIND_TOOLS, LIST_TOOLS, found_tools},
        guard::Guard,
        journal::{
            action::{Action, ActionDetails, ActionType, Decision, Need, Resolution, Signal},
            event::{Ending, Event, EventRecord, ModelStarted, PartialResult, StopReason, ToolCompleted},
            totals::{TaskTotals, UnknownCall},
            trace,
        },
        memory::{MemoryRecalled, REMEMBER, RecallRequest, RecalledMemory},
        origins::{ASK_USER, Origin},
        plan::Plan,
        state::{Command, TaskSession, TaskStatus},
        steps::{ModelRequest, Route},
        summary::ResultSummarised,
        task::{
            files,
            fork::Fork,
            handoff::{FinalCall, FinalCalls},
            recorded::{Recorded, RecordedReply, RecordedResult},
            request,
            spec::TaskSpec,
            thread::Steering,
            today::time_zone_named,
        },
        workflow,
    },
    text::{json, language::Language, raw_json::RawJson, template},
    time::Time,
    tool::{
        arguments,
        envelope::{Advice, CallError, Envelope, Extras, Outcome, ResultStatus, ResultView, ToolError},
    },
};

/// For a pattern that is written in the source.
#[expect(clippy::expect_used, reason = "such a pattern is fixed, and tested")]
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}
