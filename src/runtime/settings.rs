//! What the config gives a runtime: the settings that last as long as it does, and the registry that can be replaced.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError},
    time::Duration,
};

use super::{Runtime, jobs::webhooks::Webhook};
use crate::{
    config::{Config, ConfigError, ScheduleConfig, ServerConfig, SpendLimit},
    cost::memory,
    memory::Memories,
    registry::Registry,
    tools::Sandbox,
};

pub struct Settings {
    pub server: ServerConfig,
    pub memories: Memories,
    pub(super) sandbox: Sandbox,
    pub(super) spend_limits: Vec<SpendLimit>,
    pub(super) schedules: BTreeMap<String, ScheduleConfig>,
    pub(super) webhooks: BTreeMap<String, Arc<Webhook>>,
    fixed_sections: BTreeMap<String, String>,
    http: reqwest::Client,
}

impl Settings {
    /// With the first registry.
    pub async fn load(config: &Config) -> Result<(Self, Registry), ConfigError> {
        // First, since caches take their sizes from it.
        memory::set_limit(config.server.max_memory_mib);
        let http = reqwest::Client::builder()
            .user_agent(concat!("dalsegno/", env!("CARGO_PKG_VERSION")))
            // A redirect could carry credentials elsewhere, or send a write twice.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| ConfigError::invalid("the HTTP client", format!("{error:?}")))?;
        let webhook = |(name, webhook): (&String, _)| match Webhook::new(name, webhook, http.clone()) {
            Ok(webhook) => Ok((name.clone(), Arc::new(webhook))),
            Err(problem) => Err(ConfigError::invalid(format!("webhooks.{name}"), problem)),
        };
        let settings = Self {
            server: config.server.clone(),
            memories: Memories::new(config, http.clone())?,
            sandbox: Sandbox::new(),
            spend_limits: config.spend_limits.clone(),
            schedules: config.schedules.clone(),
            webhooks: config.webhooks.iter().map(webhook).collect::<Result<_, _>>()?,
            fixed_sections: config.fixed_sections.clone(),
            http,
        };
        let registry = settings.registry_for(config).await?;
        Ok((settings, registry))
    }

    async fn registry_for(&self, config: &Config) -> Result<Registry, ConfigError> {
        let (old, new) = (&self.fixed_sections, &config.fixed_sections);
        if let Some(section) = old.keys().chain(new.keys()).find(|&section| old.get(section) != new.get(section)) {
            return Err(ConfigError::invalid(section, "a change here needs a restart"));
        }
        let registry = Registry::new(config, &self.http).await?;
        self.check_schedules(&registry).map(|()| registry)
    }
}

impl Runtime {
    pub fn registry(&self) -> Arc<Registry> {
        self.registry.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Takes the config's models, tools, agents and workflows, or changes nothing. Returns the new revision.
    pub async fn reload(&self, config: &Config) -> Result<u64, ConfigError> {
        let next = self.settings.registry_for(config).await?;
        self.metrics.add_tools(next.tool_names());
        self.pool.set_own_limits(&next);
        let mut current = self.registry.write().unwrap_or_else(PoisonError::into_inner);
        *current = Arc::new(Registry { revision: current.revision + 1, ..next });
        Ok(current.revision)
    }
}
