//! Conversations: what a task takes over from the one before it, and what it is told while it runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AgentSpec, Ending, Event, EventRecord, Expected, Input, Message, TaskSession, TaskSpec,
    json::{self, is_default},
    session::{
        calls::{Interruption, Sums},
        context::Context,
        links::Links,
        loop_detection::LoopDetector,
    },
};

/// Follows a task that gave no answer. No event holds these words, so they are part of the stored format.
const UNANSWERED: &str = "That request was stopped before it was answered.";

/// What a thread hands on.
#[derive(Default)]
pub(crate) struct ThreadState {
    pub context: Context,
    pub links: Links,
    pub tainted: bool,
    pub unasked: Sums,
}

impl ThreadState {
    fn pass_to(&self, next: TaskSpec) -> TaskSpec {
        let links = self.links.given_in(&json::text(&next.history));
        TaskSpec { untrusted: next.untrusted || self.tainted, unasked: self.unasked.clone(), links, ..next }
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = MessageAdded)]
pub struct Steering {
    pub input: Input,
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
    /// A hash of the request with its `Idempotency-Key`, so that only a true repeat is dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub key: Option<String>,
    /// Set by the task if it has open calls that must not act until the model has seen this.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(ignore)]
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
        let mut session: Option<Self> = None;
        for journal in earlier.iter().map(Vec::as_slice).chain([journal]) {
            let (EventRecord { at, event: Event::TaskCreated(spec), .. }, rest) = journal.split_first()? else {
                return None;
            };
            let past = session.map(|session| session.hand_on(spec)).unwrap_or_default();
            let mut next = Self::after(past, id.clone(), TaskSpec::clone(spec), *at, agent.clone());
            rest.iter().for_each(|record| next.apply(record));
            session = Some(next);
        }
        session
    }

    /// Its own trace still shows what was sent, so a refused input goes only when the conversation is handed on.
    pub(crate) fn on_task_failed(&mut self, ending: &Ending) {
        self.ended = true;
        self.context.refused = ending.error.as_ref().and_then(|error| error.left_out);
    }

    fn hand_on(mut self, next: &TaskSpec) -> ThreadState {
        if let Some(left_out) = self.context.refused.take() {
            self.context.leave_out(left_out);
        }
        // A task that the server had to end can leave calls without results, and providers refuse those.
        if !self.calls.is_empty() {
            self.context.withdraw_reply();
        }
        if !self.has_answered {
            self.context.add_work(Message::Notice(UNANSWERED.into()));
        }
        let date = |spec: &TaskSpec| spec.today.as_ref().map(|today| today.line.clone());
        let is_same_prompt = self.spec.output_schema == next.output_schema && date(&self.spec) == date(next);
        if self.spec.agent_version != next.agent_version || !is_same_prompt {
            self.context.disown_replies();
        }
        ThreadState { context: self.context, links: self.links, tainted: self.tainted, unasked: self.unasked.total }
    }

    /// Gives its conversation to a task that goes on from it outside any thread. `None` until it has ended.
    pub fn pass_history_to(self, next: TaskSpec) -> Option<TaskSpec> {
        let past = self.ended.then(|| self.hand_on(&TaskSpec::default()))?;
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
            .filter(|_| is_callers && (self.tainted || !is_default(&self.unasked.total)))?;
        Some(exchange_key(&self.spec, input, &json::plain(output)))
    }

    pub(crate) fn is_repeat(&self, steering: &Steering) -> bool {
        steering.key.as_ref().is_some_and(|key| self.steering_keys.contains(key))
    }

    pub(crate) fn on_message_added(&mut self, Steering { input, untrusted, key, holds_calls }: &Steering) {
        self.steering_keys.extend(key.clone());
        self.tainted |= untrusted;
        self.fruitless_resumes = 0;
        self.links.learn_from_user(&input.text());
        self.unshown.push(Message::User(input.clone()));
        if *holds_calls && self.interruption.is_none() {
            self.interruption = Some(Interruption::Unseen);
            // The calls may have to be made again.
            self.extra_steps += 1;
        }
        // A reply that was written without it is no longer the answer, and must not use up the last step.
        self.extra_steps += u32::from(self.step.said.take().is_some());
        if self.calls.is_empty() {
            self.show_inputs();
        }
    }

    /// Never between a call and its result.
    pub(crate) fn show_inputs(&mut self) {
        for message in std::mem::take(&mut self.unshown) {
            self.context.add_goal(message);
            self.checks.expected = Expected::Anything;
            // The user may well have asked for the same thing again.
            (self.loop_detector, self.must_answer, self.went_well) = (LoopDetector::default(), false, false);
        }
    }
}
