//! What a node keeps in memory of a base. A search brings it up to the base's revision first, so a reader who has been
//! removed is removed on every node.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use moka::{future::Cache, policy::EvictionPolicy};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::{
    cost::{self, memory},
    store::{Base, IndexedDocument, Result, TenantStore},
};

const CACHE_BYTES: u64 = 4 << 30;
const IDLE_LIFETIME: Duration = Duration::from_secs(3600);
const BYTES_PER_DOCUMENT: usize = 256;
const VECTORS_PER_QUERY: i64 = 4096;

/// By the base's number, each with its size in KiB.
pub struct Indexes(Cache<i64, (Arc<RwLock<Index>>, u32)>);

#[derive(Default)]
pub struct Index {
    revision: i64,
    removals: i64,
    pub embedder: String,
    /// By their first chunks.
    pub entries: BTreeMap<i64, Entry>,
}

pub struct Entry {
    pub document: IndexedDocument,
    /// Those of its chunks, packed, one after another. `None` until the embedder has seen them all.
    pub vectors: Option<Vec<u8>>,
}

impl Indexes {
    pub fn new() -> Self {
        let cache = Cache::builder()
            .max_capacity(memory::cache_bytes(CACHE_BYTES, 3) >> 10)
            .weigher(|_, (_, kib): &(_, u32)| *kib)
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(IDLE_LIFETIME);
        Self(cache.build())
    }

    pub async fn drop_expired(&self) {
        self.0.run_pending_tasks().await;
    }

    /// The base's index, at least as new as `base`.
    pub async fn of(&self, store: TenantStore<'_>, base: &Base) -> Result<OwnedRwLockReadGuard<Index>> {
        let (shared, _) = self.0.get_with(base.number, async { (Arc::default(), 1) }).await;
        if let index = shared.clone().read_owned().await
            && index.revision >= base.revision
        {
            return Ok(index);
        }
        let mut index = shared.clone().write_owned().await;
        if index.revision < base.revision {
            index.refresh(store, base).await?;
            self.0.insert(base.number, (shared, u32::try_from(index.bytes() >> 10).unwrap_or(u32::MAX))).await;
        }
        Ok(index.downgrade())
    }
}

impl Index {
    /// The entry that has this chunk.
    pub fn entry_of(&self, chunk: i64) -> Option<&Entry> {
        let (_, entry) = self.entries.range(..=chunk).next_back()?;
        entry.document.chunks.contains(&chunk).then_some(entry)
    }

    fn bytes(&self) -> usize {
        self.entries.values().map(|entry| BYTES_PER_DOCUMENT + entry.vectors.as_ref().map_or(0, Vec::len)).sum()
    }

    /// Its revision moves last, so one that is broken off is simply done again.
    async fn refresh(&mut self, store: TenantStore<'_>, base: &Base) -> Result<()> {
        let changed = store.documents_since(base, self.revision).await?;
        cost::offload_if_large(changed.len() * BYTES_PER_DOCUMENT).await;
        for document in changed {
            let vectors = self.entries.remove(&document.chunks.start).and_then(|entry| entry.vectors);
            self.entries.insert(document.chunks.start, Entry { document, vectors });
        }
        if self.removals != base.removals {
            let live = store.first_chunks(base).await?;
            self.entries.retain(|first, _| live.contains(first));
        }
        if self.embedder != base.embedder {
            self.entries.values_mut().for_each(|entry| entry.vectors = None);
            self.embedder.clone_from(&base.embedder);
        }
        self.load_vectors(store, base.embedded_through).await?;
        (self.revision, self.removals) = (base.revision, base.removals);
        Ok(())
    }

    async fn load_vectors(&mut self, store: TenantStore<'_>, embedded_through: i64) -> Result<()> {
        let is_due = |entry: &&mut Entry| entry.vectors.is_none() && entry.document.chunks.end - 1 <= embedded_through;
        let mut due: Vec<_> = self.entries.values_mut().filter(is_due).collect();
        let mut left = &mut due[..];
        while let Some(start) = left.first().map(|entry| entry.document.chunks.start) {
            let count = left.partition_point(|entry| entry.document.chunks.start < start + VECTORS_PER_QUERY);
            let (batch, rest) = left.split_at_mut(count);
            let stored: BTreeMap<_, _> =
                store.vectors(start..batch[count - 1].document.chunks.end).await?.into_iter().collect();
            let none = vec![0; stored.values().next().map_or(0, Vec::len)];
            for entry in batch {
                let vectors = entry.document.chunks.clone().map(|chunk| &stored.get(&chunk).unwrap_or(&none)[..]);
                entry.vectors = Some(Vec::from_iter(vectors).concat());
            }
            left = rest;
        }
        Ok(())
    }
}
