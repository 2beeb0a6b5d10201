//! One tool: its settings, from the config over its kind's defaults, and the code that it runs.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Advice, Approval, CallError, Effect, Invocation, Schema, SubAgent, ToolError, ToolSpec};
use dalsegno_sandbox::{process, table};
use serde_json::{Value, json};

use super::{
    CallIdentity, ToolContext, arguments, built_in, calculator,
    command::CommandTool,
    current_time,
    files::Files,
    format_value,
    http::HttpTool,
    mcp, memory, read_result, run_code,
    weather::Weather,
    web::{Fetcher, Searcher},
};
use crate::config::{Config, Tenants, ToolConfig, ToolType};

pub(super) struct Tool {
    pub spec: ToolSpec,
    /// The MCP server that it belongs to.
    pub group: Option<String>,
    pub tenants: Tenants,
    pub cache_for: Duration,
    timeout: Duration,
    pub kind: Kind,
}

pub(super) enum Kind {
    Calculator,
    CurrentTime,
    FormatValue,
    ListFiles,
    ReadFile,
    WriteFile,
    QueryTable,
    ReadResult,
    UpdatePlan,
    Remember,
    Recall,
    Forget,
    RunCode,
    Command(Box<CommandTool>),
    Fetch(Box<Fetcher>),
    Search(Box<Searcher>),
    Weather(Box<Weather>),
    Http(Box<HttpTool>),
    /// With the server's own name for the tool.
    Mcp(Arc<mcp::Server>, String),
    Client,
    Agent(SubAgent),
}

impl Kind {
    fn is_local(&self) -> bool {
        use Kind::*;
        matches!(self, Calculator | CurrentTime | FormatValue | UpdatePlan | ReadResult | RunCode)
            || matches!(self, ListFiles | ReadFile | WriteFile | QueryTable)
    }
}

/// What a tool is, until the config says otherwise.
pub(super) struct ToolDefaults {
    pub description: Option<String>,
    pub parameters: Schema,
    pub effect: Effect,
    pub trusted: bool,
    pub pin: bool,
    /// `None` leaves it to the effect.
    pub approval: Option<Approval>,
    pub timeout_seconds: u64,
}

impl ToolDefaults {
    /// Of a tool that we know nothing about.
    pub fn new(description: Option<String>, parameters: Schema) -> Self {
        Self {
            description,
            parameters,
            effect: Effect::Write,
            trusted: false,
            pin: false,
            approval: None,
            timeout_seconds: 30,
        }
    }
}

