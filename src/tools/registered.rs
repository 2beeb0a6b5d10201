//! One tool as the registry holds it: its code, with the config's settings over its own properties.

use std::time::Duration;

use dalsegno_core::{Approval, Effect, Rule, Schema, SubAgent, ToolSpec};
use serde_json::json;

use super::{
    http::{HttpTool, headers::no_parameters},
    tool::{Properties, Reach, Tool},
};
use crate::config::{AgentToolConfig, Config, Tenants, ToolConfig, ToolKind};

pub(super) struct RegisteredTool {
    pub spec: ToolSpec,
    /// The MCP server or OpenAPI document that it belongs to.
    pub group: Option<String>,
    pub tenants: Tenants,
    pub cache_for: Duration,
    pub timeout: Duration,
    pub keeps_own_time: bool,
    pub select: Vec<String>,
    /// A client's tool and a sub-agent have none.
    pub code: Option<Box<dyn Tool>>,
}

/// A tool before the config's settings are applied to it.
pub(super) struct ToolDefinition {
    pub description: Option<String>,
    pub parameters: Schema,
    pub properties: Properties,
    pub executor: Executor,
}

/// Who carries out a call.
pub(super) enum Executor {
    Server(Box<dyn Tool>),
    Client,
    Child(SubAgent),
}

impl RegisteredTool {
    pub fn new(name: &str, definition: ToolDefinition, entry: &ToolConfig) -> Result<Self, String> {
        let ToolDefinition { description, parameters, properties, executor } = definition;
        let description = entry.description.clone().or(description).filter(|text| !text.trim().is_empty());
        let effect = entry.effect.unwrap_or(properties.effect);
        let usual_approval = if effect == Effect::Read { Approval::Never } else { Approval::Always };
        let cache_for = Duration::from_secs(entry.cache_seconds.unwrap_or(0));
        if !cache_for.is_zero() && effect != Effect::Read {
            return Err("`cache_seconds` needs `effect = \"read\"`".into());
        }
        if entry.deny.iter().any(|rule| rule.sum == Some(true)) {
            return Err("a `deny` rule judges each call alone; `sum` is for `approve_when`".into());
        }
        entry.deny.iter().chain(&entry.approve_when).try_for_each(|rule| rule.check(parameters.json()))?;
        let (client, sub_agent, code) = match executor {
            Executor::Server(code) => (false, None, Some(code)),
            Executor::Client => (true, None, None),
            Executor::Child(sub_agent) => (false, Some(sub_agent), None),
        };
        let spec = ToolSpec {
            name: name.to_owned(),
            description: description.ok_or("`description` must tell the model when to use this tool")?,
            parameters,
            effect,
            approval: entry.approval.or(properties.approval).unwrap_or(usual_approval),
            trusted: entry.trusted.unwrap_or(properties.trusted),
            result_origin: properties.result_origin,
            repeatable: entry.repeatable,
            pin: entry.pin.unwrap_or(properties.pin),
            deny: entry.deny.clone(),
            approve_when: entry.approve_when.clone(),
            local: properties.reach == Reach::Task,
            client,
            from_request: false,
            sub_agent,
            script: None,
            declaration: None,
            withdrawn: false,
        };
        let usual_tenants = if properties.reach == Reach::Anywhere { Tenants::default } else { Tenants::all };
        Ok(Self {
            spec,
            group: None,
            tenants: entry.tenants.clone().unwrap_or_else(usual_tenants),
            cache_for,
            timeout: Duration::from_secs(entry.timeout_seconds.unwrap_or(properties.timeout_seconds)),
            keeps_own_time: properties.keeps_own_time,
            select: entry.select.clone(),
            code,
        })
    }

