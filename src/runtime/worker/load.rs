//! Gets the session of a task that a worker takes up.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dalsegno_core::TaskSession;
use moka::{future::Cache, policy::EvictionPolicy};

use super::leased_task::{WorkerError, retry_db};
use crate::{
    cost::{FairSemaphore, memory},
    runtime::Runtime,
    store::{self, Lease, SUSPECT_AFTER_CRASHES},
};

const LOADS_AT_ONCE: usize = 8;
const LOADS_PER_TENANT: usize = 4;
/// Of a suspect, whose every further crash came while its journal was being read.
const MAX_CRASHES: i64 = SUSPECT_AFTER_CRASHES + 3;

const PARKED_BYTES: u64 = 256 << 20;
const PARKED_LIFETIME: Duration = Duration::from_secs(300);
/// A smaller one is folded again sooner than it is worth keeping.
const MIN_PARKED_BYTES: usize = 16 << 10;

/// With its size.
type Parked = (Arc<Mutex<Option<Box<TaskSession>>>>, usize);

pub(in crate::runtime) struct Loader {
    turns: FairSemaphore,
    /// Suspects load one at a time, so that a crash is laid on the right one.
    one_suspect: tokio::sync::Mutex<()>,
    /// The sessions of tasks that wait for children or in a script. Such a task wakes often, and would fold its journal each time.
    parked: Cache<Arc<str>, Parked>,
}

impl Loader {
    pub fn new() -> Self {
        let parked = Cache::builder()
            .max_capacity(memory::cache_bytes(PARKED_BYTES, 16))
            .weigher(|_, (_, size): &Parked| u32::try_from(*size).unwrap_or(u32::MAX))
            .eviction_policy(EvictionPolicy::lru())
            .time_to_live(PARKED_LIFETIME);
        let turns = FairSemaphore::new(LOADS_AT_ONCE, LOADS_PER_TENANT);
        Self { turns, one_suspect: Default::default(), parked: parked.build() }
    }

    /// All that the session holds must be durable.
    pub async fn keep_if_parked(&self, lease: &Lease, session: Box<TaskSession>) {
        let size = session.size();
        if (session.has_children() || session.has_scripts()) && size >= MIN_PARKED_BYTES {
            self.parked.insert(lease.task_id.clone(), (Arc::new(Mutex::new(Some(session))), size)).await;
        }
    }

    pub async fn drop_expired(&self) {
        self.parked.run_pending_tasks().await;
    }
}

impl Runtime {
    pub(super) async fn load_session(&self, lease: &Lease) -> Result<Box<TaskSession>, WorkerError> {
        let _turn = self.loader.turns.acquire().await;
        memory::wait_for_room().await;
        if lease.crashes < SUSPECT_AFTER_CRASHES {
            return Ok(retry_db(self, || self.fold_journal(lease)).await?);
        }
        if lease.crashes >= MAX_CRASHES {
            return Err(WorkerError::KillsWorkers);
        }
        let _alone = self.loader.one_suspect.lock().await;
        retry_db(self, || self.store.set_crashes(lease, lease.crashes + 1)).await?;
        let session = retry_db(self, || self.fold_journal(lease)).await?;
        retry_db(self, || self.store.set_crashes(lease, 0)).await?;
        Ok(session)
    }

    async fn fold_journal(&self, lease: &Lease) -> store::Result<Box<TaskSession>> {
        let parked = self.loader.parked.remove(&lease.task_id).await;
        let parked = parked.and_then(|(session, _)| session.lock().unwrap_or_else(PoisonError::into_inner).take());
        if let Some(mut session) = parked
            && self.registry().agents.pinned(&self.store, &lease.queue.tenant, session.spec(), &[]).await?
                == *session.agent()
        {
            // Another node may have had the task meanwhile.
            self.journal.read(lease, session.seq()).await?.iter().for_each(|record| session.apply(record));
            return Ok(session);
        }
        let journal = self.journal.read(lease, 0).await?;
        self.session(&lease.queue.tenant, lease.task_id.clone(), &journal).await.map(Box::new)
    }
}
