//! Tasks as callers see them. Input and output are read from the first and last events, so they are stored once.

pub mod actions;
pub mod feedback;
pub mod files;
pub mod filter;
pub mod index;
pub mod labels;
pub mod openings;
pub mod stats;
pub mod threads;

use std::collections::BTreeMap;

use dalsegno_core::{
    Action, Citation, Ending, Event, Failure, Fork, Input, PartialResult, Plan, RawJson, StopReason, TaskSpec,
    TaskStatus, TaskTotals, Time, UnknownCall, Usage, json,
};
use futures_util::{TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::QueryBuilder;
use utoipa::ToSchema;

use self::filter::{TaskFilter, first_id_at, select_filtered, shown_status};
use super::{PendingSignal, QueueKey, Result, Store, TenantStore, journal::decode, on_db, on_pool, parse, sql};
use crate::cost;

const MAX_PAGE_BYTES: usize = 16 << 20;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Task {
    pub id: String,
    /// For a workflow, its name.
    pub agent: String,
    pub workflow: Option<String>,
    /// A hash of the prompt, tools, model settings and limits that the task runs with.
    pub agent_version: String,
    pub status: TaskStatus,
    pub stop_reason: Option<StopReason>,
    pub input: Input,
    /// The answer, once the task has completed.
    #[schema(value_type = Value)]
    pub output: RawJson,
    /// The passages of a knowledge base that the answer rests on.
    #[serde(default)]
    pub citations: Vec<Citation>,
    /// Marks that named a passage which was not shown, or quoted words that it lacks. They are not in `output`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_citations: Vec<String>,
    pub error: Option<Failure>,
    /// The last successful calls of a task that failed.
    pub partial_results: Vec<PartialResult>,
    pub required_actions: Vec<Action>,
    /// Messages and cancels that it has yet to take up. Only `GET /v1/tasks/{id}` has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<PendingSignal>,
    /// Calls that may or may not have taken effect.
    pub unknown_calls: Vec<UnknownCall>,
    /// The latest from each source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<feedback::Feedback>,
    pub usage: Usage,
    /// The latest that the model made with `update_plan`.
    pub plan: Option<Plan>,
    pub user: Option<String>,
    pub thread_id: Option<String>,
    /// The task that started this one.
    pub parent_id: Option<String>,
    /// The batch of which it is a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch_id: Option<String>,
    pub forked_from: Option<Fork>,
    pub webhook: Option<String>,
    pub metadata: BTreeMap<String, Value>,
    pub created_at: Time,
    /// The time of the latest event.
    pub updated_at: Time,
}

impl Task {
    /// A task that has done nothing yet.
    pub fn new(id: String, spec: TaskSpec, status: TaskStatus, created_at: Time) -> Self {
        Self {
            id,
            agent: spec.agent,
            workflow: spec.workflow,
            webhook: spec.webhook,
            agent_version: spec.agent_version,
            status,
            stop_reason: None,
            input: spec.input,
            output: RawJson::default(),
            citations: Vec::new(),
            dropped_citations: Vec::new(),
            error: None,
            partial_results: Vec::new(),
            required_actions: Vec::new(),
            pending: Vec::new(),
            unknown_calls: Vec::new(),
            feedback: Vec::new(),
            usage: Usage::default(),
            plan: None,
            user: spec.user,
            thread_id: spec.thread_id,
            parent_id: spec.parent_id,
            batch_id: spec.batch_id,
            forked_from: spec.forked_from,
            metadata: spec.metadata,
            created_at,
            updated_at: created_at,
        }
    }

    /// Where it stands, and nothing that anyone has written.
    pub fn without_content(self) -> Self {
        let Self { id, agent, workflow, agent_version, status, stop_reason, created_at, updated_at, .. } = self;
        let spec = TaskSpec { agent, workflow, agent_version, ..TaskSpec::default() };
        Self { stop_reason, updated_at, ..Self::new(id, spec, status, created_at) }
    }
}

/// Where a task's journal stands.
#[derive(Clone, Copy)]
pub struct Head {
    pub status: TaskStatus,
    pub seq: i64,
    pub epoch: i64,
    /// How many signals it has ever been sent.
    pub inbox_seq: i64,
}

#[derive(sqlx::FromRow)]
struct TaskRow {
    id: String,
    agent: String,
    agent_version: Option<String>,
    end_user: Option<String>,
    thread_id: Option<String>,
    parent_id: Option<String>,
    status: String,
    tally: String,
    created_at: i64,
    updated_at: i64,
    first_format: Option<i64>,
    first_body: Option<String>,
    last_format: Option<i64>,
    last_body: Option<String>,
    actions: Option<String>,
    feedback: Option<String>,
}

const SELECT_TASKS: &str = sql!("
    SELECT t.id, t.agent, t.agent_version, t.end_user, t.thread_id, t.parent_id,
           " shown_status " AS status, t.tally, t.created_at, t.updated_at,
           opening.format AS first_format, opening.body AS first_body,
           closing.format AS last_format, closing.body AS last_body,
           (SELECT string_agg(body, ',' ORDER BY actions.seq) FROM actions WHERE task_id = t.id) AS actions,
           (SELECT string_agg(body, ',' ORDER BY source) FROM feedback WHERE task_id = t.id) AS feedback
    FROM ");
const JOIN_ENDS: &str = "
    LEFT JOIN events opening ON opening.task_id = t.id AND opening.seq = 1
    LEFT JOIN events closing ON closing.task_id = t.id AND closing.seq = t.seq
                            AND t.status IN ('completed', 'failed', 'cancelled')";

impl TaskRow {
    /// What cannot be read is left empty, so that one damaged task hides no other, and can be cancelled and erased.
    fn into_task(self) -> Result<Task> {
        let event = |format: Option<i64>, body: Option<String>| decode(format?, &body?).ok();
        let spec = match event(self.first_format, self.first_body) {
            Some(Event::TaskCreated(spec)) => *spec,
            _ => TaskSpec {
                agent: self.agent,
                agent_version: self.agent_version.unwrap_or_default(),
                user: self.end_user,
                thread_id: self.thread_id,
                parent_id: self.parent_id,
                ..TaskSpec::default()
            },
        };
        let TaskTotals { usage, unknown_calls, plan, .. } = parse(&self.tally).unwrap_or_default();
        let mut task = Task {
            usage,
            unknown_calls,
            plan,
            required_actions: parse(&format!("[{}]", self.actions.unwrap_or_default())).unwrap_or_default(),
            feedback: parse(&format!("[{}]", self.feedback.unwrap_or_default())).unwrap_or_default(),
            updated_at: Time(self.updated_at),
            ..Task::new(self.id, spec, parse_status(&self.status)?, Time(self.created_at))
        };
        let last = event(self.last_format, self.last_body);
        if let Some((_, ending)) = last.as_ref().and_then(Event::ending) {
            let Ending { stop_reason, output, error, partial_results, citations, dropped_citations } = ending.clone();
            task = Task {
                stop_reason: Some(stop_reason),
                output,
                error,
                partial_results,
                citations,
                dropped_citations,
                ..task
            };
        }
        Ok(task)
    }
}

async fn fill_page(mut rows: BoxStream<'_, sqlx::Result<TaskRow>>, limit: usize) -> Result<(Vec<Task>, bool)> {
    let (mut page, mut page_bytes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        if page.len() == limit || page_bytes > MAX_PAGE_BYTES {
            return Ok((page, true));
        }
        page_bytes +=
            [&row.first_body, &row.last_body, &row.actions].into_iter().flatten().map(String::len).sum::<usize>();
        page.push(cost::process(page_bytes, || row.into_task())?);
    }
    Ok((page, false))
}

pub(super) fn parse_status(status: &str) -> Result<TaskStatus> {
    parse(&json::text(&status))
}

impl TenantStore<'_> {
    pub async fn task(self, id: &str) -> Result<Option<Task>> {
        let filter = TaskFilter { id: Some(id.to_owned()), ..TaskFilter::default() };
        Ok(self.tasks(&filter, 1).await?.0.pop())
    }

    /// Also says whether there are more. A page of large tasks ends early.
    pub async fn tasks(self, filter: &TaskFilter, limit: usize) -> Result<(Vec<Task>, bool)> {
        select_filtered!(self, SELECT_TASKS, JOIN_ENDS, filter, limit + 1, |rows| fill_page(rows, limit))
    }

    pub async fn task_ids(self, filter: &TaskFilter, limit: usize) -> Result<Vec<String>> {
        let rows: Vec<(String,)> =
            select_filtered!(self, "SELECT t.id FROM ", "", filter, limit, TryStreamExt::try_collect)?;
        Ok(rows.into_iter().map(|(id,)| id).collect())
    }

    /// When each was last updated, and its id.
    pub async fn update_times(self, filter: &TaskFilter, limit: usize) -> Result<Vec<(i64, String)>> {
        Ok(select_filtered!(self, "SELECT t.updated_at, t.id FROM ", "", filter, limit, TryStreamExt::try_collect)?)
    }

    pub async fn head(self, id: &str) -> Result<Option<Head>> {
        let row: Option<(String, i64, i64, i64)> = on_db!(&self.store.read, |pool| {
            sqlx::query_as("SELECT status, seq, epoch, mail FROM tasks WHERE id = $1 AND tenant = $2")
                .bind(id)
                .bind(self.tenant)
                .fetch_optional(pool)
                .await
        })?;
        row.map(|(status, seq, epoch, inbox_seq)| Ok(Head { status: parse_status(&status)?, seq, epoch, inbox_seq }))
            .transpose()
    }

    /// The id and request hash of the task made under an idempotency key.
    pub async fn task_by_idempotency_key(self, key: &str) -> Result<Option<(String, String)>> {
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_as("SELECT id, request_hash FROM tasks WHERE tenant = $1 AND idempotency_key = $2")
                .bind(self.tenant)
                .bind(key)
                .fetch_optional(pool)
                .await
        })?)
    }
}

