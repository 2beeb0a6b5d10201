//! A base's background work: reading its queued documents, and making the vectors that its chunks lack.
//!
//! Each step stores what it has done, so after a crash at most one document is read again and one batch embedded again.

use std::time::{Duration, Instant};

use dalsegno_sandbox::document::Chunk;

use super::{Knowledge, indexed_text, vector};
use crate::{
    cost,
    retrieval::{keywords, reranker::Reranker},
    sandbox::Sandbox,
    store::{Base, BaseClaim, NewChunk, QueuedDocument, Result, Store},
};

/// After this, other bases get their turn.
const SLICE: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const CHUNKS_PER_COMMIT: usize = 32;
const TEXTS_PER_BATCH: usize = 32;
const MAX_CHUNKS: i64 = 2_000_000;

enum Vectors {
    Made,
    NoneLacking,
    Unavailable,
}

impl Knowledge {
    pub async fn ingest(&self, store: &Store, sandbox: &Sandbox, claim: &BaseClaim) -> Result<()> {
        // The first search should not have to go without it.
        self.reranker.iter().for_each(Reranker::prepare);
        let (started, mut has_embedder) = (Instant::now(), true);
        while let Some(base) = store.claimed_base(claim).await? {
            if started.elapsed() > SLICE {
                return store.postpone_base(claim, Duration::ZERO).await;
            }
            let mut has_read = false;
            // Enough to fill a batch, however short the documents are.
            while !(has_read && started.elapsed() > SLICE)
                && store.unpublished_chunks(claim).await? < TEXTS_PER_BATCH as i64
                && let Some((document, content)) = store.next_queued_document(claim).await?
            {
                read(store, sandbox, claim, &base, &document, content).await?;
                has_read = true;
            }
            let vectors =
                if has_embedder { self.embed_batch(store, claim, &base).await? } else { Vectors::Unavailable };
            has_embedder = !matches!(vectors, Vectors::Unavailable);
            store.publish_documents(claim, matches!(vectors, Vectors::Made)).await?;
            if !has_read && !matches!(vectors, Vectors::Made) {
                return store.release_base(claim).await;
            }
        }
        Ok(())
    }

    async fn embed_batch(&self, store: &Store, claim: &BaseClaim, base: &Base) -> Result<Vectors> {
        let chunks = store.unembedded_chunks(base, TEXTS_PER_BATCH).await?;
        let Some(&(last, ..)) = chunks.last() else { return Ok(Vectors::NoneLacking) };
        let texts = chunks.iter().map(|(_, section, text)| indexed_text(section, text)).collect();
        // A search asks for them again, once its own query has had a vector.
        let Ok(embeddings) = self.embedder.embed_in_background(texts).await else { return Ok(Vectors::Unavailable) };
        let mut base = base.clone();
        if let Some(embedding) = embeddings.iter().flatten().find(|embedding| embedding.embedder != base.embedder) {
            store.of(&claim.tenant).request_vectors(&base, &embedding.embedder).await?;
            if base.embedded_through > 0 {
                return Ok(Vectors::Made);
            }
            base.embedder.clone_from(&embedding.embedder);
        }
        let packed = chunks.iter().zip(embeddings).filter_map(|((id, ..), it)| Some((*id, vector::pack(&it?.vector))));
        store.add_vectors(claim, &base, &Vec::from_iter(packed), last).await?;
        Ok(Vectors::Made)
    }
}

/// Stores a document's chunks beside those that are searched.
async fn read(
    store: &Store,
    sandbox: &Sandbox,
    claim: &BaseClaim,
    base: &Base,
    document: &QueuedDocument,
    content: Vec<u8>,
) -> Result<()> {
    let (chunks, problems) = match sandbox.split_document(content, READ_TIMEOUT).await {
        Ok((chunks, _)) if chunks.is_empty() => return store.fail_document(claim, document, "It has no text.").await,
        Ok((chunks, _)) if base.chunks + chunks.len() as i64 > MAX_CHUNKS => {
            return store.fail_document(claim, document, &format!("A base may have {MAX_CHUNKS} passages.")).await;
        }
        Ok(read) => read,
        Err(error) => return store.fail_document(claim, document, &error.message).await,
    };
    let Some(ids) = store.reserve_chunks(claim, document, chunks.len() as i64).await? else { return Ok(()) };
    let mut chunks = ids.zip(chunks).peekable();
    while chunks.peek().is_some() {
        cost::offload().await;
        let batch: Vec<_> = chunks.by_ref().take(CHUNKS_PER_COMMIT).map(new_chunk).collect();
        if !store.add_chunks(claim, document, &batch, chunks.peek().is_none().then_some(&problems)).await? {
            break;
        }
    }
    Ok(())
}

fn new_chunk((id, Chunk { page, section, text }): (i64, Chunk)) -> NewChunk {
    NewChunk { id, page, terms: keywords::split(&indexed_text(&section, &text)).join(" "), section, text }
}
