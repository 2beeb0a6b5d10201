//! One immutable version of an agent: all that shapes its requests, and no endpoint or credential.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Budget, ContextPolicy, MemoryPolicy, Permission, Provider, Rule, Schema, ScriptSpec, Workflow,
    json::{self, Object},
    session::discovery::listing_tool,
};

pub const CALCULATOR: &str = "calculator";

/// All that a task pins of its agent. It is stored, and read back through `upgrade.rs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct AgentSpec {
    #[serde(rename = "agent")]
    pub name: String,
    pub system_prompt: String,
    pub model: ModelSpec,
    pub fallback_models: Vec<ModelSpec>,
    pub routine_model: Option<ModelSpec>,
    pub tools: Vec<ToolSpec>,
    /// The MCP servers whose tools each task must ask for, since they were down or answer only to a user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlisted_servers: Vec<String>,
    /// The bases that `search_knowledge` reaches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub knowledge: Vec<String>,
    pub max_steps: u32,
    pub max_result_chars: usize,
    pub summarise_results: bool,
    pub action_timeout_seconds: u64,
    pub budget: Budget,
    pub context: ContextPolicy,
    pub memory: Option<MemoryPolicy>,
    pub loop_threshold: u32,
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub check_replies: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Hosts to which a tainted answer may compose links.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link_hosts: Vec<String>,
    /// Set if the calls are fixed, in which case `model` is never asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<Workflow>,
    /// Whether its tools came with a dry run's request.
    #[serde(default, rename = "has_rehearsal_tools", skip_serializing_if = "json::is_default")]
    pub has_dry_run_tools: bool,
    /// Set if it was made from an agent for some tasks alone, and so is none of that agent's versions.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub derived: bool,
    /// The tools that the operator has since restricted.
    #[serde(skip)]
    pub tightened: Vec<Permission>,
}

impl AgentSpec {
    /// The most that providers take in one request.
    pub const MAX_TOOLS: usize = 128;

    /// The content address, shown to users as `agent_version`. So a new field is left out while it has its default.
    pub fn version(&self) -> String {
        json::fingerprint(json::text(self))
    }

    pub fn models(&self) -> impl Iterator<Item = &ModelSpec> {
        [&self.model].into_iter().chain(&self.fallback_models).chain(&self.routine_model)
    }

    /// For a name that this agent spec gave out.
    pub fn model_named(&self, name: &str) -> &ModelSpec {
        self.models().find(|model| model.name == name).unwrap_or(&self.model)
    }

