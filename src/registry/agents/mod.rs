//! Each tenant's agents and workflows, assembled from the models and tools that it was given.

mod grants;
mod pinning;
mod toolset;
mod workflows;

use std::{collections::BTreeMap, sync::Arc};

use dalsegno_core::{AgentSpec, ModelSpec, TaskSpec, ToolSpec, prompt};
use dashmap::DashSet;

use self::grants::Grants;
use crate::{
    config::{AgentConfig, Config, ConfigError},
    store::{self, Store},
    tools::{Catalog, ToolRegistry},
};

/// An agent or a workflow as it is now.
#[derive(Clone)]
pub struct Agent {
    pub definition: Arc<AgentConfig>,
    pub version: String,
    pub agent_spec: Arc<AgentSpec>,
    pub catalog: Arc<Catalog>,
}

impl Agent {
    fn new(definition: AgentConfig, agent_spec: AgentSpec, catalog: Catalog) -> Result<Self, String> {
        agent_spec.check_budget(&agent_spec.budget)?;
        Ok(Self {
            definition: definition.into(),
            version: agent_spec.version(),
            agent_spec: agent_spec.into(),
            catalog: catalog.into(),
        })
    }

    /// A tool that it is shown or can find.
    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.agent_spec.tool(name).or_else(|| self.catalog.searchable.iter().find(|tool| tool.name == name))
    }

    /// Gives it a derived version of its own, if a request has changed its copy of the agent spec.
    pub fn revise(&mut self) {
        if self.agent_spec.version() != self.version {
            Arc::make_mut(&mut self.agent_spec).derived = true;
            self.version = self.agent_spec.version();
        }
    }
}

pub struct AgentRegistry {
    models: Grants<ModelSpec>,
    tools: Grants<ToolSpec>,
    /// The names of the tools of each MCP server and OpenAPI document.
    groups: BTreeMap<String, Vec<String>>,
    tool_registry: Arc<ToolRegistry>,
    agents: Grants<Agent>,
    workflows: Grants<Agent>,
    /// The versions that are known to be stored, each with its tenant.
    stored: DashSet<(Arc<str>, String)>,
}

impl AgentRegistry {
    pub fn new(config: &Config, tool_registry: Arc<ToolRegistry>) -> Result<Self, ConfigError> {
        let models = config.models.iter().map(|(name, model)| (name.clone(), model.spec(name), model.tenants.clone()));
        let tools = tool_registry.grants().map(|(tool, _, tenants)| (tool.name.clone(), tool.clone(), tenants.clone()));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (tool, group) in tool_registry.grants().filter_map(|(tool, group, _)| Some((tool, group?))) {
            groups.entry(group.to_owned()).or_default().push(tool.name.clone());
        }
        let mut registry = Self {
            models: Grants::new(models),
            tools: Grants::new(tools),
            groups,
            tool_registry: tool_registry.clone(),
            agents: Grants::new([]),
            workflows: Grants::new([]),
            stored: DashSet::new(),
        };
        for (name, definition) in &config.agents {
            let agent = registry.assemble(None, name, definition.clone());
            let agent = agent.map_err(|message| ConfigError::invalid(format!("agents.{name}"), message))?;
            registry.agents.insert(name.clone(), agent, definition.tenants.clone().unwrap_or_default());
        }
        for (name, workflow) in &config.workflows {
            let workflow = registry.assemble_workflow(name, workflow);
            let workflow = workflow.map_err(|message| ConfigError::invalid(format!("workflows.{name}"), message))?;
            let tenants = workflow.definition.tenants.clone().unwrap_or_default();
            registry.workflows.insert(name.clone(), workflow, tenants);
        }
        Ok(registry)
    }

    /// An agent made through the API, from what its tenant was given.
    pub fn assemble_for(&self, tenant: &str, name: &str, definition: AgentConfig) -> Result<Agent, String> {
        self.assemble(Some(tenant), name, definition)
    }

    fn assemble(&self, tenant: Option<&str>, name: &str, definition: AgentConfig) -> Result<Agent, String> {
        let (catalog, unlisted_servers) = self.catalog(tenant, &definition)?;
        let has_tools = !definition.tools.is_empty() || !definition.knowledge.is_empty() || definition.code_mode;
        let model = |name: &String| self.models.require("model", tenant, name).cloned();
        let mut agent_spec = AgentSpec {
            system_prompt: prompt::system_prompt(&definition.instructions, has_tools),
            fallback_models: definition.fallback_models.iter().map(model).collect::<Result<_, _>>()?,
            routine_model: definition.routine_model.as_ref().map(model).transpose()?,
            unlisted_servers,
            ..definition.agent_spec(name, model(&definition.model)?, catalog.shown.clone())
        };
        if definition.code_mode {
            agent_spec = agent_spec.in_code_mode(self.run_code(tenant)?);
        }
        Agent::new(definition, agent_spec, catalog)
    }

    /// The config's agents, of every tenant.
    pub fn agents(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.agents.of(None)
    }

    /// A `tenant` of `None` gets every tenant's.
    pub fn workflows(&self, tenant: Option<&str>) -> impl Iterator<Item = (&str, &Agent)> {
        self.workflows.of(tenant)
    }

    /// A `tenant` of `None` gets every tenant's.
    pub fn models(&self, tenant: Option<&str>) -> impl Iterator<Item = &ModelSpec> {
        self.models.of(tenant).map(|(_, model)| model)
    }

    pub fn tools_of(&self, tenant: &str) -> impl Iterator<Item = &ToolSpec> {
        self.tools.of(Some(tenant)).map(|(_, tool)| tool)
    }

    /// An agent or a workflow from the config.
    pub fn configured(&self, tenant: &str, name: &str) -> Option<&Agent> {
        self.agents.get(Some(tenant), name).or_else(|| self.workflows.get(Some(tenant), name))
    }

    /// The same for a task. Whatever has a sub-agent brings that along, whether or not its tenant was given it.
    pub fn defined(&self, tenant: &str, spec: &TaskSpec) -> Option<&Agent> {
        let brought_along = || spec.parent_call.as_ref().and(self.agents.get(None, &spec.agent));
        self.configured(tenant, &spec.agent).or_else(brought_along)
    }

    /// All of a tenant's agents. One from the config hides a stored one of its name.
    pub async fn definitions(&self, store: &Store, tenant: &str) -> store::Result<BTreeMap<String, AgentConfig>> {
        let mut definitions = store.of(tenant).agents().await?;
        definitions.retain(|name, _| self.configured(tenant, name).is_none());
        definitions
            .extend(self.agents.of(Some(tenant)).map(|(name, it)| (name.into(), AgentConfig::clone(&it.definition))));
        Ok(definitions)
    }

    /// The agent or workflow that a new task gets, or the reason why it can no longer run.
    pub async fn current(
        &self,
        store: &Store,
        tenant: &str,
        name: &str,
    ) -> store::Result<Option<Result<Agent, String>>> {
        Ok(match self.configured(tenant, name) {
            Some(agent) => Some(Ok(agent.clone())),
            None if dalsegno_core::check_name(name).is_err() => None,
            None => store.of(tenant).agent(name).await?.map(|definition| self.assemble_for(tenant, name, definition)),
        })
    }
}
