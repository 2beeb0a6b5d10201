//! Each user's keywords and vectors, kept in memory between searches.
//!
//! An index is only a cache. Every search compares it with the user's head in the database and reads what
//! has changed, so a write on any node is seen at once. It holds no text: results are read by id.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use moka::{future::Cache, policy::EvictionPolicy};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

use super::rank::Entry;
use crate::{
    cost::{self, memory},
    retrieval::keywords::Terms,
    store::{MemoryHead, Result, Searchable, Store, StoreError},
};

/// The limit for all users together. It has room for one who is at every limit.
const MAX_BYTES: u64 = 2 << 30;
const IDLE_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// What an entry or an index takes beside its terms, tags and vector.
const OVERHEAD_BYTES: usize = 384;
const PAGE_ROWS: usize = 1000;

type Key = (String, String);

/// The indexes by tenant and user, each with its size in bytes.
pub struct Indexes(Cache<Key, (Arc<UserIndex>, usize)>);

pub struct UserIndex {
    pub tenant: String,
    pub user: String,
    /// Held by the search that waits for missing vectors.
    pub waiting: Mutex<()>,
    /// Tells that search that the job has made some.
    pub filled: Notify,
    index: Arc<Mutex<Index>>,
}

#[derive(Default)]
pub struct Index {
    /// By id.
    pub entries: HashMap<String, Entry>,
    /// The last head that it was brought up to.
    head: MemoryHead,
    /// The last revision that it has read. An interrupted refresh goes on from here.
    read_through: i64,
}

impl Indexes {
    pub fn new() -> Self {
        let cache = Cache::builder()
            .max_capacity(memory::cache_bytes(MAX_BYTES, 4))
            .weigher(|_, (_, bytes): &(_, usize)| u32::try_from(*bytes).unwrap_or(u32::MAX))
            // The default policy can turn a newcomer away, who would then be read whole for each search.
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(IDLE_LIFETIME);
        Self(cache.build())
    }

    pub async fn of(&self, tenant: &str, user: &str) -> Arc<UserIndex> {
        let empty = async {
            let (waiting, filled, index) = Default::default();
            (Arc::new(UserIndex { tenant: tenant.into(), user: user.into(), waiting, filled, index }), OVERHEAD_BYTES)
        };
        self.0.get_with((tenant.into(), user.into()), empty).await.0
    }

    pub async fn drop_expired(&self) {
        self.0.run_pending_tasks().await;
    }

    pub async fn forget(&self, tenant: &str, user: &str) {
        self.0.invalidate(&(tenant.to_owned(), user.to_owned())).await;
    }

    pub async fn refresh(&self, store: &Store, shared: &UserIndex, head: MemoryHead) -> Result<()> {
        let (UserIndex { tenant, user, .. }, mut index) = (shared, shared.lock().await);
        if (&index.head.generation, index.head.has_pgvector) != (&head.generation, head.has_pgvector) {
            let head = MemoryHead { generation: head.generation.clone(), revision: 0, ..head };
            *index = Index { head, ..Index::default() };
        }
        if index.head.revision >= head.revision {
            return Ok(());
        }
        let mut has_more = true;
        while has_more {
            let page = store.of(tenant).memories_changed_since(user, index.read_through, !head.has_pgvector, PAGE_ROWS);
            let page = page.await?;
            has_more = page.len() == PAGE_ROWS;
            index = off_thread(move || {
                page.into_iter().for_each(|memory| index.put(memory));
                index
            })
            .await?;
        }
        // An erased memory leaves no row to read, so it shows only in the count.
        if index.entries.len() as i64 != head.memories {
            let ids = store.of(tenant).memory_ids(user).await?;
            index = off_thread(move || {
                let ids: HashSet<_> = ids.lines().collect();
                index.entries.retain(|id, _| ids.contains(id.as_str()));
                index
            })
            .await?;
        }
        index.head = head;
        self.reweigh(shared, index.bytes()).await;
        Ok(())
    }

    async fn reweigh(&self, shared: &UserIndex, bytes: usize) {
        let key = (shared.tenant.clone(), shared.user.clone());
        if let Some((cached, _)) = self.0.get(&key).await.filter(|(cached, _)| std::ptr::eq(&**cached, shared)) {
            self.0.insert(key, (cached, bytes)).await;
        }
    }
}

impl UserIndex {
    pub async fn lock(&self) -> OwnedMutexGuard<Index> {
        self.index.clone().lock_owned().await
    }
}

impl Index {
    /// The ids of the memories that have no vector from this embedder.
    pub fn lacking(&self, embedder: &str) -> impl Iterator<Item = &String> {
        self.entries.iter().filter(move |(_, entry)| entry.embedder.as_deref() != Some(embedder)).map(|(id, _)| id)
    }

    fn put(&mut self, Searchable { id, ordinal, revision, text, tags, embedder, vector }: Searchable) {
        let terms = Terms::of(&format!("{text} {}", tags.join(" ")));
        self.entries.insert(id, Entry { ordinal, tags, terms, embedder, vector });
        self.read_through = revision;
    }

    fn bytes(&self) -> usize {
        let of_entry = |entry: &Entry| {
            let tags: usize = entry.tags.iter().map(|tag| size_of::<String>() + tag.len()).sum();
            OVERHEAD_BYTES + tags + entry.terms.bytes() + size_of_val(&*entry.vector)
        };
        OVERHEAD_BYTES + self.entries.values().map(of_entry).sum::<usize>()
    }
}

pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let done = cost::spawn_blocking(work).await;
    done.map_err(|_| StoreError::Unreadable("work on a memory index was cut short".into()))
}
