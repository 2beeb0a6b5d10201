//! A leg: the stretch of a task that one request sees. It stops when the task ends or needs something.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response, sse},
};
use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::{TASK_HEADER, caller::Caller};
use crate::{
    api::{ApiError, create::PARK_POLL, events},
    runtime::{Feed, Item},
    session::{Action, ActionType, Ending, Event, Goal, Record, Status, Time, Usage, json},
};

pub enum Beat {
    /// More of what the model says. `is_first` if it begins a reply, or begins one again.
    Text {
        text: String,
        is_first: bool,
    },
    Event(Arc<Record>),
    Stop(Stop),
}

pub enum Stop {
    Ended(Status, Ending),
    /// The caller is to run these.
    Calls(Vec<Action>),
    /// A person must decide these.
    Waiting(Vec<Action>),
    /// The task goes on, but this request sees no more of it.
    Unfinished,
}

pub struct Leg {
    caller: Caller,
    pub task_id: String,
    pub goal: Goal,
    pub created_at: Time,
    pub latest_at: Time,
    /// The event that it follows.
    pub after: i64,
    /// What was spent in it.
    pub usage: Usage,
    pub has_begun: bool,
    feed: Feed,
    seq: i64,
    /// The latest event when it was joined.
    head: i64,
    stops_at_head: bool,
    cancels_on_drop: bool,
    may_wait: bool,
    calls: Vec<Action>,
    /// Of the current reply.
    shown: String,
    beats: VecDeque<Beat>,
    revocation: Arc<CancellationToken>,
}

impl Leg {
    pub async fn follow(caller: &Caller, task_id: &str, after: i64) -> Result<Self, ApiError> {
        let (runtime, tenant) = (&caller.app.runtime, &caller.principal.tenant);
        let first = runtime.store.of(tenant).records(task_id, 0, 1).await?.pop();
        let followed = runtime.follow(tenant, task_id, after).await?.filter(|(head, _)| after <= head.seq);
        let Some((Record { at, event: Event::TaskCreated(goal), .. }, (head, feed))) = first.zip(followed) else {
            return Err(ApiError::not_found("task", task_id));
        };
        Ok(Self {
            caller: caller.clone(),
            task_id: task_id.to_owned(),
            goal: *goal,
            created_at: at,
            latest_at: at,
            after,
            usage: Usage::default(),
            has_begun: head.status != Status::Queued || head.seq > 1,
            feed,
            seq: after,
            head: head.seq,
            stops_at_head: false,
            cancels_on_drop: false,
            may_wait: after > 0,
            calls: Vec::new(),
            shown: String::new(),
            beats: VecDeque::new(),
            revocation: caller.app.revocation(&caller.principal.key_id),
        })
    }

    /// Makes it tell only of what has happened so far.
    pub fn so_far(mut self) -> Self {
        self.stops_at_head = true;
        self
    }

    /// For a protocol in which hanging up is the way to cancel.
    pub fn cancelled_by_hanging_up(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    pub async fn next(&mut self) -> Beat {
        loop {
            if let Some(beat) = self.beats.pop_front() {
                self.cancels_on_drop &= !matches!(beat, Beat::Stop(_));
                return beat;
            }
            // A fault of the store is in the log. The task is none the worse for that, or for a revoked key.
            if !matches!(self.revocation.clone().run_until_cancelled(self.fill()).await, Some(Ok(()))) {
                self.beats.push_back(Beat::Stop(Stop::Unfinished));
            }
        }
    }

    pub async fn stop(&mut self) -> Stop {
        loop {
            if let Beat::Stop(stop) = self.next().await {
                return stop;
            }
        }
    }

    /// For a task that has been cancelled, and so waits for nothing any more.
    pub async fn end(&mut self) -> Stop {
        loop {
            if let stop @ (Stop::Ended(..) | Stop::Unfinished) = self.stop().await {
                return stop;
            }
            self.calls.clear();
            tokio::time::sleep(PARK_POLL / 10).await;
        }
    }

    /// Server-sent events: `opening`, and then what `translate` makes of each beat.
    pub fn stream(
        self,
        opening: Vec<sse::Event>,
        translate: impl FnMut(&Self, Beat) -> Vec<sse::Event> + Send + 'static,
    ) -> Response {
        let (app, task_id) = (self.caller.app.clone(), self.task_id.clone());
        let batches = stream::unfold(Some((self, translate)), async |state| {
            let (mut leg, mut translate) = state?;
            let beat = leg.next().await;
            let goes_on = !matches!(beat, Beat::Stop(_));
            Some((stream::iter(translate(&leg, beat)), goes_on.then_some((leg, translate))))
        });
        let frames = stream::iter(opening).chain(batches.flatten()).map(Ok::<_, Infallible>);
        ([(TASK_HEADER, task_id)], events::server_sent(&app, frames)).into_response()
    }

    /// In words for a person, unless the task completed or only needs the caller's tools.
    pub fn trouble(&self, stop: &Stop) -> ApiError {
        let task_id = &self.task_id;
        let (code, message) = match stop {
            Stop::Ended(_, Ending { error: Some(error), .. }) => (&*error.code, error.message.clone()),
            Stop::Ended(..) => ("cancelled", "The task was cancelled.".into()),
            Stop::Unfinished => {
                ("task_unfinished", format!("The task {task_id} goes on, but this reply cannot wait for it."))
            }
            Stop::Calls(actions) | Stop::Waiting(actions) => ("action_required", self.notice(actions)),
        };
        // No SDK takes this status as a reason to send the request again.
        ApiError::new(StatusCode::FAILED_DEPENDENCY, code, message)
    }

    pub fn notice(&self, actions: &[Action]) -> String {
        let line = |action: &Action| {
            let needs = match action.r#type {
                ActionType::Approval => "approval",
                ActionType::ClientTool => "its result",
                ActionType::InDoubt => "a verdict",
            };
            format!(
                "\n- `{}` needs {needs}: {}. POST /v1/tasks/{}/actions/{}",
                action.tool, action.reason, self.task_id, action.id
            )
        };
        let lines: String = actions.iter().map(line).collect();
        format!("This task is not done. It goes on once these are decided, in the console or through the API:{lines}")
    }

