//! The one shape in which every route fails.

use axum::{
    Extension, Json,
    http::{
        StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use dalsegno_core::{json, request::ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{runtime::SubmitError, store::StoreError};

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
    pub code: String,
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
    pub fn new(status: StatusCode, code: &str, message: impl AsRef<str>) -> Self {
        let message = json::excerpt(message.as_ref(), MAX_MESSAGE_CHARS);
        Self {
            status,
            problem: Box::new(Problem { code: code.into(), message, details: None }),
            retry_after_seconds: None,
        }
    }

    fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    pub fn invalid(field: &str, message: impl AsRef<str>) -> Self {
        let mut error = Self::new(StatusCode::BAD_REQUEST, "invalid_request", format!("{field}: {}", message.as_ref()));
        error.problem.details = Some(json!({ "field": json::excerpt(field, MAX_MESSAGE_CHARS) }));
        error
    }

    pub fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub fn forbidden(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn too_many(code: &str, message: &str, retry_after_seconds: u64) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, code, message).retry_after(retry_after_seconds)
    }

    pub fn not_found(kind: &str, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("there is no {kind} `{name}`"))
    }

    pub fn conflict(code: &str, message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::CONFLICT, code, message)
    }

    pub fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", "there is no such route; /openapi.yaml lists them")
    }

    pub fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this route does not take that method")
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", "the server met a fault; its log has the cause")
    }

    fn unavailable(code: &str, message: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message).retry_after(1)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        if let StoreError::Database(_) = error {
            tracing::error!(%error, "a request failed");
            Self::unavailable("database_unavailable", "the database did not answer; try again")
        } else {
            Self::internal(error)
        }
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
            SubmitError::Unknown { kind, .. } => Self::new(StatusCode::NOT_FOUND, &format!("unknown_{kind}"), message),
            SubmitError::Unusable { .. } => Self::conflict("agent_unusable", message),
            SubmitError::KeyReused => Self::conflict("idempotency_conflict", message),
            SubmitError::QueueFull(_) => Self::too_many("queue_full", &message, 5),
            SubmitError::OthersThread => Self::conflict("thread_user_mismatch", message),
            SubmitError::ThreadBusy(_) => Self::conflict("thread_busy", message),
            SubmitError::ThreadFull(_) => Self::too_many("thread_full", &message, 5),
            SubmitError::TooManyMessages => Self::conflict("too_many_messages", message),
            SubmitError::ShuttingDown => Self::unavailable("shutting_down", &message),
            SubmitError::Store(error) => error.into(),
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
