//! The `[reranker]` table.

use std::path::PathBuf;

use serde::Deserialize;

use crate::config::{Expanded, check_range, check_url, secrets};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RerankerConfig {
    /// A cross-encoder to run in process.
    pub folder: Option<PathBuf>,
    /// A server with `/rerank`.
    pub base_url: Option<Expanded>,
    pub model: Option<String>,
    pub api_key: Option<Expanded>,
    /// With 0, nothing is reranked.
    pub candidates: usize,
}

impl Default for RerankerConfig {
    fn default() -> Self {
        Self { folder: None, base_url: None, model: None, api_key: None, candidates: 20 }
    }
}

impl RerankerConfig {
    pub(in crate::config) fn validate(&self) -> Result<(), String> {
        match (&self.folder, &self.base_url, &self.model) {
            (Some(_), None, None) if !cfg!(feature = "local-embeddings") => {
                Err("`folder` needs a build with the feature `local-embeddings`".into())
            }
            (_, None, None) | (None, Some(_), Some(_)) => {
                check_url("base_url", self.base_url.as_ref()).and(check_range("candidates", self.candidates, 0, 100))
            }
            _ => Err("give either `folder`, or `base_url` and `model`".into()),
        }
    }

    pub(in crate::config) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        [&mut self.base_url, &mut self.api_key].into_iter().flatten()
    }

    pub(in crate::config) fn secrets(&self) -> Vec<String> {
        let key = self.api_key.iter().map(|key| key.expose().trim().to_owned());
        key.chain(self.base_url.iter().flat_map(secrets::in_url)).collect()
    }
}
