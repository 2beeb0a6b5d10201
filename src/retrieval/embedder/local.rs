//! Embeddings from the model in this process.

use std::sync::Arc;

use dalsegno_inference::Bert;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use super::{TIMEOUT, embedding};
use crate::{
    config::EmbeddingsConfig,
    cost::{self, FairSemaphore},
    retrieval::local_model::{LocalModel, ModelKind},
    store::Embedding,
};

pub struct Local {
    pub model: LocalModel<Bert>,
    turns: FairSemaphore,
    /// Each uses every core.
    batches: FairSemaphore,
}

impl Local {
    pub fn new(config: &EmbeddingsConfig) -> Self {
        let model = LocalModel::new(ModelKind::Embedder, config.folder.clone(), config.mirror.clone(), Bert::load);
        Self { model, turns: FairSemaphore::new(cost::cores(), cost::cores()), batches: FairSemaphore::new(1, 1) }
    }

    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Option<Embedding>>, String> {
        let (deadline, model) = (Instant::now() + TIMEOUT, self.model.if_ready().await?);
        let mut embeddings = Vec::new();
        for text in texts {
            let embedding = timeout_at(deadline, self.run(model.clone(), (*text).to_owned())).await;
            embeddings.push(embedding.map_err(|_| "the embedding model is too busy")?);
        }
        Ok(embeddings)
    }

    pub async fn embed_in_background(&self, texts: Vec<String>) -> Result<Vec<Option<Embedding>>, String> {
        let model = self.model.load().await.map_err(|_| ModelKind::Embedder.unavailable())?;
        let turn = self.batches.acquire().await;
        let work = spawn_blocking(move || {
            let _held_even_if_the_caller_leaves = turn;
            let vectors = model.embed_all(&texts, cost::give_way)?.into_iter();
            Ok::<_, dalsegno_inference::InferenceError>(
                vectors.map(|it| embedding(&model.name, it.ok()?).ok()).collect(),
            )
        });
        work.await.ok().and_then(Result::ok).ok_or_else(|| "the embedding model failed".into())
    }

    /// One text a turn, so that a query never queues behind a whole batch.
    async fn run(&self, model: Arc<Bert>, text: String) -> Option<Embedding> {
        let turn = self.turns.acquire().await;
        let work = spawn_blocking(move || {
            let _held_even_if_the_caller_leaves = turn;
            embedding(&model.name, model.embed(&text).ok()?).ok()
        });
        work.await.ok()?
    }
}
