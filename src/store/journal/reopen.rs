//! Opening a task again that has failed.

use dalsegno_core::{EventRecord, json};

use super::FORMAT;
use crate::store::{INDEXED_LABEL, Result, TenantStore, on_db, sql};

impl TenantStore<'_> {
    /// Adds `record` after the task's ending, and queues the task. `false` if it or its thread has moved on.
    ///
    /// In a thread it takes the next turn, so that of it and a new task that race, only one gets through.
    pub async fn reopen(self, task_id: &str, record: &EventRecord) -> Result<bool> {
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let reopen = sqlx::query_as::<_, (Option<String>, Option<i64>)>(sql!(
                "UPDATE tasks SET status = 'queued', seq = $3, updated_at = $4, due_at = " now ", turn = turn + 1
                 WHERE id = $1 AND tenant = $2 AND status || '' = 'failed' AND seq = $3 - 1 AND NOT EXISTS (
                     SELECT 1 FROM tasks later
                     WHERE later.tenant = $2 AND later.thread_id = tasks.thread_id AND later.turn > tasks.turn)
                 RETURNING thread_id, turn"
            ));
            let reopen = reopen.bind(task_id).bind(self.tenant).bind(record.seq).bind(record.at.0);
            let (thread_id, turn) = match reopen.fetch_optional(&mut *transaction).await {
                Ok(Some(place)) => place,
                Ok(None) => return Ok(false),
                Err(sqlx::Error::Database(refusal)) if refusal.is_unique_violation() => return Ok(false),
                Err(error) => return Err(error.into()),
            };
            let stale = sqlx::query("UPDATE labels SET value = 'open' WHERE task_id = $1 AND name = $2");
            stale.bind(task_id).bind(INDEXED_LABEL).execute(&mut *transaction).await?;
            let thread = sqlx::query("UPDATE threads SET turns = $3, updated_at = $4 WHERE tenant = $1 AND id = $2");
            thread.bind(self.tenant).bind(thread_id).bind(turn).bind(record.at.0).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO events (task_id, tenant, seq, at, format, body) VALUES ($1, $2, $3, $4, $5, $6)")
                .bind(task_id)
                .bind(self.tenant)
                .bind(record.seq)
                .bind(record.at.0)
                .bind(FORMAT)
                .bind(json::text(&record.event))
                .execute(&mut *transaction)
                .await?;
            transaction.commit().await?;
            Ok(true)
        })
    }
}
