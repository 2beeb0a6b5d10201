//! A tenant's schedules. Those from the config can be read here, but not changed.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode,
    json::{self, Object},
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, Principal, Read, Run},
            extract::{Body, Path, Query, without_read_only},
            page::{Page, PageQuery},
        },
    },
    clock,
    config::{ScheduleConfig, Source},
    store::{NewSchedule, Schedule},
};

const MAX_SCHEDULES: usize = 10_000;
const READ_ONLY: [&str; 6] = ["source", "next_run_at", "last_run_at", "last_task_id", "last_error", "created_at"];

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(create_schedule, list_schedules)).routes(routes!(
        get_schedule,
        replace_schedule,
        delete_schedule
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DefineSchedule {
    /// A name of your choosing. Without it, one is made up.
    id: Option<String>,
    #[serde(flatten)]
    definition: ScheduleConfig,
}

/// Create a schedule
///
/// Each tick makes one task, with `schedule` and `scheduled_at` in its metadata.
#[utoipa::path(post, path = "/v1/schedules", tag = "schedules", security(("key" = ["run"])), request_body = DefineSchedule,
    responses((status = 201, description = "The schedule", body = Schedule)))]
async fn create_schedule(
    State(app): Shared,
    principal: Auth<Run>,
    Body(DefineSchedule { id, definition }): Body<DefineSchedule>,
) -> Result<(StatusCode, Json<Schedule>), ApiError> {
    let (store, tenant) = (&app.runtime.store, &principal.tenant);
    let id = id.unwrap_or_else(|| format!("sch_{}", Uuid::now_v7().simple()));
    dalsegno_core::check_name(&id).map_err(|rule| ApiError::invalid("id", rule))?;
    if store.add_schedule(&checked(&app, &principal, &id, &definition).await?, MAX_SCHEDULES).await? {
        app.runtime.schedules_changed();
        Ok((StatusCode::CREATED, Json(find(&app, tenant, &id).await?)))
    } else if store.of(tenant).schedule(&id).await?.is_some() {
        Err(ApiError::conflict(
            ErrorCode::ScheduleExists,
            format!("there is a schedule `{id}` already; PUT replaces it"),
        ))
    } else {
        Err(ApiError::conflict(ErrorCode::TooManySchedules, format!("a tenant may have {MAX_SCHEDULES} schedules")))
    }
}

/// List schedules
#[utoipa::path(get, path = "/v1/schedules", tag = "schedules", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of schedules, by id", body = Page<Schedule>)))]
async fn list_schedules(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Schedule>>, ApiError> {
    let limit = page.limit()?;
    Ok(Json(Page::of(app.runtime.store.of(&principal.tenant).schedules(page.after(), limit + 1).await?, limit)))
}

/// Read a schedule
#[utoipa::path(get, path = "/v1/schedules/{id}", tag = "schedules", security(("key" = ["read"])),
    params(("id" = String, Path)), responses((status = 200, description = "The schedule", body = Schedule)))]
async fn get_schedule(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
) -> Result<Json<Schedule>, ApiError> {
    find(&app, &principal.tenant, &id).await.map(Json)
}

/// Replace, pause or resume a schedule
///
/// A schedule that changes goes on from its first tick after now.
#[utoipa::path(put, path = "/v1/schedules/{id}", tag = "schedules", security(("key" = ["run"])),
    params(("id" = String, Path)), request_body = DefineSchedule,
    responses((status = 200, description = "The schedule", body = Schedule)))]
async fn replace_schedule(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
    Body(fields): Body<Object>,
) -> Result<Json<Schedule>, ApiError> {
    let request: DefineSchedule = without_read_only(fields, &READ_ONLY)?;
    let mut as_paused = find_to_change(&app, &principal.tenant, &id).await?.definition;
    as_paused.paused = true;
    if request.id.is_some_and(|in_body| in_body != id) {
        return Err(ApiError::invalid("id", "a schedule cannot be renamed"));
    }
    let (Principal { tenant, key_id, .. }, definition) = (&*principal, &request.definition);
    // Pausing must work above all when the schedule can no longer run, as when its agent is gone.
    let new = match json::text(definition) == json::text(&as_paused) {
        true => NewSchedule { tenant, id: &id, definition, key_id: Some(key_id), next_run_at: None },
        false => checked(&app, &principal, &id, definition).await?,
    };
    app.runtime.store.put_schedule(&new, Source::Api).await?;
    app.runtime.schedules_changed();
    find(&app, &principal.tenant, &id).await.map(Json)
}

/// Delete a schedule
///
/// Its tasks stay, and those that are unfinished go on.
#[utoipa::path(delete, path = "/v1/schedules/{id}", tag = "schedules", security(("key" = ["run"])),
    params(("id" = String, Path)), responses((status = 204, description = "It is gone")))]
async fn delete_schedule(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    find_to_change(&app, &principal.tenant, &id).await?;
    app.runtime.store.of(&principal.tenant).delete_schedule(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn find(app: &App, tenant: &str, id: &str) -> Result<Schedule, ApiError> {
    app.runtime.store.of(tenant).schedule(id).await?.ok_or_else(|| ApiError::not_found("schedule", id))
}

async fn find_to_change(app: &App, tenant: &str, id: &str) -> Result<Schedule, ApiError> {
    let schedule = find(app, tenant, id).await?;
    match schedule.source {
        Source::Api => Ok(schedule),
        Source::Config => Err(ApiError::conflict(
            ErrorCode::ScheduleInConfig,
            format!("the schedule `{id}` is defined in the config file"),
        )),
    }
}

async fn checked<'a>(
    app: &App,
    Principal { tenant, key_id, .. }: &'a Principal,
    id: &'a str,
    definition: &'a ScheduleConfig,
) -> Result<NewSchedule<'a>, ApiError> {
    if definition.tenant.is_some() {
        return Err(ApiError::invalid("tenant", "can be set only in the config file"));
    }
    let next_run_at = definition.timetable()?.next_after(clock::now());
    let next_run_at =
        next_run_at.ok_or_else(|| ApiError::invalid("body", "its `cron` or `at` names no time in the future"))?;
    app.runtime.prepare(tenant, definition.spec()?).await?;
    Ok(NewSchedule {
        tenant,
        id,
        definition,
        key_id: Some(key_id),
        next_run_at: (!definition.paused).then_some(next_run_at),
    })
}
