//! What a task was asked. It is the body of `task.created`, and so part of the stored format.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Budget, Fork, Input, Message, ParentCall, Recorded, RecordedReply, Schema, files::File, json::is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Goal {
    /// For a workflow, its name.
    pub agent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    pub agent_version: String,
    pub input: Input,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    /// Its place in the thread, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: u32,
    /// The task that started this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// Set if that task waits for this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call: Option<ParentCall>,
    /// Whom to tell when the task ends or needs an action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<Fork>,
    /// What was said before, for a task that has no thread to learn it from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore)]
    pub history: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Recorded>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// What the model is told of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_notice: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
    /// As the request gave it. The agent's own budget applies as well.
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub output_schema: Option<Schema>,
    /// What the system prompt says before that schema.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output_instructions: String,
    /// The caller's `traceparent` and `tracestate`, if spans are exported.
    #[serde(default, skip_serializing_if = "HashMap::is_empty")]
    pub trace_context: HashMap<String, String>,
}

impl Goal {
    pub(super) fn recorded_replies(&self) -> Option<&[RecordedReply]> {
        self.recorded.as_ref()?.replies.as_deref()
    }

    /// Up to this event, what the journal says was spent was recorded or copied, and nobody paid for it now.
    pub fn last_unpaid_seq(&self) -> i64 {
        match self.recorded_replies() {
            Some(_) => i64::MAX,
            None => self.forked_from.as_ref().map_or(0, |fork| fork.copied_seq),
        }
    }
}
