//! Every tool of one config, and running one call of one of them.
//!
//! Whether a call may run, and whether it runs again, is decided before it gets here.

mod attachment;
mod builtin;
mod groups;
mod http;
mod import;
pub mod lint;
mod mcp;
mod openapi;
mod registered;
mod run;
mod search;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod tool;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use dalsegno_core::ToolSpec;

#[cfg(test)]
pub use self::tool::Tool;
#[cfg(any(fuzzing, test))]
pub use self::{builtin::calculator::calculate, openapi::Api};
pub use self::{
    groups::ToolGroups,
    run::ToolContext,
    search::{Catalog, Ranked, ToolSearch},
    tool::{CallIdentity, ToolCall},
};
use self::{
    mcp::Listing,
    registered::{RegisteredTool, ToolDefinition},
    run::ResultCache,
};
use crate::{
    config::{Config, ConfigError, Scrubber, Tenants},
    cost::memory,
};

/// What to make of a config that names a tool which its MCP server does not list, or has a rule that fits none.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// When the operator has just written it, it is most likely a mistake.
    Refuse,
    /// When it is the server that has changed, all else must go on working.
    Tolerate,
}

/// The built-in tools and the operator's own.
pub struct ToolRegistry {
    config: Arc<Config>,
    pub groups: ToolGroups,
    tools: BTreeMap<String, RegisteredTool>,
    /// The lists of tools that it was made from. A server that is down, or that answers only to a user, has none.
    listings: BTreeMap<String, Arc<Listing>>,
    strictness: Strictness,
    scrubber: Scrubber,
    cache: ResultCache,
}

impl ToolRegistry {
    pub fn new(config: Arc<Config>, groups: ToolGroups, strictness: Strictness) -> Result<Self, ConfigError> {
        let listings =
            groups.servers.iter().filter_map(|(name, server)| Some((name.clone(), server.listing()?))).collect();
        let (scrubber, cache) =
            (config.scrubber(), ResultCache::new(memory::cache_bytes(config.server.cache_bytes, 8)));
        let mut registry = Self {
            config: config.clone(),
            groups: groups.clone(),
            tools: BTreeMap::new(),
            listings,
            strictness,
            scrubber,
            cache,
        };
        for (group, api) in &groups.apis {
            registry.add_group(group, api.definitions().collect(), Strictness::Refuse)?;
        }
        for (group, server) in &groups.servers {
            let definitions = registry.listings.get(group).map(|listing| server.definitions(listing).collect());
            registry.add_group(group, definitions.unwrap_or_default(), strictness)?;
        }
        let built_in_names = builtin::add_to(&mut registry.tools, &config)?;
        for (name, entry) in &config.tools {
            match ToolDefinition::of_entry(name, entry, &config).map_err(|why| invalid(name, why))? {
                Some(_) if registry.tools.contains_key(name) => return Err(taken_by_group(name)),
                Some(definition) => {
                    let tool = RegisteredTool::new(name, definition, entry).map_err(|why| invalid(name, why))?;
                    registry.tools.insert(name.clone(), tool);
                }
                None if entry.r#type.is_some()
                    || registry.tools.contains_key(name)
                    || registry.may_be_missing(name) => {}
                None => {
                    let names = built_in_names.join(", ");
                    let why = format!(
                        "this is not a built-in tool ({names}), nor one of an MCP server or an OpenAPI document; a tool of your own needs a `type`"
                    );
                    return Err(invalid(name, why));
                }
            }
        }
        Ok(registry)
    }

    fn add_group(
        &mut self,
        group: &str,
        definitions: Vec<(String, ToolDefinition)>,
        strictness: Strictness,
    ) -> Result<(), ConfigError> {
        let rules =
            self.config.tools.get(group).into_iter().flat_map(|entry| entry.deny.iter().chain(&entry.approve_when));
        for rule in rules.filter(|_| strictness == Strictness::Refuse) {
            let checked = definitions.iter().map(|(_, tool)| rule.check(tool.parameters.json())).reduce(Result::or);
            checked.unwrap_or(Ok(())).map_err(|why| invalid(group, why))?;
        }
        for (name, definition) in definitions {
            let tool = RegisteredTool::of_group(group, &name, definition, &self.config).and_then(|tool| {
                match self.tools.contains_key(&name) {
                    true => Err("two groups of tools would both have one of this name".into()),
                    false => Ok(tool),
                }
            });
            match tool {
                Ok(tool) => _ = self.tools.insert(name, tool),
                Err(why) if strictness == Strictness::Refuse => return Err(invalid(&name, why)),
                Err(reason) => tracing::warn!(tool = name, reason, "a tool of an MCP server is left out"),
            }
        }
        Ok(())
    }

    /// `false` if a tool of the operator's own has taken this built-in one's name.
    pub fn is_built_in(&self, name: &str) -> bool {
        self.config.tools.get(name).is_none_or(|entry| entry.r#type.is_none())
    }

    /// `name` must be that of a built-in tool, which is always there.
    pub fn timeout_of(&self, name: &str) -> Duration {
        self.tools.get(name).map(|tool| tool.timeout).unwrap_or_default()
    }

    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.values().map(|tool| &tool.spec)
    }

    /// Each tool, with the group that it belongs to and the tenants that it is given to.
    pub fn grants(&self) -> impl Iterator<Item = (&ToolSpec, Option<&str>, &Tenants)> {
        self.tools.values().map(|tool| (&tool.spec, tool.group.as_deref(), &tool.tenants))
    }

    /// Whether an MCP server's list has changed since it was made.
    pub fn is_outdated(&self) -> bool {
        self.groups.servers.iter().any(|(name, server)| server.listing().as_ref() != self.listings.get(name))
    }

    pub async fn drop_expired(&self) {
        self.cache.drop_expired().await;
    }

    /// Whether the tool's servers can be reached. Makes no call. `None` if it has no server.
    pub async fn check(&self, name: &str) -> Option<Result<(), String>> {
        self.tools.get(name)?.code.as_ref()?.check().await
    }
}

fn invalid(tool: &str, message: impl Into<String>) -> ConfigError {
    ConfigError::invalid(format!("tools.{tool}"), message)
}

fn taken_by_group(tool: &str) -> ConfigError {
    invalid(tool, "a tool of an MCP server or an OpenAPI document has this name too")
}