    async fn fill(&mut self) -> Result<(), ApiError> {
        if self.seq >= self.head {
            let stop = if self.may_wait { self.pause().await? } else { None };
            if let Some(stop) = stop.or(self.stops_at_head.then_some(Stop::Unfinished)) {
                self.beats.push_back(Beat::Stop(stop));
                return Ok(());
            }
        }
        let patience = if self.may_wait { PARK_POLL } else { Duration::MAX };
        let Ok(items) = tokio::time::timeout(patience, self.feed.next()).await else { return Ok(()) };
        let items = items?;
        if items.is_empty() {
            self.beats.push_back(Beat::Stop(Stop::Unfinished));
        }
        for item in items {
            match item {
                Item::Delta(delta) if delta.replace => self.say(&delta.text),
                Item::Delta(delta) => self.say_more(delta.text),
                Item::Record(record) => self.pass(record),
            }
        }
        Ok(())
    }

    /// What the task waits for, if it does and every event before that has been passed on.
    async fn pause(&mut self) -> Result<Option<Stop>, ApiError> {
        let task = self.caller.task(&self.task_id).await?;
        let head = self.caller.app.runtime.store.of(&self.caller.principal.tenant).head(&self.task_id).await?;
        self.may_wait = !task.required_actions.is_empty();
        if task.status != Status::Waiting || head.is_none_or(|head| head.seq > self.seq) {
            return Ok(None);
        }
        let (calls, others): (Vec<_>, _) =
            task.required_actions.into_iter().partition(|action| action.r#type == ActionType::ClientTool);
        Ok(Some(if calls.is_empty() { Stop::Waiting(others) } else { Stop::Calls(calls) }))
    }

    fn pass(&mut self, record: Arc<Record>) {
        (self.seq, self.latest_at) = (record.seq, record.at);
        match &record.event {
            Event::ModelStarted(_) => self.shown.clear(),
            Event::ModelCompleted(reply) => self.say(reply.shown_content()),
            Event::MessageAnswered(answered) => answered.content.iter().for_each(|content| self.say(content)),
            Event::ChildEnded(ended) => self.usage.spend(&ended.usage),
            Event::ActionRequired { action } => {
                self.may_wait = true;
                self.calls.extend((action.r#type == ActionType::ClientTool).then(|| action.clone()));
            }
            // Seen later, the leg still stops where it handed calls over.
            Event::ActionResolved(it) if self.calls.iter().any(|call| call.id == it.action_id) => {
                return self.beats.push_back(Beat::Stop(Stop::Calls(self.calls.clone())));
            }
            Event::TaskCompleted(ending) if self.shown.is_empty() => {
                self.shown = json::plain(&ending.output).into_owned();
                self.beats.push_back(Beat::Text { text: self.shown.clone(), is_first: true });
            }
            _ => {}
        }
        record.event.spending().into_iter().for_each(|(_, usage, _)| self.usage.spend(usage));
        self.beats.push_back(match record.event.ending() {
            Some((status, ending)) => Beat::Stop(Stop::Ended(status, ending.clone())),
            None => Beat::Event(record),
        });
    }

    /// Brings the current reply up to `whole`.
    fn say(&mut self, whole: &str) {
        if !whole.starts_with(&self.shown) {
            self.shown.clear();
        }
        self.say_more(whole[self.shown.len()..].to_owned());
    }

    /// An answer that must match a schema is told only once it does.
    fn say_more(&mut self, text: String) {
        if !text.is_empty() && self.goal.output_schema.is_none() {
            let is_first = self.shown.is_empty();
            self.shown.push_str(&text);
            self.beats.push_back(Beat::Text { text, is_first });
        }
    }
}

impl Drop for Leg {
    fn drop(&mut self) {
        if self.cancels_on_drop {
            self.caller.app.runtime.cancel_unattended(self.caller.principal.tenant.clone(), self.task_id.clone());
        }
    }
}
