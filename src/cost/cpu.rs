//! The ways to keep work whose cost a caller sets off the async workers.

use std::sync::LazyLock;

use tokio::task::{JoinError, block_in_place};

use super::{FairSemaphore, LARGE_BYTES, Meter};

static THREADS: LazyLock<FairSemaphore> = LazyLock::new(|| FairSemaphore::new(4 * cores(), 2 * cores()));

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

/// What follows this runs on a thread of its own, in its tenant's turn.
pub async fn offload() {
    if Meter::with(|meter| meter.expect_heavy_work()) == Some(true) {
        tokio::task::yield_now().await;
    }
}

pub async fn offload_if_large(bytes: usize) {
    if bytes >= LARGE_BYTES {
        offload().await;
    }
}

/// For work on a payload that is in memory already, and so must not pile up in a queue. The caller holds a turn.
pub fn process<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let must_leave = bytes >= LARGE_BYTES && Meter::with(|meter| meter.expect_heavy_work()) == Some(true);
    if must_leave { block_in_place(work) } else { work() }
}

/// For work that its caller must be able to give up waiting for. It keeps its turn until it has really ended.
pub async fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, JoinError> {
    let turn = THREADS.acquire().await;
    tokio::task::spawn_blocking(move || (work(), turn).0).await
}

/// Lets the calling thread run only when the others have nothing to do. Elsewhere than on Linux, that would hold for
/// the whole process.
#[cfg(feature = "local-embeddings")]
pub fn give_way() {
    const LOWEST_PRIORITY: i32 = 19;
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(LOWEST_PRIORITY);
    }
}
