//! Threads: tasks that share a conversation, and run one at a time.
//!
//! A task claims its turn by a unique index. It has no `due_at` until every earlier one has ended.

use dalsegno_core::{EventRecord, TaskSpec, Time, json};
use serde::Serialize;
use sqlx::QueryBuilder;
use utoipa::ToSchema;

use super::openings::Opening;
use crate::store::{QueueKey, Result, TaskFilter, TenantStore, journal::decode_all, on_db, sql};

/// A task's place in its thread.
#[derive(Clone, Debug)]
pub struct ThreadTurn {
    pub thread_id: String,
    pub number: u32,
}

impl ThreadTurn {
    pub fn of(spec: &TaskSpec) -> Option<Self> {
        Some(Self { thread_id: spec.thread_id.clone()?, number: spec.turn })
    }
}

#[derive(Serialize, ToSchema)]
pub struct Thread {
    pub id: String,
    pub user: Option<String>,
    /// How many tasks it has had.
    pub turns: u32,
    pub last_task_id: Option<String>,
    pub created_at: Time,
    /// When one of its tasks last began or ended.
    pub updated_at: Time,
}

/// A thread in a list, with enough to tell it from the others.
#[derive(Serialize, ToSchema)]
pub struct ThreadSummary {
    #[serde(flatten)]
    thread: Thread,
    /// That of its first task.
    agent: String,
    /// The first 500 characters of its first input.
    title: String,
}

type ThreadRow = (String, Option<String>, i64, Option<String>, Option<String>, i64, i64);

const SELECT_THREADS: &str = "
    SELECT id, end_user, turns,
           (SELECT id FROM tasks WHERE tenant = th.tenant AND thread_id = th.id ORDER BY turn LIMIT 1) AS first_task_id,
           (SELECT id FROM tasks WHERE tenant = th.tenant AND thread_id = th.id AND turn = turns) AS last_task_id,
           created_at, updated_at
    FROM threads th WHERE tenant = ";

fn thread((id, user, turns, _, last_task_id, created_at, updated_at): ThreadRow) -> Thread {
    Thread { id, user, turns: turns as u32, last_task_id, created_at: Time(created_at), updated_at: Time(updated_at) }
}

/// Marks a task that has had a message under this key. No name in a caller's metadata can hold a tab.
pub(in crate::store) fn steering_label(key: &str) -> String {
    format!("steered\t{key}")
}

/// The name under which a task's exchange key is kept.
pub(in crate::store) const EXCHANGE_LABEL: &str = "exchange\t";

