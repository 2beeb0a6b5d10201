//! Daily totals of tokens and cost, kept in the transaction of each step.

use std::collections::BTreeMap;

use dalsegno_core::{Event, EventRecord, json};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sqlx::QueryBuilder;
use utoipa::ToSchema;

use crate::store::{QueueKey, Result, TenantStore, on_pool};

/// Adds the rows of a [`UsageDelta`].
macro_rules! add_usage {
    () => {
        $crate::store::sql!(
            "INSERT INTO usage (tenant, day, agent, model, end_user,
                                steps, unpriced_steps, prompt_tokens, completion_tokens, cached_tokens, cost_micros)
             SELECT value -> 0 ->> 0, value -> 0 ->> 1, value -> 0 ->> 2, value -> 0 ->> 3, value -> 0 ->> 4,
                    CAST(value -> 1 ->> 0 AS BIGINT), CAST(value -> 1 ->> 1 AS BIGINT), CAST(value -> 1 ->> 2 AS BIGINT),
                    CAST(value -> 1 ->> 3 AS BIGINT), CAST(value -> 1 ->> 4 AS BIGINT), CAST(value -> 1 ->> 5 AS BIGINT)
             FROM " rows("$1") " WHERE true
             ON CONFLICT (tenant, day, agent, model, end_user) DO UPDATE SET
                 steps = usage.steps + excluded.steps,
                 unpriced_steps = usage.unpriced_steps + excluded.unpriced_steps,
                 prompt_tokens = usage.prompt_tokens + excluded.prompt_tokens,
                 completion_tokens = usage.completion_tokens + excluded.completion_tokens,
                 cached_tokens = usage.cached_tokens + excluded.cached_tokens,
                 cost_micros = usage.cost_micros + excluded.cost_micros"
        )
    };
}
pub(in crate::store) use add_usage;

/// Changes to the totals: one row per key, and sorted, so that transactions lock them in one order.
#[derive(Default)]
pub(in crate::store) struct UsageDelta(BTreeMap<[String; 5], [i64; 6]>);

impl UsageDelta {
    /// Counts a model call `times` times, which may be -1. Other events count for nothing.
    pub fn count(&mut self, queue: &QueueKey, user: Option<&str>, record: &EventRecord, times: i64) {
        let Some((model, usage, _)) = record.event.spending() else { return };
        let day = record.at.day().to_string();
        let key = [&*queue.tenant, &day, &queue.agent, model, user.unwrap_or_default()].map(str::to_owned);
        let (tokens, cost) = (usage.tokens, usage.cost_micros);
        let amounts = [
            matches!(record.event, Event::ModelCompleted(_)).into(),
            cost.is_none().into(),
            tokens.prompt_tokens,
            tokens.completion_tokens,
            tokens.cached_tokens,
            cost.unwrap_or(0),
        ];
        for (total, amount) in self.0.entry(key).or_default().iter_mut().zip(amounts) {
            *total += amount as i64 * times;
        }
    }

    /// Takes a row of `usage`, from its day on and without its user.
    pub fn add_without_user(&mut self, tenant: &str, row: (String, String, String, i64, i64, i64, i64, i64, i64)) {
        let (day, agent, model, steps, unpriced, prompt, completion, cached, cost) = row;
        let key = [tenant.to_owned(), day, agent, model, String::new()];
        self.0.insert(key, [steps, unpriced, prompt, completion, cached, cost]);
    }

    pub fn rows(&self) -> impl Iterator<Item = impl Serialize> {
        self.0.iter()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Day,
    Agent,
    Model,
    User,
}

impl Dimension {
    pub const ALL: [Self; 4] = [Self::Day, Self::Agent, Self::Model, Self::User];

    fn column(self) -> String {
        if self == Self::User { "end_user".into() } else { json::name(&self) }
    }
}

pub struct UsageFilter {
    pub group_by: Vec<Dimension>,
    pub only: Vec<(Dimension, String)>,
    /// Both inclusive.
    pub from: Option<Date>,
    pub to: Option<Date>,
}

/// One group's totals. What it is not grouped by is `null`.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct UsageLine {
    /// To pass as `after`.
    #[sqlx(skip)]
    pub id: String,
    /// In UTC.
    pub day: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    #[sqlx(rename = "end_user")]
    pub user: Option<String>,
    pub steps: i64,
    pub prompt_tokens: i64,
    pub completion_tokens: i64,
    pub cached_tokens: i64,
    /// `null` if any of the steps had no price.
    pub cost_micros: Option<i64>,
}

impl TenantStore<'_> {
    pub async fn usage(self, filter: &UsageFilter, skip: u32, limit: usize) -> Result<Vec<UsageLine>> {
        let select = |dimension: Dimension| match dimension.column() {
            column if filter.group_by.contains(&dimension) => format!("nullif({column}, '') AS {column}"),
            column => format!("CAST(NULL AS TEXT) AS {column}"),
        };
        let sum = |column| format!("CAST(sum({column}) AS BIGINT) AS {column}");
        let dimensions = Dimension::ALL.map(select).join(", ");
        let sums = ["steps", "prompt_tokens", "completion_tokens", "cached_tokens"].map(sum).join(", ");
        let grouped = Dimension::ALL.into_iter().filter(|dimension| filter.group_by.contains(dimension));
        let groups: String = grouped.map(|dimension| format!(", usage.{}", dimension.column())).collect();
        let days = [(" AND day >= ", filter.from), (" AND day <= ", filter.to)];

        let mut lines: Vec<UsageLine> = self
            .store
            .report(async |pool| {
                on_pool!(pool, |pool| {
                    let mut query = QueryBuilder::<Engine>::new(format!(
                        "SELECT {dimensions}, {sums},
                        CASE WHEN sum(unpriced_steps) = 0 THEN CAST(sum(cost_micros) AS BIGINT) END AS cost_micros
                 FROM usage WHERE tenant = "
                    ));
                    query.push_bind(self.tenant);
                    for (dimension, value) in &filter.only {
                        query.push(format!(" AND {} = ", dimension.column())).push_bind(value);
                    }
                    for (condition, day) in days.iter().filter_map(|(condition, day)| Some((condition, day.as_ref()?)))
                    {
                        query.push(condition).push_bind(day.to_string());
                    }
                    query.push(format!(" GROUP BY tenant{groups} ORDER BY tenant{groups} LIMIT {limit} OFFSET {skip}"));
                    query.build_query_as().fetch_all(pool).await
                })
            })
            .await?;
        lines.iter_mut().zip(u64::from(skip) + 1..).for_each(|(line, position)| line.id = position.to_string());
        Ok(lines)
    }
}
