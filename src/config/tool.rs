//! A `[tools.NAME]` table: a tool of the operator's own, or changes to a built-in one.

use std::{collections::BTreeMap, path::PathBuf};

use dalsegno_core::{Approval, Effect, Rule, Schema};
use serde::Deserialize;

use super::{Expanded, Tenants, check_range, check_url, secrets};

/// The table as it is written. [`ToolConfig::kind`] sorts its keys by the kind of tool.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolConfig {
    /// `None` for a built-in tool.
    pub r#type: Option<ToolType>,
    pub description: Option<String>,
    pub parameters: Option<Schema>,
    pub effect: Option<Effect>,
    pub approval: Option<Approval>,
    pub trusted: Option<bool>,
    pub repeatable: bool,
    pub pin: Option<bool>,
    pub timeout_seconds: Option<u64>,
    pub cache_seconds: Option<u64>,
    pub deny: Vec<Rule>,
    pub approve_when: Vec<Rule>,
    pub tenants: Option<Tenants>,

    // For `http` tools; `url` also for MCP servers and `web_search`.
    pub url: Option<Expanded>,
    pub method: Option<Method>,
    pub headers: BTreeMap<String, Expanded>,

    // For MCP servers that are programs; `env` and `directory` also for `run_command`.
    pub command: Vec<String>,
    pub env: BTreeMap<String, Expanded>,
    pub directory: Option<PathBuf>,

    // For sub-agents.
    pub agent: Option<String>,
    pub output_schema: Option<Schema>,

    // For `run_command`.
    pub programs: Vec<String>,

    // For `web_search`.
    pub provider: Option<String>,
    pub api_key: Option<Expanded>,

    // For `get_weather`.
    pub geocoding_url: Option<Expanded>,
    pub forecast_url: Option<Expanded>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolType {
    Http,
    Mcp,
    Client,
    Agent,
}

/// What an entry stands for, with the settings that only its kind has.
pub enum ToolKind<'a> {
    /// It changes a built-in tool, or one tool of an MCP server.
    Adjustment,
    Http(HttpToolConfig<'a>),
    Mcp(McpConfig<'a>),
    Client,
    Agent(AgentToolConfig<'a>),
}

pub struct HttpToolConfig<'a> {
    pub url: &'a Expanded,
    pub method: Method,
    pub headers: &'a BTreeMap<String, Expanded>,
    pub parameters: Option<&'a Schema>,
}

pub enum McpConfig<'a> {
    Program {
        program: &'a str,
        arguments: &'a [String],
        env: &'a BTreeMap<String, Expanded>,
        directory: Option<&'a PathBuf>,
    },
    Remote {
        url: &'a Expanded,
        headers: &'a BTreeMap<String, Expanded>,
    },
}

pub struct AgentToolConfig<'a> {
    /// `None` for the agent that has the tool's name.
    pub agent: Option<&'a str>,
    pub parameters: Option<&'a Schema>,
    pub output_schema: Option<&'a Schema>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "delete")]
    Delete,
}

