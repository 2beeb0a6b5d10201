//! The queues of knowledge bases that have work, and of chunks that are to be deleted.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;

use super::runner::{JobHandler, JobQueue};
use crate::{
    cost::Meter,
    runtime::Runtime,
    store::{BaseClaim, Job, JobKind, Result},
};

pub struct IngestionQueue;

impl JobQueue for IngestionQueue {
    type Job = BaseClaim;
    const NAME: &str = "ingestion";
    const MAX_AT_ONCE: usize = 2;

    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify {
        &runtime.settings.knowledge.wake
    }

    async fn due_in(&self, runtime: &Runtime) -> Result<Option<Duration>> {
        runtime.store.next_ingestion().await
    }

    async fn claim(&self, runtime: &Runtime, limit: usize) -> Result<Vec<BaseClaim>> {
        runtime.store.claim_bases(limit, runtime.config().server.lease()).await
    }

    /// One document or a model's download can take minutes, so the lease is renewed meanwhile.
    async fn run(&self, runtime: &Arc<Runtime>, claim: BaseClaim) -> Result<()> {
        let (store, lease) = (&runtime.store, runtime.config().server.lease());
        let renewing = async {
            loop {
                tokio::time::sleep(lease / 3).await;
                _ = store.postpone_base(&claim, lease).await;
            }
        };
        let work = runtime.settings.knowledge.ingest(store, &runtime.settings.sandbox, &claim);
        tokio::select! {
            outcome = Meter::of(claim.tenant.as_str().into()).run(work) => outcome,
            never = renewing => never,
        }
    }
}

#[derive(Default)]
pub struct SweepQueue(Notify);

impl JobHandler for SweepQueue {
    const KIND: JobKind = JobKind::Sweep;
    const NAME: &str = "sweep";
    const MAX_AT_ONCE: usize = 8;

    fn wake<'a>(&'a self, _: &'a Runtime) -> &'a Notify {
        &self.0
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        runtime.store.sweep_chunks(&job).await
    }
}
