//! Orders one user's memories for a query.

use std::collections::HashMap;

use crate::{
    retrieval::{
        keywords::{Terms, bm25},
        rank::{dot, fuse},
    },
    store::Embedding,
};

/// Keywords have a weight of 1.
const MEANING_WEIGHT: f32 = 1.0;

/// One memory, as a search needs it.
pub struct Entry {
    pub ordinal: i64,
    pub tags: Vec<String>,
    pub terms: Terms,
    pub embedder: Option<String>,
    pub vector: Vec<f32>,
}

/// Where each memory's likeness to the query comes from.
pub enum Cosines {
    None,
    /// The query's vector, to compare with those in the index.
    To(Embedding),
    /// By id, from the database.
    Known(HashMap<String, f32>),
}

impl Cosines {
    fn of(&self, id: &str, entry: &Entry) -> Option<f32> {
        match self {
            Self::None => None,
            Self::To(query) => {
                (entry.embedder.as_ref() == Some(&query.embedder)).then(|| dot(&query.vector, &entry.vector))
            }
            Self::Known(cosines) => cosines.get(id).copied(),
        }
    }
}

/// Ids, best first, and the newer first among equals. A memory without a vector must share a term with the query.
///
/// There is no cut-off, because a right answer's cosine can be lower than that of an unrelated pair.
pub fn best(
    index: &HashMap<String, Entry>,
    query: &str,
    cosines: &Cosines,
    tag: Option<&str>,
    limit: usize,
) -> Vec<String> {
    let has_tag = |entry: &Entry| tag.is_none_or(|tag| entry.tags.iter().any(|own| own == tag));
    let entries: Vec<_> = index.iter().filter(|(_, entry)| has_tag(entry)).collect();
    let keywords = bm25(&Terms::of(query), &entries.iter().map(|(_, entry)| &entry.terms).collect::<Vec<_>>());
    let cosines: Vec<_> = entries.iter().map(|(id, entry)| cosines.of(id, entry)).collect();

    let scored = fuse(&keywords, &cosines, MEANING_WEIGHT)
        .zip(entries)
        .filter_map(|(score, (id, entry))| Some((score?, entry.ordinal, id)));
    let mut scored: Vec<_> = scored.collect();
    scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    scored.into_iter().take(limit).map(|(.., id)| id.clone()).collect()
}
