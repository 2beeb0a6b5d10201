//! All that one config gives: models, tools, agents, workflows and keys. The runtime has one registry at a time, and
//! can be given the next while it serves.

mod agents;
mod inventory;

use std::sync::Arc;

pub use self::{
    agents::{Agent, AgentRegistry},
    inventory::Inventory,
};
use crate::{
    config::{Config, ConfigError},
    credentials::KeyRing,
    model::ModelRegistry,
    tools::{Strictness, ToolGroups, ToolRegistry},
};

pub struct Registry {
    /// It counts from 1 in each process. A worker compares it to learn that its permissions may be out of date.
    pub revision: u64,
    pub config: Arc<Config>,
    pub models: ModelRegistry,
    pub tools: Arc<ToolRegistry>,
    pub agents: AgentRegistry,
    pub keys: KeyRing,
}

impl Registry {
    /// Reads the OpenAPI documents, and starts or contacts the MCP servers. What has not changed since `earlier` is kept.
    pub async fn load(config: Config, earlier: Option<&Self>, http: &reqwest::Client) -> Result<Self, ConfigError> {
        let (revision, earlier_config, models, groups) = match earlier {
            Some(it) => (it.revision + 1, it.config.clone(), it.models.clone(), it.tools.groups.clone()),
            None => (1, Arc::default(), ModelRegistry::default(), ToolGroups::default()),
        };
        let models = models.next(&earlier_config, &config, http)?;
        let groups = groups.next(&earlier_config, &config, http).await?;
        Self::assemble(revision, Arc::new(config), models, groups, Strictness::Refuse)
    }

    /// The same config, with the tools that its MCP servers list now.
    pub fn relisted(&self, strictness: Strictness) -> Result<Self, ConfigError> {
        Self::assemble(
            self.revision + 1,
            self.config.clone(),
            self.models.clone(),
            self.tools.groups.clone(),
            strictness,
        )
    }

    fn assemble(
        revision: u64,
        config: Arc<Config>,
        models: ModelRegistry,
        groups: ToolGroups,
        strictness: Strictness,
    ) -> Result<Self, ConfigError> {
        let tools = Arc::new(ToolRegistry::new(config.clone(), groups, strictness)?);
        let (agents, keys) = (AgentRegistry::new(&config, tools.clone())?, KeyRing::new(&config.auth));
        Ok(Self { revision, config, models, tools, agents, keys })
    }

    /// The names of all tools, including those that workflows' stages have of their own.
    pub fn tool_names(&self) -> impl Iterator<Item = String> {
        let of_stages = self.agents.workflows(None).flat_map(|(_, workflow)| &workflow.agent_spec.tools);
        self.tools.specs().chain(of_stages).map(|tool| tool.name.clone())
    }
}
