//! A run: the stretch of a task that one request sees. It stops when the task ends or needs something.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response, sse},
};
use dalsegno_core::{
    Action, ActionType, Ending, ErrorCode, Event, EventRecord, FinalCall, FinalCalls, TaskSpec, TaskStatus, Time, Usage,
};
use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::{TASK_HEADER, client::ProtocolClient};
use crate::{
    api::{
        ApiError,
        tasks::{create::PARK_POLL, events},
    },
    cost::Meter,
    runtime::{StreamItem, Subscription},
};

pub enum RunEvent {
    /// More of what the model says. `is_first` if it begins a reply, or begins one again.
    Text {
        text: String,
        is_first: bool,
    },
    Event(Arc<EventRecord>),
    Stop(RunEnd),
}

pub enum RunEnd {
    Ended(TaskStatus, Ending),
    /// The caller is to run these.
    Calls(Vec<Action>),
    /// A person must decide these.
    Waiting(Vec<Action>),
    /// The task goes on, but this request sees no more of it.
    Unfinished,
}

impl RunEnd {
    /// `None` if there are none, so that a reply without them has no field for them.
    pub fn citations(&self) -> Option<serde_json::Value> {
        let Self::Ended(_, Ending { citations, .. }) = self else { return None };
        (!citations.is_empty()).then(|| serde_json::json!(citations))
    }
}

/// Turns a run's events into a protocol's frames.
pub trait Translate: Send + 'static {
    fn translate(&mut self, run: &mut TaskRun, event: RunEvent) -> impl Future<Output = Vec<sse::Event>> + Send;
}

impl<F: FnMut(&TaskRun, RunEvent) -> Vec<sse::Event> + Send + 'static> Translate for F {
    async fn translate(&mut self, run: &mut TaskRun, event: RunEvent) -> Vec<sse::Event> {
        self(run, event)
    }
}

pub struct TaskRun {
    client: ProtocolClient,
    pub task_id: String,
    pub spec: TaskSpec,
    pub created_at: Time,
    pub latest_at: Time,
    /// The event that it follows.
    pub after: i64,
    /// What was spent in it.
    pub usage: Usage,
    pub has_begun: bool,
    subscription: Subscription,
    seq: i64,
    /// The latest event when it was joined.
    head: i64,
    stops_at_head: bool,
    pub outlasts_waits: bool,
    has_ended: bool,
    cancels_on_drop: bool,
    may_wait: bool,
    calls: Vec<Action>,
    /// Of the current reply.
    shown: String,
    events: VecDeque<RunEvent>,
    revocation: Arc<CancellationToken>,
}

impl TaskRun {
    pub async fn follow(client: &ProtocolClient, task_id: &str, after: i64) -> Result<Self, ApiError> {
        let (runtime, tenant) = (&client.app.runtime, &client.principal.tenant);
        let first = runtime.store.of(tenant).records(task_id, 0, 1).await?.pop();
        let followed = runtime.follow(tenant, task_id, after).await?.filter(|(head, _)| after <= head.seq);
        let Some((EventRecord { at, event: Event::TaskCreated(spec), .. }, (head, subscription))) = first.zip(followed)
        else {
            return Err(ApiError::not_found("task", task_id));
        };
        Ok(Self {
            client: client.clone(),
            task_id: task_id.to_owned(),
            spec: *spec,
            created_at: at,
            latest_at: at,
            after,
            usage: Usage::default(),
            has_begun: head.status != TaskStatus::Queued || head.seq > 1,
            subscription,
            seq: after,
            head: head.seq,
            stops_at_head: false,
            outlasts_waits: false,
            has_ended: false,
            cancels_on_drop: false,
            may_wait: after > 0,
            calls: Vec::new(),
            shown: String::new(),
            events: VecDeque::new(),
            revocation: client.app.revocation(&client.principal.key_id),
        })
    }

    /// Makes it tell only of what has happened so far.
    pub fn so_far(mut self) -> Self {
        self.stops_at_head = true;
        self
    }

    /// Makes it go on until the task ends, whatever that waits for meanwhile.
    pub fn through_waits(mut self) -> Self {
        (self.outlasts_waits, self.may_wait) = (true, false);
        self
    }

