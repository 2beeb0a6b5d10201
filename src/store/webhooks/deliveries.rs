//! What webhooks are to be told. A row is added in the transaction of its event, so none is lost.

use std::{collections::BTreeMap, sync::PoisonError, time::Duration};

use dalsegno_core::{Failure, Time, json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    config::{Subscription, WebhookConfig},
    store::{Result, Store, TenantStore, on_db, parse, sql, time_until},
};

#[derive(Serialize, ToSchema)]
pub struct Delivery {
    /// Sent as `webhook-id`, the same in every attempt.
    pub id: String,
    #[serde(skip)]
    pub tenant: String,
    /// Or the id of the batch or the rollout that it tells of.
    pub task_id: String,
    #[serde(skip)]
    pub body: Option<String>,
    /// Set if it is an A2A push notification.
    #[serde(skip)]
    pub push_id: Option<String>,
    /// The event's.
    pub seq: i64,
    pub r#type: String,
    pub webhook: String,
    pub status: DeliveryStatus,
    pub attempts: u32,
    pub next_attempt_at: Option<Time>,
    /// The HTTP status of the latest attempt, if it got one.
    pub last_http_status: Option<u16>,
    pub last_error: Option<Failure>,
    pub created_at: Time,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryStatus {
    Pending,
    Delivered,
    /// It has had its last attempt.
    Failed,
}

/// What came of sending one.
pub struct DeliveryAttempt {
    pub status: Option<u16>,
    pub error: Option<Failure>,
    pub retry_in: Option<Duration>,
}

#[derive(Default)]
pub struct DeliveryFilter<'a> {
    pub task_id: Option<&'a str>,
    pub webhook: Option<&'a str>,
    pub status: Option<DeliveryStatus>,
    pub after: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
pub struct WebhookBody<T> {
    pub r#type: String,
    pub timestamp: Time,
    pub data: T,
}

/// Who is to hear of a task, a batch or a rollout.
#[derive(Default)]
pub struct Audience {
    /// The webhook that it names.
    named: Option<String>,
    subscribed: Vec<(String, Subscription)>,
    /// The webhooks through which it may have push configs.
    pub pushers: Vec<String>,
}

impl Audience {
    /// The audience of something that its tenant's subscribers do not hear of.
    pub fn only(named: Option<String>) -> Self {
        Self { named, ..Self::default() }
    }

    /// The webhooks for an event, each with the id of its delivery.
    pub fn deliveries(&self, subject: &str, number: i64, kind: &str) -> Vec<(&str, String)> {
        let named = self.named.iter().map(|name| (&**name, format!("{subject}-{number}")));
        let others = self.subscribed.iter().filter(|(name, it)| it.includes(kind) && Some(name) != self.named.as_ref());
        named.chain(others.map(|(name, _)| (&**name, format!("{subject}-{number}-{name}")))).collect()
    }
}

/// News of something that has no journal.
pub(in crate::store) struct Notice<'a> {
    pub subject: &'a str,
    pub number: i64,
    pub kind: String,
    pub webhook: Option<String>,
}