    /// One of an MCP server or an OpenAPI document. Its own entry, if it has one, goes over the group's.
    pub fn of_group(group: &str, name: &str, definition: ToolDefinition, config: &Config) -> Result<Self, String> {
        let usual = ToolConfig::default();
        let shared = config.tools.get(group).unwrap_or(&usual);
        let own = config.tools.get(name).filter(|own| own.r#type.is_none()).cloned().unwrap_or_default();
        own.allow_only(&["cache_seconds", "select"], "a tool of an MCP server or an OpenAPI document")?;
        let effect = own.effect.or(shared.effect).or(Some(definition.properties.effect));
        let applies = |rule: &&Rule| rule.check(definition.parameters.json()).is_ok();
        let entry = ToolConfig {
            effect,
            approval: own.approval.or(shared.approval),
            trusted: own.trusted.or(shared.trusted),
            pin: own.pin.or(shared.pin),
            repeatable: own.repeatable || shared.repeatable,
            timeout_seconds: own.timeout_seconds.or(shared.timeout_seconds),
            cache_seconds: own.cache_seconds.or(shared.cache_seconds.filter(|_| effect == Some(Effect::Read))),
            deny: own.deny.iter().chain(shared.deny.iter().filter(applies)).cloned().collect(),
            approve_when: own.approve_when.iter().chain(shared.approve_when.iter().filter(applies)).cloned().collect(),
            tenants: own.tenants.clone().or_else(|| shared.tenants.clone()),
            ..own
        };
        Ok(Self { group: Some(group.to_owned()), ..Self::new(name, definition, &entry)? })
    }
}

impl ToolDefinition {
    pub fn of_code(code: impl Tool + 'static, description: String, parameters: Schema, effect: Effect) -> Self {
        let properties = Properties { effect, ..Properties::CAUTIOUS };
        Self { description: Some(description), parameters, properties, executor: Executor::Server(Box::new(code)) }
    }

    /// The tool that an entry defines. `None` if it only adjusts one, or stands for a group.
    pub fn of_entry(name: &str, entry: &ToolConfig, config: &Config) -> Result<Option<Self>, String> {
        let parameters = entry.parameters.clone().unwrap_or_else(no_parameters);
        let (properties, executor) = match entry.kind()? {
            ToolKind::Adjustment | ToolKind::Mcp(_) | ToolKind::OpenApi(_) => return Ok(None),
            ToolKind::Agent(agent) => return Self::of_sub_agent(name, agent, config).map(Some),
            ToolKind::Http(http) => (Properties::CAUTIOUS, Executor::Server(Box::new(HttpTool::new(&http)?))),
            // The caller runs it, and so can refuse it.
            ToolKind::Client => {
                (Properties { approval: Some(Approval::Never), ..Properties::CAUTIOUS }, Executor::Client)
            }
        };
        Ok(Some(Self { description: None, parameters, properties, executor }))
    }

    /// The child's own gate judges what it does, and its own taint says how far its answer is trusted.
    fn of_sub_agent(name: &str, entry: AgentToolConfig<'_>, config: &Config) -> Result<Self, String> {
        let agent = entry.agent.unwrap_or(name);
        let Some(definition) = config.agents.get(agent) else {
            let names: Vec<_> = config.agents.keys().map(String::as_str).collect();
            return Err(format!("there is no agent `{agent}`; set `agent` to one of: {}", names.join(", ")));
        };
        let parameters = entry.parameters.cloned().unwrap_or_else(|| {
            let input =
                json!({ "type": "string", "minLength": 1, "description": "The task, with all that it needs to know." });
            Schema::new(json!({ "type": "object", "properties": { "input": input }, "required": ["input"] }))
        });
        let (max_depth, output_schema) = (config.server.max_depth, entry.output_schema.cloned());
        Ok(Self {
            description: Some(definition.description.clone()),
            parameters,
            properties: Properties { effect: Effect::Read, trusted: true, ..Properties::CAUTIOUS },
            executor: Executor::Child(SubAgent { agent: agent.to_owned(), max_depth, output_schema, own_spec: None }),
        })
    }
}
