//! The `[embeddings]` table. Left empty, it means the default model, downloaded on first use.

use std::path::PathBuf;

use serde::Deserialize;

use crate::config::{Expanded, check_url, secrets};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmbeddingsConfig {
    /// Where the default model is downloaded from. It overrides `HF_ENDPOINT`.
    pub mirror: Option<Expanded>,
    /// A model to run in process.
    pub folder: Option<PathBuf>,
    /// An OpenAI-compatible endpoint.
    pub base_url: Option<Expanded>,
    pub model: Option<String>,
    pub api_key: Option<Expanded>,
    pub keywords_only: bool,
}

impl EmbeddingsConfig {
    #[cfg(feature = "local-embeddings")]
    pub fn uses_default_model(&self) -> bool {
        self.folder.is_none() && self.base_url.is_none() && !self.keywords_only
    }

    pub(in crate::config) fn validate(&self) -> Result<(), String> {
        let (is_local, is_remote) = (self.mirror.is_some() || self.folder.is_some(), self.base_url.is_some());
        let sources = [self.mirror.is_some(), self.folder.is_some(), is_remote, self.keywords_only];
        if sources.into_iter().filter(|is_set| *is_set).count() > 1 {
            return Err("give only one of `mirror`, `folder`, `base_url` and `keywords_only`".into());
        }
        if is_remote && self.model.as_ref().is_none_or(String::is_empty) {
            return Err("`model` is missing: give the provider's name for the model".into());
        }
        if !is_remote && (self.model.is_some() || self.api_key.is_some()) {
            return Err("`model` and `api_key` need a `base_url`".into());
        }
        if is_local && !cfg!(feature = "local-embeddings") {
            return Err("`mirror` and `folder` need a build with the feature `local-embeddings`".into());
        }
        check_url("mirror", self.mirror.as_ref())?;
        check_url("base_url", self.base_url.as_ref())
    }

    pub(in crate::config) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        [&mut self.mirror, &mut self.base_url, &mut self.api_key].into_iter().flatten()
    }

    pub(in crate::config) fn secrets(&self) -> Vec<String> {
        let key = self.api_key.iter().map(|key| key.expose().trim().to_owned());
        key.chain(self.base_url.iter().chain(&self.mirror).flat_map(secrets::in_url)).collect()
    }
}
