//! Dry runs: tasks whose results, and perhaps replies, are given beforehand. They have no side effect.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Advice, Command, ErrorCode, Failure, ModelRequest, Outcome, RawCall, Reply, StopReason, TaskSession, Tokens,
    ToolError,
    json::{self, Object},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Recorded {
    pub results: Vec<RecordedResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replies: Option<Vec<RecordedReply>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedResult {
    tool: String,
    /// A call matches if it has each of these.
    #[serde(default)]
    #[schema(value_type = Object)]
    arguments: Object,
    #[serde(default)]
    result: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    /// With `error`, what the model is advised to try. The default is `give_up`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    next: Option<Advice>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordedReply {
    content: String,
    tool_calls: Vec<RecordedCall>,
    prompt_tokens: u64,
    completion_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RecordedCall {
    name: String,
    /// An object, or the text that the model wrote.
    arguments: Value,
}

impl Recorded {
    /// The first match that is not among the `used`, or else the last, with its position.
    pub(crate) fn find(
        &self,
        tool: &str,
        arguments: &Value,
        used: &HashSet<usize>,
    ) -> Option<(usize, &RecordedResult)> {
        let mut matches = self.results.iter().enumerate().filter(|(_, result)| result.matches(tool, arguments));
        matches.clone().find(|(position, _)| !used.contains(position)).or_else(|| matches.next_back())
    }
}

impl RecordedResult {
    fn matches(&self, tool: &str, arguments: &Value) -> bool {
        self.tool == tool && self.arguments.iter().all(|(name, value)| json::same(value, &arguments[name]))
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let Some(Failure { code, message, .. }) = self.error.clone() else { return self.result.clone().into() };
        let error = ToolError { code, message, next: self.next.unwrap_or(Advice::GiveUp) };
        if self.result.is_null() { Outcome::Failed(error) } else { Outcome::Partial(self.result.clone().into(), error) }
    }
}

impl TaskSession {
    pub fn recorded_reply(&self, ask: &ModelRequest) -> Option<Reply> {
        let reply = self.spec.recorded_replies()?.get(ask.step as usize - 1)?;
        let call = |call: &RecordedCall| RawCall {
            name: call.name.clone(),
            arguments: json::plain(&call.arguments).into_owned(),
            ..RawCall::default()
        };
        let RecordedReply { prompt_tokens, completion_tokens, .. } = *reply;
        Some(Reply {
            content: reply.content.clone(),
            calls: reply.tool_calls.iter().map(call).collect(),
            tokens: Some(Tokens { prompt_tokens, completion_tokens, ..Tokens::default() }),
            ..Reply::default()
        })
    }

    pub(crate) fn check_replies_left(&self) -> Option<Command> {
        let count =
            self.spec.recorded_replies().map(<[_]>::len).filter(|&count| count <= self.totals.usage.steps as usize)?;
        let error =
            Failure::new(ErrorCode::NotRecorded, format!("the task needs more than its {count} recorded replies"));
        Some(Command::Commit(self.failure(StopReason::ModelError, error)))
    }
}
