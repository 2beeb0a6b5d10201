//! Removes the bytes that erasures have left in the database's files.

use std::sync::Arc;

use tokio::sync::Notify;

use super::runner::JobHandler;
use crate::{
    runtime::Runtime,
    store::{Job, JobKind, Result},
};

pub struct ErasureQueue;

impl JobHandler for ErasureQueue {
    const KIND: JobKind = JobKind::Scrub;
    const NAME: &str = "erasure";
    const MAX_AT_ONCE: usize = 1;

    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify {
        &runtime.store.scrub_added
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        runtime.store.scrub(&job).await
    }
}
