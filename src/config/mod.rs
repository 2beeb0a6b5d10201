//! From the config file and the environment to one validated value.
//!
//! Tables are flat structs with `deny_unknown_fields`, because only then can the parser name the
//! line of a mistake.

mod agents;
mod auth;
mod expanded;
mod loading;
mod models;
mod schedule;
mod secrets;
mod server;
mod spend;
mod tenants;
mod tools;
mod webhook;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use dalsegno_core::check_name;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[cfg(feature = "local-models")]
pub use self::models::{BUILT_IN_MODEL, HubModel};
pub use self::{
    agents::{AgentConfig, ReviewConfig, StageConfig, WorkflowConfig},
    auth::{AuthConfig, JwtConfig, SECRET_KEY_VARIABLE},
    expanded::Expanded,
    loading::{ASSISTANT, DEFAULT_FILE, DEMO, parse_toml, why_unset},
    models::{EmbeddingsConfig, ModelConfig, ModelLimits, ModelSource, RerankerConfig},
    schedule::{Overlap, ScheduleConfig},
    secrets::Scrubber,
    server::ServerConfig,
    spend::SpendLimit,
    tenants::{DEFAULT_TENANT, Tenants},
    tools::{AgentToolConfig, HttpToolConfig, McpConfig, Method, OAuthConfig, OpenApiConfig, ToolConfig, ToolKind},
    webhook::{Subscription, WEBHOOK_EVENTS, WebhookConfig},
};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}, line {line}: {message}", path.display())]
    Syntax { path: PathBuf, line: usize, message: String },
    #[error("{key}: {message}")]
    Invalid { key: String, message: String },
}

impl ConfigError {
    pub fn invalid(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self::Invalid { key: key.into(), message: message.into() }
    }
}

/// Where an agent or a schedule was defined.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Config,
    Api,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Patterns for further files.
    include: Vec<String>,
    pub server: ServerConfig,
    pub auth: AuthConfig,
    pub models: BTreeMap<String, ModelConfig>,
    pub embeddings: EmbeddingsConfig,
    pub reranker: RerankerConfig,
    pub tools: BTreeMap<String, ToolConfig>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub workflows: BTreeMap<String, WorkflowConfig>,
    pub schedules: BTreeMap<String, ScheduleConfig>,
    pub webhooks: BTreeMap<String, WebhookConfig>,
    pub spend_limits: Vec<SpendLimit>,
    /// The variables that it names and that have no value.
    #[serde(skip)]
    pub unset_variables: BTreeSet<String>,
}

impl Config {
    /// Gives each `${NAME}` its value, and notes the variables that have none in `unset_variables`.
    pub fn fill_in(&mut self, variable: impl Fn(&str) -> Option<String>) {
        let models = self.models.values_mut().flat_map(ModelConfig::connection_fields);
        let tools = self.tools.values_mut().flat_map(ToolConfig::connection_fields);
        let webhooks = self.webhooks.values_mut().flat_map(WebhookConfig::connection_fields);
        let single =
            self.embeddings.connection_fields().chain(self.auth.connection_fields()).chain(&mut self.server.public_url);
        let reranker = self.reranker.connection_fields();
        let fields = models.chain(reranker).chain(tools).chain(webhooks).chain(single);
        self.unset_variables.extend(fields.flat_map(|field| field.fill_in(&variable)));
    }

    fn validate(&self) -> Result<(), ConfigError> {
        let within = |table: &str, name: &str, checked: Result<(), String>| {
            check_name(name).and(checked).map_err(|message| ConfigError::invalid(format!("{table}.{name}"), message))
        };
        self.server.validate().map_err(|message| ConfigError::invalid("server", message))?;
        self.auth.validate().map_err(|message| ConfigError::invalid("auth", message))?;
        self.models.iter().try_for_each(|(name, model)| within("models", name, model.validate()))?;
        self.embeddings.validate().map_err(|message| ConfigError::invalid("embeddings", message))?;
        self.reranker.validate().map_err(|message| ConfigError::invalid("reranker", message))?;
        self.tools.iter().try_for_each(|(name, tool)| within("tools", name, tool.validate()))?;
        self.agents.iter().try_for_each(|(name, agent)| within("agents", name, agent.validate()))?;
        self.agents.iter().try_for_each(|(name, agent)| within("agents", name, self.validate_judge(name, agent)))?;
        self.webhooks.iter().try_for_each(|(name, webhook)| within("webhooks", name, webhook.validate()))?;
        for (name, schedule) in &self.schedules {
            within("schedules", name, schedule.tenant.as_deref().map_or(Ok(()), check_name))?;
        }
        for name in self.workflows.keys() {
            let taken = || Err("an agent has this name too".into());
            within("workflows", name, if self.agents.contains_key(name) { taken() } else { Ok(()) })?;
        }
        self.validate_spend_limits().map_err(|message| ConfigError::invalid("spend_limits", message))
    }

    fn validate_judge(&self, name: &str, agent: &AgentConfig) -> Result<(), String> {
        match agent.review.as_ref().and_then(|review| review.judge.as_deref()) {
            Some(judge) if judge == name || !self.agents.contains_key(judge) => {
                Err(format!("`review`: the judge `{judge}` must be another agent"))
            }
            _ => Ok(()),
        }
    }

    fn validate_spend_limits(&self) -> Result<(), String> {
        self.spend_limits.iter().try_for_each(SpendLimit::validate)?;
        let limits_cost =
            self.spend_limits.iter().chain([&self.auth.users.spend_limit()]).any(|limit| limit.cost.is_some());
        match self.models.iter().find(|(name, model)| limits_cost && model.spec(name).price.is_none()) {
            Some((name, _)) => Err(format!("a limit on `cost` needs a `price` on every model, and `{name}` has none")),
            None => Ok(()),
        }
    }

    /// The default reranker comes with the default embedder. Whoever has chosen another embedder expects no download.
    #[cfg(feature = "local-embeddings")]
    pub fn uses_default_reranker(&self) -> bool {
        let RerankerConfig { folder, base_url, candidates, .. } = &self.reranker;
        folder.is_none() && base_url.is_none() && *candidates > 0 && self.embeddings.uses_default_model()
    }

    /// Removes every credential of this config from text that came from outside.
    pub fn scrubber(&self) -> Scrubber {
        let models = self.models.values().flat_map(ModelConfig::secrets).chain(self.embeddings.secrets());
        let models = models.chain(self.reranker.secrets());
        let tools = self.tools.values().flat_map(ToolConfig::secrets);
        let webhooks = self.webhooks.values().flat_map(WebhookConfig::secrets);
        Scrubber::new(models.chain(tools).chain(webhooks).chain(self.auth.secret_keys().map(String::from)))
    }
}

fn check_range<T: PartialOrd + std::fmt::Display>(key: &str, value: T, least: T, most: T) -> Result<(), String> {
    if least <= value && value <= most { Ok(()) } else { Err(format!("`{key}` must be from {least} to {most}")) }
}

fn check_url(key: &str, url: Option<&Expanded>) -> Result<(), String> {
    match url.map(|url| url::Url::parse(url.expose())) {
        Some(Ok(url)) if !matches!(url.scheme(), "http" | "https") => {
            Err(format!("`{key}` must start with http:// or https://"))
        }
        Some(Err(error)) => Err(format!("`{key}` is not a URL that starts with http:// or https://: {error}")),
        Some(Ok(_)) | None => Ok(()),
    }
}
