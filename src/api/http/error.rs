//! The one shape in which every route fails.

use axum::{
    Extension, Json,
    http::{
        StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use dalsegno_core::{ErrorCode, json, request::ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{cost::memory::MemoryShortError, credentials::VaultError, runtime::SubmitError, store::StoreError};

/// Messages may quote the request, which can be long.
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: Problem,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ApiError)]
pub struct Problem {
    /// Stable, for programs.
    #[schema(value_type = String)]
    pub code: ErrorCode,
    /// For people. It may change.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct ApiError {
    pub(in crate::api) status: StatusCode,
    pub(in crate::api) problem: Box<Problem>,
    retry_after_seconds: Option<u64>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: ErrorCode, message: impl AsRef<str>) -> Self {
        let message = json::excerpt(message.as_ref(), MAX_MESSAGE_CHARS);
        Self { status, problem: Box::new(Problem { code, message, details: None }), retry_after_seconds: None }
    }

    fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    pub fn invalid(field: &str, message: impl AsRef<str>) -> Self {
        let mut error =
            Self::new(StatusCode::BAD_REQUEST, ErrorCode::InvalidRequest, format!("{field}: {}", message.as_ref()));
        error.problem.details = Some(json!({ "field": json::excerpt(field, MAX_MESSAGE_CHARS) }));
        error
    }

    pub fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, ErrorCode::Unauthorized, message)
    }

    pub fn forbidden(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::FORBIDDEN, ErrorCode::Forbidden, message)
    }

    pub fn too_many(code: ErrorCode, message: &str, retry_after_seconds: u64) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, code, message).retry_after(retry_after_seconds)
    }

    pub fn not_found(kind: &str, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, format!("there is no {kind} `{name}`"))
    }

    pub fn conflict(code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::CONFLICT, code, message)
    }

    pub fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, "there is no such route; /openapi.yaml lists them")
    }

    pub fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, ErrorCode::MethodNotAllowed, "this route does not take that method")
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            ErrorCode::InternalError,
            "the server met a fault; its log has the cause",
        )
    }

    pub fn unavailable(code: ErrorCode, message: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message).retry_after(1)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Database(_) => {
                tracing::error!(%error, "a request failed");
                Self::unavailable(ErrorCode::DatabaseUnavailable, "the database did not answer; try again")
            }
            StoreError::TooManyReports => Self::too_many(ErrorCode::RateLimited, &error.to_string(), 30),
            _ => Self::internal(error),
        }
    }
}

impl From<MemoryShortError> for ApiError {
    fn from(error: MemoryShortError) -> Self {
        Self::too_many(ErrorCode::MemoryShort, &error.to_string(), 5)
    }
}

impl From<getrandom::Error> for ApiError {
    fn from(error: getrandom::Error) -> Self {
        Self::internal(error)
    }
}

impl From<ValidationError> for ApiError {
    fn from(ValidationError { field, problem }: ValidationError) -> Self {
        Self::invalid(&field, problem)
    }
}

impl From<SubmitError> for ApiError {
    fn from(refusal: SubmitError) -> Self {
        let message = refusal.to_string();
        match refusal {
            SubmitError::Invalid(objection) => objection.into(),
            SubmitError::Unknown { kind: "workflow", .. } => {
                Self::new(StatusCode::NOT_FOUND, ErrorCode::UnknownWorkflow, message)
            }
            SubmitError::Unknown { .. } => Self::new(StatusCode::NOT_FOUND, ErrorCode::UnknownAgent, message),
            SubmitError::UnknownVersion { .. } => Self::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, message),
            SubmitError::Unusable { .. } => Self::conflict(ErrorCode::AgentUnusable, message),
            SubmitError::KeyReused => Self::conflict(ErrorCode::IdempotencyConflict, message),
            SubmitError::QueueFull(_) => Self::too_many(ErrorCode::QueueFull, &message, 5),
            SubmitError::OthersThread => Self::conflict(ErrorCode::ThreadUserMismatch, message),
            SubmitError::ThreadBusy(_) => Self::conflict(ErrorCode::ThreadBusy, message),
            SubmitError::ThreadFull(_) => Self::too_many(ErrorCode::ThreadFull, &message, 5),
            SubmitError::TooManyMessages => Self::conflict(ErrorCode::TooManyMessages, message),
            SubmitError::ShuttingDown | SubmitError::Outdated => Self::unavailable(ErrorCode::ShuttingDown, &message),
            SubmitError::Vault(VaultError::NoKey) => Self::conflict(ErrorCode::SecretKeyNeeded, message),
            SubmitError::Vault(VaultError::Full) => Self::conflict(ErrorCode::TooManySecrets, message),
            SubmitError::Store(error) | SubmitError::Vault(VaultError::Store(error)) => error.into(),
            SubmitError::Vault(VaultError::KeyFile(..) | VaultError::Cipher) => Self::internal(message),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after_seconds.map(|seconds| [(RETRY_AFTER, seconds)]);
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        // For routes whose protocol has a shape of its own.
        let itself = Extension(self.clone());
        (self.status, retry_after, challenge, itself, Json(ErrorBody { error: *self.problem })).into_response()
    }
}
