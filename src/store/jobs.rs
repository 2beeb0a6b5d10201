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
    /// Each claim raises it, which fences off a node whose lease has ended.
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

/// The statement that adds a job, unless its subject has one of that kind already.
macro_rules! insert_job {
    ($job:expr, $delay:expr) => {
        sqlx::query($crate::store::sql!(
            "INSERT INTO jobs (tenant, kind, subject, argument, due_at) VALUES ($1, $2, $3, $4, " now " + $5)
             ON CONFLICT DO NOTHING"
        ))
        .bind(&$job.tenant)
        .bind(dalsegno_core::json::name(&$job.kind))
        .bind(&$job.subject)
        .bind(&$job.argument)
        .bind($delay.as_millis() as i64)
    };
}
pub(super) use insert_job;

/// The statement that deletes a job, even if a node has claimed it.
macro_rules! delete_job {
    ($job:expr) => {
        sqlx::query("DELETE FROM jobs WHERE tenant = $1 AND kind = $2 AND subject = $3")
            .bind(&$job.tenant)
            .bind(dalsegno_core::json::name(&$job.kind))
            .bind(&$job.subject)
    };
}
pub(super) use delete_job;

impl Store {
    /// Does nothing if the subject has such a job already.
    pub async fn add_job(&self, job: &Job, delay: Duration) -> Result<()> {
        Ok(on_db!(&self.write, |pool| insert_job!(job, delay).execute(pool).await.map(drop))?)
    }

    /// How long until the next job of this kind is due, if there is one.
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

    /// Ends a claim. It does nothing if another node has claimed the job since.
    pub async fn settle_job(&self, job: &Job, outcome: JobOutcome) -> Result<()> {
        let delay = match outcome {
            JobOutcome::Done => None,
            JobOutcome::HasMore => Some(Duration::ZERO),
            JobOutcome::Later(delay) => Some(delay),
        };
        Ok(on_db!(&self.write, |pool| {
            const DELETE: &str = "DELETE FROM jobs WHERE tenant = $1 AND kind = $2 AND subject = $3 AND attempts = $4";
            const POSTPONE: &str = sql!(
                "UPDATE jobs SET due_at = " now " + $5 WHERE tenant = $1 AND kind = $2 AND subject = $3 AND attempts = $4"
            );
            let mut statement = sqlx::query(if delay.is_some() { POSTPONE } else { DELETE });
            statement = statement.bind(&job.tenant).bind(json::name(&job.kind)).bind(&job.subject).bind(job.attempts);
            if let Some(delay) = delay {
                statement = statement.bind(delay.as_millis() as i64);
            }
            statement.execute(pool).await.map(drop)
        })?)
    }
}
