//! What a request gives in place of a task's earlier turns, its tools' results and its model's replies.

use std::sync::Arc;

use dalsegno_core::{Input, Message, ModelCompleted, Recorded, RecordedReply, RecordedResult};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::functions::{self, Function};
use crate::{api::ApiError, registry::Agent};

/// Of a conversation that the caller keeps, and of a dry run's results or replies.
pub const MAX_ENTRIES: usize = 10_000;

/// One message of an earlier turn.
#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "role", content = "content", rename_all = "snake_case", deny_unknown_fields)]
pub enum HistoryMessage {
    User(Input),
    Assistant(String),
}

pub fn history(given: Vec<HistoryMessage>) -> Result<Vec<Message>, ApiError> {
    if given.len() > MAX_ENTRIES || matches!(given.first(), Some(HistoryMessage::Assistant(_))) {
        return Err(ApiError::invalid(
            "history",
            format!("must begin with the user, and have at most {MAX_ENTRIES} messages"),
        ));
    }
    let message = |message| match message {
        HistoryMessage::User(input) => input.check().ok().map(|()| Message::User(input)),
        HistoryMessage::Assistant(content) if content.trim().is_empty() => None,
        HistoryMessage::Assistant(content) => {
            Some(Message::Assistant(ModelCompleted { content, ..ModelCompleted::default() }.into()))
        }
    };
    let messages: Option<_> = given.into_iter().map(message).collect();
    messages.ok_or_else(|| ApiError::invalid("history", "holds an empty message, or an image that is not usable"))
}

/// Makes the task a dry run, which has no side effect and waits for nobody.
#[derive(Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = Rehearsal)]
pub struct DryRun {
    /// A call takes the first of these that matches and is unused, or else the last that matches.
    results: Vec<RecordedResult>,
    /// One for each step, in place of the model's.
    replies: Option<Vec<RecordedReply>>,
    /// In place of the agent's. They have no implementation.
    tools: Option<Vec<Function>>,
    /// It can only lower the agent's.
    max_steps: Option<u32>,
}

impl DryRun {
    /// Makes `agent` the version that the dry run runs with, and returns what the task is to record.
    pub fn apply_to(self, agent: &mut Agent) -> Result<Recorded, ApiError> {
        let Self { results, replies, tools, max_steps } = self;
        if results.len().max(replies.as_ref().map_or(0, Vec::len)) > MAX_ENTRIES || max_steps == Some(0) {
            return Err(ApiError::invalid(
                "recorded",
                format!("may have {MAX_ENTRIES} results and replies, and needs a step"),
            ));
        }
        let agent_spec = Arc::make_mut(&mut agent.agent_spec);
        agent_spec.max_steps = agent_spec.max_steps.min(max_steps.unwrap_or(u32::MAX));
        if replies.is_some() {
            (agent_spec.summarise_results, agent_spec.context.summarise, agent_spec.memory) = (false, false, None);
        }
        agent_spec.has_dry_run_tools = tools.is_some();
        agent.revise();
        let replaced = tools.map_or(Ok(()), |tools| functions::set_tools(agent, Vec::new(), tools, true));
        replaced.map_err(|problem| ApiError::invalid("recorded.tools", problem))?;
        Ok(Recorded { results, replies })
    }
}