    /// For a protocol in which hanging up is the way to cancel.
    pub fn cancelled_by_hanging_up(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    pub async fn next(&mut self) -> RunEvent {
        loop {
            if let Some(event) = self.events.pop_front() {
                self.cancels_on_drop &= !matches!(event, RunEvent::Stop(_));
                return event;
            }
            // A fault of the store is in the log. The task is none the worse for that, or for a revoked key.
            if !matches!(self.revocation.clone().run_until_cancelled(self.fill()).await, Some(Ok(()))) {
                self.events.push_back(RunEvent::Stop(RunEnd::Unfinished));
            }
        }
    }

    pub async fn stop(&mut self) -> RunEnd {
        loop {
            if let RunEvent::Stop(stop) = self.next().await {
                return stop;
            }
        }
    }

    /// For a task that has been cancelled, and so waits for nothing any more.
    pub async fn end(&mut self) -> RunEnd {
        loop {
            let stop = self.stop().await;
            if self.has_ended || matches!(stop, RunEnd::Unfinished) {
                return stop;
            }
            self.calls.clear();
            tokio::time::sleep(PARK_POLL / 10).await;
        }
    }

    /// Server-sent events: `opening`, and then what `translator` makes of each event.
    pub fn stream(self, opening: Vec<sse::Event>, translator: impl Translate) -> Response {
        let (app, task_id) = (self.client.app.clone(), self.task_id.clone());
        let batches = stream::unfold(Some((self, translator)), async |state| {
            let (mut run, mut translator) = state?;
            let meter = Meter::of(run.subscription.tenant().clone());
            let step = async {
                let event = run.next().await;
                (!matches!(event, RunEvent::Stop(_)), translator.translate(&mut run, event).await)
            };
            let (goes_on, frames) = meter.run(step).await;
            Some((stream::iter(frames), goes_on.then_some((run, translator))))
        });
        let frames = stream::iter(opening).chain(batches.flatten()).map(Ok::<_, Infallible>);
        ([(TASK_HEADER, task_id)], events::server_sent(&app, frames)).into_response()
    }

    /// The same, for a translation that has nothing to look up.
    pub fn stream_with(
        self,
        opening: Vec<sse::Event>,
        translate: impl FnMut(&Self, RunEvent) -> Vec<sse::Event> + Send + 'static,
    ) -> Response {
        self.stream(opening, translate)
    }

    /// Why there is no answer, in words for a person. It is not for a task that has completed.
    pub fn error(&self, stop: &RunEnd) -> ApiError {
        let task_id = &self.task_id;
        let (code, message) = match stop {
            RunEnd::Ended(_, Ending { error: Some(error), .. }) => (error.code.clone(), error.message.clone()),
            RunEnd::Ended(..) => (ErrorCode::Cancelled, "The task was cancelled.".into()),
            RunEnd::Unfinished => {
                (ErrorCode::TaskUnfinished, format!("The task {task_id} goes on, but this reply cannot wait for it."))
            }
            RunEnd::Calls(actions) | RunEnd::Waiting(actions) => (ErrorCode::ActionRequired, self.notice(actions)),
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
                ActionType::Question => "an answer",
                ActionType::Credential => "a credential",
            };
            let link = action.details.url.as_ref().map(|url| format!(" at {url} ")).unwrap_or_default();
            format!(
                "\n- `{}` needs {needs}: {}{link}. POST /v1/tasks/{}/actions/{}",
                action.tool, action.reason, self.task_id, action.id
            )
        };
        let lines: String = actions.iter().map(line).collect();
        format!("This task is not done. It goes on once these are decided, in the console or through the API:{lines}")
    }

    async fn fill(&mut self) -> Result<(), ApiError> {
        if self.seq >= self.head {
            let stop = if self.may_wait { self.waits_for().await? } else { None };
            if let Some(stop) = stop.or(self.stops_at_head.then_some(RunEnd::Unfinished)) {
                self.events.push_back(RunEvent::Stop(stop));
                return Ok(());
            }
        }
        let timeout = if self.may_wait { PARK_POLL } else { Duration::MAX };
        let Ok(items) = tokio::time::timeout(timeout, self.subscription.next()).await else { return Ok(()) };
        let items = items?;
        if items.is_empty() {
            self.events.push_back(RunEvent::Stop(RunEnd::Unfinished));
        }
        for item in items {
            match item {
                StreamItem::Delta(delta) if delta.replace => self.say(&delta.text),
                StreamItem::Delta(delta) => self.say_more(delta.text),
                StreamItem::Record(record) => self.pass(record),
            }
        }
        Ok(())
    }

