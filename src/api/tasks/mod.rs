//! Reading, cancelling and erasing tasks.

pub mod actions;
mod case;
pub mod create;
pub mod dry_run;
pub mod events;
mod feedback;
pub mod files;
pub mod fork;
pub mod functions;
pub mod list;
pub mod replay;
mod retry;
mod served;
pub mod tokens;
pub mod trace;
pub mod view;

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode, EventRecord, TaskSession, TaskStatus, Time, check_name, json,
    request::{MAX_LABEL_CHARS, check_label, check_metadata},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    ApiError, App, Shared,
    http::{
        auth::{Admin, Auth, OrUser, Principal, Read, Run},
        extract::{Body, Path},
    },
};
use crate::{
    api::audit::Change,
    cost::memory,
    store::{AuditAction, Task, TaskFilter},
};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(create::create_task, list::list_tasks))
        .routes(routes!(get_task, erase_task))
        .routes(routes!(cancel_task))
        .routes(routes!(cancel_tasks))
        .routes(routes!(retry::retry_task))
        .routes(routes!(feedback::give_feedback))
        .routes(routes!(list::count_diagnoses))
        .routes(routes!(events::stream_events))
        .routes(routes!(tokens::create_token))
        .routes(routes!(trace::get_trace))
        .routes(routes!(replay::get_step_request))
        .routes(routes!(replay::replay_task))
        .routes(routes!(replay::backtest_tasks))
        .routes(routes!(replay::export_task))
        .routes(routes!(fork::fork_task))
        .routes(routes!(case::draft_case))
        .routes(routes!(actions::list_actions))
        .routes(routes!(actions::decide_action))
        .routes(routes!(actions::decide_actions))
        .routes(routes!(files::upload_file))
        .routes(routes!(files::list_files))
        .routes(routes!(files::download_file))
        .route("/v1/tasks/{id}/files/{name}/{*rest}", axum::routing::get(files::download_nested_file))
        .routes(routes!(files::download_result))
}

const CANCEL_BATCH: usize = 128;

pub(super) async fn find(app: &App, tenant: &str, id: &str) -> Result<Task, ApiError> {
    app.runtime.store.of(tenant).task(id).await?.ok_or_else(|| ApiError::not_found("task", id))
}

/// Keeps an end user to their own tasks. To them, any other is not there.
pub(super) async fn check_own(app: &App, principal: &Principal, id: &str) -> Result<(), ApiError> {
    match &principal.user {
        Some(user) if !user.owns(&find(app, &principal.tenant, id).await?) => Err(ApiError::not_found("task", id)),
        _ => Ok(()),
    }
}

pub(super) async fn history(
    app: &App,
    tenant: &Arc<str>,
    id: &str,
) -> Result<(Vec<EventRecord>, TaskSession), ApiError> {
    let journal = app.runtime.store.of(tenant).journal(id).await?;
    if journal.is_empty() {
        return Err(ApiError::not_found("task", id));
    }
    memory::check(journal.iter().map(|record| record.event.size()).sum())?;
    let session = app.runtime.session(tenant, id.into(), &journal).await?;
    Ok((journal, session))
}

/// Read a task
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "tasks", security(("key" = ["read"]), ("user" = [])), params(("id" = String, Path)),
    responses((status = 200, description = "The task", body = Task)))]
pub async fn get_task(
    State(app): Shared,
    principal: Auth<OrUser<Read>>,
    Path(id): Path<String>,
) -> Result<Json<Task>, ApiError> {
    check_own(&app, &principal, &id).await?;
    let mut task = find(&app, &principal.tenant, &id).await?;
    memory::check(json::size(&task))?;
    if !task.status.is_ended() {
        task.pending = app.runtime.store.of(&principal.tenant).pending_signals(&id).await?;
    }
    Ok(Json(principal.view_of_own(task)))
}

pub(super) fn labels(metadata: BTreeMap<String, Value>) -> Result<Vec<(String, String)>, ApiError> {
    check_metadata(&metadata)?;
    Ok(metadata.into_iter().map(|(name, value)| (name, json::plain(&value).into_owned())).collect())
}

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
pub(super) async fn cancel_all(app: &App, tenant: &Arc<str>, mut filter: TaskFilter) -> Result<usize, ApiError> {
    let mut cancelled = 0;
    loop {
        let task_ids = app.runtime.store.of(tenant).task_ids(&filter, CANCEL_BATCH).await?;
        let Some(last) = task_ids.last() else { return Ok(cancelled) };
        filter.after = Some(last.clone());
        cancelled += app.runtime.cancel(tenant.clone(), task_ids).await?;
    }
}

/// Erase a task
///
/// Its events, files and the tasks that it started go, and its usage no longer counts under its user. 409 until it has ended.
#[utoipa::path(delete, path = "/v1/tasks/{id}", tag = "tasks", security(("key" = ["admin"])),
    params(("id" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn erase_task(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    if let Some(thread_id) = find(&app, &principal.tenant, &id).await?.thread_id {
        let message = format!("later tasks build on it; erase its thread, `{thread_id}`");
        return Err(ApiError::conflict(ErrorCode::TaskInThread, message));
    }
    let erase = async {
        if !app.runtime.store.of(&principal.tenant).erase(&id).await? {
            return Err(ApiError::conflict(
                ErrorCode::TaskUnfinished,
                "the task, or one that it started, has not ended; cancel it first",
            ));
        }
        Ok(StatusCode::NO_CONTENT)
    };
    Change::new(&app, &principal, AuditAction::TaskErased, &id).make(erase).await
}
