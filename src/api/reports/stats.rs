//! `GET /v1/stats`.

use axum::{Json, extract::State};
use dalsegno_core::Time;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        ApiError, Page, Shared,
        http::{
            auth::{Auth, Read},
            extract::Query,
        },
    },
    clock,
    store::StatsLine,
};

const DAY_SECONDS: u32 = 86_400;
const MAX_BUCKETS: i64 = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct StatsQuery {
    /// At most 1000 buckets ago. The default is 24 buckets ago.
    #[param(value_type = Option<String>, format = DateTime)]
    created_after: Option<Time>,
    /// From 60 to 86400. The default is 3600.
    #[param(minimum = 60, maximum = 86400)]
    bucket_seconds: Option<u32>,
    /// How far the reader's zone is ahead of UTC, so that buckets begin with its hours and days.
    #[param(minimum = -86400, maximum = 86400)]
    utc_offset_seconds: Option<i32>,
    agent: Option<String>,
}

/// Count outcomes, tool errors, loops and cost over time
///
/// One line for each bucket and agent that has had a task, oldest first.
#[utoipa::path(get, path = "/v1/stats", tag = "usage", security(("key" = ["read"])), params(StatsQuery),
    responses((status = 200, description = "The lines, in one page", body = Page<StatsLine>)))]
pub async fn get_stats(
    State(app): Shared,
    principal: Auth<Read>,
    Query(StatsQuery { created_after, bucket_seconds, utc_offset_seconds, agent }): Query<StatsQuery>,
) -> Result<Json<Page<StatsLine>>, ApiError> {
    let bucket_ms = match bucket_seconds.unwrap_or(3600) {
        seconds @ 60..=DAY_SECONDS => i64::from(seconds) * 1000,
        _ => return Err(ApiError::invalid("bucket_seconds", format!("must be from 60 to {DAY_SECONDS}"))),
    };
    let offset_ms = match utc_offset_seconds.unwrap_or(0) {
        seconds if seconds.unsigned_abs() <= DAY_SECONDS => i64::from(seconds) * 1000,
        _ => return Err(ApiError::invalid("utc_offset_seconds", "must be within a day")),
    };
    let now = clock::now();
    let created_after = created_after.unwrap_or(Time(now.0 - 24 * bucket_ms));
    if (now.0 - created_after.0) / bucket_ms > MAX_BUCKETS {
        return Err(ApiError::invalid(
            "created_after",
            format!("may be {MAX_BUCKETS} buckets ago; raise `bucket_seconds`"),
        ));
    }
    let data =
        app.runtime.store.of(&principal.tenant).stats(agent.as_deref(), created_after, bucket_ms, offset_ms).await?;
    Ok(Json(Page { data, has_more: false }))
}
