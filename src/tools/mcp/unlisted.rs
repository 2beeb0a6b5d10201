//! The servers whose tools a registry does not know, because they were down or answer only to a user.
//!
//! A task asks for such a server's tools before its first step, and its calls to them are checked by name alone.

use std::sync::Arc;

use async_trait::async_trait;
use dalsegno_core::{
    Advice, AgentSpec, CallError, Effect, ErrorCode, Invocation, LIST_TOOLS, Schema, ToolError, ToolSpec,
};
use serde_json::{Value, json};

use super::McpServer;
use crate::{
    config::{Tenants, ToolConfig},
    credentials::Credential,
    tools::{
        Strictness, ToolRegistry,
        registered::{RegisteredTool, ToolDefinition},
        tool::{Tool, ToolCall},
    },
};

impl ToolRegistry {
    /// The one that has this name, or whose tool it would be, with the tenants that it is given to.
    pub fn unlisted_server(&self, name: &str) -> Option<(&str, Tenants)> {
        let (server, _) = self.server_of(name).filter(|(server, _)| !self.listings.contains_key(*server))?;
        let tenants = [name, server].into_iter().find_map(|entry| self.config.tools.get(entry)?.tenants.clone());
        Some((server, tenants.unwrap_or_default()))
    }

    /// Whether the config may name this tool or server although no such tool is known.
    pub fn may_be_missing(&self, name: &str) -> bool {
        self.unlisted_server(name).is_some()
            || self.strictness == Strictness::Tolerate && self.server_of(name).is_some()
    }

    /// A tool of which only the name is known, under the config's rules.
    pub fn stand_in(&self, name: &str, parameters: Option<&Schema>) -> Option<ToolSpec> {
        Some(self.stand_in_tool(name, parameters)?.spec)
    }

    pub(in crate::tools) fn unlisted_tool(
        &self,
        Invocation { tool, arguments, .. }: &Invocation,
    ) -> Option<RegisteredTool> {
        if tool != LIST_TOOLS {
            return self.stand_in_tool(tool, None);
        }
        let lister = Lister(arguments["server"].as_str().and_then(|name| self.groups.servers.get(name)).cloned());
        RegisteredTool::new(
            tool,
            ToolDefinition::of_code(lister, tool.clone(), any_object(), Effect::Read),
            &ToolConfig::default(),
        )
        .ok()
    }

    fn stand_in_tool(&self, name: &str, parameters: Option<&Schema>) -> Option<RegisteredTool> {
        let (group, server) = self.server_of(name).filter(|(group, _)| *group != name && self.may_be_missing(name))?;
        let definition = server.definition(name.into(), parameters.cloned().unwrap_or_else(any_object));
        RegisteredTool::of_group(group, name, definition, &self.config).ok()
    }

    /// Of two servers such as `shop` and `shop_admin`, the longer name counts.
    fn server_of(&self, name: &str) -> Option<(&str, &Arc<McpServer>)> {
        let is_its =
            |server: &String| name.strip_prefix(server).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'));
        self.groups.servers.iter().rfind(|(server, _)| is_its(server)).map(|(name, server)| (name.as_str(), server))
    }
}

fn any_object() -> Schema {
    Schema::new(json!({ "type": "object" }))
}

/// Carries out the loop's request for a server's tools. It has no server if the config has lost that since.
struct Lister(Option<Arc<McpServer>>);

#[async_trait]
impl Tool for Lister {
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let catalog = call.caller.catalog.clone().unwrap_or_default();
        let tools = match self.0.as_ref().filter(|server| call.registry.unlisted_server(&server.name).is_some()) {
            Some(server) => list(server, &catalog.names, call).await?,
            // It has come up since the task began, so the task gets what one that began now would.
            None => catalog.shown.clone(),
        };
        if catalog.shown.len() + tools.iter().filter(|tool| !catalog.shown.contains(tool)).count()
            > AgentSpec::MAX_TOOLS
        {
            let message = format!(
                "With this server's, the agent has over {} tools. Its `tools` must name fewer.",
                AgentSpec::MAX_TOOLS
            );
            return Err(ToolError::new(ErrorCode::McpError, message, Advice::GiveUp).into());
        }
        let names: Vec<_> = tools.iter().map(|tool| tool.name.clone()).collect();
        call.gathered().extras.tools = tools;
        Ok(json!({ "tools": names }))
    }

    fn credentials(&self) -> Vec<Credential> {
        self.0.as_ref().map(|server| server.credentials()).unwrap_or_default()
    }
}

/// Those that `allowed` names, or all of them if it names the server.
async fn list(server: &Arc<McpServer>, allowed: &[String], call: &ToolCall<'_>) -> Result<Vec<ToolSpec>, CallError> {
    let connection = server.connection(call, call.timeout / 2).await?;
    if !server.is_per_user() {
        return Err(CallError::Down(format!("The MCP server `{}` is up, and its tools are being read.", server.name)));
    }
    connection.refresh_listing().await;
    let listing = connection.listing();
    let named =
        server.definitions(&listing).filter(|(name, _)| allowed.contains(&server.name) || allowed.contains(name));
    let tools = named.filter_map(|(name, definition)| {
        let tool = RegisteredTool::of_group(&server.name, &name, definition, &call.registry.config);
        tool.inspect_err(|reason| tracing::warn!(tool = name, reason, "a tool of an MCP server is left out")).ok()
    });
    // A tool of the operator's own keeps its name.
    let tools = tools.filter(|tool| !call.registry.tools.contains_key(&tool.spec.name));
    // An agent that a tenant made has only the tools that its tenant was given.
    let is_tenants_own = call.caller.catalog.as_ref().is_some_and(|catalog| catalog.is_tenants_own);
    let given = tools.filter(|tool| !is_tenants_own || tool.tenants.include(&call.caller.tenant));
    Ok(given.map(|tool| tool.spec).collect())
}
