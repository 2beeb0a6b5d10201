//! Batches: reading, steering and erasing them.

mod create;
mod preview;
mod results;
mod rows;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{Response, sse},
};
use dalsegno_core::{Budget, ErrorCode, json, request::check_label};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    ApiError, App, Page, Shared,
    audit::Change,
    http::{
        auth::{Admin, Auth, Principal, Read, Run},
        extract::{Body, MAX_ID_CHARS, Path, Query},
        page::PageQuery,
    },
    tasks::events::{ServerSentEvent, server_sent},
};
use crate::store::{AuditAction, Batch, BatchState, BatchStatus, BatchView, RowChanges};

pub const MAX_CONCURRENCY: u64 = 1000;
const EVENT_POLL: Duration = Duration::from_millis(250);

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(create::create_batch, list_batches))
        .routes(routes!(preview::preview_batch))
        .routes(routes!(get_batch, update_batch, erase_batch))
        .routes(routes!(pause_batch))
        .routes(routes!(resume_batch))
        .routes(routes!(cancel_batch))
        .routes(routes!(retry_batch))
        .routes(routes!(stream_batch))
        .routes(routes!(results::download_results))
}

/// What is left out stays as it is.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = UpdateBatch)]
pub struct Limits {
    /// `tokens` and `cost` for all its rows together, or `{}` for none. The batch pauses when it is used.
    budget: Option<Budget>,
    /// It pauses after this many rows. 0 is none.
    sample: Option<u64>,
    /// How many rows run at once, from 1 to 1000. The default is 32.
    concurrency: Option<u64>,
}

impl Limits {
    async fn check(&self, app: &App, tenant: &str, task: &dalsegno_core::TaskSpec) -> Result<(), ApiError> {
        if self.concurrency.is_some_and(|it| !(1..=MAX_CONCURRENCY).contains(&it)) {
            return Err(ApiError::invalid("concurrency", format!("must be from 1 to {MAX_CONCURRENCY}")));
        }
        let Some(budget) = &self.budget else { return Ok(()) };
        if budget.seconds.is_some() {
            return Err(ApiError::invalid("budget", "that of a batch has only `tokens` and `cost`"));
        }
        let agent = app.runtime.find(tenant, task.kind(), &task.agent).await?;
        agent.agent_spec.check_budget(budget).map_err(|problem| ApiError::invalid("budget", problem))
    }

    fn apply_to(&self, state: &mut BatchState) {
        state.budget = self.budget.unwrap_or(state.budget);
        state.sample = self.sample.or(state.sample).filter(|rows| *rows > 0);
        state.concurrency = self.concurrency.unwrap_or(state.concurrency);
        state.resume_within_limits();
    }
}

async fn find(app: &App, tenant: &str, id: &str) -> Result<Batch, ApiError> {
    let missing = || ApiError::not_found("batch", id);
    check_label("id", id, MAX_ID_CHARS).map_err(|_| missing())?;
    app.runtime.store.of(tenant).batch(id).await?.ok_or_else(missing)
}

async fn change(
    app: &App,
    principal: &Principal,
    id: &str,
    rows: RowChanges<'_>,
    change: impl FnOnce(&mut BatchState),
) -> Result<Json<BatchView>, ApiError> {
    find(app, &principal.tenant, id).await?;
    let batch = app.runtime.store.of(&principal.tenant).change_batch(id, rows, change).await?;
    let mut batch = batch.ok_or_else(|| ApiError::not_found("batch", id))?;
    app.runtime.batch_changed(&principal.tenant, &batch);
    if !principal.may_read() {
        let definition = &mut batch.definition;
        (definition.columns, definition.notes, definition.task.metadata, definition.task.user) = Default::default();
    }
    Ok(Json(batch.view()))
}

fn unless_cancelled(batch: Json<BatchView>) -> Result<Json<BatchView>, ApiError> {
    match batch.status {
        BatchStatus::Cancelled => Err(ApiError::conflict(ErrorCode::BatchEnded, "the batch has been cancelled")),
        _ => Ok(batch),
    }
}

fn cancel(state: &mut BatchState) {
    if !state.has_ended() {
        (state.status, state.pause) = (BatchStatus::Cancelled, None);
    }
}

/// List batches
#[utoipa::path(get, path = "/v1/batches", tag = "batches", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of batches, newest first", body = Page<BatchView>)))]
async fn list_batches(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<BatchView>>, ApiError> {
    let (after, limit) = (Some(page.after()).filter(|it| !it.is_empty()), page.limit()?);
    let batches = app.runtime.store.of(&principal.tenant).batches(None, after, limit + 1).await?;
    Ok(Json(Page::of(batches.iter().map(Batch::view), limit)))
}

/// Read a batch
#[utoipa::path(get, path = "/v1/batches/{id}", tag = "batches", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, description = "The batch", body = BatchView)))]
async fn get_batch(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
) -> Result<Json<BatchView>, ApiError> {
    Ok(Json(find(&app, &principal.tenant, &id).await?.view()))
}

/// Change a batch's limits
///
/// One that its budget or its sample has paused goes on, if the new limits allow that.
#[utoipa::path(patch, path = "/v1/batches/{id}", tag = "batches", security(("key" = ["run"])), params(("id" = String, Path)),
    request_body = Limits, responses((status = 200, description = "The batch", body = BatchView)))]
