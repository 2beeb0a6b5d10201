//! A `[tools.NAME]` table: a tool of the operator's own, or changes to a built-in one.

mod oauth;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use dalsegno_core::{Approval, Effect, Rule, Schema};
use serde::Deserialize;

pub use self::oauth::OAuthConfig;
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
    /// The fields of a result that are kept, such as `items.id`.
    pub select: Vec<String>,

    // For `http` tools; `url` also for MCP servers and `web_search`.
    pub url: Option<Expanded>,
    pub method: Option<Method>,
    pub headers: BTreeMap<String, Expanded>,

    // For OpenAPI documents; `oauth` also for MCP servers.
    pub spec: Option<Expanded>,
    pub base_url: Option<Expanded>,
    pub operations: Vec<String>,
    pub credentials: BTreeMap<String, Expanded>,
    pub oauth: Option<OAuthConfig>,
    /// The folder of its config file, from which `spec` is read.
    #[serde(skip)]
    pub folder: PathBuf,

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
    Openapi,
    Mcp,
    Client,
    Agent,
}

/// What an entry stands for, with the settings that only its kind has.
pub enum ToolKind<'a> {
    /// It changes a built-in tool, or one tool of an MCP server or an OpenAPI document.
    Adjustment,
    Http(HttpToolConfig<'a>),
    OpenApi(OpenApiConfig<'a>),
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

pub struct OpenApiConfig<'a> {
    pub spec: &'a Expanded,
    pub folder: &'a Path,
    pub base_url: &'a Expanded,
    pub operations: &'a [String],
    pub headers: &'a BTreeMap<String, Expanded>,
    /// By the name of a security scheme.
    pub credentials: &'a BTreeMap<String, Expanded>,
    pub oauth: Option<&'a OAuthConfig>,
}

#[derive(PartialEq)]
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
        oauth: Option<&'a OAuthConfig>,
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
                self.allow_only(
                    &["parameters", "url", "method", "headers", "cache_seconds", "select"],
                    "an http tool",
                )?;
                let url = self.url.as_ref().ok_or("an http tool needs a `url`")?;
                ToolKind::Http(HttpToolConfig { url, method: self.method.unwrap_or(Method::Post), headers, parameters })
            }
            Some(ToolType::Openapi) => ToolKind::OpenApi(self.openapi_document()?),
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

    fn openapi_document(&self) -> Result<OpenApiConfig<'_>, String> {
        if self.description.is_some() {
            return Err(
                "`description` does not apply to an OpenAPI document; set it under `[tools.NAME_OPERATION]`".into()
            );
        }
        let keys = ["spec", "base_url", "operations", "headers", "credentials", "oauth", "cache_seconds"];
        self.allow_only(&keys, "an OpenAPI document")?;
        Ok(OpenApiConfig {
            spec: self.spec.as_ref().ok_or("an OpenAPI document needs a `spec`, which is a file or a URL")?,
            folder: &self.folder,
            base_url: self
                .base_url
                .as_ref()
                .ok_or("`base_url` is missing: a document may not choose where calls go")?,
            operations: &self.operations,
            headers: &self.headers,
            credentials: &self.credentials,
            oauth: self.oauth.as_ref(),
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
                self.allow_only(&["url", "headers", "oauth", "cache_seconds"], "an MCP server with a `url`")?;
                Ok(McpConfig::Remote { url, headers: &self.headers, oauth: self.oauth.as_ref() })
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
            ("select", !self.select.is_empty()),
            ("spec", self.spec.is_some()),
            ("base_url", self.base_url.is_some()),
            ("operations", !self.operations.is_empty()),
            ("credentials", !self.credentials.is_empty()),
            ("oauth", self.oauth.is_some()),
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
        check_url("base_url", self.base_url.as_ref())?;
        self.oauth.iter().try_for_each(OAuthConfig::validate)?;
        if self.oauth.is_some() && self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            return Err("`oauth` sets the header `authorization` itself".into());
        }
        if self.select.iter().any(|path| path.split('.').any(str::is_empty)) {
            return Err("each of `select` must be a path of fields, such as `items.id`".into());
        }
        check_range("cache_seconds", self.cache_seconds.unwrap_or(0), 0, 30 * 86_400)?;
        check_url("geocoding_url", self.geocoding_url.as_ref())?;
        check_url("forecast_url", self.forecast_url.as_ref())?;
        self.timeout_seconds.map_or(Ok(()), |seconds| check_range("timeout_seconds", seconds, 1, 86_400))
    }

    pub(super) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        let single = [&mut self.url, &mut self.api_key, &mut self.geocoding_url, &mut self.forecast_url];
        let single = single.into_iter().chain([&mut self.spec, &mut self.base_url]).flatten();
        let named =
            [&mut self.headers, &mut self.env, &mut self.credentials].into_iter().flat_map(BTreeMap::values_mut);
        single.chain(named).chain(self.oauth.iter_mut().flat_map(OAuthConfig::connection_fields))
    }

    /// Whether it cannot be used, since one of its variables is not set.
    pub fn is_unset(&self) -> bool {
        self.clone().connection_fields().any(|field| field.is_unset())
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let urls =
            [&self.url, &self.geocoding_url, &self.forecast_url, &self.spec, &self.base_url].into_iter().flatten();
        let client_secret = self.oauth.iter().flat_map(|oauth| &oauth.client_secret);
        let keys = self.api_key.iter().chain(client_secret).chain(self.credentials.values());
        let named = [&self.headers, &self.env, &self.credentials].into_iter().flat_map(secrets::in_headers);
        urls.flat_map(secrets::in_url).chain(named).chain(keys.map(|key| key.expose().trim().to_owned())).collect()
    }
}
