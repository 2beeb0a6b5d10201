//! The one loop for leased background work. A job is a row with a time at which it is due, and a claim moves that
//! time to the end of a lease. So a job outlives a crash, and only one node has it at a time.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Notify, Semaphore};

use crate::{runtime::Runtime, store::Result};

/// The longest sleep, since another node may queue a job and die.
const IDLE: Duration = Duration::from_secs(5);
/// A job can be due and yet not to be had for a moment, as when another node is claiming it.
const AFTER_CLAIM: Duration = Duration::from_millis(200);

pub trait JobQueue: Send + Sync + 'static {
    type Job: Send;
    /// For the log.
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
        if free == 0 || !due_in.is_zero() {
            return Ok(if free == 0 { IDLE } else { due_in.min(IDLE) });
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
