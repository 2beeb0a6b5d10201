//! Background work that has no table of its own. A claim is a lease: the job falls due again if nothing is heard of it.

use std::time::Duration;

use dalsegno_core::json;
use serde::Serialize;

use super::{Result, Store, on_db, sql, time_until};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// Starts a batch's rows as others end.
    Batch,
    /// Makes the vectors that a user's memories lack.
    Embed,
    /// Keeps a tenant's tasks searchable.
    Index,
    /// Checks a task's answer.
    Review,
    /// Watches an agent's rollout.
    Rollout,
    /// Removes what an erasure has left in the files.
    Scrub,
    /// Deletes a run of chunks that no document has any more.
    Sweep,
}

pub struct Job {
    pub kind: JobKind,
    pub tenant: String,
    /// What it is about. A tenant has one job of a kind for each.
    pub subject: String,
    pub argument: String,
    /// It fences off a node whose lease has ended.
    pub attempts: i64,
}

pub enum JobOutcome {
    Done,
    /// It goes to the back of the queue.
    HasMore,
    /// It is due again after this long.
    Later(Duration),
}

impl Job {
    pub fn new(kind: JobKind, tenant: &str, subject: &str) -> Self {
        Self { kind, tenant: tenant.into(), subject: subject.into(), argument: String::new(), attempts: 0 }
    }
}

impl Store {
    /// Does nothing if the subject has such a job already.
    pub async fn add_job(&self, job: &Job, delay: Duration) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let insert = sqlx::query(sql!(
                "INSERT INTO jobs (tenant, kind, subject, argument, due_at) VALUES ($1, $2, $3, $4, " now " + $5)
                 ON CONFLICT DO NOTHING"
            ));
            let insert = insert.bind(&job.tenant).bind(json::name(&job.kind)).bind(&job.subject).bind(&job.argument);
            insert.bind(delay.as_millis() as i64).execute(pool).await.map(drop)
        })?)
    }

    /// Whoever has it.
    pub(super) async fn delete_job(&self, job: &Job) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let delete = sqlx::query("DELETE FROM jobs WHERE tenant = $1 AND kind = $2 AND subject = $3");
            delete.bind(&job.tenant).bind(json::name(&job.kind)).bind(&job.subject).execute(pool).await.map(drop)
        })?)
    }

    /// How long until the next is due, if there is one.
    pub async fn next_job(&self, kind: JobKind) -> Result<Option<Duration>> {
        let due_in: Option<i64> = on_db!(&self.read, |pool| {
            let select = sql!("SELECT min(due_at) - " now " FROM jobs WHERE kind = $1");
            sqlx::query_scalar(select).bind(json::name(&kind)).fetch_one(pool).await
        })?;
        Ok(due_in.map(time_until))
    }

    pub async fn claim_jobs(&self, kind: JobKind, limit: usize, lease: Duration) -> Result<Vec<Job>> {
        let rows: Vec<(String, String, String, i64)> = on_db!(&self.write, |pool| {
            // Asking again whether it is due leaves alone what another node has just taken.
            let claim = sqlx::query_as(sql!(
                "UPDATE jobs SET attempts = attempts + 1, due_at = " now " + $3
                 WHERE kind = $1 AND due_at + 0 <= " now " AND (tenant, subject) IN (
                     SELECT tenant, subject FROM jobs WHERE kind = $1 AND due_at <= " now " ORDER BY due_at LIMIT $2)
                 RETURNING tenant, subject, argument, attempts"
            ));
            claim.bind(json::name(&kind)).bind(limit as i64).bind(lease.as_millis() as i64).fetch_all(pool).await
        })?;
        let job = |(tenant, subject, argument, attempts)| Job { kind, tenant, subject, argument, attempts };
        Ok(rows.into_iter().map(job).collect())
    }

    pub async fn settle_job(&self, job: &Job, outcome: JobOutcome) -> Result<()> {
        let delay = if let JobOutcome::Later(delay) = outcome { delay } else { Duration::ZERO };
        Ok(on_db!(&self.write, |pool| {
            let statement = match outcome {
                JobOutcome::Done => {
                    sqlx::query("DELETE FROM jobs WHERE tenant = $1 AND kind = $2 AND subject = $3 AND attempts = $4")
                }
                JobOutcome::HasMore | JobOutcome::Later(_) => sqlx::query(sql!(
                    "UPDATE jobs SET due_at = " now " + $5 WHERE tenant = $1 AND kind = $2 AND subject = $3 AND attempts = $4"
                )),
            };
            let statement =
                statement.bind(&job.tenant).bind(json::name(&job.kind)).bind(&job.subject).bind(job.attempts);
            let statement =
                if matches!(outcome, JobOutcome::Done) { statement } else { statement.bind(delay.as_millis() as i64) };
            statement.execute(pool).await.map(drop)
        })?)
    }
}
