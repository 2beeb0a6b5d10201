//! Deletes chunks that no document has any more, a few at a time.

use std::time::{Duration, Instant};

use super::{Chunks, ingestion::term_rows};
use crate::store::{Job, JobOutcome, Result, Store, on_db, parse, sql};

const CHUNKS_PER_COMMIT: i64 = 16;
const SLICE: Duration = Duration::from_secs(5);

impl Store {
    /// Deletes chunks while the caller waits. What takes longer than a slice is left to the job.
    pub(super) async fn erase_chunks(&self, runs: &[Chunks]) -> Result<()> {
        for chunks in runs.iter().filter(|chunks| !chunks.is_empty()) {
            self.sweep_slice(chunks).await?;
        }
        self.scrub_erased().await
    }

    pub async fn sweep_chunks(&self, job: &Job) -> Result<()> {
        let (outcome, has_deleted) = self.sweep_slice(&parse(&job.subject)?).await?;
        if has_deleted {
            self.scrub_erased().await?;
        }
        self.settle_job(job, outcome).await
    }

    /// Also says whether it has deleted any.
    async fn sweep_slice(&self, chunks: &Chunks) -> Result<(JobOutcome, bool)> {
        let (started, mut has_deleted) = (Instant::now(), false);
        while started.elapsed() < SLICE {
            let count = self.in_background(self.sweep_batch(chunks)).await?;
            has_deleted |= count > 0;
            if count < CHUNKS_PER_COMMIT {
                return Ok((JobOutcome::Done, has_deleted));
            }
        }
        Ok((JobOutcome::HasMore, has_deleted))
    }

    async fn sweep_batch(&self, chunks: &Chunks) -> Result<i64> {
        let base = chunks.start >> 32;
        on_db!(&self.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            // The base may be gone, and two sweeps must still take turns.
            sqlx::query(LOCK_NAME).bind(format!("sweep {base}")).execute(&mut *transaction).await?;
            sqlx::query("UPDATE knowledge_bases SET chunks = chunks WHERE number = $1")
                .bind(base)
                .execute(&mut *transaction)
                .await?;
            let delete = sqlx::query_as::<_, (i64, String)>(
                "DELETE FROM knowledge_chunks WHERE id IN (
                     SELECT id FROM knowledge_chunks WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $3) RETURNING id, terms",
            );
            let deleted =
                delete.bind(chunks.start).bind(chunks.end).bind(CHUNKS_PER_COMMIT).fetch_all(&mut *transaction).await?;
            let Some(last) = deleted.iter().map(|(id, _)| *id).max() else { return Ok(0) };
            let vectors = sqlx::query("DELETE FROM knowledge_vectors WHERE chunk BETWEEN $1 AND $2");
            vectors.bind(chunks.start).bind(last).execute(&mut *transaction).await?;
            let terms = term_rows(deleted.iter().map(|(_, terms)| &**terms));
            for statement in [
                sql!(
                    "INSERT INTO knowledge_terms (base, term, chunks)
                     SELECT $1, value ->> 0, CAST(value ->> 1 AS BIGINT) FROM " rows("$2") " WHERE true
                     ON CONFLICT (base, term) DO UPDATE SET chunks = knowledge_terms.chunks - excluded.chunks"
                ),
                sql!("DELETE FROM knowledge_terms WHERE base = $1 AND term IN (SELECT value ->> 0 FROM " rows("$2") ") AND chunks <= 0"),
            ] {
                sqlx::query(statement).bind(base).bind(&terms).execute(&mut *transaction).await?;
            }
            let count = sqlx::query("UPDATE knowledge_bases SET chunks = chunks - $2 WHERE number = $1");
            count.bind(base).bind(deleted.len() as i64).execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(deleted.len() as i64)
        })
    }
}
