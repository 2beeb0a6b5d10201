//! What callers may ask of the runtime: run this, cancel that, here is a decision.
//!
//! Each request runs as a job of its own, so a caller who hangs up half-way never leaves a task
//! owned by nobody.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{
    AgentSpec, Event, EventRecord, Resolution, Signal, Steering, TaskSession, TaskSpec, Time, request::ValidationError,
};
use futures_util::future::join_all;
use jiff::tz::TimeZone;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::{GivenSecrets, OnBusy, Runtime, Subscription};
use crate::{
    clock,
    cost::Meter,
    credentials::VaultError,
    store::{Lease, NewTask, Owner, QueueKey, SignalledTask, StoreError, Task, TaskFilter, Transition},
};

const MAX_SIGNALS: i64 = 10_000;
const CLOSING_AT_ONCE: usize = 64;

/// A decision, with the task that asked for it.
pub struct TaskDecision {
    pub queue: QueueKey,
    pub task_id: String,
    pub resolution: Resolution,
}

#[derive(Clone)]
pub struct Submission {
    pub tenant: Arc<str>,
    pub agent_spec: Arc<AgentSpec>,
    pub spec: TaskSpec,
    /// What a fork begins with, after its `task.created`.
    pub copied: Vec<EventRecord>,
    pub on_busy: OnBusy,
    /// The caller's key, and a hash of what was asked under it.
    pub idempotency: Option<(String, String)>,
    pub secrets: GivenSecrets,
}

