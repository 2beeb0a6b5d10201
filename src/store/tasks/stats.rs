//! How tasks have gone over time. It is added up from their rows when asked for, so running them costs nothing more.

use dalsegno_core::Time;
use serde::Serialize;
use utoipa::ToSchema;

use super::filter::first_id_at;
use crate::store::{Result, TenantStore, on_pool, sql};

/// The tasks of one agent that were created in one stretch of time.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct StatsLine {
    /// When the stretch begins.
    #[sqlx(try_from = "i64")]
    at: Time,
    agent: String,
    tasks: i64,
    completed: i64,
    failed: i64,
    cancelled: i64,
    /// Tasks in which the loop guard stepped in.
    looped_tasks: i64,
    tool_calls: i64,
    tool_errors: i64,
    /// Without that of their children, which count under their own agents, of the steps that a fork copied, and of
    /// `unpriced_tasks`.
    cost_micros: i64,
    /// Tasks whose cost is not known, since a model that they used has no `price`.
    unpriced_tasks: i64,
}

impl TenantStore<'_> {
    /// Buckets are aligned with the midnight of the zone that is `offset_ms` ahead of UTC.
    pub async fn stats(
        self,
        agent: Option<&str>,
        since: Time,
        bucket_ms: i64,
        offset_ms: i64,
    ) -> Result<Vec<StatsLine>> {
        self.store.report(async |pool| on_pool!(pool, |pool| {
            sqlx::query_as(sql!(
                "WITH recent AS MATERIALIZED (
                     SELECT (created_at + $5) / $4 * $4 - $5 AS at, agent, status, " parsed("tally") " AS tally
                     FROM tasks WHERE tenant = $1 AND id >= $2 AND agent = coalesce($3, agent))
                 SELECT at, agent, count(*) AS tasks,
                        count(*) FILTER (WHERE status = 'completed') AS completed,
                        count(*) FILTER (WHERE status = 'failed') AS failed,
                        count(*) FILTER (WHERE status = 'cancelled') AS cancelled,
                        count(tally ->> 'loops') AS looped_tasks,
                        coalesce(sum(CAST(tally ->> 'calls' AS INTEGER)), 0) AS tool_calls,
                        coalesce(sum(CAST(tally ->> 'failed_calls' AS INTEGER)), 0) AS tool_errors,
                        CAST(coalesce(sum(CAST(tally -> 'usage' ->> 'cost_micros' AS BIGINT)
                             - coalesce(CAST(tally ->> 'childrens_cost_micros' AS BIGINT), 0)), 0) AS BIGINT) AS cost_micros,
                        count(*) FILTER (WHERE tally -> 'usage' ->> 'cost_micros' IS NULL
                                           AND CAST(tally -> 'usage' ->> 'prompt_tokens' AS BIGINT) > 0) AS unpriced_tasks
                 FROM recent GROUP BY at, agent ORDER BY at, agent"
            ))
            .bind(self.tenant)
            .bind(first_id_at(since))
            .bind(agent)
            .bind(bucket_ms)
            .bind(offset_ms)
            .fetch_all(pool)
            .await
        })).await
    }
}
