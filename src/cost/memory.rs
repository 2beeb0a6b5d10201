//! Keeps the process under `server.max_memory_mib`, and gives freed memory back to the system.
//!
//! It goes by what the process really holds, so no kind of data can be overlooked. Only Linux tells that.

use std::{
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{FairSemaphore, LARGE_BYTES, Meter};

/// The rest is for the work that is under way by then.
const SHORT_FROM_PERCENT: u64 = 70;
const SAMPLE_LASTS: Duration = Duration::from_millis(10);
const RECHECK_AFTER: Duration = Duration::from_millis(200);

static LIMIT: AtomicU64 = AtomicU64::new(u64::MAX);
static USED: AtomicU64 = AtomicU64::new(0);
/// While memory is short these few go on, since only work that ends can free any.
static TURNS: LazyLock<FairSemaphore> = LazyLock::new(|| FairSemaphore::new(4, 2));

#[derive(Debug, thiserror::Error)]
#[error("the server is near its `max_memory_mib`, and takes nothing large for now")]
pub struct MemoryShortError;

/// `None` stands for all that the container or the machine has.
pub fn set_limit(mib: Option<u64>) {
    LIMIT.store(mib.map(|mib| mib << 20).or_else(installed).unwrap_or(u64::MAX), Relaxed);
    allocator::prefer_giving_back();
}

fn installed() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (total > 0).then_some(total)
}

/// The size of a cache that may have `most` bytes, and no more than this part of the limit.
pub fn cache_bytes(most: u64, part: u64) -> u64 {
    most.min(LIMIT.load(Relaxed) / part)
}

/// Without mapped files, such as a model's weights, which the system can take back.
fn used() -> u64 {
    static SAMPLED: Mutex<Option<Instant>> = Mutex::new(None);
    if let Ok(mut sampled) = SAMPLED.try_lock()
        && sampled.is_none_or(|at| at.elapsed() > SAMPLE_LASTS)
    {
        *sampled = Some(Instant::now());
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
        if let [_, resident, mapped, ..] = pages.split(' ').flat_map(str::parse::<u64>).collect::<Vec<_>>()[..] {
            USED.store(resident.saturating_sub(mapped) * rustix::param::page_size() as u64, Relaxed);
        }
    }
    USED.load(Relaxed)
}

pub fn is_short() -> bool {
    used() > LIMIT.load(Relaxed) / 100 * SHORT_FROM_PERCENT
}

/// For a request, which can be made again.
pub fn check(bytes: usize) -> Result<(), MemoryShortError> {
    if bytes >= LARGE_BYTES && is_short() { Err(MemoryShortError) } else { Ok(()) }
}

/// For a task that is about to take more. Once it has had to wait for a turn, it keeps that until it ends or parks.
pub async fn wait_for_room() {
    let Some(meter) = Meter::with(Clone::clone).filter(|meter| meter.memory_turn.get().is_none() && is_short()) else {
        return;
    };
    let relief = async {
        while meter.memory_turn.get().is_none() && is_short() {
            tokio::time::sleep(RECHECK_AFTER).await;
        }
    };
    tokio::select! {
        turn = TURNS.acquire() => drop(meter.memory_turn.set(turn)),
        () = relief => {}
    }
}

/// It blocks while the allocator goes through its free lists.
pub fn give_back() {
    allocator::trim();
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "glibc keeps freed memory unless it is told otherwise")]
mod allocator {
    /// Left alone, glibc raises both thresholds to the size of the largest block that it has seen.
    pub fn prefer_giving_back() {
        for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
            // SAFETY: it takes no pointer, and locks the allocator itself.
            unsafe { libc::mallopt(threshold, 1 << 20) };
        }
    }

    pub fn trim() {
        // SAFETY: as above.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod allocator {
    pub fn prefer_giving_back() {}

    pub fn trim() {}
}
