//! What each tenant was given, its agents and workflows by name, and the versions of them that tasks pin.

mod toolset;
mod workflows;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use dalsegno_core::{AgentSpec, ModelSpec, TaskSpec, ToolSpec, prompt};
use dashmap::DashSet;

use crate::{
    config::{AgentConfig, Config, ConfigError, Tenants},
    store::{self, Store, StoreError},
    tools::{Catalog, ToolRegistry},
};

/// The cache is emptied when it grows past this. It only saves a query.
const MAX_CACHED_VERSIONS: usize = 1024;
const MAX_SUGGESTED_NAMES: usize = 40;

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

    /// One that it is shown or can find.
    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.agent_spec.tool(name).or_else(|| self.catalog.searchable.iter().find(|tool| tool.name == name))
    }

    /// After a request has changed its copy of the agent spec.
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

/// Things from the config, by name, each with the tenants that it is given to.
struct Grants<T>(BTreeMap<String, (T, Tenants)>);

impl<T> Grants<T> {
    /// A `tenant` of `None` is the operator, who has everything.
    fn of(&self, tenant: Option<&str>) -> impl Iterator<Item = (&str, &T)> {
        let given = self.0.iter().filter(move |(_, (_, tenants))| tenant.is_none_or(|tenant| tenants.include(tenant)));
        given.map(|(name, (item, _))| (name.as_str(), item))
    }

    fn get(&self, tenant: Option<&str>, name: &str) -> Option<&T> {
        let (item, tenants) = self.0.get(name)?;
        tenant.is_none_or(|tenant| tenants.include(tenant)).then_some(item)
    }

    /// What belongs to other tenants is reported as not there.
    fn require(&self, kind: &str, tenant: Option<&str>, name: &str) -> Result<&T, String> {
        self.get(tenant, name).ok_or_else(|| {
            let mut names: Vec<_> = self.of(tenant).map(|(name, _)| name).collect();
            if names.len() <= MAX_SUGGESTED_NAMES {
                return format!("there is no {kind} `{name}`; the {kind}s are: {}", names.join(", "));
            }
            names.sort_by_key(|known| {
                Reverse(known.bytes().zip(name.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count())
            });
            format!("there is no {kind} `{name}`; the nearest are: {}", names[..5].join(", "))
        })
    }
}

impl AgentRegistry {
    pub fn new(config: &Config, tool_registry: Arc<ToolRegistry>) -> Result<Self, ConfigError> {
        let models =
            config.models.iter().map(|(name, model)| (name.clone(), (model.spec(name), model.tenants.clone())));
        let tools =
            tool_registry.grants().map(|(tool, _, tenants)| (tool.name.clone(), (tool.clone(), tenants.clone())));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (tool, group) in tool_registry.grants().filter_map(|(tool, group, _)| Some((tool, group?))) {
            groups.entry(group.to_owned()).or_default().push(tool.name.clone());
        }
        let mut registry = Self {
            models: Grants(models.collect()),
            tools: Grants(tools.collect()),
            groups,
            tool_registry: tool_registry.clone(),
            agents: Grants(BTreeMap::new()),
            workflows: Grants(BTreeMap::new()),
            stored: DashSet::new(),
        };
        for (name, definition) in &config.agents {
            let agent = registry.assemble(None, name, definition.clone());
            let agent = agent.map_err(|message| ConfigError::invalid(format!("agents.{name}"), message))?;
            registry.agents.0.insert(name.clone(), (agent, definition.tenants.clone().unwrap_or_default()));
        }
        for (name, workflow) in &config.workflows {
            let workflow = registry.assemble_workflow(name, workflow);
            let workflow = workflow.map_err(|message| ConfigError::invalid(format!("workflows.{name}"), message))?;
            let tenants = workflow.definition.tenants.clone().unwrap_or_default();
            registry.workflows.0.insert(name.clone(), (workflow, tenants));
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

    /// Makes sure that the agent's version is stored before a task refers to it. A derived one goes in with its task.
    pub async fn pin(
        &self,
        store: &Store,
        tenant: &Arc<str>,
        version: &str,
        agent_spec: &AgentSpec,
        definition: Option<&AgentConfig>,
    ) -> store::Result<()> {
        let key = (tenant.clone(), version.to_owned());
        if !agent_spec.derived && !self.stored.contains(&key) {
            store.of(tenant).save_agent_spec(version, agent_spec, definition).await?;
            if self.stored.len() >= MAX_CACHED_VERSIONS {
                self.stored.clear();
            }
            self.stored.insert(key);
        }
        Ok(())
    }

    /// A task's agent as it is now. `None` if it is gone, or cannot run.
    pub async fn today(&self, store: &Store, tenant: &str, spec: &TaskSpec) -> store::Result<Option<Agent>> {
        if let Some(agent) = self.defined(tenant, spec) {
            return Ok(Some(agent.clone()));
        }
        let current = match self.current(store, tenant, &spec.agent).await {
            // Its tasks go on as those of a deleted agent do.
            Err(StoreError::Unreadable(_)) => None,
            stored => stored?.and_then(Result::ok),
        };
        // A candidate that an admin has put on trial may have tools that the current version lacks.
        if current.as_ref().is_some_and(|current| current.version != spec.agent_version)
            && let Some(rollout) = store.of(tenant).release(&spec.agent).await?.running()
            && rollout.version == spec.agent_version
            && let Some((_, Some(definition))) = store.of(tenant).version(&spec.agent, &rollout.version).await?
        {
            return Ok(self.assemble_for(tenant, &spec.agent, definition).ok().or(current));
        }
        Ok(current)
    }

    /// A task's version of its agent, under today's permissions. Those hold for the tools that it has `found` too.
    pub async fn pinned(
        &self,
        store: &Store,
        tenant: &str,
        spec: &TaskSpec,
        found: &[&ToolSpec],
    ) -> store::Result<Arc<AgentSpec>> {
        let configured = self.defined(tenant, spec);
        let mut agent_spec = match configured.filter(|agent| agent.version == spec.agent_version) {
            Some(agent) if found.is_empty() => return Ok(agent.agent_spec.clone()),
            Some(agent) => AgentSpec::clone(&agent.agent_spec),
            None => store.of(tenant).agent_spec(&spec.agent_version).await?,
        };
        let today = self.today(store, tenant, spec).await?;
        let current = |tool: &ToolSpec| {
            let listed =
                today.as_ref().map_or_else(|| self.tools.get(Some(tenant), &tool.name), |agent| agent.tool(&tool.name));
            listed
                .cloned()
                .or_else(|| self.unlisted_tool(today.as_ref().map(|agent| &agent.definition.tools[..]), tenant, tool))
        };
        // A dry run's tools were made up for it, and can never run.
        if !agent_spec.has_dry_run_tools {
            agent_spec.restrict(found, current, |model| {
                configured.is_some() || self.models.get(Some(tenant), model).is_some()
            });
        }
        Ok(Arc::new(agent_spec))
    }
}
