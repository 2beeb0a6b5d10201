//! What a task was asked. It is the body of `task.created`, and so part of the stored format.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    num::NonZeroU32,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::today::Today;
use crate::{
    Budget, Fork, Input, Message, ModelSpec, ParentCall, Recorded, RecordedReply, Schema,
    files::File,
    json::{self, Object, is_default},
    session::calls::Sums,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskSpec {
    /// For a workflow, its name.
    pub agent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    pub agent_version: String,
    pub input: Input,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// That user's, which say what documents the task may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Set if that user started it, or its first ancestor, with a token of their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_user: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    /// The IANA zone in which the model is told the date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub today: Option<Today>,
    /// Its place in the thread, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: u32,
    /// The task that started this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// Set if that task waits for this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call: Option<ParentCall>,
    /// The batch of which it is a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch_id: Option<String>,
    /// The rollout that it counts towards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout_id: Option<String>,
    /// Whether its answer is to be reviewed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_sampled: bool,
    /// Whom to tell when the task ends or needs an action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<Fork>,
    /// What was said before, for a task that has no thread to learn it from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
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
    /// What has run unasked in its parent, or in the conversation that `history` comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unasked: Sums,
    /// The URLs in its input or `history` that were given to that task, and not made up by it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    /// As the request gave it. The agent's own budget applies as well.
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// How long it waits for a model that is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outage_seconds: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Schema>,
    /// What the system prompt says before that schema.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output_instructions: String,
    /// The caller's functions, a call to which takes the place of an answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_calls: Vec<String>,
    /// What the caller adds to the agent's instructions.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instructions: String,
    /// Added to each request, under the model's own `extra_body`.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub sampling: Object,
    /// It can only lower the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<NonZeroU32>,
    /// What another protocol must say back of its request. The task makes no use of it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub echo: Object,
    /// The caller's `traceparent` and `tracestate`, if spans are exported.
    #[serde(default, skip_serializing_if = "HashMap::is_empty")]
    pub trace_context: HashMap<String, String>,
}

impl TaskSpec {
    pub const OUTAGE_SECONDS: u32 = 3600;
    /// For a task whose caller holds a connection open meanwhile.
    pub const OUTAGE_SECONDS_IF_AWAITED: u32 = 60;

    /// The agent's system prompt with what this task adds to it, if anything.
    pub(crate) fn system_prompt(&self, agents: &str) -> Option<String> {
        let own = (!self.instructions.is_empty()).then(|| format!("\n\n{}\n", self.instructions));
        let schema = self.output_schema.as_ref().map(|schema| self.output_instructions.clone() + &json::text(schema));
        let date = self.today.as_ref().map(|today| format!("\n{}", today.line));
        let demand = self.demand_for_call().map(|demand| format!("\n{demand}\n"));
        let additions: String = [schema, own, demand, date].into_iter().flatten().collect();
        (!additions.is_empty()).then(|| format!("{agents}{additions}"))
    }

    /// A model as this task's steps ask it.
    pub fn tune<'a>(&self, model: &'a ModelSpec) -> Cow<'a, ModelSpec> {
        if self.sampling.is_empty() && self.max_output_tokens.is_none() {
            return Cow::Borrowed(model);
        }
        let sampling = model.accepted_sampling(self.sampling.clone());
        let extra_body = sampling.into_iter().chain(model.extra_body.clone()).collect();
        let lowered = self.max_output_tokens.map(|asked| model.lowered_output_limit(asked.get()));
        let max_output_tokens = lowered.or(model.max_output_tokens);
        Cow::Owned(ModelSpec { extra_body, max_output_tokens, ..model.clone() })
    }

    pub(crate) fn recorded_replies(&self) -> Option<&[RecordedReply]> {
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
