//! Listing, reading and erasing threads.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode,
    trace::{self, TraceMessage},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    ApiError, App, Shared,
    audit::Change,
    http::{
        auth::{Admin, Auth, OrUser, Principal, Read},
        extract::{Path, Query},
        page::{self, Page},
    },
    tasks,
};
use crate::store::{AuditAction, AuditEntry, Task, TaskFilter, Thread, ThreadSummary};

const MAX_EXCHANGES: usize = 100;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(list_threads)).routes(routes!(get_thread, erase_thread))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ThreadQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    after: Option<String>,
    user: Option<String>,
}

/// List threads
///
/// The most recently used first.
#[utoipa::path(get, path = "/v1/threads", tag = "threads", security(("key" = ["read"]), ("user" = [])), params(ThreadQuery),
    responses((status = 200, description = "A page of threads", body = Page<ThreadSummary>)))]
pub async fn list_threads(
    State(app): Shared,
    principal: Auth<OrUser<Read>>,
    Query(ThreadQuery { limit, after, user }): Query<ThreadQuery>,
) -> Result<Json<Page<ThreadSummary>>, ApiError> {
    let limit = page::limit(limit)?;
    let (user, agents) =
        (principal.user_id().or(user.as_deref()), principal.user.as_ref().map(|user| &user.agents[..]));
    let threads = app.runtime.store.of(&principal.tenant).threads(user, agents, after.as_deref(), limit + 1).await?;
    Ok(Json(Page::of(threads, limit)))
}

#[derive(Serialize, ToSchema)]
pub struct ThreadDetail {
    #[serde(flatten)]
    thread: Thread,
    /// What is still in the model's view. `GET /v1/tasks?thread_id=` has every input and output. An end user
    /// gets the inputs and answers of the latest 100 tasks instead.
    messages: Vec<TraceMessage>,
}

async fn find(app: &App, tenant: &str, id: &str) -> Result<Thread, ApiError> {
    app.runtime.store.of(tenant).thread(id).await?.ok_or_else(|| ApiError::not_found("thread", id))
}

/// Read a thread
#[utoipa::path(get, path = "/v1/threads/{id}", tag = "threads", security(("key" = ["read"]), ("user" = [])), params(("id" = String, Path)),
    responses((status = 200, description = "The thread", body = ThreadDetail)))]
pub async fn get_thread(
    State(app): Shared,
    principal: Auth<OrUser<Read>>,
    Path(id): Path<String>,
) -> Result<Json<ThreadDetail>, ApiError> {
    let thread = find(&app, &principal.tenant, &id).await?;
    let messages = match (&principal.user, &thread.last_task_id) {
        (Some(user), _)
            if thread.user.as_ref() != Some(&user.id)
                || app.runtime.store.of(&principal.tenant).has_other_agents(&id, &user.agents).await? =>
        {
            return Err(ApiError::not_found("thread", &id));
        }
        (Some(_), _) => exchanges(&app, &principal, id).await?,
        (None, Some(task_id)) => {
            trace::conversation(tasks::history(&app, &principal.tenant, task_id).await?.1.prompt().messages)
        }
        (None, None) => Vec::new(),
    };
    Ok(Json(ThreadDetail { thread, messages }))
}

/// What the user asked and was answered, without all that the model saw besides.
async fn exchanges(app: &App, principal: &Principal, thread_id: String) -> Result<Vec<TraceMessage>, ApiError> {
    let filter = TaskFilter { thread_id: Some(thread_id), ..TaskFilter::default() };
    let exchange = |Task { input, output, .. }| {
        let answer = (!output.is_null())
            .then(|| TraceMessage::Assistant { content: output.plain().into_owned(), tool_calls: Vec::new() });
        [TraceMessage::User { content: input }].into_iter().chain(answer)
    };
    let newest_first = tasks::list::page_of(app, principal, filter, MAX_EXCHANGES).await?.data;
    Ok(newest_first.into_iter().rev().flat_map(exchange).collect())
}

/// Erase a thread
///
/// With all its tasks. 409 until they have ended.
#[utoipa::path(delete, path = "/v1/threads/{id}", tag = "threads", security(("key" = ["admin"])),
    params(("id" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn erase_thread(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    find(&app, &principal.tenant, &id).await?;
    let erase = async {
        if !app.runtime.store.of(&principal.tenant).erase_thread(&id).await? {
            return Err(ApiError::conflict(
                ErrorCode::TaskUnfinished,
                "a task of the thread has not ended; cancel it first",
            ));
        }
        Ok(StatusCode::NO_CONTENT)
    };
    Change::new(&app, &principal, AuditAction::ThreadErased, &AuditEntry::hashed(&principal.tenant, &id))
        .make(erase)
        .await
}
