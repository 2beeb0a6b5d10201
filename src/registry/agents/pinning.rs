//! A task keeps the version of its agent that it began with, but gets no more than today's config permits.

use std::sync::Arc;

use dalsegno_core::{AgentSpec, TaskSpec, ToolSpec};

use super::{Agent, AgentRegistry};
use crate::{
    config::AgentConfig,
    store::{self, Store, StoreError},
};

/// The cache is emptied when it grows past this. It only saves a query.
const MAX_CACHED_VERSIONS: usize = 1024;

impl AgentRegistry {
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
