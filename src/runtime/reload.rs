//! Gives a runtime its next registry: when the operator has changed the config, or an MCP server its tools.

use std::{
    sync::{Arc, PoisonError},
    time::Duration,
};

use super::{Runtime, jobs::schedules::check_schedules};
use crate::{
    config::{Config, ConfigError},
    cost::memory,
    registry::Registry,
    store::StoreError,
    tools::Strictness,
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
const WHILE_ALL_ARE_UP: Duration = Duration::from_secs(60);
/// A server that announces change after change must not keep every task moving to a new registry.
const BETWEEN_REGISTRIES: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the server is shutting down")]
    ShuttingDown,
}

impl Runtime {
    pub fn registry(&self) -> Arc<Registry> {
        self.registry.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn config(&self) -> Arc<Config> {
        self.registry.read().unwrap_or_else(PoisonError::into_inner).config.clone()
    }

    /// Reads the config again, and takes all of it or nothing. Returns the new revision.
    pub async fn reload(self: &Arc<Self>) -> Result<u64, ReloadError> {
        // A job of its own, so that a caller who hangs up leaves nothing half done.
        let runtime = self.clone();
        let job = self.background.spawn(async move { runtime.replace_config().await });
        let outcome = job.await.unwrap_or(Err(ReloadError::ShuttingDown));
        match &outcome {
            Ok(revision) => tracing::info!(revision, "the config was reloaded"),
            Err(error) => tracing::error!(%error, "the config was not reloaded, and nothing has changed"),
        }
        outcome
    }

    async fn replace_config(self: &Arc<Self>) -> Result<u64, ReloadError> {
        let _alone = self.replacing.lock().await;
        let (current, config) = (self.registry(), Config::load(self.settings.config_path.as_deref())?);
        check_live(&current.config, &config)?;
        let next = Registry::load(config, Some(&current), &self.settings.http).await?;
        check_schedules(&next)?;
        if self.vault(&current).would_lose_secrets(&next.keys).await? {
            let why = "a key that has encrypted stored secrets is gone; put the new key before it, and reload once";
            return Err(ConfigError::invalid("auth.secret_keys", why).into());
        }
        // The last step that can fail.
        self.install_schedules(&next.config).await?;
        memory::set_limit(next.config.server.max_memory_mib);
        let next = self.install(next);
        self.start_webhooks();
        self.schedules_changed();
        self.rotate_keys().await;
        next.tools.groups.attention.notify_one();
        Ok(next.revision)
    }

    fn install(&self, next: Registry) -> Arc<Registry> {
        let next = Arc::new(next);
        self.metrics.add_tools(next.tool_names());
        self.store.set_webhooks(next.config.webhooks.clone());
        self.pool.set_limits(&next, self.settings.max_workers);
        *self.registry.write().unwrap_or_else(PoisonError::into_inner) = next.clone();
        self.registry_changed.notify_one();
        next
    }

    /// Keeps the MCP servers connected, and the registry up to date with their lists.
    pub(super) async fn maintain_servers(self: Arc<Self>) {
        let mut retry = FIRST_RETRY;
        loop {
            let groups = self.registry().tools.groups.clone();
            let pause = if groups.maintain().await { WHILE_ALL_ARE_UP } else { retry };
            retry = if pause == WHILE_ALL_ARE_UP { FIRST_RETRY } else { (retry * 2).min(SLOWEST_RETRY) };
            // Only this, so that a server which a reload drops meanwhile is not kept running.
            let attention = { groups }.attention;
            if self.relist().await {
                tokio::time::sleep(BETWEEN_REGISTRIES).await;
            }
            _ = tokio::time::timeout(pause, attention.notified()).await;
        }
    }

    /// Returns whether there was anything new.
    async fn relist(&self) -> bool {
        let _alone = self.replacing.lock().await;
        let current = Some(self.registry()).filter(|current| current.tools.is_outdated());
        match current.as_ref().map(|current| current.relisted(Strictness::Tolerate)) {
            Some(Ok(next)) => {
                tracing::info!(revision = self.install(next).revision, "the tools of an MCP server have changed")
            }
            Some(Err(error)) => tracing::error!(%error, "the new tools of an MCP server cannot be used"),
            None => {}
        }
        current.is_some()
    }
}

/// These are built into connections, leases and indexes that are in use.
fn check_live(old: &Config, new: &Config) -> Result<(), ConfigError> {
    let fixed = [
        ("server.lease_seconds", old.server.lease() == new.server.lease()),
        ("server.request_timeout_seconds", old.server.request_time() == new.server.request_time()),
        ("embeddings", old.embeddings == new.embeddings),
        ("reranker", old.reranker == new.reranker),
    ];
    let changed = fixed.into_iter().find(|(_, is_same)| !is_same);
    changed.map_or(Ok(()), |(key, _)| Err(ConfigError::invalid(key, "a change here needs a restart")))
}