async fn update_batch(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
    Body(limits): Body<Limits>,
) -> Result<Json<BatchView>, ApiError> {
    limits.check(&app, &principal.tenant, &find(&app, &principal.tenant, &id).await?.definition.task).await?;
    change(&app, &principal, &id, RowChanges::default(), |state| limits.apply_to(state)).await
}

/// Pause a batch
///
/// The rows that have started go on to their end.
#[utoipa::path(post, path = "/v1/batches/{id}/pause", tag = "batches", security(("key" = ["run"])), params(("id" = String, Path)),
    responses((status = 200, description = "The batch", body = BatchView)))]
async fn pause_batch(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<Json<BatchView>, ApiError> {
    change(&app, &principal, &id, RowChanges::default(), |state| state.pause(None)).await
}

/// Resume a batch
///
/// After a sample, it runs the rest.
#[utoipa::path(post, path = "/v1/batches/{id}/resume", tag = "batches", security(("key" = ["run"])), params(("id" = String, Path)),
    responses((status = 200, description = "The batch", body = BatchView)))]
async fn resume_batch(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<Json<BatchView>, ApiError> {
    let resume = |state: &mut BatchState| {
        if !state.has_ended() {
            state.resume();
        }
    };
    unless_cancelled(change(&app, &principal, &id, RowChanges::default(), resume).await?)
}

/// Cancel a batch
///
/// Its unfinished tasks are cancelled, and its results stay.
#[utoipa::path(post, path = "/v1/batches/{id}/cancel", tag = "batches", security(("key" = ["run"])), params(("id" = String, Path)),
    responses((status = 200, description = "The batch", body = BatchView)))]
async fn cancel_batch(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<Json<BatchView>, ApiError> {
    change(&app, &principal, &id, RowChanges::default(), cancel).await
}

/// Run a batch's failed rows again
///
/// A row whose task has written goes on from where it stopped, and any other gets a new task. A paused batch stays so.
#[utoipa::path(post, path = "/v1/batches/{id}/retry", tag = "batches", security(("key" = ["run"])), params(("id" = String, Path)),
    responses((status = 200, description = "The batch", body = BatchView)))]
async fn retry_batch(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<Json<BatchView>, ApiError> {
    let reopen = |state: &mut BatchState| {
        if state.status == BatchStatus::Completed && state.unstarted_rows() > 0 {
            state.resume();
        }
        state.resume_within_limits();
    };
    unless_cancelled(
        change(&app, &principal, &id, RowChanges { queues_failed: true, ..RowChanges::default() }, reopen).await?,
    )
}

/// Erase a batch
///
/// Its tasks go with it. 409 until it has ended.
#[utoipa::path(delete, path = "/v1/batches/{id}", tag = "batches", security(("key" = ["admin"])), params(("id" = String, Path)),
    responses((status = 204, description = "It is gone")))]
async fn erase_batch(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    let Batch { state, .. } = find(&app, &principal.tenant, &id).await?;
    let erase = async {
        if state.has_ended() && state.is_at_rest() && app.runtime.store.of(&principal.tenant).erase_batch(&id).await? {
            return Ok(StatusCode::NO_CONTENT);
        }
        let why = "the batch or one of its tasks has not ended; cancel it first";
        Err(ApiError::conflict(ErrorCode::BatchUnfinished, why))
    };
    Change::new(&app, &principal, AuditAction::BatchErased, &id).make(erase).await
}

/// Whether each batch of this user has ended. With `cancels`, it cancels those that have not.
pub(super) async fn have_ended(app: &App, tenant: &str, user: &str, cancels: bool) -> Result<bool, ApiError> {
    let (store, mut have_ended) = (app.runtime.store.of(tenant), true);
    for batch in store.batches(Some(user), None, i32::MAX as usize).await? {
        if cancels && !batch.state.has_ended() {
            store.change_batch(&batch.id, RowChanges::default(), cancel).await?;
            app.runtime.batch_changed(tenant, &batch);
        }
        have_ended &= batch.state.has_ended() && batch.state.is_at_rest();
    }
    Ok(have_ended)
}

/// Stream a batch's progress
///
/// Each event has the whole batch as its `data`, and none has an id. They are `batch.running` or `batch.paused`, a few
/// times a second at most, and last `batch.completed` or `batch.cancelled`.
#[utoipa::path(get, path = "/v1/batches/{id}/events", tag = "batches", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, description = "The events", body = ServerSentEvent, content_type = "text/event-stream")))]
async fn stream_batch(State(app): Shared, principal: Auth<Read>, Path(id): Path<String>) -> Result<Response, ApiError> {
    let first = find(&app, &principal.tenant, &id).await?;
    let (runtime, tenant) = (app.runtime.clone(), principal.tenant.clone());
    let later = stream::unfold(first.clone(), move |last| {
        let (runtime, tenant) = (runtime.clone(), tenant.clone());
        async move {
            while !(last.state.has_ended() && last.state.is_at_rest() || runtime.is_draining()) {
                tokio::time::sleep(EVENT_POLL).await;
                let batch = runtime.store.of(&tenant).batch(&last.id).await.ok()??;
                if batch.state != last.state {
                    return Some((batch.clone(), batch));
                }
            }
            None
        }
    });
    let frames = stream::iter([first]).chain(later).map(|batch| {
        let name = format!("batch.{}", json::name(&batch.state.status));
        Ok::<_, Infallible>(sse::Event::default().event(name).data(json::text(&batch.view())))
    });
    let revocation = app.revocation(&principal.key_id);
    Ok(server_sent(&app, frames.take_until(async move { revocation.cancelled().await })))
}