impl Store {
    /// Over all tenants.
    pub async fn count_unfinished(&self) -> Result<Vec<(TaskStatus, i64)>> {
        let rows: Vec<(String, i64)> = self
            .report(async |pool| {
                on_pool!(pool, |pool| {
                    sqlx::query_as(sql!(
                        "SELECT " shown_status ", count(*) FROM tasks t
                         WHERE status IN ('queued', 'running', 'waiting') AND status <> 'completed' GROUP BY 1"
                    ))
                    .fetch_all(pool)
                    .await
                })
            })
            .await?;
        rows.into_iter().map(|(status, count)| Ok((parse_status(&status)?, count))).collect()
    }

    /// The queue's latest task since `created` with this request hash, if it is unfinished or ended after `ended`.
    pub async fn recent_twin(
        &self,
        queue: &QueueKey,
        hash: &str,
        created: Time,
        ended: Time,
    ) -> Result<Option<String>> {
        Ok(on_db!(&self.read, |pool| {
            sqlx::query_scalar(
                "SELECT id FROM tasks WHERE lane = $1 AND id >= $2 AND request_hash = $3
                   AND (status || '' IN ('queued', 'running', 'waiting') OR updated_at > $4) ORDER BY id DESC LIMIT 1",
            )
            .bind(queue.to_string())
            .bind(first_id_at(created))
            .bind(hash)
            .bind(ended.0)
            .fetch_optional(pool)
            .await
        })?)
    }
}
