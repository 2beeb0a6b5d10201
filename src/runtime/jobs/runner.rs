//! The one loop for leased background work. A job is a row with a time at which it is due, and a claim moves that
//! time to the end of a lease. So a job outlives a crash, and only one node has it at a time.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Notify, Semaphore};

use crate::{
    runtime::Runtime,
    store::{Job, JobKind, Result},
};

/// The longest sleep, since another node may queue a job and die.
const IDLE: Duration = Duration::from_secs(5);
/// A job can be due and yet not to be had for a moment, as when another node is claiming it.
const AFTER_CLAIM: Duration = Duration::from_millis(200);
const USUAL_LEASE: Duration = Duration::from_secs(30);

/// One kind of background work. A kind that is kept in the table `jobs` need only be a [`JobHandler`].
pub trait JobQueue: Send + Sync + 'static {
    type Job: Send;
    /// What the log calls it.
    const NAME: &str;
    const MAX_AT_ONCE: usize;

    /// Notified when a job has been queued, or an attempt has ended.
    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify;

    /// Whether a reload has put another in its place.
    fn is_retired(&self) -> bool {
        false
    }

    /// How long until the next job is due, if there is one.
    fn due_in(&self, runtime: &Runtime) -> impl Future<Output = Result<Option<Duration>>> + Send;

    fn claim(&self, runtime: &Runtime, limit: usize) -> impl Future<Output = Result<Vec<Self::Job>>> + Send;

    /// Makes one attempt and stores what came of it. An attempt that stores nothing is made again when its lease ends.
    fn run(&self, runtime: &Arc<Runtime>, job: Self::Job) -> impl Future<Output = Result<()>> + Send;
}

/// Does the jobs of one [`JobKind`]. Its items mean what those of [`JobQueue`] do.
pub trait JobHandler: Send + Sync + 'static {
    const KIND: JobKind;
    const NAME: &str;
    const MAX_AT_ONCE: usize;

    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify;

    /// It must outlast an attempt.
    fn lease(&self, _: &Runtime) -> Duration {
        USUAL_LEASE
    }

    fn run(&self, runtime: &Arc<Runtime>, job: Job) -> impl Future<Output = Result<()>> + Send;
}

impl<H: JobHandler> JobQueue for H {
    type Job = Job;
    const NAME: &str = <H as JobHandler>::NAME;
    const MAX_AT_ONCE: usize = <H as JobHandler>::MAX_AT_ONCE;

    fn wake<'a>(&'a self, runtime: &'a Runtime) -> &'a Notify {
        JobHandler::wake(self, runtime)
    }

    async fn due_in(&self, runtime: &Runtime) -> Result<Option<Duration>> {
        runtime.store.next_job(H::KIND).await
    }

    async fn claim(&self, runtime: &Runtime, limit: usize) -> Result<Vec<Job>> {
        runtime.store.claim_jobs(H::KIND, limit, self.lease(runtime)).await
    }

    fn run(&self, runtime: &Arc<Runtime>, job: Job) -> impl Future<Output = Result<()>> + Send {
        JobHandler::run(self, runtime, job)
    }
}

impl Runtime {
    pub fn work_on<Q: JobQueue>(self: &Arc<Self>, queue: Arc<Q>) {
        let (runtime, room) = (self.clone(), Arc::new(Semaphore::new(Q::MAX_AT_ONCE)));
        self.until_stopped(async move {
            while !runtime.is_draining() && !queue.is_retired() {
                let pause = runtime.start_due_jobs(&queue, &room).await.unwrap_or_else(|error| {
                    tracing::error!(%error, queue = Q::NAME, "cannot read the jobs");
                    IDLE
                });
                _ = tokio::time::timeout(pause, queue.wake(&runtime).notified()).await;
            }
        });
    }

    /// Returns how long it may sleep if nothing wakes it.
    async fn start_due_jobs<Q: JobQueue>(self: &Arc<Self>, queue: &Arc<Q>, room: &Arc<Semaphore>) -> Result<Duration> {
        let (free, due_in) = (room.available_permits(), queue.due_in(self).await?.unwrap_or(IDLE));
        if free == 0 {
            return Ok(IDLE);
        }
        if !due_in.is_zero() {
            return Ok(due_in.min(IDLE));
        }
        for job in queue.claim(self, free).await? {
            let (runtime, queue, place) = (self.clone(), queue.clone(), room.clone().try_acquire_owned());
            self.work.spawn(async move {
                if let Some(Err(error)) =
                    runtime.stop_repeatable_work.run_until_cancelled(queue.run(&runtime, job)).await
                {
                    tracing::error!(%error, queue = Q::NAME, "a job failed");
                }
                drop(place);
                queue.wake(&runtime).notify_one();
            });
        }
        Ok(AFTER_CLAIM)
    }
}
