//! `POST /v1/tasks/{id}/messages`.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use dalsegno_core::{ErrorCode, Input, Steering, json};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, OrUser, Run},
            extract::{Body, Path},
            headers::idempotency_key,
        },
        tasks,
    },
    store::Task,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AddMessage {
    input: Input,
    /// Says that the input holds outside text.
    #[serde(default)]
    untrusted: bool,
}

/// Steer a task
///
/// Its next model call sees the message, and it does not answer without having seen it. 409 once it has ended.
#[utoipa::path(
    post, path = "/v1/tasks/{id}/messages", tag = "tasks", security(("key" = ["run"]), ("user" = [])), request_body = AddMessage,
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat adds nothing")),
    responses((status = 202, description = "The task, with the message durable", body = Task))
)]
pub async fn add_message(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Body(AddMessage { input, untrusted }): Body<AddMessage>,
) -> Result<(StatusCode, Json<Task>), ApiError> {
    input.check()?;
    tasks::check_own(&app, &principal, &id).await?;
    if tasks::find(&app, &principal.tenant, &id).await?.workflow.is_some() {
        return Err(ApiError::conflict(
            ErrorCode::TaskIsWorkflow,
            "a workflow has no model to tell; steer one of its children",
        ));
    }
    let key = idempotency_key(&headers)?.map(|key| json::request_hash(&(key, &input, untrusted)));
    let steering = Steering::new(input, untrusted, key);
    let is_posted = app.runtime.steer(principal.tenant.clone(), id.clone(), steering).await?;
    let task = tasks::find(&app, &principal.tenant, &id).await?;
    if !is_posted {
        return Err(ApiError::conflict(ErrorCode::TaskEnded, "the task has ended; start another, in its thread"));
    }
    Ok((StatusCode::ACCEPTED, Json(principal.view_of(task))))
}
