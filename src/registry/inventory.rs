//! The names of a node's models and tools, by which the nodes of a cluster tell which of them can run a task.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Agent, Registry};

#[derive(Serialize, Deserialize)]
pub struct Inventory {
    /// Those of each agent and workflow of the config.
    agents: BTreeMap<String, BTreeSet<String>>,
    /// All of them, any of which an agent made through the API may have.
    names: BTreeSet<String>,
}

impl Inventory {
    pub fn of(registry: &Registry) -> Self {
        let names_of = |Agent { agent_spec, catalog, .. }: &Agent| {
            let tools = agent_spec.tools.iter().chain(&catalog.searchable).map(|tool| tool.name.clone());
            tools.chain(agent_spec.models().map(|model| model.name.clone())).collect()
        };
        let agents = registry.agents.agents().chain(registry.agents.workflows(None));
        Self {
            agents: agents.map(|(name, agent)| (name.into(), names_of(agent))).collect(),
            names: registry.tool_names().chain(registry.config.models.keys().cloned()).collect(),
        }
    }

    pub fn has_all(&self, agent: &str, names: &[&str]) -> bool {
        let own = self.agents.get(agent).unwrap_or(&self.names);
        names.iter().all(|name| own.contains(*name))
    }
}
