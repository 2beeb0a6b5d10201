//! The queue of what erasures have left to do.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;

use super::runner::JobQueue;
use crate::{
    runtime::Runtime,
    store::{Job, JobKind, Result},
};

const LEASE: Duration = Duration::from_secs(30);

pub struct ErasureQueue;

impl JobQueue for ErasureQueue {
    type Job = Job;
    const NAME: &str = "erasure";
    const MAX_AT_ONCE: usize = 1;

    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify {
        &runtime.store.scrub_added
    }

    async fn due_in(&self, runtime: &Runtime) -> Result<Option<Duration>> {
        runtime.store.next_job(JobKind::Scrub).await
    }

    async fn claim(&self, runtime: &Runtime, limit: usize) -> Result<Vec<Job>> {
        runtime.store.claim_jobs(JobKind::Scrub, limit, LEASE).await
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        runtime.store.scrub(&job).await
    }
}
