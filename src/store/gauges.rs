//! What a scrape of the metrics reads, over all tenants.

use std::time::Duration;

use super::{Allowance, Amount, Result, Store, on_pool, sql, time_until};

/// How long the oldest of each has waited.
pub struct Waits {
    /// Only the wait for a worker counts, and not that for its turn in a thread.
    pub queued_task: Duration,
    pub action: Duration,
    pub delivery: Duration,
}

impl Store {
    pub async fn longest_waits(&self) -> Result<Waits> {
        let query = async |pool: &super::Pool| {
            on_pool!(pool, |pool| {
                let select = sqlx::query_as::<_, (Option<i64>, Option<i64>, Option<i64>)>(sql!(
                    "SELECT " now " - (SELECT min(due_at + 0) FROM tasks WHERE status = 'queued' AND status <> 'completed'),
                            " now " - (SELECT min(at) FROM actions a CROSS JOIN events e WHERE e.task_id = a.task_id AND e.seq = a.seq),
                            " now " - (SELECT min(created_at) FROM deliveries WHERE due_at IS NOT NULL)"
                ));
                select.fetch_one(pool).await
            })
        };
        let (queued_task, action, delivery) = self.report(query).await?;
        let [queued_task, action, delivery] =
            [queued_task, action, delivery].map(|millis| time_until(millis.unwrap_or(0)));
        Ok(Waits { queued_task, action, delivery })
    }

    /// What each tenant has spent of an allowance. With `per_user`, it is the most that any one of its users has.
    pub async fn spent(&self, allowance: &Allowance<'_>, per_user: bool) -> Result<Vec<(String, Amount)>> {
        let select = match per_user {
            true => {
                "SELECT tenant, CAST(max(tokens) AS BIGINT), CAST(max(cost) AS BIGINT) FROM (
                     SELECT tenant, sum(prompt_tokens + completion_tokens) AS tokens, sum(cost_micros) AS cost FROM usage
                     WHERE day >= $1 AND agent = coalesce($2, agent) AND end_user <> '' GROUP BY tenant, end_user
                 ) AS users GROUP BY tenant"
            }
            false => {
                "SELECT tenant, CAST(sum(tokens) AS BIGINT), CAST(sum(cost_micros) AS BIGINT) FROM spending
                 WHERE day >= $1 AND agent = coalesce($2, agent) GROUP BY tenant"
            }
        };
        let query = async |pool: &super::Pool| {
            on_pool!(pool, |pool| {
                let select = sqlx::query_as::<_, (String, i64, i64)>(select);
                select.bind(allowance.since.to_string()).bind(allowance.agent).fetch_all(pool).await
            })
        };
        let amount = |(tenant, tokens, cost): (_, i64, i64)| {
            (tenant, Amount { tokens: tokens as u64, cost_micros: cost as u64 })
        };
        Ok(self.report(query).await?.into_iter().map(amount).collect())
    }
}
