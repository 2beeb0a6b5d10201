//! Text to vectors, from an endpoint or from a model in this process.
//!
//! An error here is shown to callers and to models, so it names no path or address and quotes no reply.

mod endpoint;
#[cfg(feature = "local-embeddings")]
mod local;

use std::time::Duration;

use self::endpoint::EmbeddingEndpoint;
use crate::{
    config::{ConfigError, EmbeddingsConfig},
    store::Embedding,
};

/// The longest wait for one call.
const TIMEOUT: Duration = Duration::from_secs(8);
const MAX_DIMENSIONS: usize = 4096;

pub enum Embedder {
    /// There is none, for this reason.
    Off(&'static str),
    Endpoint(Box<EmbeddingEndpoint>),
    #[cfg(feature = "local-embeddings")]
    Local(local::Local),
}

impl Embedder {
    pub fn new(config: &EmbeddingsConfig, http: reqwest::Client) -> Result<Self, ConfigError> {
        Ok(match &config.base_url {
            Some(base_url) => Self::Endpoint(Box::new(EmbeddingEndpoint::new(base_url, config, http)?)),
            None if config.keywords_only => Self::Off("the config turns embeddings off"),
            #[cfg(feature = "local-embeddings")]
            None => Self::Local(local::Local::new(config)),
            #[cfg(not(feature = "local-embeddings"))]
            None => Self::Off("this build has no embedding model, and the config names no endpoint"),
        })
    }

    /// One for each text, or `None` for a text that the embedder refuses.
    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Option<Embedding>>, String> {
        match self {
            Self::Off(reason) => Err((*reason).into()),
            Self::Endpoint(endpoint) => endpoint.embed(texts).await,
            #[cfg(feature = "local-embeddings")]
            Self::Local(local) => local.embed(texts).await,
        }
    }

    /// The same for work that nobody waits for. It waits out a download, and gives way to all else that runs.
    pub async fn embed_in_background(&self, texts: Vec<String>) -> Result<Vec<Option<Embedding>>, String> {
        match self {
            Self::Endpoint(endpoint) => {
                endpoint.embed_with_retries(&Vec::from_iter(texts.iter().map(String::as_str))).await
            }
            #[cfg(feature = "local-embeddings")]
            Self::Local(local) => local.embed_in_background(texts).await,
            Self::Off(reason) => Err((*reason).into()),
        }
    }

    pub async fn embed_one(&self, text: &str) -> Result<Embedding, String> {
        let embedding = self.embed(&[text]).await?.pop().flatten();
        embedding.ok_or_else(|| "the embedder refused the text, or does not know the model's name".into())
    }

    /// For the operator, so an error has the whole cause.
    pub async fn check(&self) -> Result<usize, String> {
        #[cfg(feature = "local-embeddings")]
        if let Self::Local(local) = self {
            local.model.load().await?;
        }
        Ok(self.embed_one("This is a connection test.").await?.vector.len())
    }
}

/// Scales a model's output to unit length.
fn embedding(model: &str, mut vector: Vec<f32>) -> Result<Embedding, String> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    if vector.len() > MAX_DIMENSIONS || !length.is_normal() {
        return Err(format!("a vector must have 1 to {MAX_DIMENSIONS} finite numbers that are not all zero"));
    }
    vector.iter_mut().for_each(|value| *value /= length);
    // A server can put another model behind the same name, which shows at least if the size differs.
    Ok(Embedding { embedder: format!("{model}/{}", vector.len()), vector })
}
