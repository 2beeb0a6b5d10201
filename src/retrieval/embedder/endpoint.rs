//! An OpenAI-compatible `/embeddings` endpoint.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use dalsegno_core::json::fingerprint;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{TIMEOUT, embedding};
use crate::{
    cause::root_cause,
    config::{ConfigError, EmbeddingsConfig, Expanded},
    download,
    retrieval::first_chars,
    store::Embedding,
};

const MAX_REPLY_BYTES: usize = 16 << 20;
/// A text of this length fits any model, so a refusal of it has another cause.
const SHORT_CHARS: usize = 128;
/// After a failure it is left alone for several times as long as that took, so few callers wait on one that hangs.
const PAUSE_FACTOR: u32 = 5;
const MIN_PAUSE: Duration = Duration::from_secs(2);
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(120);
const BACKGROUND_RETRIES: u32 = 2;

pub struct EmbeddingEndpoint {
    http: reqwest::Client,
    url: Url,
    model: String,
    api_key: Option<Expanded>,
    /// It names the address too, since some servers answer to any model's name.
    name: String,
    pause: Mutex<Option<Pause>>,
}

struct Pause {
    until: Instant,
    cause: String,
}

enum Failure {
    Status(StatusCode),
    Other(String),
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl EmbeddingEndpoint {
    pub fn new(base_url: &Expanded, config: &EmbeddingsConfig, http: reqwest::Client) -> Result<Self, ConfigError> {
        let mut url = Url::parse(base_url.expose())
            .map_err(|error| ConfigError::invalid("embeddings.base_url", error.to_string()))?;
        url.set_path(&format!("{}/embeddings", url.path().trim_end_matches('/')));
        let model = config.model.clone().unwrap_or_default();
        let name = format!("{model}@{}", fingerprint(&url[url::Position::BeforeHost..url::Position::AfterPath]));
        Ok(Self { http, url, model, api_key: config.api_key.clone(), name, pause: Mutex::default() })
    }

    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Option<Embedding>>, String> {
        self.embed_within(TIMEOUT, texts).await
    }

    /// Waits out a rate limit or a short outage.
    pub async fn embed_with_retries(&self, texts: &[&str]) -> Result<Vec<Option<Embedding>>, String> {
        for attempt in 0..BACKGROUND_RETRIES {
            if let embeddings @ Ok(_) = self.embed_within(BACKGROUND_TIMEOUT, texts).await {
                return embeddings;
            }
            tokio::time::sleep(MIN_PAUSE * 2_u32.pow(attempt)).await;
        }
        self.embed_within(BACKGROUND_TIMEOUT, texts).await
    }

    async fn embed_within(&self, timeout: Duration, texts: &[&str]) -> Result<Vec<Option<Embedding>>, String> {
        let pause = || self.pause.lock().unwrap_or_else(PoisonError::into_inner);
        let started = Instant::now();
        if let Some(pause) = pause().as_ref().filter(|pause| started < pause.until) {
            return Err(pause.cause.clone());
        }
        let (cause, detail) = match tokio::time::timeout(timeout, self.embed_all(texts)).await {
            Ok(Ok(embeddings)) => return Ok(embeddings),
            Ok(Err(Failure::Status(status))) => (format!("answered {status}"), None),
            Ok(Err(Failure::Other(detail))) => ("gave no usable reply".into(), Some(detail)),
            Err(_) => (format!("did not answer within {} s", timeout.as_secs()), None),
        };
        let cause = format!("the embeddings endpoint {cause}");
        tracing::warn!(cause, detail, "searches go by keywords for now");
        let until = Instant::now() + MIN_PAUSE.max(started.elapsed().min(TIMEOUT) * PAUSE_FACTOR);
        *pause() = Some(Pause { until, cause: cause.clone() });
        Err(cause)
    }

    /// Servers limit the size of a batch and of a text, and no two say so alike. So what is turned down is
    /// sent again in smaller parts.
    async fn embed_all(&self, texts: &[&str]) -> Result<Vec<Option<Embedding>>, Failure> {
        if texts.len() > 1 {
            match self.request(texts).await {
                Err(Failure::Status(status)) if may_be_too_large(status) => {}
                outcome => return Ok(outcome?.into_iter().map(Some).collect()),
            }
        }
        let mut embeddings = Vec::new();
        for text in texts {
            embeddings.push(self.embed_what_fits(text).await?);
        }
        Ok(embeddings)
    }

    async fn embed_what_fits(&self, mut text: &str) -> Result<Option<Embedding>, Failure> {
        loop {
            let chars = text.chars().count();
            match self.request(&[text]).await {
                Err(Failure::Status(status)) if may_be_too_large(status) && chars > SHORT_CHARS => {
                    text = first_chars(text, chars / 2);
                }
                // One user's text must not pause the endpoint for all.
                Err(Failure::Status(status)) if may_be_too_large(status) && status.is_client_error() => {
                    return Ok(None);
                }
                outcome => return Ok(outcome?.pop()),
            }
        }
    }

    async fn request(&self, texts: &[&str]) -> Result<Vec<Embedding>, Failure> {
        let mut request = self.http.post(self.url.clone()).json(&json!({ "model": self.model, "input": texts }));
        if let Some(key) = self.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty()) {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(|error| Failure::Other(root_cause(error)))?;
        if !response.status().is_success() {
            return Err(Failure::Status(response.status()));
        }
        let body = download::bytes(response, MAX_REPLY_BYTES).await.map_err(Failure::Other)?;
        let reply = serde_json::from_slice::<Reply>(&body).ok();
        let Some(Reply { mut data }) = reply.filter(|reply| reply.data.len() == texts.len()) else {
            return Err(Failure::Other("its `data` does not hold one `embedding` for each text".into()));
        };
        data.sort_by_key(|item| item.index);
        data.into_iter().map(|item| embedding(&self.name, item.embedding).map_err(Failure::Other)).collect()
    }
}

fn may_be_too_large(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 413 | 422 | 500)
}