impl TenantStore<'_> {
    /// The latest task that has this key.
    pub async fn task_with_exchange(self, key: &str) -> Result<Option<String>> {
        let filter = TaskFilter { metadata: vec![(EXCHANGE_LABEL.into(), key.into())], ..TaskFilter::default() };
        Ok(self.task_ids(&filter, 1).await?.pop())
    }

    /// The task, among these, that has journalled a message under this key.
    pub async fn steered_task(self, among: TaskFilter, key: &str) -> Result<Option<String>> {
        let filter = TaskFilter { metadata: vec![(steering_label(key), String::new())], ..among };
        Ok(self.task_ids(&filter, 1).await?.pop())
    }

    pub async fn thread(self, id: &str) -> Result<Option<Thread>> {
        let row = on_db!(&self.store.read, |pool| {
            let mut query = QueryBuilder::<Engine>::new(SELECT_THREADS);
            query.push_bind(self.tenant).push(" AND id = ").push_bind(id).build_query_as().fetch_optional(pool).await
        })?;
        Ok(row.map(thread))
    }

    /// Whether one of its tasks is of an agent other than these.
    pub async fn has_other_agents(self, thread_id: &str, agents: &[String]) -> Result<bool> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query(
                sql!("SELECT 1 FROM tasks WHERE tenant = $1 AND thread_id = $2 AND agent NOT IN " strings("$3") " LIMIT 1"),
            );
            select.bind(self.tenant).bind(thread_id).bind(json::text(&agents)).fetch_optional(pool).await?.is_some()
        }))
    }

    /// The most recently used first. With `agents`, only those in which no other has had a task.
    pub async fn threads(
        self,
        user: Option<&str>,
        agents: Option<&[String]>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ThreadSummary>> {
        let rows: Vec<ThreadRow> = on_db!(&self.store.read, |pool| {
            let mut query = QueryBuilder::<Engine>::new(SELECT_THREADS);
            query.push_bind(self.tenant);
            if let Some(user) = user {
                query.push(" AND end_user = ").push_bind(user);
            }
            if let Some(agents) = agents {
                query.push(" AND NOT EXISTS (SELECT 1 FROM tasks WHERE tenant = th.tenant AND thread_id = th.id");
                agents.iter().for_each(|agent| _ = query.push(" AND agent <> ").push_bind(agent));
                query.push(")");
            }
            if let Some(after) = after {
                query.push(" AND (updated_at, id) < (SELECT updated_at, id FROM threads WHERE tenant = ");
                query.push_bind(self.tenant).push(" AND id = ").push_bind(after).push(")");
            }
            query.push(format!(" ORDER BY updated_at DESC, id DESC LIMIT {limit}"));
            query.build_query_as().fetch_all(pool).await
        })?;
        let mut openings =
            self.openings(rows.iter().filter_map(|(_, _, _, first_task_id, ..)| first_task_id.as_ref())).await?;
        let summary = |row: ThreadRow| {
            let Opening { agent, excerpt } =
                row.3.as_ref().and_then(|first| openings.remove(first)).unwrap_or_default();
            ThreadSummary { thread: thread(row), agent, title: excerpt }
        };
        Ok(rows.into_iter().map(summary).collect())
    }

    /// In their order.
    pub async fn unfinished_in_thread(self, thread_id: &str) -> Result<Vec<(String, QueueKey)>> {
        let rows: Vec<(String, String)> = on_db!(&self.store.read, |pool| {
            sqlx::query_as(
                "SELECT id, agent FROM tasks
                 WHERE tenant = $1 AND thread_id = $2 AND status IN ('queued', 'running', 'waiting') ORDER BY turn",
            )
            .bind(self.tenant)
            .bind(thread_id)
            .fetch_all(pool)
            .await
        })?;
        Ok(rows
            .into_iter()
            .map(|(id, agent)| (id, QueueKey { tenant: self.tenant.into(), agent: agent.into() }))
            .collect())
    }

    /// The id and the `seq` of the task before this one, unless it compacted the thread and so changed what is read of it.
    pub async fn uncompacted_before(self, turn: &ThreadTurn) -> Result<Option<(String, i64)>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT id, seq FROM tasks WHERE tenant = $1 AND thread_id = $2 AND turn = $3 AND first_turn IS NULL",
            );
            select.bind(self.tenant).bind(&turn.thread_id).bind(i64::from(turn.number) - 1).fetch_optional(pool).await
        })?)
    }

    /// The journals of the tasks before this one, back to the oldest that the latest compaction left in view.
    /// So a long thread costs no more to go on with than a short one.
    pub async fn earlier_journals(self, turn: &ThreadTurn) -> Result<Vec<Vec<EventRecord>>> {
        let records = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT e.seq, e.at, e.format, e.body FROM tasks t JOIN events e ON e.task_id = t.id
                 WHERE t.tenant = $1 AND t.thread_id = $2 AND t.turn < $3 AND t.turn >= coalesce(
                     (SELECT first_turn FROM tasks WHERE tenant = $1 AND thread_id = $2 AND turn < $3
                      AND first_turn IS NOT NULL ORDER BY turn DESC LIMIT 1), 1)
                 ORDER BY t.turn, e.seq",
            );
            let select = select.bind(self.tenant).bind(&turn.thread_id).bind(i64::from(turn.number));
            decode_all(select.fetch_all(pool).await?)
        })?;
        let mut journals: Vec<Vec<_>> = Vec::new();
        for record in records {
            match journals.last_mut().filter(|_| record.seq > 1) {
                Some(journal) => journal.push(record),
                None => journals.push(vec![record]),
            }
        }
        Ok(journals)
    }
}