    /// What the task waits for, if it does and every event before that has been passed on.
    async fn waits_for(&mut self) -> Result<Option<RunEnd>, ApiError> {
        let task = self.client.task(&self.task_id).await?;
        let head = self.client.app.runtime.store.of(&self.client.principal.tenant).head(&self.task_id).await?;
        self.may_wait = !task.required_actions.is_empty();
        if task.status != TaskStatus::Waiting || head.is_none_or(|head| head.seq > self.seq) {
            return Ok(None);
        }
        let (calls, others): (Vec<_>, _) =
            task.required_actions.into_iter().partition(|action| action.r#type == ActionType::ClientTool);
        Ok(Some(if calls.is_empty() { RunEnd::Waiting(others) } else { RunEnd::Calls(calls) }))
    }

    fn pass(&mut self, record: Arc<EventRecord>) {
        (self.seq, self.latest_at) = (record.seq, record.at);
        match &record.event {
            Event::ModelStarted(_) => self.shown.clear(),
            Event::ModelCompleted(reply) => self.say(reply.shown_content()),
            Event::MessageAnswered(answered) => answered.content.iter().for_each(|content| self.say(content)),
            Event::ChildEnded(ended) => self.usage.spend(&ended.usage),
            Event::ActionRequired { action } if !self.outlasts_waits => {
                self.may_wait = true;
                self.calls.extend((action.r#type == ActionType::ClientTool).then(|| action.clone()));
            }
            // Seen later, the run still stops where it handed calls over.
            Event::ActionResolved(it) if self.calls.iter().any(|call| call.id == it.action_id) => {
                return self.events.push_back(RunEvent::Stop(RunEnd::Calls(self.calls.clone())));
            }
            Event::TaskCompleted(ending) if self.shown.is_empty() && self.spec.required_calls.is_empty() => {
                self.shown = ending.output.plain().into_owned();
                self.events.push_back(RunEvent::Text { text: self.shown.clone(), is_first: true });
            }
            _ => {}
        }
        record.event.spending().into_iter().for_each(|(_, usage, _)| self.usage.spend(usage));
        let ending = record.event.ending().filter(|_| record.seq >= self.head);
        self.has_ended = ending.is_some();
        self.events.push_back(match ending {
            Some((TaskStatus::Completed, ending)) if !self.spec.required_calls.is_empty() => {
                RunEvent::Stop(RunEnd::Calls(final_calls(ending, record.at)))
            }
            Some((status, ending)) => RunEvent::Stop(RunEnd::Ended(status, ending.clone())),
            None => RunEvent::Event(record),
        });
    }

    /// Brings the current reply up to `whole`.
    fn say(&mut self, whole: &str) {
        if !whole.starts_with(&self.shown) {
            self.shown.clear();
        }
        self.say_more(whole[self.shown.len()..].to_owned());
    }

    /// An answer that must match a schema is told only once it does, and text that must give way to a call never is.
    fn say_more(&mut self, text: String) {
        if !text.is_empty() && self.spec.output_schema.is_none() && self.spec.required_calls.is_empty() {
            let is_first = self.shown.is_empty();
            self.shown.push_str(&text);
            self.events.push_back(RunEvent::Text { text, is_first });
        }
    }
}

/// The calls with which a task has ended, in the form of those that one waits on.
pub fn final_calls(ending: &Ending, at: Time) -> Vec<Action> {
    let FinalCalls { tool_calls } = serde_json::from_value(ending.output.parse()).unwrap_or_default();
    let action = |FinalCall { id, name, arguments }| Action {
        call_id: id.clone(),
        id,
        r#type: ActionType::ClientTool,
        tool: name,
        arguments,
        reason: String::new(),
        expires_at: at,
        child_id: None,
        parent_call_id: None,
        details: Box::default(),
    };
    tool_calls.into_iter().map(action).collect()
}

impl Drop for TaskRun {
    fn drop(&mut self) {
        if self.cancels_on_drop {
            self.client.app.runtime.cancel_unattended(self.client.principal.tenant.clone(), self.task_id.clone());
        }
    }
}
