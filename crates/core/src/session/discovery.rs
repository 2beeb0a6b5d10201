//! The tools that a task comes by as it runs: those that `find_tools` finds, and those that an MCP server lists for it.
//!
//! Each enters the journal whole, with the result that brought it, and is shown after the agent's own from then on.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use serde_json::{Value, json};

use super::calls::Calls;
use crate::{
    AgentSpec, Call, Command, ErrorCode, Event, EventRecord, Failure, Schema, StopReason, TaskSession, ToolCompleted,
    ToolSpec,
};

pub const FIND_TOOLS: &str = "find_tools";
/// The loop's own call for a server's tools. No other tool can have a dot in its name.
pub const LIST_TOOLS: &str = "mcp.list_tools";

pub(crate) fn listing_tool(name: &str) -> Option<&'static ToolSpec> {
    static TOOL: LazyLock<ToolSpec> = LazyLock::new(|| {
        let tool = ToolSpec::harmless(LIST_TOOLS.into(), String::new(), Schema::new(json!({ "type": "object" })));
        ToolSpec { repeatable: true, ..tool }
    });
    (name == LIST_TOOLS).then(|| &*TOOL)
}

/// Every tool that a result in these events has brought.
pub fn found_tools<'a>(records: impl Iterator<Item = &'a EventRecord>) -> Vec<&'a ToolSpec> {
    let extras = records.filter_map(|record| match &record.event {
        Event::ToolCompleted(done) => done.extras.as_ref(),
        _ => None,
    });
    extras.flat_map(|extras| &extras.tools).collect()
}

#[derive(Default)]
pub(crate) struct Discovery {
    /// The oldest first.
    pub tools: Vec<ToolSpec>,
    /// Whether `tools` has changed since the session's agent was made from it.
    is_changed: bool,
    /// The latest search of this task that found each tool.
    queries: HashMap<String, String>,
    listed_servers: HashSet<String>,
    failure: Option<Failure>,
}

impl Discovery {
    pub fn inheriting(tools: Vec<ToolSpec>) -> Self {
        Self { is_changed: !tools.is_empty(), tools, ..Self::default() }
    }

    pub fn apply(&mut self, event: &Event, calls: &Calls) {
        match event {
            Event::ToolCompleted(done) if let Some(arguments) = calls.arguments_of(&done.call_id) => {
                self.add(done, arguments)
            }
            Event::TaskRetried { .. } => self.failure = None,
            _ => {}
        }
    }

    fn add(&mut self, done: &ToolCompleted, arguments: &Value) {
        for tool in done.extras.iter().flat_map(|extras| &extras.tools) {
            match self.tools.iter_mut().find(|known| known.name == tool.name) {
                Some(known) => known.clone_from(tool),
                None => self.tools.push(tool.clone()),
            }
            self.is_changed = true;
        }
        let text = |name: &str| arguments[name].as_str().unwrap_or_default().to_owned();
        match (done.tool.as_str(), &done.envelope.error) {
            (FIND_TOOLS, None) => {
                let result = done.envelope.result.parse();
                let names = result["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
                self.queries.extend(names.map(|name| (name.to_owned(), text("query"))));
            }
            // A user who will not sign in can still be helped with the other tools.
            (LIST_TOOLS, Some(error)) if !matches!(error.code, ErrorCode::Denied | ErrorCode::NotRecorded) => {
                self.failure = Some(error.clone()).filter(|error| error.code != ErrorCode::Superseded)
            }
            (LIST_TOOLS, _) => _ = self.listed_servers.insert(text("server")),
            _ => {}
        }
    }

    pub fn query_for(&self, tool: &str) -> Option<String> {
        self.queries.get(tool).cloned()
    }

    /// Where there is no more room, the oldest go.
    pub fn extend(&mut self, pinned: &Arc<AgentSpec>) -> Arc<AgentSpec> {
        self.is_changed = false;
        if self.tools.is_empty() {
            return pinned.clone();
        }
        self.tools.retain(|tool| pinned.tool(&tool.name).is_none());
        self.tools.drain(..(pinned.tools.len() + self.tools.len()).saturating_sub(AgentSpec::MAX_TOOLS));
        let mut agent = AgentSpec::clone(pinned);
        agent.tools.extend(self.tools.iter().cloned());
        agent.tighten(pinned.tightened.clone());
        Arc::new(agent)
    }
}

impl TaskSession {
    /// Only between steps, so that no open call loses its tool, or for a script that goes on to call what it found.
    pub(super) fn show_found_tools(&mut self) {
        if self.discovery.is_changed && (self.calls.is_empty() || self.has_scripts()) {
            self.extend_agent();
            self.size = self.size.unmeasured();
            self.context.forget_signatures();
        }
    }

    pub(super) fn extend_agent(&mut self) {
        self.agent = self.discovery.extend(&self.pinned_agent);
        self.tools_in_code_mode = self.agent.tools_in_code_mode();
    }

    /// A model is not asked until it can be shown all its tools.
    pub(super) fn next_listing(&self) -> Option<Command> {
        if let Some(error) = &self.discovery.failure {
            return Some(Command::Commit(self.failure(StopReason::ToolsUnavailable, error.clone())));
        }
        let mut servers = self.agent.unlisted_servers.iter().filter(|_| !self.agent.has_dry_run_tools);
        let server = servers.find(|server| !self.discovery.listed_servers.contains(*server))?;
        let call =
            Call::new(format!("{}-t{}", self.id, self.seq() + 1), LIST_TOOLS.into(), json!({ "server": server }));
        Some(Command::Record(Event::ToolsRequested { call: Box::new(call) }))
    }
}
