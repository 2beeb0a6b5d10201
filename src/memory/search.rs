//! One search: bring the user's index up to date, make some of the vectors that it lacks, and rank.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{
    Found, MAX_TEXT_CHARS, Memories, first_chars,
    index::{Index, UserIndex, off_thread},
    rank::{self, Cosines},
};
use crate::store::{Embedding, Result, Store};

/// For all the embedding that one search does.
const DEADLINE: Duration = Duration::from_secs(10);
/// No further batch of missing vectors is begun after this.
const FILL_TIME: Duration = Duration::from_secs(2);
/// Batches double in size, so that a slow embedder finishes some and a fast one gets few requests.
const FIRST_BATCH: usize = 4;
const MAX_BATCH: usize = 64;
const MAX_FILLED: usize = 2000;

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
        let deadline = Instant::now() + DEADLINE;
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
                let warning = self.fill(store, &shared, &embedding, deadline).await?;
                if has_pgvector {
                    (Cosines::Known(store.of(tenant).memory_cosines(user, &embedding).await?), warning)
                } else {
                    (Cosines::To(embedding), warning)
                }
            }
            Err(cause) => (Cosines::None, Some(format!("searched by keywords alone: {cause}"))),
        };
        let (index, query, tag) = (shared.lock().await, query.to_owned(), tag.map(str::to_owned));
        let ids = off_thread(move || rank::best(&index, &query, &cosines, tag.as_deref(), limit)).await?;
        Ok(Found { memories: store.of(tenant).memories(user, &ids).await?, warning })
    }

    /// Makes vectors that `query` can be compared with, and warns of those that are still missing.
    async fn fill(
        &self,
        store: &Store,
        shared: &UserIndex,
        query: &Embedding,
        deadline: Instant,
    ) -> Result<Option<String>> {
        let missing = |index: &Index| index.lacking(&query.embedder).count();
        if missing(&*shared.lock().await) == 0 {
            return Ok(None);
        }
        // A search that finds another at this work neither waits for it nor repeats it.
        if let Ok(_turn) = shared.filling.try_lock() {
            let ids: Vec<_> = shared.lock().await.lacking(&query.embedder).take(MAX_FILLED).cloned().collect();
            self.embed_stored(store, shared, &ids, query, deadline).await?;
            if let Some(head) = store.of(&shared.tenant).memory_head(&shared.user).await? {
                self.indexes.refresh(store, shared, head).await?;
            }
        }
        let missing = missing(&*shared.lock().await);
        Ok((missing > 0)
            .then(|| format!("{missing} of the memories were searched by keywords alone: they have no vector yet")))
    }

    async fn embed_stored(
        &self,
        store: &Store,
        UserIndex { tenant, user, .. }: &UserIndex,
        mut ids: &[String],
        query: &Embedding,
        deadline: Instant,
    ) -> Result<()> {
        let (started, mut size) = (Instant::now(), FIRST_BATCH);
        while !ids.is_empty() && started.elapsed() < FILL_TIME {
            let (batch, rest) = ids.split_at(size.min(ids.len()));
            (ids, size) = (rest, MAX_BATCH.min(size * 2));
            let memories = store.of(tenant).memories(user, batch).await?;
            let texts: Vec<_> = memories.iter().map(|memory| memory.text.as_str()).collect();
            let Ok(Ok(embeddings)) = timeout_at(deadline, self.embedder.embed(&texts)).await else { break };
            // The embedder took the query, so it refuses this text in particular. Zeros keep it from being sent again.
            let zeros = || Embedding { embedder: query.embedder.clone(), vector: vec![0.0; query.vector.len()] };
            let embeddings = embeddings.into_iter().map(|embedding| embedding.unwrap_or_else(zeros));
            store.of(tenant).save_embeddings(user, &memories.into_iter().zip(embeddings).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }
}
