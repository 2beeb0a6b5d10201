//! Batches. Every change locks the batch's own row, so its counts always match its rows, whichever nodes feed it.

mod rows;
mod state;
mod view;

use std::time::Duration;

use dalsegno_core::{TaskSpec, Time, json};
use serde::{Deserialize, Serialize};

pub use self::{
    rows::{OpenRow, ResultRow},
    state::{BatchState, BatchStatus, RowEnd},
    view::BatchView,
};
use super::{
    Job, JobKind, Result, Store, TenantStore,
    jobs::{delete_job, insert_job},
    on_db, parse, sql,
    webhooks::deliveries::{Notice, add_notice},
};
use crate::clock;

/// After this, rows that no batch has are taken for what a crash has left, and the job under their id deletes them.
const ORPHAN_ROWS_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Batch {
    pub id: String,
    pub definition: BatchDefinition,
    pub state: BatchState,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BatchDefinition {
    /// What its tasks share, which is all but the input. The version is the one that was current when it was made.
    pub task: TaskSpec,
    pub webhook: Option<String>,
    pub columns: Vec<String>,
    pub notes: Vec<String>,
    pub created_at: Time,
}

/// What a change does to a batch's rows.
#[derive(Default)]
pub struct RowChanges<'a> {
    pub ends: &'a [RowEnd],
    pub queues_failed: bool,
    pub starts: bool,
}

type Row = (String, String, String);

fn batch((id, definition, state): Row) -> Result<Batch> {
    Ok(Batch { id, definition: parse(&definition)?, state: parse(&state)? })
}

