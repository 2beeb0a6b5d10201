//! Reading, listing, cancelling and erasing tasks.

pub mod actions;
pub mod create;
pub mod dry_run;
pub mod events;
pub mod files;
pub mod fork;
pub mod functions;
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
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    ApiError, App, Shared,
    http::{
        auth::{Admin, Auth, OrUser, Principal, Read, Run},
        extract::{Body, Path, Query, parse_list},
        page::{self, Page},
    },
};
use crate::{
    cost::memory,
    store::{Task, TaskFilter},
};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(create::create_task, list_tasks))
        .routes(routes!(get_task, erase_task))
        .routes(routes!(cancel_task))
        .routes(routes!(cancel_tasks))
        .routes(routes!(retry::retry_task))
        .routes(routes!(events::stream_events))
        .routes(routes!(tokens::create_token))
        .routes(routes!(trace::get_trace))
        .routes(routes!(replay::get_step_request))
        .routes(routes!(replay::replay_task))
        .routes(routes!(replay::backtest_tasks))
        .routes(routes!(replay::export_task))
        .routes(routes!(fork::fork_task))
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
    let task = find(&app, &principal.tenant, &id).await?;
    memory::check(json::size(&task))?;
    Ok(Json(principal.view_of_own(task)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    after: Option<String>,
    /// The name of an agent or a workflow.
    agent: Option<String>,
    thread_id: Option<String>,
    /// Lists the tasks that this one started, which are otherwise left out.
    parent_id: Option<String>,
    /// One status, or several with commas between.
    status: Option<String>,
    /// Inclusive.
    #[param(value_type = Option<String>, format = DateTime)]
    created_after: Option<Time>,
    /// Exclusive.
    #[param(value_type = Option<String>, format = DateTime)]
    created_before: Option<Time>,
    #[serde(flatten)]
    #[param(ignore)]
    others: BTreeMap<String, String>,
}

/// List tasks
///
/// Newest first. `metadata.NAME=VALUE` keeps the tasks with that label.
#[utoipa::path(get, path = "/v1/tasks", tag = "tasks", security(("key" = ["read"]), ("user" = [])), params(ListQuery),
    responses((status = 200, description = "A page of tasks", body = Page<Task>)))]
pub async fn list_tasks(
    State(app): Shared,
    principal: Auth<OrUser<Read>>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Task>>, ApiError> {
    let ListQuery { limit, after, agent, thread_id, parent_id, status, created_after, created_before, others } = query;
    let label = |(name, value): (String, String)| match name.strip_prefix("metadata.") {
        Some(name) => Ok((name.to_owned(), value.into())),
        None => Err(ApiError::invalid(&name, "is not a filter")),
    };
    let metadata = labels(others.into_iter().map(label).collect::<Result<_, _>>()?)?;
    let statuses = parse_list("status", status.as_deref().unwrap_or_default())?;
    let filter = TaskFilter {
        agent,
        thread_id,
        parent_id,
        statuses,
        created_after,
        created_before,
        metadata,
        after,
        ..TaskFilter::default()
    };
    if principal.user.is_some() && !filter.metadata.is_empty() {
        return Err(ApiError::forbidden("an end user cannot see labels, nor filter by them"));
    }
    let page = page_of(&app, &principal, filter, page::limit(limit)?).await?;
    memory::check(json::size(&page.data))?;
    Ok(Json(page))
}

/// An end user's page has only their own tasks, and so may be short.
pub(super) async fn page_of(
    app: &App,
    principal: &Principal,
    filter: TaskFilter,
    limit: usize,
) -> Result<Page<Task>, ApiError> {
    let mut filter = TaskFilter { user: principal.user_id().map(String::from), ..filter };
    loop {
        let (tasks, has_more) = app.runtime.store.of(&principal.tenant).tasks(&filter, limit).await?;
        filter.after = tasks.last().map(|task| task.id.clone());
        let own = tasks.into_iter().filter(|task| principal.user.as_ref().is_none_or(|user| user.owns(task)));
        let data: Vec<_> = own.map(|task| principal.view_of_own(task)).collect();
        if !data.is_empty() || !has_more {
            return Ok(Page { data, has_more });
        }
    }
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
    if !app.runtime.store.of(&principal.tenant).erase(&id).await? {
        return Err(ApiError::conflict(
            ErrorCode::TaskUnfinished,
            "the task, or one that it started, has not ended; cancel it first",
        ));
    }
    Ok(StatusCode::NO_CONTENT)
}
