//! Erases the tasks that are older than the retention period, in commits that keep no other write waiting for long.

use dalsegno_core::Time;

use super::erase::is_empty;
use crate::store::{BATCH_LABEL, Result, Store, accounting::usage::UsageDelta, on_db, sql, tasks::filter::first_id_at};

const TASKS_PER_QUERY: i64 = 256;
/// SQLite overwrites what it deletes, and every other write waits meanwhile.
const BYTES_PER_COMMIT: i64 = 2 << 20;

impl Store {
    /// Removes tasks that ended before `cutoff`, and returns how many. A thread's stay until all of them have, and a
    /// batch's as long as it does.
    pub async fn erase_older_than(&self, cutoff: Time) -> Result<usize> {
        self.delete_batches_ended_before(cutoff).await?;
        // Each group goes on from the last, or it would pass over all the unfinished tasks again.
        let (mut erased, mut after) = (0, String::new());
        loop {
            let mut tasks: Vec<ExpiredTask> = on_db!(&self.read, |pool| {
                sqlx::query_as(
                    "SELECT tenant, id, coalesce((SELECT sum(octet_length(body)) FROM events WHERE task_id = t.id), 0)
                          + coalesce((SELECT sum(octet_length(body)) FROM results WHERE task_id = t.id), 0) AS bytes
                     FROM tasks t WHERE id > $4 AND id < $1 AND updated_at < $2
                     AND status IN ('completed', 'failed', 'cancelled')
                     AND NOT EXISTS (SELECT 1 FROM threads WHERE tenant = t.tenant AND id = t.thread_id AND updated_at >= $2)
                     AND NOT EXISTS (SELECT 1 FROM tasks WHERE tenant = t.tenant AND thread_id = t.thread_id
                                     AND status IN ('queued', 'running', 'waiting'))
                     AND NOT EXISTS (SELECT 1 FROM labels JOIN batches ON batches.id = value WHERE task_id = t.id AND name = $5)
                     ORDER BY id LIMIT $3",
                )
                .bind(first_id_at(cutoff))
                .bind(cutoff.0)
                .bind(TASKS_PER_QUERY)
                .bind(&after)
                .bind(BATCH_LABEL)
                .fetch_all(pool)
                .await
            })?;
            let Some(last) = tasks.last() else { break };
            after.clone_from(&last.id);
            tasks.sort_unstable();
            for group in groups(&tasks) {
                let task_ids: Vec<_> = group.iter().map(|task| task.id.clone()).collect();
                let (bytes, unchanged) = (group.iter().map(|task| task.bytes as usize).sum(), UsageDelta::default());
                erased += self.paced(bytes, self.of(&group[0].tenant).delete_tasks(&task_ids, &unchanged)).await?;
            }
        }
        if erased > 0 {
            const DROP_THREADS: &str = sql!("DELETE FROM threads WHERE updated_at < $1 AND " is_empty);
            on_db!(&self.write, |pool| sqlx::query(DROP_THREADS).bind(cutoff.0).execute(pool).await.map(drop))?;
            self.scrub_log().await?;
        }
        Ok(erased)
    }
}

#[derive(sqlx::FromRow, PartialEq, Eq, PartialOrd, Ord)]
struct ExpiredTask {
    tenant: String,
    id: String,
    bytes: i64,
}

/// The tasks that go in one commit: of one tenant, and either small together or a single one.
fn groups(tasks: &[ExpiredTask]) -> impl Iterator<Item = &[ExpiredTask]> {
    let mut earlier_bytes = 0;
    tasks.chunk_by(move |last, next| {
        earlier_bytes += last.bytes;
        let fits = last.tenant == next.tenant && earlier_bytes + next.bytes <= BYTES_PER_COMMIT;
        if !fits {
            earlier_bytes = 0;
        }
        fits
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_takes_one_tenants_small_tasks_or_a_single_large_one() {
        let tasks = [("a", 1), ("a", 1000), ("a", 1100), ("a", 4000), ("a", 1), ("b", 1), ("b", 1)];
        let tasks =
            tasks.map(|(tenant, kib)| ExpiredTask { tenant: tenant.into(), id: String::new(), bytes: kib << 10 });
        assert_eq!(Vec::from_iter(groups(&tasks).map(<[_]>::len)), [2, 1, 1, 1, 2]);
    }
}
