//! Runs one call of one tool, within its time-out, and keeps secrets out of what comes back.
//!
//! Whether a call may run, and whether it runs again, is decided before it gets here.

mod built_in;
mod cache;
mod calculator;
mod command;
mod current_time;
mod exchange;
mod files;
mod format_value;
mod http;
pub mod lint;
pub mod mcp;
mod memory;
mod page;
mod read_result;
mod reply;
mod run_code;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod tool;
mod weather;
mod web;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use dalsegno_core::{Advice, CallError, Invocation, Outcome, ToolError, ToolSpec, json::excerpt};
use serde::Deserialize;
use serde_json::Value;

use self::{
    cache::{Cache, CacheKey},
    tool::Tool,
};
use crate::{
    config::{Config, ConfigError, Scrubber, Tenants, ToolConfig, ToolType},
    memory::Memories,
    store::{Store, StoreError},
};

const MAX_MESSAGE_CHARS: usize = 1000;

/// On whose behalf a call runs. None of it comes from the model.
#[derive(Clone, Debug)]
pub struct CallIdentity {
    pub task_id: Arc<str>,
    pub tenant: Arc<str>,
    pub agent: String,
    pub user: Option<String>,
    pub time_zone: Option<String>,
    pub metadata: BTreeMap<String, Value>,
    pub workspace: Option<PathBuf>,
    pub max_result_chars: usize,
}

/// What a call can reach besides the outside world.
pub struct ToolContext<'a> {
    pub caller: &'a CallIdentity,
    pub store: &'a Store,
    pub memories: &'a Memories,
}

/// Every tool of one config: the built-in ones and the operator's own.
pub struct ToolRegistry {
    tools: BTreeMap<String, Tool>,
    http: reqwest::Client,
    scrubber: Scrubber,
    cache: Cache,
    max_file_bytes: usize,
}

impl ToolRegistry {
    /// `http` must not follow redirects, or a server could send a tool's headers elsewhere.
    pub fn new(config: &Config, http: reqwest::Client, servers: Vec<mcp::Connected>) -> Result<Self, ConfigError> {
        let invalid = |name: &str, message| ConfigError::invalid(format!("tools.{name}"), message);
        let unchanged = ToolConfig::default();
        let mut tools = BTreeMap::new();
        for mcp::Connected { name: group, server, listed } in servers {
            let rules =
                config.tools.get(&group).into_iter().flat_map(|entry| entry.deny.iter().chain(&entry.approve_when));
            for rule in rules {
                let checked = listed.iter().map(|tool| rule.check(tool.parameters.json())).reduce(Result::or);
                checked.unwrap_or(Ok(())).map_err(|why| invalid(&group, why))?;
            }
            for listed in listed {
                let name = listed.name.clone();
                let tool =
                    Tool::of_server(&group, server.clone(), listed, config).map_err(|why| invalid(&name, why))?;
                if tools.insert(name.clone(), tool).is_some() {
                    return Err(invalid(&group, format!("two tools of MCP servers would both be named `{name}`")));
                }
            }
        }
        let mut entries = BTreeMap::from(built_in::NAMES.map(|name| (name, &unchanged)));
        entries.extend(config.tools.iter().map(|(name, entry)| (name.as_str(), entry)));
        for (name, entry) in entries.into_iter().filter(|(_, entry)| entry.r#type != Some(ToolType::Mcp)) {
            match tools.get(name) {
                None => {
                    _ = tools.insert(name.to_owned(), Tool::new(name, entry, config).map_err(|why| invalid(name, why))?)
                }
                Some(_) if entry.r#type.is_none() && !built_in::NAMES.contains(&name) => {}
                Some(_) => return Err(invalid(name, "a tool of an MCP server has this name too".into())),
            }
        }
        let cache = Cache::new(config.server.cache_bytes);
        Ok(Self { tools, http, scrubber: config.scrubber(), cache, max_file_bytes: config.server.max_file_bytes })
    }

    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.values().map(|tool| &tool.spec)
    }

    /// Each tool, with the MCP server that it belongs to and the tenants that it is given to.
    pub fn grants(&self) -> impl Iterator<Item = (&ToolSpec, Option<&str>, &Tenants)> {
        self.tools.values().map(|tool| (&tool.spec, tool.group.as_deref(), &tool.tenants))
    }

    /// Makes one attempt. The arguments have already passed the tool's schema.
    pub async fn run(&self, call: &Invocation, scope: &ToolContext<'_>) -> Outcome {
        let Some(tool) = self.tools.get(&call.tool) else {
            let message = format!("There is no tool named `{}`.", call.tool);
            return Outcome::Failed(ToolError::new("unknown_tool", message, Advice::GiveUp));
        };
        let ToolContext { caller, store, .. } = *scope;
        let files = files::Files { store, caller, max_bytes: self.max_file_bytes };
        let attempt = async { self.scrub(tool.run(&self.http, call, scope, &files).await) };
        if tool.cache_for.is_zero() {
            return attempt.await.map_or_else(Outcome::from, Outcome::Done);
        }
        let key = CacheKey::new(call, caller, &tool.addressing(call, caller));
        Box::pin(self.cache.get_or(key, tool.cache_for, attempt)).await
    }

    fn scrub(&self, mut attempt: Result<Value, CallError>) -> Result<Value, CallError> {
        if let Ok(result) | Err(CallError::Partial(result, _)) = &mut attempt {
            self.scrubber.value(result);
        }
        if let Err(
            CallError::Failed(ToolError { message, .. })
            | CallError::Partial(_, ToolError { message, .. })
            | CallError::Unknown(message),
        ) = &mut attempt
        {
            // In this order, since half a secret would no longer be recognised.
            self.scrubber.text(message);
            *message = excerpt(message, MAX_MESSAGE_CHARS);
        }
        attempt
    }

    /// Whether the tool's servers can be reached. Makes no call. `None` if it has no server.
    pub async fn check(&self, name: &str) -> Option<Result<(), String>> {
        self.tools.get(name)?.check().await
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a tool could not use the database");
        Self::Unknown("The database did not answer.".into())
    }
}

fn arguments<'a, T: Deserialize<'a>>(call: &'a Invocation) -> Result<T, ToolError> {
    T::deserialize(&call.arguments).map_err(|error| ToolError::invalid_arguments(error.to_string()))
}
