//! A server with `/rerank`, in the format that Cohere, Jina, vLLM and llama.cpp share.

use serde::Deserialize;
use serde_json::json;

use crate::{
    config::{Expanded, RerankerConfig},
    download,
};

const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct RerankingEndpoint {
    base_url: Expanded,
    model: Option<String>,
    api_key: Option<Expanded>,
    http: reqwest::Client,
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

impl RerankingEndpoint {
    pub fn new(base_url: &Expanded, config: &RerankerConfig, http: reqwest::Client) -> Self {
        Self { base_url: base_url.clone(), model: config.model.clone(), api_key: config.api_key.clone(), http }
    }

    pub async fn scores(&self, query: &str, texts: &[String]) -> Result<Vec<f32>, String> {
        let body = json!({ "model": self.model, "query": query, "documents": texts });
        let request = self.http.post(format!("{}/rerank", self.base_url.expose().trim_end_matches('/'))).json(&body);
        let request = self.api_key.iter().fold(request, |request, key| request.bearer_auth(key.expose().trim()));
        let reply = serde_json::from_slice::<Reply>(&download::fetch(request, MAX_REPLY_BYTES).await?).ok();
        let score = |index| reply.as_ref()?.results.iter().find(|it| it.index == index).map(|it| it.relevance_score);
        let scores: Option<_> = (0..texts.len()).map(score).collect();
        scores.ok_or_else(|| "its reply has no `relevance_score` for some text".into())
    }
}
