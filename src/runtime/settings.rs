//! What lasts as long as a runtime does, whatever becomes of its config.

use std::{path::PathBuf, time::Duration};

use super::jobs::schedules::check_schedules;
use crate::{
    config::{Config, ConfigError},
    cost::memory,
    knowledge::Knowledge,
    memory::Memories,
    registry::Registry,
    retrieval::reranker::Reranker,
    sandbox::Sandbox,
    tools::ToolSearch,
};

pub struct Settings {
    /// The file that a reload reads. `None` is the usual one.
    pub config_path: Option<PathBuf>,
    /// As many as the limit on open files allows.
    pub max_workers: usize,
    pub memories: Memories,
    pub knowledge: Knowledge,
    pub search: ToolSearch,
    /// It follows no redirect.
    pub http: reqwest::Client,
    pub sandbox: Sandbox,
}

impl Settings {
    /// With the first registry.
    pub async fn load(config: Config) -> Result<(Self, Registry), ConfigError> {
        // First, since caches take their sizes from it.
        memory::set_limit(config.server.max_memory_mib);
        let http = reqwest::Client::builder()
            .user_agent(concat!("dalsegno/", env!("CARGO_PKG_VERSION")))
            // A redirect could carry credentials elsewhere, or send a write twice.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| ConfigError::invalid("the HTTP client", format!("{error:?}")))?;
        let memories = Memories::new(&config, http.clone())?;
        let reranker = Reranker::new(&config, http.clone());
        let knowledge = Knowledge::new(memories.embedder.clone(), reranker);
        let registry = Registry::load(config, None, &http).await?;
        check_schedules(&registry)?;
        let search = ToolSearch::new(memories.embedder.clone());
        Ok((
            Self {
                config_path: None,
                max_workers: usize::MAX,
                memories,
                knowledge,
                search,
                http,
                sandbox: Sandbox::new(),
            },
            registry,
        ))
    }
}
