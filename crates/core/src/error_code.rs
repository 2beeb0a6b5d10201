//! Every `code` that an error can carry. Programs rely on them, so one is never renamed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    // From the loop: how a task, a model call or a call that the gate stopped has failed.
    AgentUnusable,
    Broken,
    Budget,
    Cancelled,
    ChildFailed,
    ClientError,
    ClientTimeout,
    ContextOverflow,
    Denied,
    DeniedByRule,
    HttpBusy,
    Interrupted,
    InvalidArguments,
    InvalidOutput,
    Loop,
    MaxSteps,
    ModelNoCredit,
    ModelNotLoaded,
    ModelRateLimited,
    ModelRejected,
    ModelTimeout,
    ModelUnauthorized,
    ModelUnavailable,
    ModelUnreachable,
    NotRecorded,
    OutcomeUnknown,
    Restored,
    ScriptDiverged,
    SpendLimit,
    StageFailed,
    Stalled,
    Superseded,
    TaskStopped,
    TemplateError,
    TooDeep,
    TooManyCalls,
    TooManyItems,
    ToolFailed,
    ToolUnavailable,
    UnknownTool,
    UnusableReply,
    Withdrawn,

    // From tools.
    AddressRefused,
    AmbiguousTable,
    CodeFailed,
    CommandFailed,
    CommandNotStarted,
    Crashed,
    EmptyPage,
    ErrorPage,
    FileNotFound,
    FileTooLarge,
    FileUnreadable,
    HtmlPage,
    HttpDenied,
    HttpNotFound,
    HttpRedirect,
    HttpRejected,
    InputRequired,
    InvalidPath,
    InvalidRequest,
    InvalidSql,
    McpError,
    MemoryLimit,
    MissingUser,
    NotFound,
    NotText,
    OutputLimit,
    PageTooLarge,
    QueryTooCostly,
    ReadOnly,
    ReplyTooLarge,
    ResultNotFound,
    RowLimit,
    SandboxUnavailable,
    SearchUnavailable,
    StackLimit,
    TableTooLarge,
    TimeLimit,
    TooManyFiles,
    TooManyMemories,
    ToolError,
    ToolUnreachable,
    UnknownCity,
    UnknownSheet,
    UnreadableDocument,
    UnreadableTable,
    UnsupportedContent,
    WeatherUnavailable,

    // From deliveries and schedules.
    InvalidSchedule,
    KeyRevoked,
    Missed,
    Overlap,
    Redirected,
    Refused,
    Rejected,
    Unreachable,

    // From the HTTP API.
    ActionClosed,
    ActionRequired,
    AgentExists,
    AgentInConfig,
    BatchEnded,
    BatchUnfinished,
    BodyTimeout,
    BodyTooDeep,
    BodyTooLarge,
    DatabaseUnavailable,
    Forbidden,
    IdempotencyConflict,
    Indexing,
    InternalError,
    InvalidJson,
    LocalOnly,
    MemoryChanged,
    MemoryShort,
    MessagePending,
    MethodNotAllowed,
    NoRollout,
    NotBad,
    NotGood,
    NotRetryable,
    OauthFailed,
    QueueFull,
    RateLimited,
    RequestNotReproducible,
    SampleDone,
    ScheduleExists,
    ScheduleInConfig,
    SecretKeyNeeded,
    ShuttingDown,
    SigningKeysUnavailable,
    TaskEnded,
    TaskInThread,
    TaskIsWorkflow,
    TaskUnfinished,
    ThreadBusy,
    ThreadFull,
    ThreadUserMismatch,
    TooManyAgents,
    TooManyBases,
    TooManyBatches,
    TooManyMessages,
    TooManySchedules,
    TooManySecrets,
    TooManyTasks,
    TooManyUploads,
    Unauthorized,
    UnknownAgent,
    UnknownWorkflow,

    // From the command line.
    AddressInUse,
    AgentNeeded,
    BackupFailed,
    ConfigExists,
    CopyRefused,
    DatabaseInUse,
    FileUnavailable,
    InvalidAddress,
    InvalidBaseline,
    InvalidConfig,
    InvalidExport,
    InvalidImport,
    InvalidSuite,
    InvalidTelemetry,
    Io,
    JudgeNeeded,
    KeyNeeded,
    NoCases,
    ServerUnreachable,
    UnknownCase,
    UnknownModel,
    Usage,
    WeakKey,

    /// One that a dry run's author made up, or that a later release has added.
    #[serde(untagged)]
    Other(String),
}

impl ErrorCode {
    /// Whether the loop gave it in a tool's place, and would again if there were cause.
    pub fn is_from_loop(&self) -> bool {
        use ErrorCode::*;
        matches!(
            self,
            UnknownTool | TooManyCalls | DeniedByRule | Loop | TaskStopped | TooDeep | Cancelled | NotRecorded
        )
    }

    /// Whether it is no fault of the tool's: the loop, the model or a person stopped the call.
    pub fn is_from_gate(&self) -> bool {
        self.is_from_loop() || matches!(self, Self::InvalidArguments | Self::Denied | Self::Superseded)
    }

    /// Whether it tells of a model that may well answer later.
    pub fn is_from_outage(&self) -> bool {
        matches!(self, Self::ModelRateLimited | Self::ModelTimeout | Self::ModelUnavailable | Self::ModelUnreachable)
    }

    /// Whether another attempt would only repeat it, or a person chose it.
    pub fn is_final(&self) -> bool {
        use ErrorCode::*;
        matches!(self, Cancelled | ClientError | Denied | DeniedByRule | InvalidArguments | TooDeep | UnknownTool)
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&json::name(self))
    }
}
