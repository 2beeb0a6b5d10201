//! What callers may ask of the runtime: run this, cancel that, here is a decision.
//!
//! Each request runs as a job of its own, so a caller who hangs up half-way never leaves a task
//! owned by nobody.

use std::{sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use uuid::Uuid;

use super::{Feed, OnBusy, Runtime};
use crate::{
    session::{Event, Goal, Letter, Record, Resolution, Snapshot, Steering, TaskSession, Time, request::Objection},
    store::{Hold, Lane, Lease, NewTask, StoreError, Task, TaskFilter},
};

const MAX_LETTERS: i64 = 10_000;

#[derive(Clone)]
pub struct Submission {
    pub tenant: Arc<str>,
    pub snapshot: Arc<Snapshot>,
    pub goal: Goal,
    /// What a fork begins with, after its `task.created`.
    pub copied: Vec<Record>,
    pub on_busy: OnBusy,
    /// The caller's key, and a hash of what was asked under it.
    pub idempotency: Option<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Invalid(#[from] Objection),
    #[error("there is no {kind} `{name}`; the {kind}s are: {known}")]
    Unknown { kind: &'static str, name: String, known: String },
    #[error("the agent `{name}` cannot run: {problem}")]
    Unusable { name: String, problem: String },
    #[error("this Idempotency-Key was used for a different task")]
    KeyReused,
    #[error("this agent has {0} tasks queued, which is the limit")]
    QueueFull(usize),
    #[error("this thread belongs to another `user`")]
    OthersThread,
    #[error("this thread is busy with the task {0}")]
    ThreadBusy(String),
    #[error("a thread may have {0} tasks that have not ended")]
    ThreadFull(usize),
    #[error("a task may be sent {MAX_LETTERS} messages and decisions")]
    TooManyMessages,
    #[error("the server is shutting down")]
    ShuttingDown,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Runtime {
    /// Returns once the task is durable. Under a known idempotency key, that is the earlier task.
    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<(Task, Feed), Refusal> {
        let runtime = self.clone();
        self.to_completion(async move {
            if let Some(thread_id) = submission.goal.thread_id.clone() {
                return Box::pin(runtime.join(&thread_id, submission)).await;
            }
            let (tenant, idempotency) = (submission.tenant.clone(), submission.idempotency.clone());
            match runtime.create(submission, false).await? {
                Some(created) => Ok(created),
                None => runtime.submitted_earlier(&tenant, idempotency.as_ref()).await?.ok_or(Refusal::KeyReused),
            }
        })
        .await
    }

    /// `None` if another request took the idempotency key or the turn first.
    pub(super) async fn create(
        self: &Arc<Self>,
        submission: Submission,
        awaits_turn: bool,
    ) -> Result<Option<(Task, Feed)>, Refusal> {
        let Submission { tenant, snapshot, goal, copied, idempotency, .. } = submission;
        if self.is_draining() {
            return Err(Refusal::ShuttingDown);
        }
        self.setup.catalog.pin(&self.store, &tenant, &goal.agent_version, &snapshot).await?;
        let lane = Lane { tenant: tenant.clone(), agent: goal.agent.as_str().into() };
        let slot = if awaits_turn { None } else { self.pool.admit(&lane) };
        let _place_in_queue = match slot {
            Some(_) => None,
            None => Some(
                self.queue_limit.reserve(&self.store, &lane).await?.ok_or(Refusal::QueueFull(self.queue_limit.most))?,
            ),
        };

        let (task_id, at) = new_id();
        let goal = goal.dated(at, &snapshot, TimeZone::system);
        let lease = Lease::first(task_id.clone(), lane);
        let created = Arc::new(Record { seq: 1, at, event: Event::TaskCreated(Box::new(goal.clone())) });
        let feed = Feed::new(self.clone(), tenant, task_id.clone());
        let hold = match slot {
            Some(_) => Hold::Keep,
            None if awaits_turn => Hold::AwaitTurn,
            None => Hold::Requeue(Duration::ZERO),
        };
        let is_fresh = goal.turn <= 1 && goal.forked_from.is_none();
        let copied: Vec<_> = copied.into_iter().map(Arc::new).collect();
        let new_task = NewTask {
            lease: lease.clone(),
            created: created.clone(),
            snapshot: snapshot.clone(),
            copied: copied.clone(),
            hold,
            idempotency,
        };
        if !self.store.create(new_task).await? {
            return Ok(None);
        }
        self.publish(&lease, at, &feed.channel, &[created]);
        feed.channel.add_records(&copied);

        let task = Task::new(task_id.to_string(), goal.clone(), hold.status(), at);
        match slot {
            Some(_) => {
                let fresh = is_fresh.then(|| Box::new(TaskSession::new(task_id, goal, at, snapshot)));
                self.start(lease, fresh, slot);
            }
            None => {
                feed.ask_other_nodes();
                self.queued(&lease.lane);
            }
        }
        Ok(Some((task, feed)))
    }

    pub async fn submitted_earlier(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        idempotency: Option<&(String, String)>,
    ) -> Result<Option<(Task, Feed)>, Refusal> {
        let Some((key, request_hash)) = idempotency else { return Ok(None) };
        let Some((task_id, stored_hash)) = self.store.of(tenant).task_by_idempotency_key(key).await? else {
            return Ok(None);
        };
        if stored_hash != *request_hash {
            return Err(Refusal::KeyReused);
        }
        self.rejoin(tenant, &task_id).await
    }

    /// A task that exists, as [`Self::submit`] answers with one. `None` if it has been erased.
    pub(super) async fn rejoin(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        task_id: &str,
    ) -> Result<Option<(Task, Feed)>, Refusal> {
        let feed = self.follow(tenant, task_id, 0).await?.map(|(_, feed)| feed);
        Ok(self.store.of(tenant).task(task_id).await?.zip(feed))
    }

    /// Asks tasks to stop, and returns how many had not ended yet.
    pub async fn cancel(self: &Arc<Self>, tenant: Arc<str>, task_ids: Vec<String>) -> Result<usize, Refusal> {
        let runtime = self.clone();
        self.to_completion(async move {
            let (count, idle) = runtime.post(&tenant, &task_ids, &Letter::Cancel).await?;
            runtime.close_idle(&idle).await?;
            // A parent passes its cancel on, but not until the write that it may be making has ended.
            let descendants = runtime.store.of(&tenant).descendants_of_cancelled(&task_ids).await?;
            if !descendants.is_empty() {
                runtime.close_idle(&runtime.post(&tenant, &descendants, &Letter::Cancel).await?.1).await?;
            }
            Ok(count)
        })
        .await
    }

    /// For a caller who cancels by hanging up. At shutdown it is the server that hangs up.
    pub fn cancel_unattended(self: &Arc<Self>, tenant: Arc<str>, task_id: String) {
        let runtime = self.clone();
        self.jobs.spawn(async move {
            if !runtime.is_draining()
                && let Err(error) = runtime.cancel(tenant, vec![task_id]).await
            {
                tracing::warn!(%error, "a task whose caller hung up was not cancelled");
            }
        });
    }

    /// Closing a cancelled task does no work, so it does not wait for a worker.
    pub(super) async fn close_idle(self: &Arc<Self>, task_ids: &[String]) -> Result<(), StoreError> {
        self.store.claim(task_ids).await?.into_iter().for_each(|lease| self.start(lease, None, None));
        Ok(())
    }

    /// `false` if the action is no longer open.
    pub async fn decide(
        self: &Arc<Self>,
        lane: Lane,
        task_id: String,
        resolution: Resolution,
    ) -> Result<bool, Refusal> {
        let runtime = self.clone();
        self.to_completion(async move {
            let (count, idle) = runtime.post(&lane.tenant, &[task_id], &Letter::Decision(Box::new(resolution))).await?;
            if !idle.is_empty() {
                // The decision is durable. If this claim fails, the dispatcher will find the task.
                let slot = runtime.pool.admit(&lane).filter(|_| !runtime.is_draining());
                let claimed = if slot.is_some() { runtime.store.claim(&idle).await.ok() } else { None };
                match claimed.and_then(|mut leases| leases.pop()) {
                    Some(lease) => runtime.start(lease, None, slot),
                    None => runtime.queued(&lane),
                }
            }
            Ok(count > 0)
        })
        .await
    }

    /// `false` if the task has ended without this message.
    pub async fn steer(
        self: &Arc<Self>,
        tenant: Arc<str>,
        task_id: String,
        steering: Steering,
    ) -> Result<bool, Refusal> {
        if self.store.of(&tenant).head(&task_id).await?.is_some_and(|head| head.mail >= MAX_LETTERS) {
            return Err(Refusal::TooManyMessages);
        }
        let runtime = self.clone();
        self.to_completion(async move {
            let (key, task) = (steering.key.clone(), TaskFilter { id: Some(task_id.clone()), ..TaskFilter::default() });
            let (count, idle) = runtime.post(&tenant, &[task_id], &Letter::Message(steering)).await?;
            if !idle.is_empty() {
                runtime.work_is_due();
            }
            Ok(match key {
                Some(key) if count == 0 => runtime.store.of(&tenant).steered_task(task, &key).await?.is_some(),
                _ => count > 0,
            })
        })
        .await
    }

    /// Returns how many tasks got the letter, and those of them that no worker has.
    async fn post(&self, tenant: &str, task_ids: &[String], letter: &Letter) -> Result<(usize, Vec<String>), Refusal> {
        let posted = self.store.of(tenant).post(task_ids, letter).await?;
        let count = posted.len();
        let (running, idle): (Vec<_>, Vec<_>) = posted.into_iter().partition(|task| task.is_running);
        running.iter().for_each(|task| self.ring(&task.task_id));
        Ok((count, idle.into_iter().map(|task| task.task_id).collect()))
    }

    async fn to_completion<T: Send + 'static>(
        &self,
        job: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.jobs.spawn(job).await.unwrap_or(Err(Refusal::ShuttingDown))
    }
}

/// A task is as old as its id says, which lets the store find a time range by id.
pub(super) fn new_id() -> (Arc<str>, Time) {
    let id = Uuid::now_v7();
    (id.to_string().into(), Time((id.as_u128() >> 80) as i64))
}