impl ToolConfig {
    /// Refuses a key that this kind has no use for, and the lack of one that it needs.
    pub fn kind(&self) -> Result<ToolKind<'_>, String> {
        let (parameters, headers) = (self.parameters.as_ref(), &self.headers);
        Ok(match self.r#type {
            None => ToolKind::Adjustment,
            Some(ToolType::Http) => {
                self.allow_only(&["parameters", "url", "method", "headers", "cache_seconds"], "an http tool")?;
                let url = self.url.as_ref().ok_or("an http tool needs a `url`")?;
                ToolKind::Http(HttpToolConfig { url, method: self.method.unwrap_or(Method::Post), headers, parameters })
            }
            Some(ToolType::Mcp) => ToolKind::Mcp(self.mcp_server()?),
            Some(ToolType::Client) => self.allow_only(&["parameters"], "a client tool").map(|()| ToolKind::Client)?,
            Some(ToolType::Agent) if self.timeout_seconds.is_some() => {
                return Err(
                    "`timeout_seconds` does not apply to a sub-agent; give that agent a `budget` in seconds".into()
                );
            }
            Some(ToolType::Agent) => {
                self.allow_only(&["agent", "parameters", "output_schema"], "a sub-agent")?;
                let (agent, output_schema) = (self.agent.as_deref(), self.output_schema.as_ref());
                ToolKind::Agent(AgentToolConfig { agent, parameters, output_schema })
            }
        })
    }

    fn mcp_server(&self) -> Result<McpConfig<'_>, String> {
        match (self.command.split_first(), &self.url) {
            _ if self.description.is_some() => {
                Err("`description` does not apply to an MCP server; set it under `[tools.SERVER_TOOL]`".into())
            }
            (Some((program, arguments)), None) => {
                self.allow_only(&["command", "env", "directory", "cache_seconds"], "an MCP server with a `command`")?;
                Ok(McpConfig::Program { program, arguments, env: &self.env, directory: self.directory.as_ref() })
            }
            (None, Some(url)) => {
                self.allow_only(&["url", "headers", "cache_seconds"], "an MCP server with a `url`")?;
                Ok(McpConfig::Remote { url, headers: &self.headers })
            }
            _ => Err("an MCP server needs exactly one of `command` and `url`".into()),
        }
    }

    /// Of the keys that only some tools take, refuses any that `tool` has no use for.
    pub fn allow_only(&self, allowed: &[&str], tool: &str) -> Result<(), String> {
        let keys = [
            ("parameters", self.parameters.is_some()),
            ("url", self.url.is_some()),
            ("method", self.method.is_some()),
            ("headers", !self.headers.is_empty()),
            ("cache_seconds", self.cache_seconds.is_some()),
            ("command", !self.command.is_empty()),
            ("env", !self.env.is_empty()),
            ("directory", self.directory.is_some()),
            ("agent", self.agent.is_some()),
            ("output_schema", self.output_schema.is_some()),
            ("programs", !self.programs.is_empty()),
            ("provider", self.provider.is_some()),
            ("api_key", self.api_key.is_some()),
            ("geocoding_url", self.geocoding_url.is_some()),
            ("forecast_url", self.forecast_url.is_some()),
        ];
        let stray = keys.into_iter().find(|(key, is_set)| *is_set && !allowed.contains(key));
        stray.map_or(Ok(()), |(key, _)| Err(format!("`{key}` does not apply to {tool}")))
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if let Some(parameters) = &self.parameters {
            parameters.compile().map_err(|error| format!("`parameters` is not a JSON Schema: {error}"))?;
            if parameters.json()["type"] != "object" {
                return Err("`parameters` must have `type = \"object\"`".into());
            }
        }
        if let Some(Err(error)) = self.output_schema.as_ref().map(Schema::compile) {
            return Err(format!("`output_schema` is not a JSON Schema: {error}"));
        }
        if self.r#type != Some(ToolType::Http) {
            check_url("url", self.url.as_ref())?;
        }
        check_range("cache_seconds", self.cache_seconds.unwrap_or(0), 0, 30 * 86_400)?;
        check_url("geocoding_url", self.geocoding_url.as_ref())?;
        check_url("forecast_url", self.forecast_url.as_ref())?;
        self.timeout_seconds.map_or(Ok(()), |seconds| check_range("timeout_seconds", seconds, 1, 86_400))
    }

    pub(super) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        let single = [&mut self.url, &mut self.api_key, &mut self.geocoding_url, &mut self.forecast_url];
        single.into_iter().flatten().chain(self.headers.values_mut()).chain(self.env.values_mut())
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let urls = [&self.url, &self.geocoding_url, &self.forecast_url].into_iter().flatten();
        let key = self.api_key.iter().map(|key| key.expose().trim().to_owned());
        let named = [&self.headers, &self.env].into_iter().flat_map(secrets::in_headers);
        urls.flat_map(secrets::in_url).chain(named).chain(key).collect()
    }
}
