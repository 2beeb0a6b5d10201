//! Gets the session of a task that a worker takes up.

use dalsegno_core::{Event, EventRecord, TaskSession, found_tools};

use super::{
    leased_task::{WorkerError, retry_db},
    session_cache::SessionCache,
};
use crate::{
    cost::{self, FairSemaphore, memory},
    runtime::Runtime,
    store::{self, Lease, SUSPECT_AFTER_CRASHES, ThreadTurn},
};

const LOADS_AT_ONCE: usize = 8;
const LOADS_PER_TENANT: usize = 4;
/// Of a suspect, whose every further crash came while its journal was being read.
const MAX_CRASHES: i64 = SUSPECT_AFTER_CRASHES + 3;

const PARKED_BYTES: u64 = 256 << 20;
const ENDED_BYTES: u64 = 32 << 20;

pub(in crate::runtime) struct Loader {
    turns: FairSemaphore,
    /// Suspects load one at a time, so that a crash is laid on the right one.
    one_suspect: tokio::sync::Mutex<()>,
    /// The sessions of tasks that wait for children or in a script. Such a task wakes often, and would fold its journal each time.
    parked: SessionCache,
    /// The session of each thread's latest task, from which the next turn goes on without reading the thread again.
    ended: SessionCache,
}

impl Loader {
    pub fn new() -> Self {
        Self {
            turns: FairSemaphore::new(LOADS_AT_ONCE, LOADS_PER_TENANT),
            one_suspect: Default::default(),
            parked: SessionCache::new(memory::cache_bytes(PARKED_BYTES, 16)),
            ended: SessionCache::new(memory::cache_bytes(ENDED_BYTES, 64)),
        }
    }

    /// All that the session holds must be durable.
    pub async fn keep_if_needed(&self, lease: &Lease, session: Box<TaskSession>) {
        let cache = match session.has_ended() {
            true if session.spec().thread_id.is_some() => &self.ended,
            false if session.has_children() || session.has_scripts() => &self.parked,
            _ => return,
        };
        cache.put(lease.task_id.clone(), session).await;
    }

    pub async fn drop_expired(&self) {
        self.parked.drop_expired().await;
        self.ended.drop_expired().await;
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
        if let Some(mut session) = self.loader.parked.take(&lease.task_id).await
            && self.registry().agents.pinned(&self.store, &lease.queue.tenant, session.spec(), &[]).await?
                == *session.agent()
        {
            // Another node may have had the task meanwhile.
            self.journal.read(lease, session.seq()).await?.iter().for_each(|record| session.apply(record));
            return Ok(session);
        }
        let journal = self.journal.read(lease, 0).await?;
        match self.continue_thread(lease, &journal).await? {
            Some(session) => Ok(Box::new(session)),
            None => self.session(&lease.queue.tenant, lease.task_id.clone(), &journal).await.map(Box::new),
        }
    }

    /// `None` unless this node still has the session of the turn before, just as folding the thread would give it.
    async fn continue_thread(&self, lease: &Lease, journal: &[EventRecord]) -> store::Result<Option<TaskSession>> {
        let Some(EventRecord { event: Event::TaskCreated(spec), .. }) = journal.first() else { return Ok(None) };
        let Some(turn) = ThreadTurn::of(spec).filter(|turn| turn.number > 1) else { return Ok(None) };
        let tenant = &lease.queue.tenant;
        let Some((previous_id, seq)) = self.store.of(tenant).uncompacted_before(&turn).await? else { return Ok(None) };
        // It may have been retried since, on any node.
        let previous = self.loader.ended.take(&previous_id).await.filter(|previous| previous.seq() == seq);
        let Some(previous) = previous else { return Ok(None) };
        let agent = self.registry().agents.pinned(&self.store, tenant, spec, &found_tools(journal.iter())).await?;
        if agent != *previous.agent() {
            return Ok(None);
        }
        let own_bytes: usize = journal.iter().map(|record| record.event.size()).sum();
        if previous.size() + own_bytes >= cost::LARGE_SESSION_BYTES {
            cost::offload().await;
        }
        Ok(TaskSession::fold_after(Some(*previous), lease.task_id.clone(), agent, journal))
    }
}
