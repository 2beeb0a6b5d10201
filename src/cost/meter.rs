//! Whose work is running, and where its next polls are to run.
//!
//! A future cannot be stopped in the middle of a poll. So one that announces heavy work, or is seen to do some, has
//! its next polls run on a thread of their own, in its tenant's turn.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::Poll,
    time::{Duration, Instant},
};

use tokio::task::block_in_place;

use super::{FairSemaphore, Turn, cores};

const SLOW_POLL: Duration = Duration::from_millis(10);
/// Enough to span the waits for the database within a step, but not a reply that streams in.
const POLLS_AFTER_HEAVY_WORK: usize = 16;

/// One tenant leaves a core for the async workers.
static CPU: LazyLock<FairSemaphore> = LazyLock::new(|| FairSemaphore::new(cores().max(2), (cores() - 1).max(1)));

tokio::task_local! {
    static METER: Arc<Meter>;
}

#[derive(Default)]
pub struct Meter {
    /// A request has none until its key is known. The server's own work never has one.
    tenant: OnceLock<Arc<str>>,
    heavy_polls: AtomicUsize,
    is_offloaded: AtomicBool,
    urgencies: AtomicUsize,
    /// Its right to go on while memory is short.
    pub(super) memory_turn: OnceLock<Turn>,
}

/// While it lives, its work holds something that others wait for, and so does not itself wait for the processor.
pub struct Urgency(Option<Arc<Meter>>);

impl Meter {
    pub fn of(tenant: Arc<str>) -> Self {
        Self { tenant: tenant.into(), ..Self::default() }
    }

    /// For work that the current work spawns, and that handles the same data.
    pub fn inherited() -> Self {
        let heavy_polls = Self::with(|meter| meter.heavy_polls.load(Relaxed)).unwrap_or(0).into();
        Self { heavy_polls, ..Self::of(Self::current_tenant()) }
    }

    pub fn assign(tenant: &Arc<str>) {
        Self::with(|meter| meter.tenant.set(tenant.clone()));
    }

    pub fn current_tenant() -> Arc<str> {
        Self::with(|meter| meter.tenant()).unwrap_or_default()
    }

    pub(super) fn with<T>(read: impl FnOnce(&Arc<Self>) -> T) -> Option<T> {
        METER.try_with(read).ok()
    }

    fn tenant(&self) -> Arc<str> {
        self.tenant.get().cloned().unwrap_or_default()
    }

    /// Returns whether the current poll is still on an async worker.
    pub(super) fn expect_heavy_work(&self) -> bool {
        self.heavy_polls.store(POLLS_AFTER_HEAVY_WORK, Relaxed);
        !self.is_offloaded.load(Relaxed)
    }

    pub fn run<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        let (meter, work) = (Arc::new(self), Box::pin(work));
        async move {
            // Inside the same tenant's work it would hold the very turn that the outer work waits for.
            if Self::with(|outer| outer.tenant.get().is_some() && outer.tenant == meter.tenant) == Some(true) {
                return work.await;
            }
            let mut work = pin!(METER.scope(meter.clone(), work));
            loop {
                let is_heavy = meter.heavy_polls.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
                let must_queue = is_heavy && meter.urgencies.load(Relaxed) == 0;
                let turn = if must_queue { Some(CPU.acquire_for(meter.tenant()).await) } else { None };
                meter.is_offloaded.store(is_heavy, Relaxed);
                let began = Instant::now();
                let polled = poll_fn(|context| {
                    let mut poll = || work.as_mut().poll(context);
                    Poll::Ready(if is_heavy { block_in_place(poll) } else { poll() })
                });
                if let Poll::Ready(output) = polled.await {
                    return output;
                }
                drop(turn);
                if began.elapsed() > SLOW_POLL {
                    meter.expect_heavy_work();
                }
                until_woken().await;
            }
        }
    }
}

/// The work that was just polled has the waker.
async fn until_woken() {
    let mut has_waited = false;
    poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }).await
}

impl Urgency {
    pub fn begin() -> Self {
        Self(Meter::with(Arc::clone).inspect(|meter| _ = meter.urgencies.fetch_add(1, Relaxed)))
    }
}

impl Drop for Urgency {
    fn drop(&mut self) {
        self.0.iter().for_each(|meter| _ = meter.urgencies.fetch_sub(1, Relaxed));
    }
}
