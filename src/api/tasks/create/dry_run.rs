//! The parts of a task's request that stand in for its past and its world.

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
#[schema(as = HistoryMessage)]
pub enum Said {
    User(Input),
    Assistant(String),
}

pub fn history(said: Vec<Said>) -> Result<Vec<Message>, ApiError> {
    if said.len() > MAX_ENTRIES || matches!(said.first(), Some(Said::Assistant(_))) {
        return Err(ApiError::invalid(
            "history",
            format!("must begin with the user, and have at most {MAX_ENTRIES} messages"),
        ));
    }
    let message = |said| match said {
        Said::User(input) => input.check().ok().map(|()| Message::User(input)),
        Said::Assistant(content) if content.trim().is_empty() => None,
        Said::Assistant(content) => {
            Some(Message::Assistant(ModelCompleted { content, ..ModelCompleted::default() }.into()))
        }
    };
    let messages: Option<_> = said.into_iter().map(message).collect();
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
    /// Also makes `agent` the version that the dry run runs with.
    pub fn stage(self, agent: &mut Agent) -> Result<Recorded, ApiError> {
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
        let equipped = tools.map_or(Ok(()), |tools| functions::equip(agent, Vec::new(), tools, true));
        equipped.map_err(|problem| ApiError::invalid("recorded.tools", problem))?;
        Ok(Recorded { results, replies })
    }
}
