//! The models, tools, agents and workflows that exist now. The runtime has one registry at a time, and can be given
//! the next while it serves.

mod agents;

pub use self::agents::{Agent, AgentRegistry};
use crate::{
    config::{Config, ConfigError},
    model::ModelRegistry,
    tools::{ToolRegistry, mcp},
};

pub struct Registry {
    /// It counts from 1 in each process. A worker compares it to learn that its permissions may be out of date.
    pub revision: u64,
    pub models: ModelRegistry,
    pub tools: ToolRegistry,
    pub agents: AgentRegistry,
}

impl Registry {
    /// Starts or contacts the MCP servers, since only they know their tools.
    pub async fn new(config: &Config, http: &reqwest::Client) -> Result<Self, ConfigError> {
        let tools = ToolRegistry::new(config, http.clone(), mcp::connect(config).await?)?;
        let agents = AgentRegistry::new(config, &tools)?;
        Ok(Self { revision: 1, models: ModelRegistry::new(config, http.clone())?, tools, agents })
    }

    /// With those of workflows' stages.
    pub fn tool_names(&self) -> impl Iterator<Item = String> {
        let of_stages = self.agents.workflows(None).flat_map(|(_, workflow)| &workflow.agent_spec.tools);
        self.tools.specs().chain(of_stages).map(|tool| tool.name.clone())
    }
}