impl Submission {
    pub fn new(
        tenant: Arc<str>,
        agent_spec: Arc<AgentSpec>,
        spec: TaskSpec,
        idempotency: Option<(String, String)>,
    ) -> Self {
        Self {
            tenant,
            agent_spec,
            spec,
            copied: Vec::new(),
            on_busy: OnBusy::Enqueue,
            idempotency,
            secrets: GivenSecrets::new(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Invalid(#[from] ValidationError),
    #[error("there is no {kind} `{name}`; the {kind}s are: {known}")]
    Unknown { kind: &'static str, name: String, known: String },
    #[error("there is no version `{version}` of `{name}`")]
    UnknownVersion { name: String, version: String },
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
    #[error("a task may be sent {MAX_SIGNALS} messages and decisions")]
    TooManyMessages,
    #[error("the server is shutting down")]
    ShuttingDown,
    #[error("a later release of dalsegno has migrated the database, so this node takes no more tasks; upgrade it")]
    Outdated,
    #[error(transparent)]
    Vault(#[from] VaultError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Runtime {
    /// Returns once the task is durable. Under a known idempotency key, that is the earlier task.
    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<(Task, Subscription), SubmitError> {
        let runtime = self.clone();
        self.to_completion(async move {
            if let Some(thread_id) = submission.spec.thread_id.clone() {
                return Box::pin(runtime.join(&thread_id, submission)).await;
            }
            let (tenant, idempotency) = (submission.tenant.clone(), submission.idempotency.clone());
            match runtime.create(submission, false).await? {
                Some(created) => Ok(created),
                None => runtime.submitted_earlier(&tenant, idempotency.as_ref()).await?.ok_or(SubmitError::KeyReused),
            }
        })
        .await
    }

    /// `None` if another request took the idempotency key or the turn first.
    pub(super) async fn create(
        self: &Arc<Self>,
        submission: Submission,
        awaits_turn: bool,
    ) -> Result<Option<(Task, Subscription)>, SubmitError> {
        let Submission { tenant, agent_spec, spec, copied, idempotency, secrets, .. } = submission;
        self.check_takes_tasks()?;
        let registry = self.registry();
        registry.agents.pin(&self.store, &tenant, &spec.agent_version, &agent_spec, None).await?;
        let queue = QueueKey { tenant: tenant.clone(), agent: spec.agent.as_str().into() };
        let slot = if awaits_turn { None } else { self.pool.admit(&queue) };
        let most = registry.config.server.max_queued_per_agent;
        let _place_in_queue = match slot {
            Some(_) => None,
            None => {
                Some(self.queue_limit.reserve(&self.store, &queue, most).await?.ok_or(SubmitError::QueueFull(most))?)
            }
        };

        let (task_id, at) = new_id();
        let spec = spec.dated(at, &agent_spec, TimeZone::system);
        let lease = Lease::first(task_id.clone(), queue);
        let created = Arc::new(EventRecord { seq: 1, at, event: Event::TaskCreated(Box::new(spec.clone())) });
        let seal = |(name, value): (&String, &SecretString)| {
            self.vault(&registry).seal(&tenant, &Owner::Task(task_id.to_string()), name, value.expose_secret())
        };
        let secrets = secrets.iter().map(seal).collect::<Result<_, _>>()?;
        let subscription = Subscription::new(self.clone(), tenant, task_id.clone());
        let transition = match slot {
            Some(_) => Transition::Continue,
            None if awaits_turn => Transition::AwaitThread,
            None => Transition::Requeue(Duration::ZERO),
        };
        let is_fresh = spec.turn <= 1 && spec.forked_from.is_none();
        let copied: Vec<_> = copied.into_iter().map(Arc::new).collect();
        let new_task = NewTask {
            lease: lease.clone(),
            created: created.clone(),
            agent_spec: agent_spec.clone(),
            copied: copied.clone(),
            transition,
            idempotency,
            secrets,
        };
        if !self.store.create(new_task).await? {
            return Ok(None);
        }
        self.publish(&lease, at, &subscription.channel, &[created]);
        subscription.channel.add_records(&copied);

        let task = Task::new(task_id.to_string(), spec.clone(), transition.status(), at);
        match slot {
            Some(_) => {
                let fresh = is_fresh.then(|| Box::new(TaskSession::new(task_id, spec, at, agent_spec)));
                self.start(lease, fresh, slot);
            }
            None => {
                subscription.ask_other_nodes();
                self.queued(&lease.queue);
            }
        }
        Ok(Some((task, subscription)))
    }

    pub async fn submitted_earlier(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        idempotency: Option<&(String, String)>,
    ) -> Result<Option<(Task, Subscription)>, SubmitError> {
        let Some((key, request_hash)) = idempotency else { return Ok(None) };
        let Some((task_id, stored_hash)) = self.store.of(tenant).task_by_idempotency_key(key).await? else {
            return Ok(None);
        };
        if stored_hash != *request_hash {
            return Err(SubmitError::KeyReused);
        }
        self.rejoin(tenant, &task_id).await
    }

    /// A task that exists, as [`Self::submit`] answers with one. `None` if it has been erased.
    pub(super) async fn rejoin(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        task_id: &str,
    ) -> Result<Option<(Task, Subscription)>, SubmitError> {
        let subscription = self.follow(tenant, task_id, 0).await?.map(|(_, subscription)| subscription);
        Ok(self.store.of(tenant).task(task_id).await?.zip(subscription))
    }

    /// Opens a failed task again with `event`. `false` if it or its thread has moved on from `session`.
    pub async fn retry(
        self: &Arc<Self>,
        tenant: Arc<str>,
        task_id: String,
        session: &TaskSession,
        event: Event,
    ) -> Result<bool, SubmitError> {
        let queue = QueueKey { tenant, agent: session.spec().agent.as_str().into() };
        // An agent that is gone must not run again.
        self.find(&queue.tenant, session.spec().kind(), &queue.agent).await?;
        let (runtime, record) = (self.clone(), EventRecord { seq: session.seq() + 1, at: clock::now(), event });
        self.to_completion(async move {
            let is_open = runtime.store.of(&queue.tenant).reopen(&task_id, &record).await?;
            runtime.queued(&queue);
            Ok(is_open)
        })
        .await
    }

    /// Asks tasks to stop, and returns how many had not ended yet.
    pub async fn cancel(self: &Arc<Self>, tenant: Arc<str>, task_ids: Vec<String>) -> Result<usize, SubmitError> {
        let runtime = self.clone();
        self.to_completion(async move {
            let (count, idle) = runtime.send_signal(&tenant, &task_ids, &Signal::Cancel).await?;
            runtime.close_in_batches(&idle).await?;
            // A parent passes its cancel on, but not until the write that it may be making has ended.
            let descendants = runtime.store.of(&tenant).unfinished_descendants(&task_ids).await?;
            if !descendants.is_empty() {
                let (_, idle) = runtime.send_signal(&tenant, &descendants, &Signal::Cancel).await?;
                runtime.close_in_batches(&idle).await?;
            }
            Ok(count)
        })
        .await
    }

    /// For a caller who cancels by hanging up. At shutdown it is the server that hangs up.
    pub fn cancel_unattended(self: &Arc<Self>, tenant: Arc<str>, task_id: String) {
        let runtime = self.clone();
        self.work.spawn(async move {
            if !runtime.is_draining()
                && let Err(error) = runtime.cancel(tenant, vec![task_id]).await
            {
                tracing::warn!(%error, "a task whose caller hung up was not cancelled");
            }
        });
    }

    /// Closing a cancelled task does no work, so it does not wait for a worker.
    pub(super) async fn close_idle(self: &Arc<Self>, task_ids: &[String]) -> Result<Vec<JoinHandle<()>>, StoreError> {
        Ok(self.store.claim(task_ids).await?.into_iter().map(|lease| self.start(lease, None, None)).collect())
    }

    /// Each task is loaded to be closed, and a backlog must not be in memory all at once.
    async fn close_in_batches(self: &Arc<Self>, task_ids: &[String]) -> Result<(), StoreError> {
        for batch in task_ids.chunks(CLOSING_AT_ONCE) {
            join_all(self.close_idle(batch).await?).await;
        }
        Ok(())
    }

    /// `false`, with nothing decided, if one of the actions is no longer open.
    pub async fn decide(self: &Arc<Self>, mut decisions: Vec<TaskDecision>) -> Result<bool, SubmitError> {
        let Some(queue) = decisions.first().map(|first| first.queue.clone()) else { return Ok(true) };
        // A child's row is locked before its parent's, as when it reports.
        decisions.sort_by(|one, other| other.task_id.cmp(&one.task_id));
        let runtime = self.clone();
        self.to_completion(async move {
            let signal = |it: TaskDecision| ([it.task_id], Signal::Decision(Box::new(it.resolution)));
            let signals: Vec<_> = decisions.into_iter().map(signal).collect();
            let signals: Vec<_> = signals.iter().map(|(task_id, signal)| (&task_id[..], signal)).collect();
            let mut posted = runtime.store.of(&queue.tenant).send_signals(&signals).await?;
            posted.dedup_by(|one, other| one.task_id == other.task_id);
            let (count, idle) = runtime.notify_running(posted);
            match (count, &idle[..]) {
                (_, []) => {}
                (1, _) => runtime.start_at_once(&queue, &idle).await,
                _ => runtime.work_is_due(),
            }
            Ok(count > 0)
        })
        .await
    }

    /// The task is queued already, so if this claim fails the dispatcher will find it.
    async fn start_at_once(self: &Arc<Self>, queue: &QueueKey, task_ids: &[String]) {
        let slot = self.pool.admit(queue).filter(|_| !self.is_draining());
        let claimed = if slot.is_some() { self.store.claim(task_ids).await.ok() } else { None };
        match claimed.and_then(|mut leases| leases.pop()) {
            Some(lease) => _ = self.start(lease, None, slot),
            None => self.queued(queue),
        }
    }

    /// `false` if the task has ended without this message.
    pub async fn steer(
        self: &Arc<Self>,
        tenant: Arc<str>,
        task_id: String,
        steering: Steering,
    ) -> Result<bool, SubmitError> {
        if self.store.of(&tenant).head(&task_id).await?.is_some_and(|head| head.inbox_seq >= MAX_SIGNALS) {
            return Err(SubmitError::TooManyMessages);
        }
        let runtime = self.clone();
        self.to_completion(async move {
            let (key, task) = (steering.key.clone(), TaskFilter { id: Some(task_id.clone()), ..TaskFilter::default() });
            let (count, idle) = runtime.send_signal(&tenant, &[task_id], &Signal::Message(steering)).await?;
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

    /// Returns how many tasks got the signal, and those of them that no worker has.
    async fn send_signal(
        &self,
        tenant: &str,
        task_ids: &[String],
        signal: &Signal,
    ) -> Result<(usize, Vec<String>), SubmitError> {
        Ok(self.notify_running(self.store.of(tenant).send_signal(task_ids, signal).await?))
    }

    fn notify_running(&self, posted: Vec<SignalledTask>) -> (usize, Vec<String>) {
        let count = posted.len();
        let (running, idle): (Vec<_>, Vec<_>) = posted.into_iter().partition(|task| task.is_running);
        running.iter().for_each(|task| self.notify(&task.task_id));
        (count, idle.into_iter().map(|task| task.task_id).collect())
    }

    async fn to_completion<T: Send + 'static>(
        &self,
        job: impl Future<Output = Result<T, SubmitError>> + Send + 'static,
    ) -> Result<T, SubmitError> {
        self.work.spawn(Meter::inherited().run(job)).await.unwrap_or(Err(SubmitError::ShuttingDown))
    }
}

/// A task is as old as its id says, which lets the store find a time range by id.
pub fn new_id() -> (Arc<str>, Time) {
    let id = Uuid::now_v7();
    (id.to_string().into(), Time((id.as_u128() >> 80) as i64))
}
