//! From the names in an agent's `tools` to the tools that its model is shown, and those that it must find.

use dalsegno_core::{AgentSpec, FIND_TOOLS, READ_KNOWLEDGE, RUN_CODE, SEARCH_KNOWLEDGE, Schema, ToolSpec};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::AgentRegistry;
use crate::{config::AgentConfig, tools::Catalog};

/// With more, a model chooses badly and every request is costly.
const MAX_WITHOUT_SEARCH: usize = 64;
/// It leaves room for what is found.
const MAX_PINNED: usize = AgentSpec::MAX_TOOLS - 16;

#[derive(Default)]
struct Named<'a> {
    tools: IndexMap<&'a str, &'a ToolSpec>,
    /// Those whose tools each task must ask for.
    unlisted_servers: IndexSet<String>,
}

impl AgentRegistry {
    /// An agent's tools, and the names of its MCP servers that have not listed theirs.
    pub(super) fn catalog(
        &self,
        tenant: Option<&str>,
        definition: &AgentConfig,
    ) -> Result<(Catalog, Vec<String>), String> {
        let Named { mut tools, unlisted_servers } = self.named(tenant, &definition.tools)?;
        // The operator's own tool of that name finds nothing.
        let finder = self.tools.get(None, FIND_TOOLS).filter(|tool| tool.local);
        let asks_for_search = finder.is_some() && tools.shift_remove(FIND_TOOLS).is_some();
        let pinned: IndexSet<&str> = match &definition.pinned_tools {
            Some(names) => self.named(tenant, names)?.tools.into_keys().filter(|name| *name != FIND_TOOLS).collect(),
            None if asks_for_search || tools.len() > MAX_WITHOUT_SEARCH => pinned_by_default(&tools, &definition.tools),
            None => tools.keys().copied().collect(),
        };
        if let Some(stray) = pinned.iter().find(|name| !tools.contains_key(*name)) {
            return Err(format!("`pinned_tools` has `{stray}`, which is not among its `tools`"));
        }
        let of_knowledge = self.knowledge_tools(definition, &mut tools)?;
        let is_shown = |tool: &ToolSpec| finder.is_none() || pinned.contains(tool.name.as_str());
        let (mut shown, searchable): (Vec<_>, Vec<_>) = tools.into_values().cloned().partition(is_shown);
        shown.splice(..0, of_knowledge);
        let most = if searchable.is_empty() { AgentSpec::MAX_TOOLS } else { MAX_PINNED };
        if shown.len() > most {
            return Err(format!(
                "an agent may be shown {most} tools, and this one would be shown {}; pin fewer",
                shown.len()
            ));
        }
        shown.extend(finder.filter(|_| !searchable.is_empty()).cloned());
        let catalog = Catalog { names: definition.tools.clone(), is_tenants_own: tenant.is_some(), shown, searchable };
        Ok((catalog, unlisted_servers.into_iter().collect()))
    }

    pub(super) fn run_code(&self, tenant: Option<&str>) -> Result<&ToolSpec, String> {
        if !self.tool_registry.is_built_in(RUN_CODE) {
            return Err(format!("a script needs the name `{RUN_CODE}`, which another tool has"));
        }
        self.tools.require("tool", tenant, RUN_CODE)
    }

    /// They come with `knowledge`, whether or not `tools` names them.
    fn knowledge_tools(
        &self,
        definition: &AgentConfig,
        named: &mut IndexMap<&str, &ToolSpec>,
    ) -> Result<Vec<ToolSpec>, String> {
        let mut tools = Vec::new();
        for name in [SEARCH_KNOWLEDGE, READ_KNOWLEDGE] {
            let is_built_in = self.tool_registry.is_built_in(name);
            match (definition.knowledge.is_empty(), is_built_in) {
                (true, true) if named.contains_key(name) => return Err(format!("`{name}` needs `knowledge`")),
                (true, _) => continue,
                (false, false) => return Err(format!("`knowledge` needs the name `{name}`, which another tool has")),
                (false, true) => named.shift_remove(name),
            };
            tools.push(self.tools.require("tool", None, name)?.clone());
        }
        if let Some(search) = tools.first_mut().filter(|_| !definition.knowledge_filters.is_empty()) {
            let mut parameters = search.parameters.json().clone();
            for (name, description) in &definition.knowledge_filters {
                parameters["properties"][name] = json!({ "type": "string", "description": description });
            }
            search.parameters = Schema::new(parameters);
        }
        Ok(tools)
    }

    /// The name of an MCP server or an OpenAPI document stands for all its tools.
    fn named(&self, tenant: Option<&str>, names: &[String]) -> Result<Named<'_>, String> {
        let mut named = Named::default();
        for name in names {
            let members = self.groups.get(name).map_or(std::slice::from_ref(name), Vec::as_slice);
            let tools: Vec<_> = members.iter().filter_map(|member| self.tools.get(tenant, member)).collect();
            match self.tool_registry.unlisted_server(name) {
                _ if !tools.is_empty() => named.tools.extend(tools.into_iter().map(|tool| (tool.name.as_str(), tool))),
                Some((server, tenants)) if tenant.is_none_or(|tenant| tenants.include(tenant)) => {
                    named.unlisted_servers.insert(server.into());
                }
                None if tenant.is_none() && self.tool_registry.may_be_missing(name) => {
                    tracing::warn!(tool = name, "an agent goes without a tool that its MCP server does not list");
                }
                None if tenant.is_none() && self.tool_registry.groups.contains(name) => {
                    let remarks = self.tool_registry.groups.remarks().filter(|(group, _)| group == name);
                    let why: String = remarks.map(|(_, remark)| format!("; {remark}")).collect();
                    return Err(format!("`{name}` has no tool that can be used{why}"));
                }
                _ => _ = self.tools.require("tool", tenant, name)?,
            }
        }
        Ok(named)
    }

    /// A tool of a task's agent as it is today, if its server has not said what that is.
    pub(super) fn unlisted_tool(
        &self,
        allowed: Option<&[String]>,
        tenant: &str,
        pinned: &ToolSpec,
    ) -> Option<ToolSpec> {
        let (server, tenants) = self.tool_registry.unlisted_server(&pinned.name)?;
        let is_allowed = allowed.map_or(tenants.include(tenant), |names| {
            names.iter().any(|name| [server, &pinned.name].contains(&name.as_str()))
        });
        self.tool_registry.stand_in(&pinned.name, Some(&pinned.parameters)).filter(|_| is_allowed)
    }
}

/// Those that are named one by one. If that is too many or all of them, only the built-in ones and their like.
fn pinned_by_default<'a>(tools: &IndexMap<&'a str, &'a ToolSpec>, names: &[String]) -> IndexSet<&'a str> {
    let single: Vec<_> = names.iter().filter_map(|name| tools.get(name.as_str()).copied()).collect();
    let is_few = single.len() <= MAX_WITHOUT_SEARCH && single.len() < tools.len();
    single.into_iter().filter(|tool| is_few || tool.local).map(|tool| tool.name.as_str()).collect()
}
