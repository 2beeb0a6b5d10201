//! The queue of users whose memories lack vectors.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;

use super::runner::JobQueue;
use crate::{
    cost::Meter,
    runtime::Runtime,
    store::{Job, JobKind, Result},
};

/// It outlasts a slice whose last batch takes as long as the embedder allows.
const LEASE: Duration = Duration::from_secs(30);

pub struct EmbeddingQueue;

impl JobQueue for EmbeddingQueue {
    type Job = Job;
    const NAME: &str = "embedding";
    const MAX_AT_ONCE: usize = 8;

    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify {
        &runtime.settings.memories.fill_requests.wake
    }

    async fn due_in(&self, runtime: &Runtime) -> Result<Option<Duration>> {
        for job in runtime.settings.memories.fill_requests.take() {
            runtime.store.add_job(&job, Duration::ZERO).await?;
        }
        runtime.store.next_job(JobKind::Embed).await
    }

    async fn claim(&self, runtime: &Runtime, limit: usize) -> Result<Vec<Job>> {
        runtime.store.claim_jobs(JobKind::Embed, limit, LEASE).await
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        Meter::of(job.tenant.as_str().into()).run(runtime.settings.memories.fill(&runtime.store, &job)).await
    }
}
