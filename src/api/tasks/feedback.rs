//! `POST /v1/tasks/{id}/feedback`.

use axum::{Json, extract::State};
use dalsegno_core::{ErrorCode, json};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, OrUser, Run},
            extract::{Body, Path},
        },
    },
    clock,
    store::{Feedback, FeedbackSource},
};

const MAX_BYTES: usize = 64 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GiveFeedback {
    /// Below 0.5 is bad.
    #[schema(minimum = 0, maximum = 1)]
    score: f64,
    comment: Option<String>,
    /// The answer that would have been right.
    correction: Option<Value>,
}

/// Rate a task's answer
///
/// It replaces what the backend, or the end user, said of it before. 409 until the task has ended.
#[utoipa::path(post, path = "/v1/tasks/{id}/feedback", tag = "tasks", security(("key" = ["run"]), ("user" = [])),
    params(("id" = String, Path)), request_body = GiveFeedback, responses((status = 200, description = "The feedback", body = Feedback)))]
pub async fn give_feedback(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Path(id): Path<String>,
    Body(GiveFeedback { score, comment, correction }): Body<GiveFeedback>,
) -> Result<Json<Feedback>, ApiError> {
    super::check_own(&app, &principal, &id).await?;
    if !(0.0..=1.0).contains(&score) {
        return Err(ApiError::invalid("score", "must be from 0 to 1"));
    }
    if json::size(&(&comment, &correction)) > MAX_BYTES {
        return Err(ApiError::invalid("comment", format!("with `correction`, it may have {MAX_BYTES} bytes")));
    }
    if !super::find(&app, &principal.tenant, &id).await?.status.is_ended() {
        return Err(ApiError::conflict(ErrorCode::TaskUnfinished, "the task has not ended"));
    }
    let source = if principal.user.is_some() { FeedbackSource::User } else { FeedbackSource::Backend };
    let feedback = Feedback { source, score, comment, correction, created_at: clock::now() };
    let is_stored = app.runtime.store.of(&principal.tenant).put_feedback(&id, &feedback).await?;
    is_stored.then_some(Json(feedback)).ok_or_else(|| ApiError::not_found("task", &id))
}