impl Notice<'_> {
    /// The parameter of `add_notice`, with a row for each webhook that is to hear of it.
    pub fn rows(self, store: TenantStore<'_>, data: &impl Serialize) -> String {
        let (Self { subject, number, kind, webhook }, now) = (self, crate::clock::now());
        let mut body =
            serde_json::json!(WebhookBody { r#type: kind.clone(), timestamp: now, data: serde_json::json!(data) });
        body["data"]["tenant"] = store.tenant.into();
        let row = |(webhook, id)| (subject, store.tenant, id, number, &kind, webhook, now.0, body.to_string());
        json::text(&Vec::from_iter(store.audience(webhook).deliveries(subject, number, &kind).into_iter().map(row)))
    }
}

macro_rules! add_notice {
    () => {
        sql!("INSERT INTO deliveries (task_id, tenant, id, seq, type, webhook, created_at, body, due_at)
              SELECT value ->> 0, value ->> 1, value ->> 2, CAST(value ->> 3 AS BIGINT), value ->> 4, value ->> 5,
                     CAST(value ->> 6 AS BIGINT), value ->> 7, " now " FROM " rows("$1"))
    };
}
pub(in crate::store) use add_notice;

#[derive(sqlx::FromRow)]
struct Row {
    id: String,
    tenant: String,
    task_id: String,
    seq: i64,
    r#type: String,
    webhook: String,
    status: String,
    attempts: i64,
    due_at: Option<i64>,
    last_http_status: Option<i64>,
    last_error: Option<String>,
    created_at: i64,
    body: Option<String>,
    push_id: Option<String>,
}

macro_rules! delivery_columns {
    () => {
        "id, tenant, task_id, seq, type, webhook, status, attempts, due_at, last_http_status, last_error, created_at, body, push_id"
    };
}

fn delivery(row: Row) -> Result<Delivery> {
    Ok(Delivery {
        status: parse(&json::text(&row.status))?,
        attempts: row.attempts as u32,
        next_attempt_at: row.due_at.map(Time),
        last_http_status: row.last_http_status.map(|status| status as u16),
        last_error: row.last_error.as_deref().map(parse).transpose()?,
        created_at: Time(row.created_at),
        id: row.id,
        tenant: row.tenant,
        task_id: row.task_id,
        body: row.body,
        push_id: row.push_id,
        seq: row.seq,
        r#type: row.r#type,
        webhook: row.webhook,
    })
}

impl TenantStore<'_> {
    pub fn audience(self, named: Option<String>) -> Audience {
        let webhooks = self.store.webhooks.read().unwrap_or_else(PoisonError::into_inner);
        let own = || webhooks.iter().filter(|(_, webhook)| webhook.tenants.include(self.tenant));
        Audience {
            named,
            subscribed: own().filter_map(|(name, it)| it.events.clone().map(|events| (name.clone(), events))).collect(),
            pushers: own().filter(|(_, webhook)| webhook.a2a).map(|(name, _)| name.clone()).collect(),
        }
    }

    /// Those of the newest task first.
    pub async fn deliveries(self, filter: &DeliveryFilter<'_>, limit: usize) -> Result<Vec<Delivery>> {
        let status = filter.status.as_ref().map(json::name);
        let conditions = [
            (" AND task_id = ", filter.task_id),
            (" AND webhook = ", filter.webhook),
            (" AND status = ", status.as_deref()),
            (" AND id < ", filter.after),
        ];
        let rows = on_db!(&self.store.read, |pool| {
            let mut query = sqlx::QueryBuilder::<Engine>::new(sql!("SELECT " delivery_columns " FROM deliveries"));
            query.push(" WHERE tenant = ").push_bind(self.tenant);
            for (condition, value) in conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?)))
            {
                query.push(condition).push_bind(value);
            }
            query.push(format!(" ORDER BY id DESC LIMIT {limit}")).build_query_as().fetch_all(pool).await
        })?;
        rows.into_iter().map(delivery).collect()
    }
}

impl Store {
    pub fn set_webhooks(&self, webhooks: BTreeMap<String, WebhookConfig>) {
        *self.webhooks.write().unwrap_or_else(PoisonError::into_inner) = webhooks;
    }

    /// How long until the webhook's next delivery is due, if it has one.
    pub async fn next_delivery(&self, webhook: &str) -> Result<Option<Duration>> {
        let due_in: Option<i64> = on_db!(&self.read, |pool| {
            let select = sql!("SELECT min(due_at) - " now " FROM deliveries WHERE webhook = $1 AND due_at IS NOT NULL");
            sqlx::query_scalar(select).bind(webhook).fetch_one(pool).await
        })?;
        Ok(due_in.map(time_until))
    }

    /// Takes due deliveries for one attempt. If nothing is heard of it within `lease`, they are due again.
    pub async fn claim_deliveries(&self, webhook: &str, limit: usize, lease: Duration) -> Result<Vec<Delivery>> {
        let rows = on_db!(&self.write, |pool| {
            // Asking again whether it is due leaves alone what another node has just taken.
            sqlx::query_as(sql!(
                "UPDATE deliveries SET attempts = attempts + 1, due_at = " now " + $3
                 WHERE due_at + 0 <= " now " AND (task_id, id) IN (
                     SELECT task_id, id FROM deliveries WHERE webhook = $1 AND due_at <= " now " ORDER BY due_at LIMIT $2)
                 RETURNING " delivery_columns
            ))
            .bind(webhook)
            .bind(limit as i64)
            .bind(lease.as_millis() as i64)
            .fetch_all(pool)
            .await
        })?;
        rows.into_iter().map(delivery).collect()
    }

    pub async fn note_attempt(&self, delivery: &Delivery, attempt: &DeliveryAttempt) -> Result<()> {
        let status = match (&attempt.error, attempt.retry_in) {
            (None, _) => DeliveryStatus::Delivered,
            (Some(_), Some(_)) => DeliveryStatus::Pending,
            (Some(_), None) => DeliveryStatus::Failed,
        };
        on_db!(&self.write, |pool| {
            sqlx::query(sql!(
                "UPDATE deliveries SET status = $4, due_at = " now " + $5, last_http_status = $6, last_error = $7
                 WHERE task_id = $1 AND id = $2 AND attempts = $3"
            ))
            .bind(&delivery.task_id)
            .bind(&delivery.id)
            .bind(i64::from(delivery.attempts))
            .bind(json::name(&status))
            .bind(attempt.retry_in.map(|delay| delay.as_millis() as i64))
            .bind(attempt.status.map(i64::from))
            .bind(attempt.error.as_ref().map(json::text))
            .execute(pool)
            .await
            .map(drop)
        })?;
        Ok(())
    }
}
