//! Looking back at tasks without running anything: exact requests, replays, backtests and exports.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use dalsegno_core::{
    ErrorCode, TaskStatus, Time, json,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Body, Path, Query},
            page,
        },
        tasks,
    },
    cost::{self, memory},
    eval::{Against, Backtest, Redactor, Replay, TaskExport},
    registry::Agent,
    store::TaskFilter,
};

const BACKTEST_PAGE: usize = 1000;
/// A fork of a fork of a fork, and so on.
const MAX_FORK_DEPTH: usize = 32;

pub(super) async fn export(app: &App, tenant: &str, id: &str) -> Result<TaskExport, ApiError> {
    let export = TaskExport::load(&app.runtime, tenant, id).await?.ok_or_else(|| ApiError::not_found("task", id))?;
    memory::check(json::size(&export))?;
    cost::offload().await;
    Ok(export)
}

async fn current(app: &App, tenant: &str, name: Option<&str>) -> Result<Option<Agent>, ApiError> {
    let Some(name) = name else { return Ok(None) };
    Ok(Some(app.runtime.find(tenant, "agent", name).await?))
}

/// Read the request that a step sent to its model
///
/// Byte for byte: it is rebuilt from the journal and checked against the hash that was stored when it was sent.
#[utoipa::path(get, path = "/v1/tasks/{id}/steps/{step}/request", tag = "debugging", security(("key" = ["read"])),
    params(("id" = String, Path), ("step" = u32, Path, description = "From 1")),
    responses((status = 200, description = "The body, in the provider's format", body = Object)))]
pub async fn get_step_request(
    State(app): Shared,
    principal: Auth<Read>,
    Path((mut id, step)): Path<(String, u32)>,
) -> Result<Response, ApiError> {
    for _ in 0..MAX_FORK_DEPTH {
        let export = export(&app, &principal.tenant, &id).await?;
        let request = export.start_of(step).and_then(|position| export.request(position));
        let (body, is_exact) = request.ok_or_else(|| ApiError::not_found("step", &step.to_string()))?;
        if is_exact {
            return Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response());
        }
        // Another agent may have made a step that was copied.
        match export.spec().and_then(|spec| spec.forked_from.as_ref()).filter(|fork| step <= fork.after_step) {
            Some(fork) => id.clone_from(&fork.task_id),
            None => break,
        }
    }
    Err(ApiError::conflict(
        ErrorCode::RequestNotReproducible,
        "this release writes the request in another way than the one that sent it",
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRequest {
    /// Replay it under this agent as it is now, in place of the version that it ran with.
    agent: Option<String>,
}

/// Replay a task
///
/// No model and no tool is called.
#[utoipa::path(post, path = "/v1/tasks/{id}/replay", tag = "debugging", security(("key" = ["read"])),
    params(("id" = String, Path)), request_body = ReplayRequest,
    responses((status = 200, description = "Whether it goes the same way", body = Replay)))]
pub async fn replay_task(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Body(request): Body<ReplayRequest>,
) -> Result<Json<Replay>, ApiError> {
    let export = export(&app, &principal.tenant, &id).await?;
    let other = current(&app, &principal.tenant, request.agent.as_deref()).await?;
    let export = other.iter().fold(export, TaskExport::with_tools_of);
    export
        .replay(other.as_ref().map(|agent| &agent.agent_spec))
        .map(Json)
        .ok_or_else(|| ApiError::not_found("task", &id))
}

/// The filters are those for listing tasks, but for `thread_id` and `parent_id`.
#[derive(Deserialize, ToSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct BacktestRequest {
    agent: Option<String>,
    status: Option<Vec<TaskStatus>>,
    created_after: Option<Time>,
    created_before: Option<Time>,
    metadata: BTreeMap<String, Value>,
    /// The agent to replay them all under. The default is each one's own agent, as it is now.
    against: Option<String>,
    /// Replay each under the version that it ran with.
    as_recorded: bool,
    /// How many tasks to replay, from 1 to 1000. The default is 1000.
    #[schema(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    after: Option<String>,
}

/// Backtest stored tasks
///
/// Replays a page of them, newest first. No model and no tool is called.
#[utoipa::path(post, path = "/v1/backtests", tag = "debugging", security(("key" = ["read"])), request_body = BacktestRequest,
    responses((status = 200, description = "The tasks that would go otherwise", body = Backtest)))]
pub async fn backtest_tasks(
    State(app): Shared,
    principal: Auth<Read>,
    Body(request): Body<BacktestRequest>,
) -> Result<Json<Backtest>, ApiError> {
    let BacktestRequest { agent, status, created_after, created_before, metadata, against, as_recorded, limit, after } =
        request;
    for (field, text) in [("agent", &agent), ("after", &after)] {
        text.iter().try_for_each(|text| check_label(field, text, MAX_LABEL_CHARS))?;
    }
    let against = match (current(&app, &principal.tenant, against.as_deref()).await?, as_recorded) {
        (Some(_), true) => return Err(ApiError::invalid("against", "cannot be combined with `as_recorded`")),
        (Some(agent), false) => Against::Agent(agent),
        (None, true) => Against::Recorded,
        (None, false) => Against::Current,
    };
    let (statuses, metadata) = (status.unwrap_or_default(), tasks::labels(metadata)?);
    let filter = TaskFilter {
        agent,
        statuses,
        created_after,
        created_before,
        metadata,
        after,
        with_children: as_recorded,
        ..TaskFilter::default()
    };
    let limit = page::limit(limit.or(Some(BACKTEST_PAGE)))?;
    let page = page::Page::of(app.runtime.store.of(&principal.tenant).task_ids(&filter, limit + 1).await?, limit);
    let backtest = Backtest::run(&app.runtime, &principal.tenant, &page.data, &against).await?;
    Ok(Json(Backtest { has_more: page.has_more, ..backtest }))
}

/// Export a task
///
/// One self-contained file, which `dalsegno replay` takes.
#[utoipa::path(get, path = "/v1/tasks/{id}/export", tag = "debugging", security(("key" = ["read"])),
    params(("id" = String, Path),
           ("redact" = Option<Vec<String>>, Query, description = "`email`, `number`, `user` or a regular expression to mask")),
    responses((status = 200, description = "The export", body = Object)))]
pub async fn export_task(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Query(query): Query<Vec<(String, String)>>,
) -> Result<Response, ApiError> {
    let pattern = |(name, value): (String, String)| match name.as_str() {
        "redact" if !value.is_empty() => Ok(value),
        _ => {
            Err(ApiError::invalid(&name, "the only parameter is `redact`, with `email`, `number`, `user` or a pattern"))
        }
    };
    let patterns = query.into_iter().map(pattern).collect::<Result<Vec<_>, _>>()?;
    if patterns.is_empty() {
        let pieces = TaskExport::stream(app.runtime.clone(), principal.tenant.clone(), &id).await?;
        let body = axum::body::Body::from_stream(pieces.ok_or_else(|| ApiError::not_found("task", &id))?);
        return Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response());
    }
    let export = export(&app, &principal.tenant, &id).await?;
    let redactor = Redactor::new(&patterns, export.spec().and_then(|spec| spec.user.as_deref()));
    let redactor = redactor.map_err(|error| ApiError::invalid("redact", error.to_string()))?;
    Ok(Json(redactor.redact(export).map_err(|error| ApiError::invalid("redact", error.to_string()))?).into_response())
}