impl TenantStore<'_> {
    pub async fn batch(self, id: &str) -> Result<Option<Batch>> {
        let row = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as("SELECT id, definition, state FROM batches WHERE tenant = $1 AND id = $2");
            select.bind(self.tenant).bind(id).fetch_optional(pool).await
        })?;
        row.map(batch).transpose()
    }

    /// Newest first.
    pub async fn batches(self, user: Option<&str>, after: Option<&str>, limit: usize) -> Result<Vec<Batch>> {
        let rows = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT id, definition, state FROM batches WHERE tenant = $1 AND id < $2
                 AND (CAST($3 AS TEXT) IS NULL OR end_user = $3) ORDER BY id DESC LIMIT $4",
            );
            select.bind(self.tenant).bind(after.unwrap_or("~")).bind(user).bind(limit as i64).fetch_all(pool).await
        })?;
        rows.into_iter().map(batch).collect()
    }

    /// The batch's id, and the hash of the request that made it.
    pub async fn batch_by_idempotency_key(self, key: &str) -> Result<Option<(String, String)>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = "SELECT id, request_hash FROM batches WHERE tenant = $1 AND idempotency_key = $2";
            sqlx::query_as(select).bind(self.tenant).bind(key).fetch_optional(pool).await
        })?)
    }

    pub async fn running_batches(self) -> Result<i64> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = "SELECT count(*) FROM batches WHERE tenant = $1 AND status = 'running'";
            sqlx::query_scalar(select).bind(self.tenant).fetch_one(pool).await
        })?)
    }

    /// Its rows must be there already. `false` if the idempotency key is taken.
    pub async fn add_batch(
        self,
        Batch { id, definition, state }: &Batch,
        idempotency: Option<&(String, String)>,
    ) -> Result<bool> {
        let (key, hash) = idempotency.cloned().unzip();
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let insert = sqlx::query(
                "INSERT INTO batches (id, tenant, end_user, definition, status, state, idempotency_key, request_hash, updated_at)
                 VALUES ($1, $2, $3, $4, 'running', $5, $6, $7, $8) ON CONFLICT DO NOTHING",
            );
            let insert = insert.bind(id).bind(self.tenant).bind(&definition.task.user).bind(json::text(definition));
            let insert = insert.bind(json::text(state)).bind(key).bind(hash).bind(state.updated_at.0);
            let is_added = insert.execute(&mut *transaction).await?.rows_affected() == 1;
            let job =
                sqlx::query(sql!("UPDATE jobs SET due_at = " now " WHERE tenant = $1 AND kind = $2 AND subject = $3"));
            job.bind(self.tenant).bind(json::name(&JobKind::Batch)).bind(id).execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(is_added)
        })
    }

    /// Applies `change` and the rows' changes together, with the job and the webhook's notice that they call for.
    pub async fn change_batch(
        self,
        id: &str,
        rows: RowChanges<'_>,
        change: impl FnOnce(&mut BatchState),
    ) -> Result<Option<Batch>> {
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let lock = sqlx::query_as(
                "UPDATE batches SET status = status WHERE tenant = $1 AND id = $2 RETURNING id, definition, state",
            );
            let Some(row) = lock.bind(self.tenant).bind(id).fetch_optional(&mut *transaction).await? else {
                return Ok(None);
            };
            let mut batch = batch(row)?;
            let (state, now) = (&mut batch.state, clock::now());
            let status_before = state.status;
            state.pass_time(now);
            if !rows.ends.is_empty() {
                let end = sqlx::query_scalar(rows::end_rows!()).bind(id).bind(rows::end_values(rows.ends));
                let ended: Vec<i64> = end.fetch_all(&mut *transaction).await?;
                rows.ends.iter().filter(|end| ended.contains(&end.position)).for_each(|end| state.count(end));
            }
            if rows.queues_failed && state.status != BatchStatus::Cancelled {
                let queue = sqlx::query(
                    "UPDATE batch_rows SET stage = 'queued', error = NULL WHERE batch_id = $1 AND stage = 'failed'",
                );
                queue.bind(id).execute(&mut *transaction).await?;
                state.failed = 0;
            }
            change(state);
            if let room @ 1.. = state.settle()
                && rows.starts
            {
                let start = sqlx::query(
                    "UPDATE batch_rows SET stage = 'started', attempts = attempts + 1 WHERE batch_id = $1 AND position IN (
                         SELECT position FROM batch_rows WHERE batch_id = $1 AND stage = 'queued' ORDER BY position LIMIT $2)",
                );
                state.open += start.bind(id).bind(room as i64).execute(&mut *transaction).await?.rows_affected();
            }
            let is_news = state.status != status_before && (state.has_ended() || state.pause.is_some());
            state.notices += u64::from(is_news);

            let update = sqlx::query("UPDATE batches SET status = $2, state = $3, updated_at = $4 WHERE id = $1");
            update
                .bind(id)
                .bind(json::name(&state.status))
                .bind(json::text(state))
                .bind(now.0)
                .execute(&mut *transaction)
                .await?;
            let job = Job::new(JobKind::Batch, self.tenant, id);
            let statement = if state.is_at_rest() { delete_job!(job) } else { insert_job!(job, Duration::ZERO) };
            statement.execute(&mut *transaction).await?;
            if is_news {
                let (kind, number) = (format!("batch.{}", json::name(&batch.state.status)), batch.state.notices as i64);
                let notice = Notice { subject: id, number, kind, webhook: batch.definition.webhook.clone() };
                let add = sqlx::query(add_notice!());
                add.bind(notice.rows(self, &batch.view())).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
            Ok(Some(batch))
        })
    }

    /// Deletes a batch but not its tasks. If the server stops before its rows are gone, its job deletes them.
    pub async fn delete_batch(self, id: &str) -> Result<()> {
        let job = Job::new(JobKind::Batch, self.tenant, id);
        on_db!(&self.store.write, |pool| {
            // A batch at rest must never have a job, since nothing would end it.
            let mut transaction = pool.begin_with(BEGIN).await?;
            for delete in [
                "DELETE FROM batches WHERE tenant = $1 AND id = $2",
                "DELETE FROM deliveries WHERE tenant = $1 AND task_id = $2",
            ] {
                sqlx::query(delete).bind(self.tenant).bind(id).execute(&mut *transaction).await?;
            }
            insert_job!(job, ORPHAN_ROWS_LIFETIME).execute(&mut *transaction).await?;
            transaction.commit().await?;
        });
        self.delete_rows(id).await
    }
}

impl Store {
    /// Deletes those that ended before `cutoff`, after which their tasks may go.
    pub async fn delete_batches_ended_before(&self, cutoff: Time) -> Result<()> {
        let ended: Vec<(String, String)> = on_db!(&self.read, |pool| {
            let select =
                "SELECT tenant, id FROM batches WHERE status IN ('completed', 'cancelled') AND updated_at < $1";
            sqlx::query_as(select).bind(cutoff.0).fetch_all(pool).await
        })?;
        for (tenant, id) in ended {
            self.of(&tenant).delete_batch(&id).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Pool, Purpose};

    #[tokio::test]
    async fn a_deletion_that_fails_leaves_no_job_behind() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/test.db", folder.path().display());
        let store = Store::open(&url, Purpose::RunTasks, Duration::ZERO).await.unwrap();
        let Pool::Sqlite(pool) = &store.write.pool else { panic!("it is not SQLite") };
        let setup = "INSERT INTO batches (id, tenant, definition, status, state, updated_at)
                     VALUES ('ended', 'tenant', '{}', 'completed', '{}', 0);
                     CREATE TRIGGER refusal BEFORE DELETE ON batches BEGIN SELECT RAISE(ABORT, 'refused'); END";
        sqlx::raw_sql(setup).execute(pool).await.unwrap();

        assert!(store.of("tenant").delete_batch("ended").await.is_err());
        assert_eq!(store.next_job(JobKind::Batch).await.unwrap(), None);
    }
}
