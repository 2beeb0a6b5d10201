//! What a model adapter hands back: a whole reply, or a failure sorted by its remedy.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::{ErrorCode, Tokens};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub content: String,
    pub thinking: String,
    pub calls: Vec<RawCall>,
    /// Reasoning fields and signatures, which the provider wants back as they came.
    pub native: Option<Value>,
    /// `None` if the provider reported no usage.
    pub tokens: Option<Tokens>,
    pub finish: FinishReason,
}

/// A call as the model wrote it: the id may be empty or repeated, and the arguments any text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RawCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub native: Option<Value>,
}

/// How a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    #[default]
    Complete,
    /// The output limit cut it short.
    Length,
    /// The model meant to call a tool, but no call can be read from the reply.
    BrokenCall,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelError {
    pub kind: ModelErrorKind,
    pub message: String,
    /// How long the provider asked us to wait.
    pub retry_after: Option<Duration>,
    /// What a rejection was about, if it was about the conversation.
    pub refused: Option<Refused>,
}

/// Whom a failure is laid on, going by how other requests to the model fare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureScope {
    /// It counts toward `max_attempts`.
    #[default]
    Request,
    /// The model is down or overloaded, so any request would have failed.
    Model,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refused {
    Image,
    /// A content filter stopped the request or its reply.
    Content,
}

impl ModelError {
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, refused: None }
    }

    pub fn refusing(refused: Refused, message: impl Into<String>) -> Self {
        Self { refused: Some(refused), ..Self::new(ModelErrorKind::Rejected, message) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    Unreachable,
    Timeout,
    RateLimited,
    /// A fault on the provider's side, or a reply that broke off.
    Unavailable,
    Unauthorized,
    NoCredit,
    ContextOverflow,
    /// The provider refuses this request, and would again.
    Rejected,
    /// A local model's files cannot be had or run on this machine.
    NotLoaded,
}

impl ModelErrorKind {
    pub fn code(self) -> ErrorCode {
        match self {
            Self::Unreachable => ErrorCode::ModelUnreachable,
            Self::Timeout => ErrorCode::ModelTimeout,
            Self::RateLimited => ErrorCode::ModelRateLimited,
            Self::Unavailable => ErrorCode::ModelUnavailable,
            Self::Unauthorized => ErrorCode::ModelUnauthorized,
            Self::NoCredit => ErrorCode::ModelNoCredit,
            Self::ContextOverflow => ErrorCode::ContextOverflow,
            Self::Rejected => ErrorCode::ModelRejected,
            Self::NotLoaded => ErrorCode::ModelNotLoaded,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        match self {
            Self::Unreachable | Self::Timeout | Self::RateLimited | Self::Unavailable => true,
            Self::Unauthorized | Self::NoCredit | Self::ContextOverflow | Self::Rejected | Self::NotLoaded => false,
        }
    }
}
