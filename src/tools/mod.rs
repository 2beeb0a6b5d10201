//! Runs one call of one tool, within its time-out, and keeps secrets out of what comes back.
//!
//! Whether a call may run, and whether it runs again, is decided before it gets here.

mod builtin;
mod cache;
mod exchange;
mod http;
pub mod lint;
pub mod mcp;
mod registered;
mod reply;
mod sandbox;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod tool;

use std::{collections::BTreeMap, time::Duration};

use dalsegno_core::{Advice, CallError, ErrorCode, Invocation, Outcome, ToolError, ToolSpec, json::excerpt};
use serde_json::Value;

#[cfg(test)]
pub use self::tool::Tool;
use self::{
    cache::{Cache, CacheKey},
    registered::{RegisteredTool, ToolDefinition},
};
pub use self::{
    sandbox::Sandbox,
    tool::{CallIdentity, ToolCall},
};
use crate::{
    config::{Config, ConfigError, Scrubber, Tenants},
    cost::memory,
    memory::Memories,
    store::Store,
};

const MAX_MESSAGE_CHARS: usize = 1000;

/// What a call can reach besides the outside world.
pub struct ToolContext<'a> {
    pub caller: &'a CallIdentity,
    pub store: &'a Store,
    pub memories: &'a Memories,
    pub sandbox: &'a Sandbox,
}

/// Every tool of one config: the built-in ones and the operator's own.
pub struct ToolRegistry {
    tools: BTreeMap<String, RegisteredTool>,
    http: reqwest::Client,
    scrubber: Scrubber,
    cache: Cache,
    max_file_bytes: usize,
}

impl ToolRegistry {
    /// `http` must not follow redirects, or a server could send a tool's headers elsewhere.
    pub fn new(config: &Config, http: reqwest::Client, servers: Vec<mcp::Connected>) -> Result<Self, ConfigError> {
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
                let tool = RegisteredTool::of_server(&group, server.clone(), listed, config)
                    .map_err(|why| invalid(&name, why))?;
                if tools.insert(name.clone(), tool).is_some() {
                    return Err(invalid(&group, format!("two tools of MCP servers would both be named `{name}`")));
                }
            }
        }
        let built_in_names = builtin::add_to(&mut tools, config)?;
        for (name, entry) in &config.tools {
            match ToolDefinition::of_entry(name, entry, config).map_err(|why| invalid(name, why))? {
                Some(_) if tools.contains_key(name) => return Err(taken_by_mcp(name)),
                Some(definition) => {
                    let tool = RegisteredTool::new(name, definition, entry).map_err(|why| invalid(name, why))?;
                    tools.insert(name.clone(), tool);
                }
                None if entry.r#type.is_some() || tools.contains_key(name) => {}
                None => {
                    let names = built_in_names.join(", ");
                    let why = format!("this is not a built-in tool ({names}); a tool of your own needs a `type`");
                    return Err(invalid(name, why));
                }
            }
        }
        let cache = Cache::new(memory::cache_bytes(config.server.cache_bytes, 8));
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
    pub async fn run(&self, invocation: &Invocation, context: &ToolContext<'_>) -> Outcome {
        let Some(tool @ RegisteredTool { code: Some(code), .. }) = self.tools.get(&invocation.tool) else {
            let message = format!("There is no tool named `{}`.", invocation.tool);
            return Outcome::Failed(ToolError::new(ErrorCode::UnknownTool, message, Advice::GiveUp));
        };
        let call = ToolCall {
            invocation,
            caller: context.caller,
            store: context.store,
            memories: context.memories,
            sandbox: context.sandbox,
            http: &self.http,
            effect: tool.spec.effect,
            timeout: tool.timeout,
            max_file_bytes: self.max_file_bytes,
        };
        let attempt = async {
            let work = code.run(&call);
            self.scrub(if tool.keeps_own_time { work.await } else { within(tool.timeout, work).await })
        };
        if tool.cache_for.is_zero() {
            return attempt.await.map_or_else(Outcome::from, Outcome::from);
        }
        let key = CacheKey::new(invocation, call.caller, &code.addressing(&call));
        Box::pin(self.cache.get_or(key, tool.cache_for, attempt)).await
    }

    pub async fn drop_expired(&self) {
        self.cache.drop_expired().await;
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
        self.tools.get(name)?.code.as_ref()?.check().await
    }
}

async fn within(timeout: Duration, work: impl Future<Output = Result<Value, CallError>>) -> Result<Value, CallError> {
    let silence = |_| Err(CallError::Unknown(format!("The tool gave no answer within {} s.", timeout.as_secs())));
    tokio::time::timeout(timeout, work).await.unwrap_or_else(silence)
}

fn invalid(tool: &str, message: impl Into<String>) -> ConfigError {
    ConfigError::invalid(format!("tools.{tool}"), message)
}

fn taken_by_mcp(tool: &str) -> ConfigError {
    invalid(tool, "a tool of an MCP server has this name too")
}
