//! Ranks tools for a query, by keywords and by meaning. A tool is known by its name and description, and by the
//! searches that have led to it in the same tenant.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use dalsegno_core::ToolSpec;
use moka::future::Cache;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

use crate::{
    cost::{self, Meter, memory},
    retrieval::{
        embedder::Embedder,
        first_chars,
        keywords::{Terms, bm25},
        rank,
    },
    store::{self, Embedding, TenantStore},
};

/// A description's opening says what the tool is for, and the rest how to call it.
const INDEXED_CHARS: usize = 400;
/// Meaning counts for more than keywords, of which a line or two of description has few.
const MEANING_WEIGHT: f32 = 3.0;
/// A search waits this long for vectors that are missing. They go on being made afterwards.
const EMBEDDING_WAIT: Duration = Duration::from_secs(25);
const TEXTS_PER_REQUEST: usize = 16;
const CACHE_BYTES: u64 = 128 << 20;
const BYTES_PER_TEXT: u64 = 4 << 10;
const CACHE_IDLE_TIME: Duration = Duration::from_secs(7 * 86_400);

/// An agent's tools as they are today.
#[derive(Default)]
pub struct Catalog {
    /// As its definition lists them.
    pub names: Vec<String>,
    /// Set if a tenant made the agent, which then has only the tools that its tenant was given.
    pub is_tenants_own: bool,
    pub shown: Vec<ToolSpec>,
    /// Those that `find_tools` finds.
    pub searchable: Vec<ToolSpec>,
}

pub struct ToolSearch {
    embedder: Arc<Embedder>,
    texts: Cache<String, Arc<IndexedText>>,
    /// Held while vectors are made, so that searches at the same time make each only once.
    filling: Arc<Mutex<()>>,
}

struct IndexedText {
    text: String,
    terms: Terms,
    /// `None` if the embedder refuses the text.
    embedding: OnceLock<Option<Embedding>>,
}

pub struct Ranked<'a> {
    /// Best first.
    pub tools: Vec<&'a ToolSpec>,
    /// Why it went by keywords alone.
    pub warning: Option<String>,
}

impl ToolSearch {
    pub fn new(embedder: Arc<Embedder>) -> Self {
        let texts = Cache::builder()
            .max_capacity(memory::cache_bytes(CACHE_BYTES, 8) / BYTES_PER_TEXT)
            .time_to_idle(CACHE_IDLE_TIME);
        Self { embedder, texts: texts.build(), filling: Arc::default() }
    }

    pub async fn rank<'a>(
        &self,
        store: TenantStore<'_>,
        tools: &'a [ToolSpec],
        query: &str,
    ) -> store::Result<Ranked<'a>> {
        let mut searches = HashMap::<_, Vec<_>>::new();
        for (tool, query) in store.tool_searches().await? {
            searches.entry(tool).or_default().push(query);
        }
        cost::offload().await;
        let mut documents = Vec::new();
        for tool in tools {
            let mut texts = Vec::new();
            for text in [own_text(tool)].into_iter().chain(searches.remove(&tool.name).unwrap_or_default()) {
                texts.push(self.indexed(text).await);
            }
            documents.push(texts);
        }
        let embedding = self.embed(query, &documents).await;
        cost::offload().await;
        let terms: Vec<_> = documents.iter().map(|texts| Terms::joined(texts.iter().map(|text| &text.terms))).collect();
        let keywords = bm25(&Terms::of(&words(query)), &Vec::from_iter(&terms));
        let cosines: Vec<_> = documents.iter().map(|texts| cosine(embedding.as_ref().ok()?, texts)).collect();
        let mut scored: Vec<_> = rank::fuse(&keywords, &cosines, MEANING_WEIGHT)
            .zip(tools)
            .filter_map(|(score, tool)| Some((score?, tool)))
            .collect();
        // Whoever gives a tool's name wants that tool.
        scored.sort_by(|(a, one), (b, other)| (other.name == query).cmp(&(one.name == query)).then(b.total_cmp(a)));
        let warning = embedding.err().map(|cause| format!("searched by keywords alone: {cause}"));
        Ok(Ranked { tools: scored.into_iter().map(|(_, tool)| tool).collect(), warning })
    }

    /// A call has succeeded whether or not this does.
    pub(super) async fn learn(&self, store: TenantStore<'_>, tool: &str, query: &str, task_id: &str) {
        if let Err(error) = store.add_tool_search(tool, first_chars(query, INDEXED_CHARS), task_id).await {
            tracing::warn!(%error, "a search for a tool was not remembered");
        }
    }

    async fn indexed(&self, text: String) -> Arc<IndexedText> {
        let index = async {
            Arc::new(IndexedText { terms: Terms::of(&words(&text)), text: text.clone(), embedding: OnceLock::new() })
        };
        self.texts.get_with_by_ref(&text, index).await
    }

    /// The query's vector, once every tool has one to compare it with.
    async fn embed(&self, query: &str, documents: &[Vec<Arc<IndexedText>>]) -> Result<Embedding, String> {
        let embedding = self.embedder.embed_one(query).await?;
        let own = documents.iter().flat_map(|texts| &texts[..1]);
        let learnt = documents.iter().flat_map(|texts| &texts[1..]);
        let missing: Vec<_> =
            own.clone().chain(learnt).filter(|text| text.embedding.get().is_none()).cloned().collect();
        if !missing.is_empty() {
            let filling = Meter::inherited().run(fill(self.embedder.clone(), self.filling.clone(), missing));
            _ = tokio::time::timeout(EMBEDDING_WAIT, TaskTracker::new().spawn(filling)).await;
        }
        match own.filter(|text| text.embedding.get().is_none()).count() {
            0 => Ok(embedding),
            count => Err(format!("{count} of the tools have no vector yet")),
        }
    }
}

async fn fill(embedder: Arc<Embedder>, filling: Arc<Mutex<()>>, texts: Vec<Arc<IndexedText>>) {
    for batch in texts.chunks(TEXTS_PER_REQUEST) {
        let _turn = filling.lock().await;
        let missing: Vec<_> = batch.iter().filter(|text| text.embedding.get().is_none()).collect();
        if !missing.is_empty() {
            let Ok(embeddings) = embedder.embed_in_background(missing.iter().map(|it| it.text.clone()).collect()).await
            else {
                return;
            };
            missing.iter().zip(embeddings).for_each(|(text, embedding)| _ = text.embedding.set(embedding));
        }
    }
}

/// The query's similarity to the mean of the texts' vectors.
fn cosine(query: &Embedding, texts: &[Arc<IndexedText>]) -> Option<f32> {
    let mut sum = vec![0.0; query.vector.len()];
    for own in
        texts.iter().filter_map(|text| text.embedding.get()?.as_ref()).filter(|own| own.embedder == query.embedder)
    {
        sum.iter_mut().zip(&own.vector).for_each(|(sum, value)| *sum += value);
    }
    Some(rank::dot(&query.vector, &sum) / rank::dot(&sum, &sum).sqrt()).filter(|cosine| cosine.is_finite())
}

fn own_text(tool: &ToolSpec) -> String {
    format!("{}: {}", words(&tool.name), first_chars(&tool.description, INDEXED_CHARS))
}

/// With names such as `shop_getOrder` taken apart.
fn words(text: &str) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for character in text.chars() {
        if previous.is_lowercase() && character.is_uppercase() {
            words.push(' ');
        }
        words.push(if character == '_' { ' ' } else { character });
        previous = character;
    }
    words
}
