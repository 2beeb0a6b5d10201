//! Long-term memory: short statements about a user, and the search over them.
//!
//! Nothing here fails for lack of embeddings. A memory is stored without its vector, a search goes by
//! keywords, and a job makes the missing vectors once a search finds that the embedder works.

mod fill;
mod index;
mod rank;
mod search;

use std::sync::Arc;

use self::{fill::Requests, index::Indexes};
use crate::{
    config::{Config, ConfigError},
    retrieval::embedder::Embedder,
    store::{Memory, MemoryEdit, NewMemory, Store, StoreError},
};

pub const MAX_TEXT_CHARS: usize = 2000;
pub const MAX_TAGS: usize = 8;
pub const MAX_TAG_CHARS: usize = 64;
const MAX_PER_USER: usize = 50_000;

pub struct Memories {
    pub embedder: Arc<Embedder>,
    indexes: Indexes,
    pub fill_requests: Requests,
}

#[derive(Default)]
pub struct Found {
    /// Best first.
    pub memories: Vec<Memory>,
    /// Why the search went by keywords alone, or saw only some of the vectors.
    pub warning: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    /// The field, and the rule that it breaks.
    #[error("`{0}` {1}")]
    Invalid(&'static str, String),
    #[error("this user has {0} memories, which is the limit")]
    Full(usize),
    #[error("the memory has been changed since it was read; read it again")]
    Changed,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Memories {
    pub async fn drop_expired(&self) {
        self.indexes.drop_expired().await;
    }

    /// Loads and contacts nothing.
    pub fn new(config: &Config, http: reqwest::Client) -> Result<Self, ConfigError> {
        Ok(Self {
            embedder: Embedder::new(&config.embeddings, http)?.into(),
            indexes: Indexes::new(),
            fill_requests: Requests::default(),
        })
    }

    pub async fn search(
        &self,
        store: &Store,
        tenant: &str,
        user: &str,
        query: &str,
        limit: usize,
    ) -> Result<Found, StoreError> {
        self.search_tagged(store, tenant, user, query, None, limit).await
    }

    /// Safe to repeat under the same id.
    pub async fn add(&self, store: &Store, tenant: &str, new: NewMemory) -> Result<Memory, MemoryError> {
        let new = NewMemory { text: clean_text(&new.text)?, tags: clean_tags(&new.tags)?, ..new };
        let embedding = self.embedder.embed_one(&new.text).await.ok();
        match store.of(tenant).add_memory(&new, embedding.as_ref(), MAX_PER_USER).await? {
            Some(stored) if stored.user == new.user => Ok(stored),
            Some(_) => Err(MemoryError::Invalid("id", "belongs to a memory of another user".into())),
            None => Err(MemoryError::Full(MAX_PER_USER)),
        }
    }

    /// `None` if the tenant has no such memory.
    pub async fn edit(
        &self,
        store: &Store,
        tenant: &str,
        id: &str,
        edit: MemoryEdit,
    ) -> Result<Option<Memory>, MemoryError> {
        let text = edit.text.as_deref().map(clean_text).transpose()?;
        let tags = edit.tags.as_deref().map(clean_tags).transpose()?;
        let Some(old) = store.of(tenant).memory(id).await? else { return Ok(None) };
        let embedding = match &text {
            Some(text) => self.embedder.embed_one(text).await.ok(),
            None => None,
        };
        match store.of(tenant).edit_memory(&old, &MemoryEdit { text, tags, ..edit }, embedding.as_ref()).await? {
            None if store.of(tenant).memory(id).await?.is_some() => Err(MemoryError::Changed),
            edited => Ok(edited),
        }
    }

    /// Returns how many there were.
    pub async fn erase_all(&self, store: &Store, tenant: &str, user: &str) -> Result<u64, StoreError> {
        let erased = store.of(tenant).erase_memories(user, None).await?;
        self.indexes.forget(tenant, user).await;
        Ok(erased)
    }

    /// Embeds a sentence, however long the model takes to load, and returns the number of dimensions.
    pub async fn check(&self) -> Result<usize, String> {
        self.embedder.check().await
    }
}

fn clean_text(text: &str) -> Result<String, MemoryError> {
    let text = text.trim();
    // No SQL text can hold a NUL.
    if text.is_empty() || text.chars().count() > MAX_TEXT_CHARS || text.contains('\0') {
        return Err(MemoryError::Invalid("text", format!("must have 1 to {MAX_TEXT_CHARS} characters, and no NUL")));
    }
    Ok(text.to_owned())
}

fn clean_tags(tags: &[String]) -> Result<Vec<String>, MemoryError> {
    if tags.len() > MAX_TAGS {
        return Err(MemoryError::Invalid("tags", format!("may have {MAX_TAGS} entries")));
    }
    let mut clean: Vec<String> = Vec::new();
    for tag in tags.iter().map(|tag| tag.trim()) {
        if tag.is_empty() || tag.chars().count() > MAX_TAG_CHARS || tag.contains(char::is_control) {
            let rule = format!("must each have 1 to {MAX_TAG_CHARS} characters, and no control character");
            return Err(MemoryError::Invalid("tags", rule));
        }
        if !clean.iter().any(|earlier| earlier == tag) {
            clean.push(tag.to_owned());
        }
    }
    Ok(clean)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::store::Purpose;

    /// The API makes a new id each time, so only a task that recovers from a crash does this.
    #[tokio::test]
    async fn adding_again_under_the_same_id_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/test.db", folder.path().display());
        let store = Store::open(&url, Purpose::RunTasks, Duration::ZERO).await.unwrap();
        let memories = Memories {
            embedder: Embedder::Off("not needed").into(),
            indexes: Indexes::new(),
            fill_requests: Requests::default(),
        };
        let add = async |user: &str| {
            let (id, user, text) = ("call-1".into(), user.into(), "Likes tea.".into());
            let new = NewMemory { id, user, text, tags: Vec::new(), untrusted: false, task_id: None, replaces: None };
            memories.add(&store, "tenant", new).await
        };
        add("ann").await.unwrap();
        let edit =
            MemoryEdit { text: Some("Likes green tea.".into()), tags: None, untrusted: None, if_updated_at: None };
        memories.edit(&store, "tenant", "call-1", edit).await.unwrap();

        assert_eq!(add("ann").await.unwrap().text, "Likes green tea.");
        assert!(matches!(add("bob").await, Err(MemoryError::Invalid("id", _))));
        assert_eq!(memories.search(&store, "tenant", "ann", "tea", 5).await.unwrap().memories.len(), 1);
    }
}
