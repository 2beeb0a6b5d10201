//! Conversations: what a task takes over from the one before it, and what it is told while it runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AgentSpec, Ending, Event, EventRecord, Input, Message, TaskSession, TaskSpec, ToolSpec,
    json::{self, is_default},
    session::{calls::Sums, citations::ShownPassages, context::Context, origins::Sources, trust::Trust},
};

/// Follows a task that gave no answer. No event holds these words, so they are part of the stored format.
pub(super) const UNANSWERED: &str = "That request was stopped before it was answered.";

/// What a thread hands on.
#[derive(Default)]
pub(crate) struct ThreadState {
    pub context: Context,
    pub trust: Trust,
    pub unasked: Sums,
    pub found_tools: Vec<ToolSpec>,
    pub passages: ShownPassages,
    pub sources: Sources,
}

impl ThreadState {
    fn pass_to(&self, next: TaskSpec) -> TaskSpec {
        let links = self.trust.links().given_in(&json::text(&next.history));
        TaskSpec { untrusted: next.untrusted || self.trust.is_tainted(), unasked: self.unasked.clone(), links, ..next }
    }
}

impl TaskSpec {
    /// The key of the last question and answer in its `history`.
    pub fn earlier_exchange_key(&self) -> Option<String> {
        let mut latest_first = self.history.iter().rev();
        let reply = latest_first.find_map(|it| if let Message::Assistant(reply) = it { Some(reply) } else { None })?;
        let input = latest_first.find_map(|it| if let Message::User(input) = it { Some(input) } else { None })?;
        Some(exchange_key(self, input, reply.shown_content()))
    }
}

/// Of the answer only its last line, since a client may keep what was streamed before it.
fn exchange_key(spec: &TaskSpec, input: &Input, answer: &str) -> String {
    json::request_hash(&(&spec.user, input.text().trim(), answer.trim().lines().next_back().map(str::trim)))
}

/// A message from the user to a task that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    pub input: Input,
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
    /// A hash of the request with its `Idempotency-Key`, so that only a true repeat is dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Set by the task if it has open calls that must not act until the model has seen this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds_calls: bool,
}

impl Steering {
    pub fn new(input: Input, untrusted: bool, key: Option<String>) -> Self {
        Self { input, untrusted, key, holds_calls: false }
    }
}

impl TaskSession {
    /// `earlier` holds the journals of the thread's earlier tasks, as far back as any message of theirs is in view.
    /// `None` if a journal does not open with `task.created`.
    pub fn fold(
        id: Arc<str>,
        agent: Arc<AgentSpec>,
        earlier: &[Vec<EventRecord>],
        journal: &[EventRecord],
    ) -> Option<Self> {
        let mut session = None;
        for journal in earlier.iter().map(Vec::as_slice).chain([journal]) {
            session = Some(Self::fold_after(session, id.clone(), agent.clone(), journal)?);
        }
        session
    }

    /// The same as [`Self::fold`], if `previous` is the session of the thread's task before, under this `agent`.
    pub fn fold_after(
        previous: Option<Self>,
        id: Arc<str>,
        agent: Arc<AgentSpec>,
        journal: &[EventRecord],
    ) -> Option<Self> {
        let (EventRecord { at, event: Event::TaskCreated(spec), .. }, rest) = journal.split_first()? else {
            return None;
        };
        let past = previous.map(|previous| previous.hand_on(spec)).unwrap_or_default();
        let mut session = Self::after(past, id, TaskSpec::clone(spec), *at, agent);
        rest.iter().for_each(|record| session.apply(record));
        Some(session)
    }

    fn hand_on(mut self, next: &TaskSpec) -> ThreadState {
        self.context.leave_out_refused();
        // A task that the server had to end can leave calls without results, and providers refuse those.
        if !self.calls.is_empty() {
            self.context.withdraw_reply();
        }
        if !self.lifecycle.has_answered() {
            self.context.add_work(Message::Notice(UNANSWERED.into()));
        }
        let date = |spec: &TaskSpec| spec.today.as_ref().map(|today| today.line.clone());
        let is_same_prompt = self.spec.output_schema == next.output_schema && date(&self.spec) == date(next);
        if self.spec.agent_version != next.agent_version || !is_same_prompt {
            self.context.disown_replies();
        }
        let found_tools = if self.spec.agent == next.agent { self.discovery.tools } else { Vec::new() };
        ThreadState {
            context: self.context,
            trust: self.trust,
            unasked: self.unasked.total().clone(),
            found_tools,
            passages: self.passages,
            sources: self.sources,
        }
    }

    /// Gives its conversation to a task that goes on from it outside any thread. `None` until it has ended.
    pub fn pass_history_to(self, next: TaskSpec) -> Option<TaskSpec> {
        let past = self.lifecycle.has_ended().then(|| self.hand_on(&TaskSpec::default()))?;
        Some(past.pass_to(TaskSpec { history: past.context.messages().to_vec(), ..next }))
    }

    /// The same for a task whose caller has kept the conversation.
    pub fn pass_state_to(self, next: TaskSpec) -> TaskSpec {
        self.hand_on(&TaskSpec::default()).pass_to(next)
    }

    /// The key by which its answer is known when a caller sends that back. `None` if it has nothing to pass on.
    pub fn exchange_key(&self, last: &Event) -> Option<String> {
        let Event::TaskCompleted(Ending { output, .. }) = last else { return None };
        let is_callers = self.spec.thread_id.is_none() && self.spec.parent_id.is_none();
        let input = self
            .context
            .inputs()
            .last()
            .filter(|_| is_callers && (self.trust.is_tainted() || !is_default(self.unasked.total())))?;
        Some(exchange_key(&self.spec, input, &output.plain()))
    }
}