    pub fn kind(&self) -> &'static str {
        if self.workflow.is_some() { "workflow" } else { "agent" }
    }

    pub fn check_budget(&self, budget: &Budget) -> Result<(), String> {
        budget.validate().and_then(|()| self.check_priced(budget))
    }

    /// A cost budget would never be reached on a model without a price.
    pub fn check_priced(&self, budget: &Budget) -> Result<(), String> {
        match self.models().find(|model| budget.cost.is_some() && model.price.is_none()) {
            Some(model) => Err(format!("a budget in cost needs a `price` on the model `{}`", model.name)),
            None => Ok(()),
        }
    }

    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name).or_else(|| listing_tool(name))
    }

    /// Writes the system prompt anew, for the tools that it has now.
    pub fn set_instructions(&mut self, instructions: &str) {
        let has_tools = !self.tools.is_empty() || !self.unlisted_servers.is_empty();
        self.system_prompt = super::prompt::system_prompt(instructions, has_tools);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSpec {
    /// Its name in the config, by which the endpoint is found.
    pub name: String,
    pub api: Api,
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub provider: Provider,
    /// The provider's name for it.
    pub model: String,
    pub max_output_tokens: Option<u32>,
    pub context_tokens: Option<u32>,
    /// Requests for one step, while its failures are transient.
    pub max_attempts: u32,
    pub extra_body: Object,
    pub price: Option<Price>,
    /// Set when the operator has since taken the model away.
    #[serde(skip)]
    pub withdrawn: bool,
}

impl ModelSpec {
    /// For a workflow, which leaves model calls to its children.
    pub fn none() -> Self {
        Self {
            name: String::new(),
            api: Api::Scripted,
            provider: Provider::Other,
            model: String::new(),
            max_output_tokens: None,
            context_tokens: None,
            max_attempts: 0,
            extra_body: Object::new(),
            price: Some(Price::default()),
            withdrawn: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Local,
    Scripted,
}

/// Millionths of the currency unit, per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: u64,
    pub cached_input: u64,
    pub cache_write: u64,
    pub output: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Schema,
    pub effect: Effect,
    pub approval: Approval,
    /// Whether its results are free of outside text.
    pub trusted: bool,
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub result_origin: ResultOrigin,
    /// Whether it may be called again and again, as in polling, without tripping the loop guard.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub repeatable: bool,
    /// Whether its results outlast a compaction word for word.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub pin: bool,
    /// A call that matches one of these never runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<Rule>,
    /// A call that matches one of these asks, whatever `approval` says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approve_when: Vec<Rule>,
    /// Whether it runs inside the server and touches nothing but its task.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub local: bool,
    /// Whether the caller runs it, and posts its result.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub client: bool,
    /// Whether it came with a request, and so is nothing that the operator could take away.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub from_request: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_agent: Option<SubAgent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<ScriptSpec>,
    /// In code mode, what the model is shown in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declaration: Option<String>,
    /// Set when the operator has since taken the tool away.
    #[serde(skip)]
    pub withdrawn: bool,
}

impl ToolSpec {
    /// A trusted read that never asks.
    pub fn harmless(name: String, description: String, parameters: Schema) -> Self {
        Self {
            name,
            description,
            parameters,
            effect: Effect::Read,
            approval: Approval::Never,
            trusted: true,
            result_origin: ResultOrigin::Outside,
            repeatable: false,
            pin: false,
            deny: Vec::new(),
            approve_when: Vec::new(),
            local: false,
            client: false,
            from_request: false,
            sub_agent: None,
            script: None,
            declaration: None,
            withdrawn: false,
        }
    }

    pub fn acts_outside(&self) -> bool {
        self.effect != Effect::Read && !self.local
    }

    /// Whether a second call with the same arguments is refused.
    pub(crate) fn runs_only_once(&self) -> bool {
        self.effect == Effect::Write && !self.repeatable && !self.client
    }

    /// Whether a child or a script carries its calls out, and may make any calls of its own.
    pub(crate) fn delegates(&self) -> bool {
        self.sub_agent.is_some() || self.script.is_some()
    }

    /// Why a deny rule refuses these arguments, if one does.
    pub fn denial(&self, arguments: &serde_json::Value) -> Option<String> {
        self.deny.iter().find_map(|rule| rule.judge(arguments))
    }
}

/// Who wrote what a tool returns. A URL in a result counts as given only if the model had no hand in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultOrigin {
    #[default]
    Outside,
    /// The model can make it whatever it likes.
    Model,
    /// It is read from the task's files or results, among which may be some that the model made.
    Task,
}

/// What running a tool twice would do, from harmless to harmful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Idempotent,
    Write,
}

/// When a call needs a person's consent, from lax to strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Never,
    IfTainted,
    Always,
}

/// Whom a tool hands its calls to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubAgent {
    pub agent: String,
    /// How many levels below the first task a child may be.
    pub max_depth: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Schema>,
    /// For a workflow's model call, which has no agent to look up.
    #[serde(default, rename = "snapshot", skip_serializing_if = "Option::is_none")]
    pub own_spec: Option<Arc<AgentSpec>>,
}

/// The names that every provider accepts for a tool. Models, agents and tenants keep to them too.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        Ok(())
    } else {
        Err("a name has 1 to 64 ASCII letters, digits, `_` or `-`, and starts with a letter or `_`".into())
    }
}
