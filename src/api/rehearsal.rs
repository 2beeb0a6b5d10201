//! The parts of a task's request that stand in for its past and its world.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::ApiError;
use crate::{
    config::{AgentConfig, check_name},
    runtime::Agent,
    session::{Input, Message, ModelCompleted, Recorded, RecordedReply, RecordedResult, Schema, ToolSpec, prompt},
};

const MAX_ENTRIES: usize = 10_000;

/// One message of an earlier turn.
#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "role", content = "content", rename_all = "snake_case", deny_unknown_fields)]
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

/// Makes the task a rehearsal, which has no side effect and waits for nobody.
#[derive(Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rehearsal {
    /// A call takes the first of these that matches and is unused, or else the last that matches.
    results: Vec<RecordedResult>,
    /// One for each step, in place of the model's.
    replies: Option<Vec<RecordedReply>>,
    /// In place of the agent's. They have no implementation.
    tools: Option<Vec<MadeUpTool>>,
    /// It can only lower the agent's.
    max_steps: Option<u32>,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MadeUpTool {
    name: String,
    description: String,
    #[schema(value_type = Object)]
    parameters: Schema,
}

impl Rehearsal {
    /// Also makes `agent` the version that the rehearsal runs with.
    pub fn stage(self, agent: &mut Agent) -> Result<Recorded, ApiError> {
        let Self { results, replies, tools, max_steps } = self;
        if results.len().max(replies.as_ref().map_or(0, Vec::len)) > MAX_ENTRIES || max_steps == Some(0) {
            return Err(ApiError::invalid(
                "recorded",
                format!("may have {MAX_ENTRIES} results and replies, and needs a step"),
            ));
        }
        let snapshot = Arc::make_mut(&mut agent.snapshot);
        snapshot.max_steps = snapshot.max_steps.min(max_steps.unwrap_or(u32::MAX));
        if replies.is_some() {
            (snapshot.summarise_results, snapshot.context.summarise, snapshot.memory) = (false, false, None);
        }
        if let Some(tools) = tools {
            snapshot.tools = specs(tools).map_err(|problem| ApiError::invalid("recorded.tools", problem))?;
            snapshot.system_prompt =
                prompt::system_prompt(&snapshot.agent, &agent.definition.instructions, &snapshot.tools);
            snapshot.is_made_up = true;
        }
        agent.version = snapshot.version();
        Ok(Recorded { results, replies })
    }
}

fn specs(tools: Vec<MadeUpTool>) -> Result<Vec<ToolSpec>, String> {
    let mut specs: Vec<ToolSpec> = Vec::new();
    for MadeUpTool { name, description, parameters } in tools {
        check_name(&name).map_err(|rule| format!("`{name}`: {rule}"))?;
        parameters.compile().map_err(|error| format!("the `parameters` of `{name}` are not a JSON Schema: {error}"))?;
        if parameters.json()["type"] != "object" {
            return Err(format!("the `parameters` of `{name}` must have the type `object`"));
        }
        if specs.len() == AgentConfig::MAX_TOOLS || specs.iter().any(|earlier| earlier.name == name) {
            return Err(format!("may have {} tools, each with a name of its own", AgentConfig::MAX_TOOLS));
        }
        // As a client's tool it is never run here, whatever its name.
        let spec = json!({
            "name": name, "description": description, "parameters": parameters,
            "effect": "read", "approval": "never", "trusted": true, "client": true,
        });
        specs.push(serde_json::from_value(spec).map_err(|error| error.to_string())?);
    }
    Ok(specs)
}
