//! Erases ended tasks on request: one, or those of a thread, a batch or a user.

use std::collections::BTreeSet;

use dalsegno_core::{Event, TaskStatus, json};

use crate::store::{
    BATCH_LABEL, QueueKey, Result, StoreError, TaskFilter, TenantStore,
    accounting::usage::{UsageDelta, add_usage},
    journal::queue::id_rows,
    on_db, sql,
    tasks::files::unattached,
};

const TASKS_PER_COMMIT: usize = 256;
/// The tables whose rows belong to one task, and point to nothing that may have to go with them.
const TASK_TABLES: [&str; 13] = [
    "events",
    "push_configs",
    "deliveries",
    "results",
    "inbox",
    "actions",
    "labels",
    "tokens",
    "reservations",
    "secrets",
    "tool_searches",
    "feedback",
    "task_texts",
];

/// The condition that a row of `threads` has no task left.
macro_rules! is_empty {
    () => {
        "NOT EXISTS (SELECT 1 FROM tasks WHERE tenant = threads.tenant AND thread_id = threads.id)"
    };
}
pub(super) use is_empty;

impl TenantStore<'_> {
    /// Removes a task and those that it started. `false`, with nothing removed, if one of them has not ended.
    pub async fn erase(self, task_id: &str) -> Result<bool> {
        let is_erased = self.erase_families(&[task_id.to_owned()]).await?;
        self.store.scrub_erased().await?;
        Ok(is_erased)
    }

    /// `false` if one of its tasks has not ended. The newest go first, so what is left is always a whole thread.
    pub async fn erase_thread(self, thread_id: &str) -> Result<bool> {
        let filter = TaskFilter { thread_id: Some(thread_id.to_owned()), ..TaskFilter::default() };
        let mut is_erased = self.unfinished_in_thread(thread_id).await?.is_empty();
        while is_erased
            && let task_ids = self.task_ids(&filter, TASKS_PER_COMMIT).await?
            && !task_ids.is_empty()
        {
            is_erased = self.erase_families(&task_ids).await?;
        }
        on_db!(&self.store.write, |pool| {
            let delete = sqlx::query(sql!("DELETE FROM threads WHERE tenant = $1 AND id = $2 AND " is_empty));
            delete.bind(self.tenant).bind(thread_id).execute(pool).await.map(drop)
        })?;
        self.store.scrub_erased().await?;
        Ok(is_erased)
    }

    /// Removes a batch with its tasks. `false` if one of those has not ended.
    pub async fn erase_batch(self, id: &str) -> Result<bool> {
        let filter = TaskFilter { metadata: vec![(BATCH_LABEL.into(), id.into())], ..TaskFilter::default() };
        while let task_ids = self.task_ids(&filter, TASKS_PER_COMMIT).await?
            && !task_ids.is_empty()
        {
            if !self.erase_families(&task_ids).await? {
                return Ok(false);
            }
        }
        self.delete_batch(id).await?;
        self.store.scrub_erased().await.map(|()| true)
    }

    /// Removes a user's tasks, threads, secrets, tokens and uploads, and moves their usage to no user.
    ///
    /// `false` if a task has not ended. The newest tasks go first, so what is left is always a whole thread.
    pub async fn erase_user(self, user: &str) -> Result<bool> {
        let filter = TaskFilter { user: Some(user.to_owned()), with_children: true, ..TaskFilter::default() };
        while let task_ids = self.task_ids(&filter, TASKS_PER_COMMIT).await?
            && !task_ids.is_empty()
        {
            if self.delete_tasks(&task_ids, &UsageDelta::default()).await? < task_ids.len() {
                return Ok(false);
            }
        }
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            for delete in [
                sql!("DELETE FROM threads WHERE tenant = $1 AND end_user = $2 AND " is_empty),
                sql!("DELETE FROM files WHERE tenant = $1 AND end_user = $2 AND " unattached),
                "UPDATE files SET end_user = NULL WHERE tenant = $1 AND end_user = $2",
                "DELETE FROM secrets WHERE tenant = $1 AND owner = 'user:' || $2",
                "DELETE FROM user_tokens WHERE tenant = $1 AND end_user = $2",
            ] {
                sqlx::query(delete).bind(self.tenant).bind(user).execute(&mut *transaction).await?;
            }
            let take = sqlx::query_as(
                "DELETE FROM usage WHERE tenant = $1 AND end_user = $2 RETURNING day, agent, model,
                     steps, unpriced_steps, prompt_tokens, completion_tokens, cached_tokens, cost_micros",
            );
            let mut delta = UsageDelta::default();
            for row in take.bind(self.tenant).bind(user).fetch_all(&mut *transaction).await? {
                delta.add_without_user(self.tenant, row);
            }
            let totals = json::text(&Vec::from_iter(delta.rows()));
            sqlx::query(add_usage!()).bind(totals).execute(&mut *transaction).await?;
            transaction.commit().await?;
        });
        self.store.scrub_erased().await?;
        Ok(true)
    }

    /// Erases these tasks with their descendants. Their tokens and cost still count, but no longer under their user.
    async fn erase_families(self, roots: &[String]) -> Result<bool> {
        let family: Vec<(String, String)> = on_db!(&self.store.read, |pool| {
            sqlx::query_as(sql!(
                "WITH RECURSIVE family (member, state) AS (
                     SELECT id, status FROM tasks WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND tenant || '' = $2
                     UNION ALL SELECT id, status FROM family JOIN tasks ON parent_id = member)
                 SELECT member, state FROM family"
            ))
            .bind(id_rows(roots))
            .bind(self.tenant)
            .fetch_all(pool)
            .await
        })?;
        let (task_ids, statuses): (Vec<_>, Vec<_>) = family.into_iter().unzip();
        if TaskStatus::UNFINISHED.iter().any(|unfinished| statuses.contains(&json::name(unfinished))) {
            return Ok(false);
        }
        let mut delta = UsageDelta::default();
        for task_id in &task_ids {
            let journal = match self.journal(task_id).await {
                // It must still go. Its usage stays under its user until that user is erased.
                Err(StoreError::Unreadable(_)) => continue,
                journal => journal?,
            };
            let Some(Event::TaskCreated(spec)) = journal.first().map(|first| &first.event) else { continue };
            let queue = QueueKey { tenant: self.tenant.into(), agent: spec.agent.as_str().into() };
            for record in journal.iter().filter(|record| spec.user.is_some() && record.seq > spec.last_unpaid_seq()) {
                delta.count(&queue, spec.user.as_deref(), record, -1);
                delta.count(&queue, None, record, 1);
            }
        }
        self.delete_tasks(&task_ids, &delta).await?;
        Ok(true)
    }

    /// Deletes those of these tasks that have ended, applies `delta` to the usage, and returns how many went.
    pub(super) async fn delete_tasks(self, task_ids: &[String], delta: &UsageDelta) -> Result<usize> {
        let changes: Vec<_> = delta.rows().collect();
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let rows: Vec<(String, String, Option<String>)> = sqlx::query_as(sql!(
                "DELETE FROM tasks WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND tenant || '' = $2
                 AND status IN ('completed', 'failed', 'cancelled') RETURNING id, tenant, agent_version"
            ))
            .bind(id_rows(task_ids))
            .bind(self.tenant)
            .fetch_all(&mut *transaction)
            .await?;
            let (deleted, versions): (Vec<_>, BTreeSet<_>) =
                rows.into_iter().map(|(id, tenant, version)| (id, (tenant, version))).unzip();
            // A derived agent spec holds what a caller sent, such as its tools' descriptions.
            // The lock comes first, so that the deletion sees any task that was being created with the agent spec.
            for sql in [
                sql!("UPDATE snapshots SET created_at = created_at WHERE agent IS NULL
                      AND (tenant, version) IN (SELECT value ->> 0, value ->> 1 FROM " rows("$1") ")"),
                sql!("DELETE FROM snapshots WHERE agent IS NULL
                      AND (tenant, version) IN (SELECT value ->> 0, value ->> 1 FROM " rows("$1") ") AND NOT EXISTS
                      (SELECT 1 FROM tasks WHERE agent_version = snapshots.version AND tasks.tenant = snapshots.tenant)"),
            ] {
                sqlx::query(sql).bind(json::text(&versions)).execute(&mut *transaction).await?;
            }
            for table in TASK_TABLES {
                let sql = format!("DELETE FROM {table} WHERE task_id IN (SELECT value ->> 0 FROM {})", rows!("$1"));
                sqlx::query(sqlx::AssertSqlSafe(sql)).bind(id_rows(&deleted)).execute(&mut *transaction).await?;
            }
            let detach = sql!("DELETE FROM task_files WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ") RETURNING file_id");
            let file_ids: Vec<String> =
                sqlx::query_scalar(detach).bind(id_rows(&deleted)).fetch_all(&mut *transaction).await?;
            sqlx::query(sql!("DELETE FROM files WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND " unattached))
                .bind(id_rows(&file_ids))
                .execute(&mut *transaction)
                .await?;
            if !deleted.is_empty() && !changes.is_empty() {
                const DROP_EMPTY: &str = sql!(
                    "DELETE FROM usage WHERE steps = 0 AND prompt_tokens + completion_tokens = 0
                     AND (tenant, day) IN (SELECT value -> 0 ->> 0, value -> 0 ->> 1 FROM " rows("$1") ")"
                );
                for sql in [add_usage!(), DROP_EMPTY] {
                    sqlx::query(sql).bind(json::text(&changes)).execute(&mut *transaction).await?;
                }
            }
            transaction.commit().await?;
            Ok(deleted.len())
        })
    }
}
