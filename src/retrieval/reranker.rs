//! Scores a few texts for a query by reading each beside it, which is slower and surer than comparing vectors.
//!
//! An error here is shown to callers, so it names no path or address.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::{config::RerankerConfig, download};

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct Reranker {
    /// How many of the best it is given.
    pub candidates: usize,
    config: RerankerConfig,
    http: reqwest::Client,
    #[cfg(feature = "local-embeddings")]
    model: tokio::sync::OnceCell<std::sync::Arc<dalsegno_inference::CrossEncoder>>,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(alias = "data")]
    results: Vec<Ranked>,
}

#[derive(Deserialize)]
struct Ranked {
    index: usize,
    relevance_score: f32,
}

impl Reranker {
    pub fn new(config: &RerankerConfig, http: reqwest::Client) -> Self {
        Self {
            candidates: config.candidates,
            config: config.clone(),
            http,
            #[cfg(feature = "local-embeddings")]
            model: Default::default(),
        }
    }

    /// One for each text, and higher for a better one.
    pub async fn scores(&self, query: &str, texts: Vec<String>) -> Result<Vec<f32>, String> {
        self.try_scores(query, texts).await.map_err(|cause| {
            tracing::warn!(cause, "the reranker failed");
            "the reranker failed, and the server's log has the cause".into()
        })
    }

    /// For the operator, so an error has the whole cause.
    pub async fn try_scores(&self, query: &str, texts: Vec<String>) -> Result<Vec<f32>, String> {
        let scoring = async {
            #[cfg(feature = "local-embeddings")]
            if let Some(folder) = &self.config.folder {
                return self.run_model(folder.clone(), query, texts).await;
            }
            self.ask_endpoint(query, texts).await
        };
        tokio::time::timeout(PATIENCE, scoring)
            .await
            .unwrap_or_else(|_| Err(format!("it took over {} s", PATIENCE.as_secs())))
    }

    async fn ask_endpoint(&self, query: &str, texts: Vec<String>) -> Result<Vec<f32>, String> {
        let base_url = self.config.base_url.as_ref().map_or("", |url| url.expose().trim_end_matches('/'));
        let body = json!({ "model": self.config.model, "query": query, "documents": texts });
        let request = self.http.post(format!("{base_url}/rerank")).json(&body);
        let request = self.config.api_key.iter().fold(request, |request, key| request.bearer_auth(key.expose().trim()));
        let reply = serde_json::from_slice::<Reply>(&download::fetch(request, MAX_REPLY_BYTES).await?).ok();
        let score = |index| reply.as_ref()?.results.iter().find(|it| it.index == index).map(|it| it.relevance_score);
        (0..texts.len())
            .map(score)
            .collect::<Option<_>>()
            .ok_or_else(|| "its reply has no `relevance_score` for some text".into())
    }

    #[cfg(feature = "local-embeddings")]
    async fn run_model(&self, folder: std::path::PathBuf, query: &str, texts: Vec<String>) -> Result<Vec<f32>, String> {
        use crate::cost::spawn_blocking;

        let load = async || {
            let loading =
                spawn_blocking(move || dalsegno_inference::CrossEncoder::load(&folder).map_err(|it| it.to_string()));
            loading.await.map_err(|error| error.to_string())?.map(std::sync::Arc::new)
        };
        let model = self.model.get_or_try_init(load).await?;
        let score = |text: String| {
            let (model, query) = (model.clone(), query.to_owned());
            async {
                spawn_blocking(move || model.score(&query, &text).map_err(|it| it.to_string()))
                    .await
                    .map_err(|it| it.to_string())?
            }
        };
        futures_util::future::try_join_all(texts.into_iter().map(score)).await
    }
}
