//! Sessions that will soon be needed again, by the id of their task. Each is given out once.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dalsegno_core::TaskSession;
use moka::{future::Cache, policy::EvictionPolicy};

const LIFETIME: Duration = Duration::from_secs(300);
/// A smaller one is folded again sooner than it is worth keeping.
const MIN_BYTES: usize = 16 << 10;

/// With its size.
type Entry = (Arc<Mutex<Option<Box<TaskSession>>>>, usize);

pub(super) struct SessionCache(Cache<Arc<str>, Entry>);

impl SessionCache {
    /// It holds sessions that were folded from `bytes` of events in all.
    pub fn new(bytes: u64) -> Self {
        let cache = Cache::builder()
            .max_capacity(bytes)
            .weigher(|_, (_, size): &Entry| u32::try_from(*size).unwrap_or(u32::MAX))
            .eviction_policy(EvictionPolicy::lru())
            .time_to_live(LIFETIME);
        Self(cache.build())
    }

    pub async fn put(&self, task_id: Arc<str>, session: Box<TaskSession>) {
        let size = session.size();
        if size >= MIN_BYTES {
            self.0.insert(task_id, (Arc::new(Mutex::new(Some(session))), size)).await;
        }
    }

    pub async fn take(&self, task_id: &str) -> Option<Box<TaskSession>> {
        let (session, _) = self.0.remove(task_id).await?;
        session.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub async fn drop_expired(&self) {
        self.0.run_pending_tasks().await;
    }
}
