//! Removes the bytes that deleted rows leave in SQLite's files. On PostgreSQL they go with the next vacuum.

use std::time::Duration;

use dalsegno_core::Time;
use tokio::time::Instant;

use crate::{
    clock,
    store::{Job, JobKind, JobOutcome, Pool, Result, Store, engines::sqlite},
};

/// Every write waits for a rewrite, so a larger file is left to its operator.
const MAX_REWRITE_MIB: u64 = 128;
const SHORTEST_PERIOD_SECONDS: u64 = 2;
/// It leaves time for an erasure that read the clock just before its period ended.
const AFTER_PERIOD: Duration = Duration::from_secs(1);

/// A job's argument.
const REWRITE_FILE: &str = "file";
const EMPTY_LOG: &str = "log";

/// An attempt to empty the write-ahead log.
#[derive(Clone, Copy)]
pub(in crate::store) struct LogCut {
    began: Instant,
    is_empty: bool,
}

impl Store {
    /// Scrubs the log now and the file soon, as an erasure on request calls for. When SQLite moves a row between
    /// pages it can leave a copy that no delete overwrites, and only a rewrite of the file removes that.
    pub(in crate::store) async fn scrub_erased(&self) -> Result<()> {
        let Pool::Sqlite(pool) = &self.write.pool else { return Ok(()) };
        let mib = sqlite::file_mib(pool).await?;
        if mib <= MAX_REWRITE_MIB {
            // With a second for each MiB, rewrites take the same small share of the time whatever the size.
            self.scrub_later(REWRITE_FILE, mib.next_power_of_two()).await?;
        }
        self.scrub_log().await
    }

    /// Empties the write-ahead log, now or as soon as no reader holds it.
    pub(in crate::store) async fn scrub_log(&self) -> Result<()> {
        if !self.empty_log().await? {
            tracing::warn!("a reader holds the write-ahead log, so erased rows are still in it");
            self.scrub_later(EMPTY_LOG, SHORTEST_PERIOD_SECONDS).await?;
        }
        Ok(())
    }

    /// `false` if a reader is in the way. Callers that wait together share one cut.
    pub(in crate::store) async fn empty_log(&self) -> Result<bool> {
        let Pool::Sqlite(pool) = &self.write.pool else { return Ok(true) };
        let asked = Instant::now();
        let mut last = self.last_log_cut.lock().await;
        if let Some(cut) = last.filter(|cut| cut.began > asked) {
            return Ok(cut.is_empty);
        }
        let cut = self.pacer.run(async {
            let _turn = self.write.turn().await?;
            Result::<_>::Ok(LogCut { began: Instant::now(), is_empty: sqlite::empty_log(pool).await? })
        });
        Ok(last.insert(cut.await?).is_empty)
    }

    /// All the erasures of one period share a job, which begins only once that period is over.
    async fn scrub_later(&self, what: &str, period_seconds: u64) -> Result<()> {
        let (now, period_ms) = (clock::now(), period_seconds.max(SHORTEST_PERIOD_SECONDS) as i64 * 1000);
        let end = Time((now.0 / period_ms + 1) * period_ms);
        let job = Job { argument: what.into(), ..Job::new(JobKind::Scrub, "", &format!("{what} {}", end.0)) };
        self.add_job(&job, end.since(now) + AFTER_PERIOD).await?;
        self.scrub_added.notify_one();
        Ok(())
    }

    pub async fn scrub(&self, job: &Job) -> Result<()> {
        if let Pool::Sqlite(pool) = &self.write.pool
            && job.argument == REWRITE_FILE
        {
            sqlx::raw_sql("VACUUM").execute(pool).await?;
        }
        self.scrub_log().await?;
        self.settle_job(job, JobOutcome::Done).await
    }
}
