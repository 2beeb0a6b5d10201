//! Scores a few texts for a query by reading each beside it, which is slower and surer than comparing vectors.
//!
//! An error here is shown to callers, so it names no path or address.

mod endpoint;
#[cfg(feature = "local-embeddings")]
mod local;

use std::time::Duration;

use self::endpoint::RerankingEndpoint;
use crate::config::Config;

const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Reranker {
    /// How many of the best it is given.
    pub candidates: usize,
    scorer: Scorer,
}

enum Scorer {
    Endpoint(RerankingEndpoint),
    #[cfg(feature = "local-embeddings")]
    Local(local::Local),
}

impl Reranker {
    pub fn new(config: &Config, http: reqwest::Client) -> Option<Self> {
        let candidates = Some(config.reranker.candidates).filter(|candidates| *candidates > 0)?;
        let scorer = match &config.reranker.base_url {
            Some(base_url) => Scorer::Endpoint(RerankingEndpoint::new(base_url, &config.reranker, http)),
            #[cfg(feature = "local-embeddings")]
            None if config.reranker.folder.is_some() || config.uses_default_reranker() => {
                Scorer::Local(local::Local::new(config))
            }
            None => return None,
        };
        Some(Self { candidates, scorer })
    }

    /// Starts to fetch and load its model, if it has one.
    pub fn prepare(&self) {
        match &self.scorer {
            Scorer::Endpoint(_) => {}
            #[cfg(feature = "local-embeddings")]
            Scorer::Local(local) => drop(local.model.load()),
        }
    }

    /// One for each text, and higher for a better one.
    pub async fn scores(&self, query: &str, texts: Vec<String>) -> Result<Vec<f32>, String> {
        let scoring = async {
            match &self.scorer {
                Scorer::Endpoint(endpoint) => endpoint.scores(query, &texts).await.map_err(|cause| {
                    tracing::warn!(cause, "the reranker failed");
                    "the reranker failed, and the server's log has the cause".into()
                }),
                #[cfg(feature = "local-embeddings")]
                Scorer::Local(local) => local.scores(query, texts).await,
            }
        };
        in_time(scoring).await
    }

    /// For the operator, so an error has the whole cause.
    pub async fn check(&self) -> Result<(), String> {
        match &self.scorer {
            Scorer::Endpoint(endpoint) => {
                in_time(endpoint.scores("test", &["This is a connection test.".into()])).await.map(drop)
            }
            #[cfg(feature = "local-embeddings")]
            Scorer::Local(local) => local.model.load().await.map(drop),
        }
    }
}

async fn in_time(scoring: impl Future<Output = Result<Vec<f32>, String>>) -> Result<Vec<f32>, String> {
    let late = |_| Err(format!("the reranker took over {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, scoring).await.unwrap_or_else(late)
}
