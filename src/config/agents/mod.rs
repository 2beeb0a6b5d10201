//! An `[agents.NAME]` table, which is also how the API takes and stores an agent.

mod review;
mod workflow;

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use dalsegno_core::{
    AgentSpec, Api, Budget, ContextPolicy, MemoryPolicy, ModelSpec, REMEMBER, ToolSpec, check_name, prompt,
    time_zone_named,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::{
    review::ReviewConfig,
    workflow::{StageConfig, WorkflowConfig},
};
use super::{Tenants, check_range};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentConfig {
    pub model: String,
    /// Tried in order when `model` fails.
    #[serde(default)]
    pub fallback_models: Vec<String>,
    /// A cheaper model, for steps after one in which all went well.
    pub routine_model: Option<String>,
    /// One line for people. The model does not see it.
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub instructions: String,
    /// The allow-list.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Those of `tools` that the model is always shown, if it must find the others with `find_tools`. The default is
    /// those that `tools` names one by one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned_tools: Option<Vec<String>>,
    /// Whether the model calls its tools from scripts, and sees only what those return.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub code_mode: bool,
    /// The knowledge bases that it may search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub knowledge: Vec<String>,
    /// The labels of documents by which the model may narrow a search, each with what it is told of that label.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub knowledge_filters: BTreeMap<String, String>,
    /// Whether a request in another protocol may bring functions, which its caller then runs.
    #[serde(default)]
    pub client_tools: bool,
    #[serde(default = "AgentConfig::default_max_steps")]
    pub max_steps: u32,
    /// The loop guard steps in once it has had cause to this many times.
    #[serde(default = "AgentConfig::default_loop_threshold")]
    pub loop_threshold: u32,
    /// Whether a reply with a mistake that is cheap to see is taken back, once for each kind.
    #[serde(default = "AgentConfig::default_check_replies")]
    pub check_replies: bool,
    /// The IANA zone in which the model is told the date, unless a task names one. The default is the machine's.
    pub time_zone: Option<String>,
    /// Hosts, such as `help.example.com` or `*.example.com`, to which a tainted answer may compose links.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link_hosts: Vec<String>,
    /// Longer results are shortened before the model sees them.
    #[serde(default = "AgentConfig::default_max_result_chars")]
    pub max_result_chars: usize,
    /// Whether a model summarises text that is too long, in place of keeping its head and tail.
    #[serde(default)]
    pub summarise_results: bool,
    /// How long an action waits for a decision.
    #[serde(default = "AgentConfig::default_action_timeout_seconds")]
    pub action_timeout_seconds: u64,
    /// For each task.
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub context: ContextPolicy,
    /// Whether a task that names a user starts with some of that user's memories.
    #[serde(default)]
    pub memory: bool,
    /// How many memories at most, and how many tokens of them.
    #[serde(default = "AgentConfig::default_recall_count")]
    pub recall_count: usize,
    #[serde(default = "AgentConfig::default_recall_tokens")]
    pub recall_tokens: u64,
    /// Whether a model takes notes on the user after each completed task.
    #[serde(default)]
    pub extract_memories: bool,
    /// Checks of a sample of its answers, which are recorded as feedback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewConfig>,

    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    pub tenants: Option<Tenants>,
    /// In place of the server's `max_running_per_agent`.
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    pub max_running: Option<usize>,
    /// A folder that the file tools may read.
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    pub workspace: Option<PathBuf>,
    /// Loading the config reads it into `instructions`.
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    pub(super) instructions_file: Option<PathBuf>,
}

impl AgentConfig {
    const MAX_LISTED_TOOLS: usize = 10_000;
    const MAX_RESULT_CHARS: usize = 1_000_000;
    const MAX_TEXT_BYTES: usize = 256 << 10;

    /// Every other key has its default.
    #[expect(clippy::expect_used, reason = "`model` is the one key without a default")]
    fn with_model(model: String) -> Self {
        serde_json::from_value(serde_json::json!({ "model": model })).expect("the table is whole")
    }

    fn default_max_steps() -> u32 {
        8
    }

    fn default_loop_threshold() -> u32 {
        1
    }

    fn default_check_replies() -> bool {
        true
    }

    fn default_max_result_chars() -> usize {
        8000
    }

    fn default_action_timeout_seconds() -> u64 {
        7 * 24 * 3600
    }

    fn default_recall_count() -> usize {
        5
    }

    fn default_recall_tokens() -> u64 {
        600
    }

    /// The part that tasks pin, but for its fallback and routine models.
    pub fn agent_spec(&self, name: &str, model: ModelSpec, mut tools: Vec<ToolSpec>) -> AgentSpec {
        // A small model favours the first tool, and would ask a calculator for the weather.
        tools.sort_by_key(|tool| tool.local);
        let Self { recall_count, recall_tokens, extract_memories: extract, .. } = *self;
        AgentSpec {
            name: name.to_owned(),
            system_prompt: prompt::system_prompt(&self.instructions, !tools.is_empty()),
            // A script says what its author meant it to.
            check_replies: self.check_replies && model.api != Api::Scripted,
            time_zone: self.time_zone.clone(),
            link_hosts: self.link_hosts.iter().filter_map(|host| link_host(host)).collect(),
            model,
            fallback_models: Vec::new(),
            routine_model: None,
            tools,
            unlisted_servers: Vec::new(),
            knowledge: self.knowledge.clone(),
            max_steps: self.max_steps,
            max_result_chars: self.max_result_chars,
            summarise_results: self.summarise_results,
            action_timeout_seconds: self.action_timeout_seconds,
            budget: self.budget,
            context: self.context,
            memory: self.memory.then_some(MemoryPolicy { recall_count, recall_tokens, extract }),
            loop_threshold: self.loop_threshold,
            workflow: None,
            has_dry_run_tools: false,
            derived: false,
            tightened: Vec::new(),
        }
    }

    /// A key that is set and that only the operator may set.
    pub fn operators_key(&self) -> Option<&'static str> {
        let keys = [
            ("tenants", self.tenants.is_some()),
            ("max_running", self.max_running.is_some()),
            ("workspace", self.workspace.is_some()),
            ("instructions_file", self.instructions_file.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }

    pub fn validate(&self) -> Result<(), String> {
        if self.instructions.len() + self.description.len() > Self::MAX_TEXT_BYTES {
            return Err(format!("`instructions` and `description` may have {} bytes", Self::MAX_TEXT_BYTES));
        }
        if let Some(folder) = self.workspace.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("`workspace` names {}, which is not a folder", folder.display()));
        }
        self.time_zone.iter().try_for_each(|name| time_zone_named(name).map(drop).map_err(|it| it.to_string()))?;
        if let Some(host) = self.link_hosts.iter().find(|host| link_host(host).is_none()) {
            return Err(format!(
                "`link_hosts` has `{host}`, which is not a host such as help.example.com or *.example.com"
            ));
        }
        self.review.iter().try_for_each(ReviewConfig::validate)?;
        check_range("the length of link_hosts", self.link_hosts.len(), 0, 256)?;
        check_range("the length of knowledge", self.knowledge.len(), 0, 16)?;
        self.knowledge.iter().chain(self.knowledge_filters.keys()).try_for_each(|name| check_name(name))?;
        if self.knowledge_filters.contains_key("query")
            || self.knowledge.is_empty() && !self.knowledge_filters.is_empty()
        {
            return Err("`knowledge_filters` needs `knowledge`, and cannot have the name `query`".into());
        }
        check_range("max_running", self.max_running.unwrap_or(1), 1, 1_000_000)?;
        check_range("the length of fallback_models", self.fallback_models.len(), 0, 8)?;
        check_range("max_steps", self.max_steps, 1, 10_000)?;
        check_range("loop_threshold", self.loop_threshold, 1, 10_000)?;
        check_range("max_result_chars", self.max_result_chars, 100, Self::MAX_RESULT_CHARS)?;
        check_range("action_timeout_seconds", self.action_timeout_seconds, 1, 365 * 24 * 3600)?;
        check_range("context.max_tokens", self.context.max_tokens.unwrap_or(u32::MAX), 500, u32::MAX)?;
        check_range("context.max_messages", self.context.max_messages, 4, 10_000)?;
        check_range("context.keep_steps", self.context.keep_steps, 1, 100)?;
        check_range("recall_count", self.recall_count, 1, 100)?;
        check_range("recall_tokens", self.recall_tokens, 50, 100_000)?;
        if self.extract_memories && !(self.memory && self.tools.iter().any(|tool| tool == REMEMBER)) {
            return Err("`extract_memories` needs `memory = true`, and `remember` in `tools`".into());
        }
        check_range("the length of tools", self.tools.len(), 0, Self::MAX_LISTED_TOOLS)?;
        check_range(
            "the length of pinned_tools",
            self.pinned_tools.as_ref().map_or(0, Vec::len),
            0,
            AgentSpec::MAX_TOOLS,
        )?;
        if first_duplicate(&self.knowledge).is_some() {
            return Err("`knowledge` lists a base twice".into());
        }
        first_duplicate(&self.tools).map_or(Ok(()), |tool| Err(format!("`tools` lists `{tool}` twice")))
    }
}

fn first_duplicate(names: &[String]) -> Option<&String> {
    let mut seen = HashSet::new();
    names.iter().find(|name| !seen.insert(*name))
}

/// The host as a parsed URL spells it, so that the two can be compared.
fn link_host(written: &str) -> Option<String> {
    let (wildcard, host) = written.strip_prefix("*.").map_or(("", written), |host| ("*.", host));
    url::Host::parse(host).ok().filter(|_| !host.contains('*')).map(|host| format!("{wildcard}{host}"))
}
