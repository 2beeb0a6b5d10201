//! Makes the vectors that a user's memories lack, after an outage, a restore or a change of embedder.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use dalsegno_core::json;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{Memories, index::UserIndex};
use crate::store::{Embedding, Job, JobKind, JobOutcome, Result, Store};

/// No further batch is begun after this, so that a waiting search and other users get their turn.
const SLICE: Duration = Duration::from_secs(2);
/// Batches double in size, so that a slow embedder finishes some and a fast one gets few requests.
const FIRST_BATCH: usize = 4;
const MAX_BATCH: usize = 64;
const MAX_PER_SLICE: usize = 2000;

/// The jobs that searches have asked for, until the queue stores them.
#[derive(Default)]
pub struct Requests {
    jobs: Mutex<Vec<Job>>,
    pub wake: Notify,
}

/// The embedder that a job is for.
#[derive(Serialize, Deserialize)]
struct Target {
    embedder: String,
    dimensions: usize,
}

impl Requests {
    pub(super) fn add(&self, UserIndex { tenant, user, .. }: &UserIndex, query: &Embedding) {
        let argument = json::text(&Target { embedder: query.embedder.clone(), dimensions: query.vector.len() });
        let job = Job { argument, ..Job::new(JobKind::Embed, tenant, user) };
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner).push(job);
        self.wake.notify_one();
    }

    pub fn take(&self) -> Vec<Job> {
        std::mem::take(&mut self.jobs.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Memories {
    /// Does one slice of a job. If the embedder fails the job ends, and a later search asks again.
    pub async fn fill(&self, store: &Store, job: &Job) -> Result<()> {
        let shared = self.indexes.of(&job.tenant, &job.subject).await;
        let outcome =
            match (serde_json::from_str(&job.argument), store.of(&job.tenant).memory_head(&job.subject).await?) {
                (Ok(target), Some(head)) => {
                    self.indexes.refresh(store, &shared, head).await?;
                    self.fill_slice(store, &shared, &target).await?
                }
                _ => JobOutcome::Done,
            };
        store.settle_job(job, outcome).await.inspect(|()| shared.filled.notify_waiters())
    }

    async fn fill_slice(&self, store: &Store, shared: &UserIndex, target: &Target) -> Result<JobOutcome> {
        let ids: Vec<_> = shared.lock().await.lacking(&target.embedder).take(MAX_PER_SLICE + 1).cloned().collect();
        let (store, started, mut left, mut size) = (store.of(&shared.tenant), Instant::now(), &ids[..], FIRST_BATCH);
        while !left.is_empty() && started.elapsed() < SLICE {
            let (batch, rest) = left.split_at(size.min(left.len()));
            (left, size) = (rest, MAX_BATCH.min(size * 2));
            let memories = store.memories(&shared.user, batch).await?;
            let texts: Vec<_> = memories.iter().map(|memory| memory.text.as_str()).collect();
            let embeddings = self.embedder.embed(&texts).await.ok();
            // The config may have changed since the job was asked for.
            let is_target =
                |made: &Vec<Option<Embedding>>| made.iter().flatten().all(|it| it.embedder == target.embedder);
            let Some(embeddings) = embeddings.filter(is_target) else { return Ok(JobOutcome::Done) };
            // The embedder took the query, so it refuses this text in particular. Zeros keep it from being sent again.
            let zeros = || Embedding { embedder: target.embedder.clone(), vector: vec![0.0; target.dimensions] };
            let embeddings = embeddings.into_iter().map(|embedding| embedding.unwrap_or_else(zeros));
            store.save_embeddings(&shared.user, &memories.into_iter().zip(embeddings).collect::<Vec<_>>()).await?;
        }
        Ok(if left.is_empty() && ids.len() <= MAX_PER_SLICE { JobOutcome::Done } else { JobOutcome::HasMore })
    }
}
