//! From the config file and the environment to one validated value.
//!
//! Tables are flat structs with `deny_unknown_fields`, because only then can the parser name the
//! line of a mistake.

mod agent;
mod defaults;
mod embeddings;
mod model;
mod schedule;
mod secrets;
mod server;
mod source;
mod spend;
mod syntax;
mod tenants;
mod tool;
mod webhook;
mod workflow;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[cfg(feature = "local-models")]
pub use self::source::HubModel;
pub use self::{
    agent::AgentConfig,
    defaults::{ASSISTANT, DEMO},
    embeddings::EmbeddingsConfig,
    model::{ModelConfig, ModelLimits},
    schedule::{Overlap, ScheduleConfig},
    secrets::{Expanded, Scrubber},
    server::ServerConfig,
    source::{BUILT_IN_MODEL, ModelSource},
    spend::SpendLimit,
    syntax::parse_toml,
    tenants::{DEFAULT_TENANT, Tenants},
    tool::{AgentToolConfig, HttpToolConfig, McpConfig, Method, ToolConfig, ToolKind},
    webhook::WebhookConfig,
    workflow::{StageConfig, WorkflowConfig},
};

use dalsegno_core::{check_name, json};

pub const DEFAULT_FILE: &str = "dalsegno.toml";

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
    pub server: ServerConfig,
    pub models: BTreeMap<String, ModelConfig>,
    pub embeddings: EmbeddingsConfig,
    pub tools: BTreeMap<String, ToolConfig>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub workflows: BTreeMap<String, WorkflowConfig>,
    pub schedules: BTreeMap<String, ScheduleConfig>,
    pub webhooks: BTreeMap<String, WebhookConfig>,
    pub spend_limits: Vec<SpendLimit>,
    /// A hash of each section that a running server cannot change.
    #[serde(skip)]
    pub fixed_sections: BTreeMap<String, String>,
}

impl Config {
    /// Reads `path`, or else `dalsegno.toml` if there is one, and adds the agents that need no config.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let path = path.or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists()));
        let read = |path: &Path| {
            std::fs::read_to_string(path).map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })
        };
        let (text, path) = (path.map(read).transpose()?.unwrap_or_default(), path.unwrap_or(Path::new(DEFAULT_FILE)));
        let mut config = Self::parse(path, &text)?;
        defaults::add(&mut config)?;
        config.fill_in(|name| std::env::var(name).ok()).map_err(|name| unset_variable(&name, path, &text))?;
        config.validate()?;
        Ok(config)
    }

    /// Fails with the name of a variable that is not set.
    pub fn fill_in(&mut self, variable: impl Fn(&str) -> Option<String>) -> Result<(), String> {
        let models = self.models.values_mut().flat_map(ModelConfig::connection_fields);
        let tools = self.tools.values_mut().flat_map(ToolConfig::connection_fields);
        let webhooks = self.webhooks.values_mut().flat_map(WebhookConfig::connection_fields);
        let mut fields = models.chain(self.embeddings.connection_fields()).chain(tools).chain(webhooks);
        fields.try_for_each(|field| field.fill_in(&variable))
    }

    fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let mut config: Self = parse_toml(path, text)?;
        let mut sections: BTreeMap<String, Value> = parse_toml(path, text)?;
        sections.retain(|name, _| !["models", "tools", "agents", "workflows"].contains(&name.as_str()));
        config.fixed_sections = sections.into_iter().map(|(name, it)| (name, json::request_hash(&it))).collect();
        let folder = path.parent().unwrap_or(Path::new(""));
        config.models.values_mut().for_each(|model| model.folder = folder.into());
        let scripts = config.models.values_mut().map(|model| &mut model.script);
        let directories = config.tools.values_mut().map(|tool| &mut tool.directory);
        let workspaces = config.agents.values_mut().map(|agent| &mut agent.workspace);
        let workspaces = workspaces.chain(config.workflows.values_mut().map(|workflow| &mut workflow.workspace));
        for path in scripts.chain(directories).chain(workspaces).chain([&mut config.embeddings.folder]).flatten() {
            *path = folder.join(&*path);
        }
        Ok(config)
    }

    fn validate(&self) -> Result<(), ConfigError> {
        let within = |table: &str, name: &str, checked: Result<(), String>| {
            check_name(name).and(checked).map_err(|message| ConfigError::invalid(format!("{table}.{name}"), message))
        };
        self.server.validate().map_err(|message| ConfigError::invalid("server", message))?;
        self.models.iter().try_for_each(|(name, model)| within("models", name, model.validate()))?;
        self.embeddings.validate().map_err(|message| ConfigError::invalid("embeddings", message))?;
        self.tools.iter().try_for_each(|(name, tool)| within("tools", name, tool.validate()))?;
        self.agents.iter().try_for_each(|(name, agent)| within("agents", name, agent.validate()))?;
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

    fn validate_spend_limits(&self) -> Result<(), String> {
        self.spend_limits.iter().try_for_each(SpendLimit::validate)?;
        let limits_cost = self.spend_limits.iter().any(|limit| limit.cost.is_some());
        match self.models.iter().find(|(name, model)| limits_cost && model.spec(name).price.is_none()) {
            Some((name, _)) => Err(format!("a limit on `cost` needs a `price` on every model, and `{name}` has none")),
            None => Ok(()),
        }
    }

    /// Removes every credential of this config from text that came from outside.
    pub fn scrubber(&self) -> Scrubber {
        let models = self.models.values().flat_map(ModelConfig::secrets).chain(self.embeddings.secrets());
        let tools = self.tools.values().flat_map(ToolConfig::secrets);
        Scrubber::new(models.chain(tools).chain(self.webhooks.values().flat_map(WebhookConfig::secrets)))
    }
}

fn unset_variable(name: &str, path: &Path, text: &str) -> ConfigError {
    let uses_it = |line: &str| !line.trim_start().starts_with('#') && line.contains(&format!("${{{name}}}"));
    let line = text.lines().position(uses_it).unwrap_or(0) + 1;
    ConfigError::Syntax { path: path.into(), line, message: format!("the environment variable `{name}` is not set") }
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
