//! Tasks: reading and erasing one, and the look-ups that all their routes share.

pub mod actions;
pub mod cancel;
pub mod create;
pub mod debugging;
pub mod events;
mod feedback;
pub mod files;
pub mod list;
mod retry;
mod served;
mod steer;

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{ErrorCode, EventRecord, TaskSession, json, request::check_metadata};
use serde_json::Value;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    ApiError, App, Shared,
    audit::Change,
    http::{
        auth::{Admin, Auth, OrUser, Principal, Read},
        extract::Path,
    },
};
use crate::{
    cost::memory,
    store::{AuditAction, Task},
};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(create::create_task, list::list_tasks))
        .routes(routes!(get_task, erase_task))
        .routes(routes!(cancel::cancel_task))
        .routes(routes!(cancel::cancel_tasks))
        .routes(routes!(steer::add_message))
        .routes(routes!(retry::retry_task))
        .routes(routes!(feedback::give_feedback))
        .routes(routes!(list::count_diagnoses))
        .routes(routes!(events::stream_events))
        .routes(routes!(events::tokens::create_token))
        .merge(debugging::routes())
        .routes(routes!(actions::list_actions))
        .routes(routes!(actions::decide_action))
        .routes(routes!(actions::decide_actions))
        .routes(routes!(files::upload_file))
        .routes(routes!(files::list_files))
        .routes(routes!(files::download_file))
        .route("/v1/tasks/{id}/files/{name}/{*rest}", axum::routing::get(files::download_nested_file))
        .routes(routes!(files::download_result))
}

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

fn labels(metadata: BTreeMap<String, Value>) -> Result<Vec<(String, String)>, ApiError> {
    check_metadata(&metadata)?;
    Ok(metadata.into_iter().map(|(name, value)| (name, json::plain(&value).into_owned())).collect())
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
