//! `POST /v1/tasks/{id}/retry`.

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{ErrorCode, Event};

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Run},
            extract::Path,
        },
        tasks,
    },
    store::Task,
};

/// Retry a task that failed
///
/// It goes on from where it stopped, under the same id, and repeats no call that has had its result. Its events go on
/// with `task.retried`. 409 if it has not failed or cannot go on.
#[utoipa::path(post, path = "/v1/tasks/{id}/retry", tag = "tasks", security(("key" = ["run"])), params(("id" = String, Path)),
    responses((status = 202, description = "The task, queued again", body = Task)))]
pub async fn retry_task(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<Task>), ApiError> {
    let refuse = |why: &str| ApiError::conflict(ErrorCode::NotRetryable, format!("the task cannot be retried: {why}"));
    let (journal, session) = tasks::history(&app, &principal.tenant, &id).await?;
    let Some(Event::TaskFailed(ending)) = journal.last().map(|last| &last.event) else {
        return Err(refuse("only one that has failed can be"));
    };
    let event = session.retry(ending).map_err(refuse)?;
    if !app.runtime.retry(principal.tenant.clone(), id.clone(), &session, event).await? {
        return Err(refuse("it has just been retried, or its thread has a later task"));
    }
    Ok((StatusCode::ACCEPTED, Json(principal.view_of(tasks::find(&app, &principal.tenant, &id).await?))))
}
