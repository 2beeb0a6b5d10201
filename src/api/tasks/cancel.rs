//! Cancelling one task, or all that match a filter.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    TaskStatus, Time, check_name,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{check_own, find, labels};
use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, OrUser, Run},
            extract::{Body, Path},
        },
    },
    store::{Task, TaskFilter},
};

const CANCEL_BATCH: usize = 128;

/// Cancel a task
///
/// Nothing new starts, and a write that is under way finishes first. An ended task stays as it is.
#[utoipa::path(post, path = "/v1/tasks/{id}/cancel", tag = "tasks", security(("key" = ["run"]), ("user" = [])), params(("id" = String, Path)),
    responses((status = 202, description = "The task, which may not have stopped yet", body = Task)))]
pub async fn cancel_task(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<Task>), ApiError> {
    check_own(&app, &principal, &id).await?;
    app.runtime.cancel(principal.tenant.clone(), vec![id.clone()]).await?;
    Ok((StatusCode::ACCEPTED, Json(principal.view_of(find(&app, &principal.tenant, &id).await?))))
}

/// The filters for listing, but for `parent_id`. At least one is needed, so that an empty body cancels nothing.
#[derive(Deserialize, ToSchema, Default, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct CancelFilter {
    agent: Option<String>,
    thread_id: Option<String>,
    status: Option<Vec<TaskStatus>>,
    created_after: Option<Time>,
    created_before: Option<Time>,
    metadata: BTreeMap<String, Value>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = CancelResult)]
pub struct Cancelled {
    /// How many tasks were asked to stop.
    cancelled: usize,
}

/// Cancel every task that matches
#[utoipa::path(post, path = "/v1/tasks/cancel", tag = "tasks", security(("key" = ["run"])), request_body = CancelFilter,
    responses((status = 202, description = "The tasks, which may not have stopped yet", body = Cancelled)))]
pub async fn cancel_tasks(
    State(app): Shared,
    principal: Auth<Run>,
    Body(request): Body<CancelFilter>,
) -> Result<(StatusCode, Json<Cancelled>), ApiError> {
    if request == CancelFilter::default() {
        return Err(ApiError::invalid(
            "body",
            r#"name a filter; for all tasks, {"status": ["queued", "running", "waiting"]}"#,
        ));
    }
    let CancelFilter { agent, thread_id, status, created_after, created_before, metadata } = request;
    agent.iter().try_for_each(|agent| check_name(agent)).map_err(|rule| ApiError::invalid("agent", rule))?;
    thread_id.iter().try_for_each(|id| check_label("thread_id", id, MAX_LABEL_CHARS))?;
    let statuses = status.unwrap_or_else(|| TaskStatus::UNFINISHED.into());
    if statuses.is_empty() || statuses.iter().any(|status| status.is_ended()) {
        return Err(ApiError::invalid("status", "must be from queued, running and waiting"));
    }
    let metadata = labels(metadata)?;
    let filter =
        TaskFilter { agent, thread_id, statuses, created_after, created_before, metadata, ..TaskFilter::default() };
    Ok((StatusCode::ACCEPTED, Json(Cancelled { cancelled: cancel_all(&app, &principal.tenant, filter).await? })))
}

/// Newest first, so the queue is gone before the running tasks free their workers for it.
pub async fn cancel_all(app: &App, tenant: &Arc<str>, mut filter: TaskFilter) -> Result<usize, ApiError> {
    let mut cancelled = 0;
    loop {
        let task_ids = app.runtime.store.of(tenant).task_ids(&filter, CANCEL_BATCH).await?;
        let Some(last) = task_ids.last() else { return Ok(cancelled) };
        filter.after = Some(last.clone());
        cancelled += app.runtime.cancel(tenant.clone(), task_ids).await?;
    }
}
