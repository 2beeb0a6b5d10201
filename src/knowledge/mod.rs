//! Knowledge bases: documents that are read, cut into chunks and searched, each for those who may read it.
//!
//! The database has the text and a full-text index of it. Each node has, of a base that it searches, who may read each
//! document and the vectors of its chunks. Nothing fails for lack of embeddings; a search then goes by keywords.

mod candidates;
mod index;
mod ingest;
mod search;
mod vector;

use std::{collections::BTreeMap, sync::Arc};

use dalsegno_core::json;
use tokio::sync::Notify;

use self::index::Indexes;
pub use self::search::{Found, Hit};
use crate::{
    retrieval::{embedder::Embedder, reranker::Reranker},
    store::IndexedDocument,
};

pub struct Knowledge {
    embedder: Arc<Embedder>,
    pub reranker: Option<Reranker>,
    indexes: Indexes,
    /// Notified when a base has been given work.
    pub wake: Notify,
}

impl Knowledge {
    pub fn new(embedder: Arc<Embedder>, reranker: Option<Reranker>) -> Self {
        Self { embedder, reranker, indexes: Indexes::new(), wake: Notify::new() }
    }

    pub async fn drop_expired(&self) {
        self.indexes.drop_expired().await;
    }
}

/// Which documents a search may look at. It is applied before anything is ranked.
#[derive(Clone, Default)]
pub struct Filter {
    /// The user and the groups, sorted, as a document's `readers` spells them.
    identities: Vec<String>,
    metadata: BTreeMap<String, String>,
}

impl Filter {
    pub fn new(user: Option<&str>, groups: &[String], metadata: BTreeMap<String, String>) -> Self {
        let groups = groups.iter().map(|group| format!("group:{group}"));
        let mut identities: Vec<_> = user.map(reader_named).into_iter().chain(groups).collect();
        identities.sort();
        Self { identities, metadata }
    }

    fn admits(&self, IndexedDocument { readers, metadata, .. }: &IndexedDocument) -> bool {
        let has =
            |(name, wanted): (&String, &String)| metadata.get(name).is_some_and(|own| json::plain(own) == **wanted);
        readers
            .as_ref()
            .is_none_or(|readers| readers.iter().any(|reader| self.identities.binary_search(reader).is_ok()))
            && self.metadata.iter().all(has)
    }
}

pub fn reader_named(user: &str) -> String {
    format!("user:{user}")
}

/// What is indexed of a chunk. Its headings say what its own words often do not.
fn indexed_text(section: &str, text: &str) -> String {
    if section.is_empty() { text.into() } else { format!("{section}\n{text}") }
}
