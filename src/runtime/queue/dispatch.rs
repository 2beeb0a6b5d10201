//! Hands stored tasks that are due to free workers: the queue, timers and crash recovery in one loop.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use dalsegno_core::TaskSession;
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::pool::WorkerSlot;
use crate::{
    cost::Meter,
    runtime::{
        Runtime,
        stream::cluster_bus::Notification,
        worker::{driver::Driver, leased_task::WorkerError},
    },
    store::{self, Lease, QueueKey},
};

const CLAIMS_PER_ROUND: usize = 256;
/// The longest sleep. It bounds the harm if the clock jumps.
const IDLE: Duration = Duration::from_secs(60);
/// Other nodes queue tasks and die, and no notification of either need arrive.
const IDLE_IN_CLUSTER: Duration = Duration::from_secs(1);
/// A task can be due and yet not to be had for a moment, as when another node is claiming it.
const AFTER_MISS: Duration = Duration::from_millis(50);
/// How often a command's own server looks at the timers of its tasks.
const OWN_POLL: Duration = Duration::from_millis(200);
const AFTER_ERROR: Duration = Duration::from_secs(1);

impl Runtime {
    pub(in crate::runtime) async fn dispatch(self: Arc<Self>) {
        while !self.is_draining() {
            match self.dispatch_round().await {
                Ok(pause) => tokio::select! {
                    () = self.pool.wake.notified() => {}
                    () = self.draining.cancelled() => {}
                    () = tokio::time::sleep(pause) => {}
                },
                Err(error) => {
                    tracing::error!(%error, "cannot read the queue");
                    tokio::time::sleep(AFTER_ERROR).await;
                }
            }
        }
    }

    /// Returns how long it may sleep if nothing wakes it.
    async fn dispatch_round(self: &Arc<Self>) -> store::Result<Duration> {
        let (due, later): (Vec<_>, Vec<_>) =
            self.store.queues().await?.into_iter().partition(|(_, wait)| wait.is_zero());
        let shares = self.pool.share(due.into_iter().map(|(queue, _)| queue).collect(), CLAIMS_PER_ROUND);
        if shares.is_empty() {
            let idle = if self.store.lease().is_some() { IDLE_IN_CLUSTER } else { IDLE };
            return Ok(later.into_iter().map(|(_, wait)| wait).fold(idle, Duration::min));
        }
        let mut has_claimed = false;
        for (queue, slots) in shares {
            for (lease, slot) in self.store.claim_due(&queue, slots.len()).await?.into_iter().zip(slots) {
                self.start(lease, None, Some(slot));
                has_claimed = true;
            }
        }
        if !has_claimed {
            tokio::time::sleep(AFTER_MISS).await;
        }
        Ok(Duration::ZERO)
    }

    /// Takes up the children and the waiting tasks of those that were submitted here, and never anybody else's.
    pub fn serve_own(self: &Arc<Self>) {
        self.until_stopped(self.clone().wake_model_waiters());
        self.until_stopped(self.clone().maintain_servers());
        self.keep_knowledge();
        let runtime = self.clone();
        _ = self.own_tasks.set(Default::default());
        self.work.spawn(self.draining.clone().run_until_cancelled_owned(async move {
            while let Some(own) = runtime.own_tasks.get() {
                _ = tokio::time::timeout(OWN_POLL, runtime.pool.wake.notified()).await;
                let task_ids: Vec<_> = own.iter().map(|task_id| task_id.to_string()).collect();
                for lease in runtime.store.claim(&task_ids).await.unwrap_or_default() {
                    own.remove(&lease.task_id);
                    runtime.start(lease, None, None);
                }
            }
        }));
    }

    pub(in crate::runtime) fn note_own(&self, task_id: &Arc<str>) {
        self.own_tasks.get().into_iter().for_each(|own| _ = own.insert(task_id.clone()));
    }

    /// Tells every dispatcher that a task has been queued.
    pub(in crate::runtime) fn queued(&self, queue: &QueueKey) {
        self.pool.queued(queue);
        self.broadcast(Notification::Work);
    }

    /// The same, when the queue is not known.
    pub(in crate::runtime) fn work_is_due(&self) {
        self.pool.wake.notify_one();
        self.broadcast(Notification::Work);
    }

    /// Gives a task that we own its worker. A task that has only to be cancelled needs no slot.
    pub(in crate::runtime) fn start(
        self: &Arc<Self>,
        lease: Lease,
        fresh: Option<Box<TaskSession>>,
        slot: Option<WorkerSlot>,
    ) -> JoinHandle<()> {
        let runtime = self.clone();
        let span = tracing::info_span!(
            "task",
            task_id = &*lease.task_id,
            tenant = &*lease.queue.tenant,
            agent = &*lease.queue.agent
        );
        let meter = Meter::of(lease.queue.tenant.clone());
        let work = async move {
            let drive = async {
                let mut driver = Driver::resume(runtime.clone(), lease.clone(), fresh).await?;
                driver.run().await?;
                runtime.loader.keep_if_needed(&lease, driver.task.session).await;
                Ok(())
            };
            match AssertUnwindSafe(drive).catch_unwind().await {
                Ok(Ok(())) => {}
                Ok(Err(WorkerError::Lost)) => tracing::warn!("another worker owns the task now"),
                Ok(Err(WorkerError::BelongsElsewhere)) => runtime.pass_on(&lease).await,
                Ok(Err(WorkerError::Store(error))) => Box::pin(runtime.give_up(&lease, Some(error))).await,
                Ok(Err(WorkerError::KillsWorkers)) | Err(_) => Box::pin(runtime.give_up(&lease, None)).await,
            }
            drop(slot);
        };
        self.work.spawn(meter.run(work).instrument(span))
    }
}
