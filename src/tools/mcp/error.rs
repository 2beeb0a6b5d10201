//! Why a request to a server has no result, and whether it may have run all the same.

use std::fmt;

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use rmcp::{ErrorData, ServiceError, model::ErrorCode as RpcCode, transport::DynamicTransportError};

use super::transport::{HttpError, MAX_REPLY_BYTES};

pub const LOST: &str = "The connection was lost after the request was sent.";
/// Our own code, outside the range that JSON-RPC reserves.
pub const TOO_LARGE: RpcCode = RpcCode(-413_413);

#[derive(Clone, Debug)]
pub enum RequestError {
    /// It certainly did not run, and a new connection may do better.
    NotRun(String),
    TooLarge,
    Fault(CallError),
}

impl RequestError {
    pub fn unknown(reason: impl fmt::Display) -> Self {
        Self::Fault(CallError::Unknown(reason.to_string()))
    }
}

impl std::error::Error for RequestError {}

impl fmt::Display for RequestError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(out, "The reply is over {MAX_REPLY_BYTES} bytes."),
            Self::NotRun(message) | Self::Fault(CallError::Unknown(message) | CallError::Down(message)) => {
                out.write_str(message)
            }
            Self::Fault(CallError::Failed(error) | CallError::Unauthorized(error) | CallError::Partial(_, error)) => {
                out.write_str(&error.message)
            }
            Self::Fault(CallError::Needs(need)) => out.write_str(&need.reason),
        }
    }
}

impl From<ServiceError> for RequestError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::ResponseTooLarge { .. } => Self::TooLarge,
            ServiceError::TransportClosed => Self::unknown(LOST),
            error => Self::unknown(format!("The reply cannot be used: {error}")),
        }
    }
}

impl From<DynamicTransportError> for RequestError {
    fn from(DynamicTransportError { error, .. }: DynamicTransportError) -> Self {
        match (error.downcast_ref::<HttpError>(), error.downcast_ref::<std::io::Error>()) {
            (Some(HttpError::Client(failure)), _) => failure.clone(),
            // Nobody was left to read the end of the line.
            (_, Some(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                Self::NotRun("it closed the connection".into())
            }
            _ => Self::unknown(error),
        }
    }
}

impl From<ErrorData> for RequestError {
    fn from(error: ErrorData) -> Self {
        let details = error.data.map(|data| format!(" {data}")).unwrap_or_default();
        let message = format!("The server answered with error {}: {}{details}", error.code.0, error.message);
        let (code, next) = match error.code {
            TOO_LARGE => return Self::TooLarge,
            RpcCode::INTERNAL_ERROR => return Self::unknown(message),
            RpcCode::INVALID_PARAMS if names_no_tool(&error.message) => (ErrorCode::UnknownTool, Advice::GiveUp),
            RpcCode::INVALID_PARAMS => (ErrorCode::InvalidArguments, Advice::ChangeArguments),
            RpcCode::METHOD_NOT_FOUND => (ErrorCode::UnknownTool, Advice::GiveUp),
            _ => (ErrorCode::McpError, Advice::GiveUp),
        };
        Self::Fault(ToolError::new(code, message, next).into())
    }
}

/// The protocol has one code for a bad argument and for a tool that does not exist, so only the words tell them apart.
fn names_no_tool(message: &str) -> bool {
    let message = message.to_lowercase();
    let message = message.trim_start_matches("mcp error -32602:");
    let words: Vec<_> = message.split_whitespace().map(|word| word.trim_matches([':', '.'])).collect();
    matches!(
        words[..],
        ["unknown", "tool", ..] | ["tool", "not", "found", ..] | ["tool", _, "not", "found"] | ["tool", _, "disabled"]
    )
}
