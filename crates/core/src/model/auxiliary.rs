//! A model call beside the steps, such as a summary: one request, with no second try, whose calls never run.
//!
//! It is never needed to go on, so a failure is only recorded. Its tokens count toward the task.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::estimate;
use crate::{
    AgentSpec, ErrorCode, Expected, Failure, FinishReason, Input, Message, ModelError, ModelSpec, Prompt, RawCall,
    Reply, StepUsage, Tokens, ToolSpec,
};

/// For a model whose window is not known.
pub(crate) const ASSUMED_CONTEXT_TOKENS: u32 = 64_000;
const MAX_MATERIAL_TOKENS: u32 = 100_000;

/// What to ask.
pub struct AuxRequest {
    pub model: String,
    pub(crate) instructions: String,
    /// Providers refuse a conversation with calls unless it lists their tools.
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) material: Vec<Message>,
    pub(crate) expected: Expected,
}

/// What the journal keeps of the call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = SummaryCall)]
pub struct AuxCall {
    pub model: String,
    pub usage: StepUsage,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// `text` is `None` if the call failed.
pub struct AuxReply {
    pub text: Option<String>,
    pub calls: Vec<RawCall>,
    pub aux: AuxCall,
}

impl AgentSpec {
    pub(crate) fn aux_model(&self) -> &ModelSpec {
        self.routine_model.as_ref().unwrap_or(&self.model)
    }

    /// Half the window, which leaves room for the instructions and the reply.
    pub(crate) fn max_material_tokens(&self) -> u64 {
        MAX_MATERIAL_TOKENS.min(self.aux_model().context_tokens.unwrap_or(ASSUMED_CONTEXT_TOKENS) / 2).into()
    }

    /// A character is at most about a token.
    pub(crate) fn max_material_chars(&self) -> usize {
        self.max_material_tokens() as usize
    }
}

impl AuxRequest {
    pub(crate) fn new(agent: &AgentSpec, instructions: String, material: String) -> Self {
        let (model, material) = (agent.aux_model().name.clone(), vec![Message::User(Input::Text(material))]);
        Self { model, instructions, tools: Vec::new(), material, expected: Expected::Anything }
    }

    pub fn prompt(&self) -> Prompt<'_> {
        let Self { instructions, tools, material, expected, .. } = self;
        Prompt { system: instructions, tools, messages: material, expected: *expected, ..Prompt::default() }
    }

    pub fn conclude(&self, model: &ModelSpec, reply: Result<Reply, ModelError>, duration_ms: u64) -> AuxReply {
        let (tokens, estimated) = match &reply {
            Ok(Reply { tokens: Some(tokens), .. }) => (tokens.capped(), false),
            Ok(reply) => {
                let (prompt_tokens, completion_tokens) = (self.prompt().estimate(), estimate::of_text(&reply.content));
                (Tokens { prompt_tokens, completion_tokens, ..Tokens::default() }, true)
            }
            Err(_) => (Tokens::default(), false),
        };
        let calls = reply.as_ref().map(|reply| reply.calls.clone()).unwrap_or_default();
        let text = reply.map_err(|error| Failure::new(error.kind.code(), error.message)).and_then(|reply| {
            let is_whole = reply.finish == FinishReason::Complete && !reply.content.trim().is_empty();
            let unusable = || Failure::new(ErrorCode::UnusableReply, "the reply was empty or cut off");
            is_whole.then(|| reply.content.trim().to_owned()).ok_or_else(unusable)
        });
        let usage = model.charge(tokens, estimated);
        let aux = AuxCall { model: self.model.clone(), usage, duration_ms, error: text.clone().err() };
        AuxReply { text: text.ok(), calls, aux }
    }
}
