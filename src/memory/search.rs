//! One search: bring the user's index up to date, and rank. It writes nothing.

use std::time::Duration;

use super::{
    Found, MAX_TEXT_CHARS, Memories,
    index::{Index, UserIndex, off_thread},
    rank::{self, Cosines},
};
use crate::{
    retrieval::first_chars,
    store::{Embedding, Result, Store},
};

/// The longest wait for the job that makes missing vectors. It reports sooner, unless another node has it.
const MAX_WAIT: Duration = Duration::from_secs(5);

impl Memories {
    pub async fn search_tagged(
        &self,
        store: &Store,
        tenant: &str,
        user: &str,
        query: &str,
        tag: Option<&str>,
        limit: usize,
    ) -> Result<Found> {
        let query = first_chars(query.trim(), MAX_TEXT_CHARS);
        let Some(head) = store.of(tenant).memory_head(user).await?.filter(|_| !query.is_empty()) else {
            return Ok(Found::default());
        };
        let (shared, has_pgvector) = (self.indexes.of(tenant, user).await, head.has_pgvector);
        let (refreshed, embedding) =
            tokio::join!(self.indexes.refresh(store, &shared, head), self.embedder.embed_one(query));
        refreshed?;

        let (cosines, warning) = match embedding {
            Ok(embedding) => {
                let warning = self.await_vectors(store, &shared, &embedding).await?;
                if has_pgvector {
                    (Cosines::Known(store.of(tenant).memory_cosines(user, &embedding).await?), warning)
                } else {
                    (Cosines::To(embedding), warning)
                }
            }
            Err(cause) => (Cosines::None, Some(format!("searched by keywords alone: {cause}"))),
        };
        let (index, query, tag) = (shared.lock().await, query.to_owned(), tag.map(str::to_owned));
        let ids = off_thread(move || rank::best(&index.entries, &query, &cosines, tag.as_deref(), limit)).await?;
        Ok(Found { memories: store.of(tenant).memories(user, &ids).await?, warning })
    }

    /// Asks for the vectors that `query` has nothing to compare with, and warns of those that do not come in time.
    async fn await_vectors(&self, store: &Store, shared: &UserIndex, query: &Embedding) -> Result<Option<String>> {
        let missing = |index: &Index| index.lacking(&query.embedder).count();
        if missing(&*shared.lock().await) == 0 {
            return Ok(None);
        }
        // One waiting search is enough.
        if let Ok(_turn) = shared.waiting.try_lock() {
            let filled = shared.filled.notified();
            self.fill_requests.add(shared, query);
            _ = tokio::time::timeout(MAX_WAIT, filled).await;
            if let Some(head) = store.of(&shared.tenant).memory_head(&shared.user).await? {
                self.indexes.refresh(store, shared, head).await?;
            }
        }
        let missing = missing(&*shared.lock().await);
        Ok((missing > 0)
            .then(|| format!("{missing} of the memories were searched by keywords alone: they have no vector yet")))
    }
}
