//! Finding tasks that are due, and becoming their owner.

use std::{fmt, sync::Arc, time::Duration};

use dalsegno_core::json;

use crate::store::{Result, Store, on_db, sql, time_until};

/// For the database to recover, and for a node to notice its dead connections and make new ones.
const TIME_TO_RECONNECT_MS: i64 = 15_000;

/// Any task can be caught in a crash or two. Further ones count only if the task's own worker says so beforehand.
pub const SUSPECT_AFTER_CRASHES: i64 = 2;

/// The tasks of one agent of one tenant. Workers are shared fairly between queues.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QueueKey {
    pub tenant: Arc<str>,
    pub agent: Arc<str>,
}

impl fmt::Display for QueueKey {
    /// The `lane` column. No name holds a slash.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.agent)
    }
}

/// The right to write a task's journal. It is void once the task's epoch has moved on.
#[derive(Clone, Debug)]
pub struct Lease {
    pub task_id: Arc<str>,
    pub queue: QueueKey,
    pub epoch: i64,
    /// How many workers have died with the task since its last commit.
    pub crashes: i64,
}

impl Lease {
    /// The lease that comes with creating a task.
    pub fn first(task_id: Arc<str>, queue: QueueKey) -> Self {
        Self { task_id, queue, epoch: 1, crashes: 0 }
    }
}

type LeaseRow = (String, String, String, i64, i64);

fn lease((task_id, tenant, agent, epoch, crashes): LeaseRow) -> Lease {
    Lease { task_id: task_id.into(), queue: QueueKey { tenant: tenant.into(), agent: agent.into() }, epoch, crashes }
}

impl Store {
    /// Each queue that has a task to come, and how long until its first is due.
    ///
    /// It hops from queue to queue along the index, so a long queue costs no more than a short one.
    pub async fn queues(&self) -> Result<Vec<(QueueKey, Duration)>> {
        let rows: Vec<(String, i64)> = on_db!(&self.read, |pool| {
            sqlx::query_as(sql!(
                "WITH RECURSIVE lanes (name) AS (
                     SELECT min(lane) FROM tasks WHERE due_at IS NOT NULL
                     UNION ALL
                     SELECT (SELECT min(lane) FROM tasks WHERE due_at IS NOT NULL AND lane > name)
                     FROM lanes WHERE name IS NOT NULL)
                 SELECT name, (SELECT min(due_at) FROM tasks WHERE due_at IS NOT NULL AND lane = name) - " now "
                 FROM lanes WHERE name IS NOT NULL"
            ))
            .fetch_all(pool)
            .await
        })?;
        let queue = |(name, due_in): (String, i64)| {
            let (tenant, agent) = name.split_once('/')?;
            let due_in = time_until(due_in);
            Some((QueueKey { tenant: tenant.into(), agent: agent.into() }, due_in))
        };
        Ok(rows.into_iter().filter_map(queue).collect())
    }

    pub async fn queue_length(&self, queue: &QueueKey) -> Result<usize> {
        let length: i64 = on_db!(&self.read, |pool| {
            sqlx::query_scalar(sql!("SELECT count(*) FROM tasks WHERE lane = $1 AND due_at <= " now))
                .bind(queue.to_string())
                .fetch_one(pool)
                .await
        })?;
        Ok(length as usize)
    }

    /// Takes up to `limit` of a queue's due tasks, oldest first.
    pub async fn claim_due(&self, queue: &QueueKey, limit: usize) -> Result<Vec<Lease>> {
        let task_ids: Vec<String> = on_db!(&self.write, |pool| {
            sqlx::query_scalar(DELIVER).bind(queue.to_string()).bind(limit as i64).fetch_all(pool).await
        })?;
        self.claim(&task_ids).await
    }

    /// Takes those of these tasks that are due. Raising the epoch voids any earlier lease.
    ///
    /// Nobody could renew a lease while the database was down, so after a restart each gets one more term.
    pub async fn claim(&self, task_ids: &[String]) -> Result<Vec<Lease>> {
        if task_ids.is_empty() {
            return Ok(Vec::new());
        }
        let rows: Vec<LeaseRow> = on_db!(&self.write, |pool| {
            sqlx::query_as(sql!(
                "UPDATE tasks SET status = 'running', epoch = epoch + 1, due_at = " now " + $2, awaits = NULL,
                        crashes = CASE WHEN status = 'running' AND crashes < $4 THEN crashes + 1 ELSE crashes END
                 WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND due_at + 0 <= " now "
                   AND (status <> 'running' OR " uptime " > $2 + $3)
                 RETURNING id, tenant, agent, epoch, crashes"
            ))
            .bind(id_rows(task_ids))
            .bind(self.lease_ms())
            .bind(TIME_TO_RECONNECT_MS)
            .bind(SUSPECT_AFTER_CRASHES)
            .fetch_all(pool)
            .await
        })?;
        Ok(rows.into_iter().map(lease).collect())
    }

    /// Extends the leases, given as id and epoch, that are getting short. Returns those of the tasks
    /// that have a later epoch or an unread signal, each with its epoch.
    pub async fn renew(&self, held: &[(Arc<str>, i64)]) -> Result<Vec<(String, i64)>> {
        let held = json::text(&held);
        Ok(on_db!(&self.heartbeat, |pool| {
            // A locked row is being appended to, which renews it as well.
            sqlx::query(sql!(
                "UPDATE tasks SET due_at = " now " + $2 WHERE id IN (
                     SELECT id FROM " rows("$1") " JOIN tasks ON id = value ->> 0 AND epoch = CAST(value ->> 1 AS BIGINT)
                     WHERE status || '' = 'running' AND due_at + 0 < " now " + $2 * 3 / 4 " skip_locked ")"
            ))
            .bind(&held)
            .bind(self.lease_ms())
            .execute(pool)
            .await?;
            sqlx::query_as(sql!(
                "SELECT id, epoch FROM " rows("$1") " JOIN tasks ON id = value ->> 0
                 WHERE epoch > CAST(value ->> 1 AS BIGINT) OR EXISTS (SELECT 1 FROM inbox WHERE task_id = id)"
            ))
            .bind(&held)
            .fetch_all(pool)
            .await
        })?)
    }

    pub async fn set_crashes(&self, lease: &Lease, crashes: i64) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let update = sqlx::query("UPDATE tasks SET crashes = $3 WHERE id = $1 AND epoch = $2");
            update.bind(&*lease.task_id).bind(lease.epoch).bind(crashes).execute(pool).await.map(drop)
        })?)
    }

    /// Gives back a task that its worker could not run.
    pub async fn abandon(&self, lease: &Lease, retry_in: Duration) -> Result<()> {
        on_db!(&self.write, |pool| {
            sqlx::query(sql!(
                "UPDATE tasks SET status = 'queued', due_at = " now " + $3
                 WHERE id = $1 AND epoch = $2 AND status = 'running'"
            ))
            .bind(&*lease.task_id)
            .bind(lease.epoch)
            .bind(retry_in.as_millis() as i64)
            .execute(pool)
            .await
            .map(drop)
        })?;
        Ok(())
    }
}

/// Ids as one-column rows, in the order in which every transaction locks them.
pub(in crate::store) fn id_rows(task_ids: &[String]) -> String {
    let mut rows: Vec<_> = task_ids.iter().map(|id| [id]).collect();
    rows.sort_unstable();
    json::text(&rows)
}