impl Tool {
    pub fn new(name: &str, entry: &ToolConfig, config: &Config) -> Result<Self, String> {
        let no_parameters = || Schema::new(json!({ "type": "object", "properties": {} }));
        let own = || ToolDefaults::new(None, entry.parameters.clone().unwrap_or_else(no_parameters));
        let (kind, profile) = match entry.r#type {
            Some(ToolType::Http) => (Kind::Http(HttpTool::new(entry)?.into()), own()),
            // The caller runs it, and so can refuse it.
            Some(ToolType::Client) => {
                entry.allow_only(&["parameters"], "a client tool")?;
                (Kind::Client, ToolDefaults { approval: Some(Approval::Never), ..own() })
            }
            Some(ToolType::Agent) => sub_agent(name, entry, config)?,
            Some(ToolType::Mcp) | None => built_in::find(name, entry, config)?,
        };
        Self::adjusted(name, kind, profile, entry)
    }

    /// Its own entry, if it has one, goes over the server's. What a server says of its tools' effects is not believed.
    pub fn of_server(
        group: &str,
        server: Arc<mcp::Server>,
        listed: mcp::Listed,
        config: &Config,
    ) -> Result<Self, String> {
        let shared = config.tools.get(group).cloned().unwrap_or_default();
        let own = config.tools.get(&listed.name).filter(|own| own.r#type.is_none()).cloned().unwrap_or_default();
        own.allow_only(&["cache_seconds"], "a tool of an MCP server")?;
        let effect = own.effect.or(shared.effect);
        let applies = |rule: &&dalsegno_core::Rule| rule.check(listed.parameters.json()).is_ok();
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
            tenants: Some(own.tenants.clone().unwrap_or_else(|| shared.tenants(group))),
            ..own
        };
        let profile = ToolDefaults::new(Some(listed.description), listed.parameters);
        let tool = Self::adjusted(&listed.name, Kind::Mcp(server, listed.remote_name), profile, &entry)?;
        Ok(Self { group: Some(group.to_owned()), ..tool })
    }

    fn adjusted(name: &str, kind: Kind, profile: ToolDefaults, entry: &ToolConfig) -> Result<Self, String> {
        let description = entry.description.clone().or(profile.description).filter(|text| !text.trim().is_empty());
        let effect = entry.effect.unwrap_or(profile.effect);
        let usual_approval = if effect == Effect::Read { Approval::Never } else { Approval::Always };
        let cache_for = Duration::from_secs(entry.cache_seconds.unwrap_or(0));
        if !cache_for.is_zero() && effect != Effect::Read {
            return Err("`cache_seconds` needs `effect = \"read\"`".into());
        }
        if entry.deny.iter().any(|rule| rule.sum == Some(true)) {
            return Err("a `deny` rule judges each call alone; `sum` is for `approve_when`".into());
        }
        entry.deny.iter().chain(&entry.approve_when).try_for_each(|rule| rule.check(profile.parameters.json()))?;
        let spec = ToolSpec {
            name: name.to_owned(),
            description: description.ok_or("`description` must tell the model when to use this tool")?,
            parameters: profile.parameters,
            effect,
            approval: entry.approval.or(profile.approval).unwrap_or(usual_approval),
            trusted: entry.trusted.unwrap_or(profile.trusted),
            repeatable: entry.repeatable,
            pin: entry.pin.unwrap_or(profile.pin),
            deny: entry.deny.clone(),
            approve_when: entry.approve_when.clone(),
            local: kind.is_local(),
            client: matches!(kind, Kind::Client),
            from_request: false,
            sub_agent: if let Kind::Agent(sub_agent) = &kind { Some(sub_agent.clone()) } else { None },
            withdrawn: false,
        };
        let timeout = Duration::from_secs(entry.timeout_seconds.unwrap_or(profile.timeout_seconds));
        Ok(Self { spec, group: None, tenants: entry.tenants(name), cache_for, timeout, kind })
    }

    pub async fn run(
        &self,
        http: &reqwest::Client,
        call: &Invocation,
        scope: &ToolContext<'_>,
        files: &Files<'_>,
    ) -> Result<Value, CallError> {
        match &self.kind {
            Kind::Calculator => Ok(calculator::run(arguments(call)?).await?.into()),
            Kind::CurrentTime => {
                Ok(current_time::run(&arguments(call)?, scope.caller.time_zone.as_deref(), crate::clock::now())?)
            }
            Kind::FormatValue => Ok(format_value::run(&arguments(call)?)?.into()),
            // The session takes the plan from the arguments.
            Kind::UpdatePlan => Ok("The plan is saved.".into()),
            // Boxed, so that a task which only calculates does not carry room for a request.
            _ => Box::pin(self.run_slow(http, call, scope, files)).await,
        }
    }

    async fn run_slow(
        &self,
        http: &reqwest::Client,
        call: &Invocation,
        scope: &ToolContext<'_>,
        files: &Files<'_>,
    ) -> Result<Value, CallError> {
        let ToolContext { store, caller, .. } = scope;
        // Child processes keep their own time, so that they can say how far they got.
        let work = async {
            match &self.kind {
                Kind::ListFiles => files.list(arguments(call)?).await,
                Kind::ReadFile => files.read(arguments(call)?).await,
                Kind::WriteFile => files.write(arguments(call)?).await,
                Kind::ReadResult => read_result::run(store, caller, arguments(call)?).await,
                Kind::Remember => memory::remember(scope, call, arguments(call)?).await,
                Kind::Forget => memory::forget(scope, arguments(call)?).await,
                Kind::Recall => memory::recall(scope, arguments(call)?).await,
                Kind::Fetch(fetcher) => fetcher.run(arguments(call)?).await,
                Kind::Search(searcher) => searcher.run(http, arguments(call)?).await,
                Kind::Weather(weather) => weather.run(http, arguments(call)?).await,
                Kind::Http(tool) => tool.run(http, call, caller, self.spec.effect).await,
                Kind::Mcp(server, name) => server.call(name, call, self.spec.effect).await,
                _ => Err(ToolError::new("unknown_tool", "The server does not run this tool.", Advice::GiveUp).into()),
            }
        };
        match &self.kind {
            Kind::RunCode => run_code::run(arguments(call)?, self.timeout).await,
            Kind::Command(tool) => tool.run(arguments(call)?, self.timeout).await,
            Kind::QueryTable => {
                let query: table::TableQuery = arguments(call)?;
                let content = files.content(&query.path).await?;
                process::run(process::Job::Table(query), content, self.timeout).await
            }
            _ => tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| {
                Err(CallError::Unknown(format!("The tool gave no answer within {} s.", self.timeout.as_secs())))
            }),
        }
    }

    /// What besides its arguments goes into a call's request.
    pub fn addressing(&self, call: &Invocation, caller: &CallIdentity) -> Vec<String> {
        if let Kind::Http(tool) = &self.kind { tool.addressing(call, caller) } else { Vec::new() }
    }

    pub async fn check(&self) -> Option<Result<(), String>> {
        match &self.kind {
            Kind::Weather(weather) => Some(weather.check().await),
            Kind::Http(tool) => Some(tool.check().await),
            Kind::Search(searcher) => Some(searcher.check().await),
            Kind::Mcp(server, _) => Some(server.check().await),
            _ => None,
        }
    }
}

/// The child's own gate judges what it does, and its own taint says how far its answer is trusted.
fn sub_agent(name: &str, entry: &ToolConfig, config: &Config) -> Result<(Kind, ToolDefaults), String> {
    entry.allow_only(&["agent", "parameters", "output_schema"], "a sub-agent")?;
    if entry.timeout_seconds.is_some() {
        return Err("`timeout_seconds` does not apply to a sub-agent; give that agent a `budget` in seconds".into());
    }
    let agent = entry.agent.as_deref().unwrap_or(name);
    let Some(definition) = config.agents.get(agent) else {
        let names: Vec<_> = config.agents.keys().map(String::as_str).collect();
        return Err(format!("there is no agent `{agent}`; set `agent` to one of: {}", names.join(", ")));
    };
    let parameters = entry.parameters.clone().unwrap_or_else(|| {
        let input =
            json!({ "type": "string", "minLength": 1, "description": "The task, with all that it needs to know." });
        Schema::new(json!({ "type": "object", "properties": { "input": input }, "required": ["input"] }))
    });
    let (max_depth, output_schema) = (config.server.max_depth, entry.output_schema.clone());
    let profile = ToolDefaults::new(Some(definition.description.clone()), parameters);
    Ok((
        Kind::Agent(SubAgent { agent: agent.to_owned(), max_depth, output_schema, own_spec: None }),
        ToolDefaults { effect: Effect::Read, trusted: true, ..profile },
    ))
}
