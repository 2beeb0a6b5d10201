//! A cross-encoder in this process.

use dalsegno_inference::CrossEncoder;
use futures_util::future::try_join_all;

use crate::{
    config::Config,
    cost::{self, FairSemaphore, Meter},
    retrieval::local_model::{LocalModel, ModelKind},
};

/// A search takes a core for seconds, so a longer queue would only end in time-outs.
const SEARCHES_PER_CORE: usize = 2;

pub struct Local {
    pub model: LocalModel<CrossEncoder>,
    searches: FairSemaphore,
    cores: FairSemaphore,
}

impl Local {
    pub fn new(Config { reranker, embeddings, .. }: &Config) -> Self {
        let (cores, per_tenant) = (cost::cores(), SEARCHES_PER_CORE * cost::cores());
        Self {
            model: LocalModel::new(
                ModelKind::Reranker,
                reranker.folder.clone(),
                embeddings.mirror.clone(),
                CrossEncoder::load,
            ),
            searches: FairSemaphore::new(per_tenant + cores, per_tenant),
            cores: FairSemaphore::new(cores, cores),
        }
    }

    pub async fn scores(&self, query: &str, texts: Vec<String>) -> Result<Vec<f32>, String> {
        let model = self.model.if_ready().await?;
        let _search = self.searches.try_acquire_for(&Meter::current_tenant()).ok_or("the reranker is too busy")?;
        let score = |text: String| {
            let (model, query) = (model.clone(), query.to_owned());
            async {
                let turn = self.cores.acquire().await;
                let work = cost::spawn_blocking(move || {
                    let _held_even_if_the_caller_leaves = turn;
                    model.score(&query, &text).ok()
                });
                work.await.ok().flatten().ok_or_else(|| "the reranking model failed".to_owned())
            }
        };
        try_join_all(texts.into_iter().map(score)).await
    }
}
