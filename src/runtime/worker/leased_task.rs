//! A worker's hold on one task: its session, the events not yet durable, and its inbox.
//!
//! Facts are recorded at once and ride along with the next commit. A step that cannot be taken back
//! is applied only after the store has accepted it, which it does only while no signal is unread.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use dalsegno_core::{Event, EventRecord, Signal, TaskSession, TaskSpec};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    clock,
    registry::Registry,
    runtime::{Runtime, queue::admission::Applicant, stream::live::Channel},
    store::{self, Append, Audience, Lease, ModelWait, NewTask, StoreError, ThreadTurn, Transition},
};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
/// About five seconds' worth, in case the refusal comes from a change that is still under way.
const MAX_REFUSALS: u32 = 7;

/// Why a worker stopped short.
pub(in crate::runtime) enum WorkerError {
    /// The lease is void.
    Lost,
    /// Another node has tools that it needs and this one lacks.
    BelongsElsewhere,
    Store(StoreError),
    /// Worker after worker has died while it read the journal.
    KillsWorkers,
}

impl From<StoreError> for WorkerError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// How the rest of the node gets a worker's attention. Only a notification: the store has the last word.
pub(in crate::runtime) struct WorkerHandle {
    pub epoch: i64,
    has_signal: AtomicBool,
    notified: Notify,
    /// Drop whatever can be repeated, and give the task up.
    pub leave: CancellationToken,
}

impl WorkerHandle {
    pub fn notify(&self) {
        self.has_signal.store(true, Ordering::Release);
        self.notified.notify_one();
    }
}

/// Lists a handle for as long as its worker lives.
struct Registration {
    runtime: Arc<Runtime>,
    task_id: Arc<str>,
    handle: Arc<WorkerHandle>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        // The task may have been claimed again already.
        self.runtime.workers.remove_if(&self.task_id, |_, listed| Arc::ptr_eq(listed, &self.handle));
    }
}

pub(in crate::runtime) struct LeasedTask {
    pub session: Box<TaskSession>,
    pub channel: Channel,
    runtime: Arc<Runtime>,
    /// The one under which the session was given its permissions.
    pub registry: Arc<Registry>,
    pub lease: Lease,
    registration: Registration,
    unsaved: Vec<Arc<EventRecord>>,
    /// Tasks to create with the next commit.
    pub children: Vec<NewTask>,
    /// What the next commit parks it for.
    awaited: Option<ModelWait>,
    saved_seq: i64,
    inbox_cursor: i64,
    has_read_signals: bool,
    is_held: bool,
    /// When the latest append that passed the fence was sent.
    confirmed: Option<Instant>,
}

impl LeasedTask {
    pub async fn new(
        runtime: Arc<Runtime>,
        lease: Lease,
        fresh: Option<Box<TaskSession>>,
    ) -> Result<Self, WorkerError> {
        let Lease { task_id, queue, .. } = &lease;
        let registry = runtime.registry();
        // A task that was made just before a reload must not keep the permissions of before.
        let is_current = |spec: &TaskSpec| {
            registry.agents.defined(&queue.tenant, spec).is_some_and(|agent| agent.version == spec.agent_version)
        };
        let fresh = fresh.filter(|session| registry.revision == 1 || is_current(session.spec()));
        let handle = Arc::new(WorkerHandle {
            epoch: lease.epoch,
            has_signal: AtomicBool::new(fresh.is_none()),
            notified: Notify::new(),
            leave: runtime.stop_repeatable_work.child_token(),
        });
        runtime.workers.insert(task_id.clone(), handle.clone());
        let registration = Registration { runtime: runtime.clone(), task_id: task_id.clone(), handle };
        let session = match fresh {
            Some(session) => session,
            None => Box::pin(runtime.load_session(&lease)).await?,
        };
        let mut leased_task = Self {
            channel: runtime.events.channel(task_id),
            saved_seq: session.seq(),
            session,
            runtime,
            registry,
            lease,
            registration,
            unsaved: Vec::new(),
            children: Vec::new(),
            awaited: None,
            inbox_cursor: 0,
            has_read_signals: false,
            is_held: true,
            confirmed: None,
        };
        leased_task.read_inbox().await?;
        let Self { runtime, registry, session, .. } = &leased_task;
        let is_misplaced = || runtime.belongs_elsewhere(registry, &session.spec().agent, session.agent());
        if !session.is_cancelled() && Box::pin(retry_db(runtime, is_misplaced)).await? {
            return Err(WorkerError::BelongsElsewhere);
        }
        leased_task.session.resume().for_each(|event| leased_task.record(event));
        // Deciding may be what killed the last worker, and the session can count only resumes that were stored.
        if leased_task.lease.crashes > 0 {
            leased_task.flush().await?;
        }
        Ok(leased_task)
    }

    pub fn applicant(&self) -> Applicant<'_> {
        Applicant { registry: &self.registry, lease: &self.lease, spec: self.session.spec() }
    }

    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// After a reload the task goes through the queue, and so is taken up under the new permissions.
    pub fn must_leave(&self) -> bool {
        let is_outdated = self.registry.revision != self.runtime.registry().revision;
        is_outdated || self.runtime.is_draining() || self.registration.handle.leave.is_cancelled()
    }

    pub fn record(&mut self, event: Event) {
        let record = self.number(event);
        self.session.apply(&record);
        self.unsaved.push(record);
    }

    /// Makes `event`, and all before it, durable. `false` if a signal came first: decide again.
    pub async fn commit(&mut self, event: Event) -> Result<bool, WorkerError> {
        let transition = event.ending().map_or(Transition::Continue, |(status, _)| Transition::Finish(status));
        let record = self.number(event);
        let is_saved = self.save(Some(record.clone()), transition, true).await?;
        if is_saved {
            self.session.apply(&record);
        }
        Ok(is_saved)
    }

    /// Makes what has been recorded durable.
    pub async fn flush(&mut self) -> Result<(), WorkerError> {
        if !self.unsaved.is_empty() {
            self.save(None, Transition::Continue, false).await?;
        }
        Ok(())
    }

    /// The same if that holds a result, so that a crash in the next call cannot undo a call that has ended.
    pub async fn flush_results(&mut self) -> Result<(), WorkerError> {
        let has_result = self.unsaved.iter().any(|record| matches!(record.event, Event::ToolCompleted(_)));
        if has_result { self.flush().await } else { Ok(()) }
    }

    /// A node that has been frozen or cut off must start nothing, since the task may be another's by now.
    /// An append leaves at least half a lease, so a recent one is proof enough.
    pub async fn confirm_lease(&mut self) -> Result<(), WorkerError> {
        if let Some(lease) = self.runtime.store.lease()
            && self.confirmed.is_none_or(|confirmed| confirmed.elapsed() > lease / 3)
        {
            self.save(None, Transition::Continue, false).await?;
        }
        Ok(())
    }

    /// Records `waiting` and gives the task up, until one of its models is back or its time runs out.
    pub async fn wait_for_model(&mut self, waiting: Event) -> Result<(), WorkerError> {
        let Event::ModelWaiting { model, until, .. } = waiting.clone() else { return Ok(()) };
        self.record(waiting);
        let models = self.session.recovering_models().cloned().chain([model]).collect();
        self.awaited = Some(ModelWait { tenant: self.lease.queue.tenant.clone(), models });
        let longest = until.since(clock::now()).min(self.session.time_left().unwrap_or(Duration::MAX));
        self.release(Transition::Suspend(Some(longest))).await.inspect(|()| self.runtime.model_awaited.notify_one())
    }

    /// Gives the task up, unless a signal came first.
    pub async fn release(&mut self, transition: Transition) -> Result<(), WorkerError> {
        if self.save(None, transition, true).await? {
            self.runtime.note_own(&self.lease.task_id);
            match transition {
                Transition::Requeue(_) => self.runtime.queued(&self.lease.queue),
                // The dispatcher has a new time to wake at.
                Transition::Suspend(_) | Transition::Continue | Transition::AwaitThread | Transition::Finish(_) => {
                    self.runtime.pool.wake.notify_one()
                }
            }
        }
        Ok(())
    }

    pub async fn read_inbox(&mut self) -> Result<(), WorkerError> {
        if self.registration.handle.has_signal.swap(false, Ordering::AcqRel) {
            let (inbox_seq, signals) = self.unread_signals().await?;
            self.inbox_cursor = inbox_seq;
            for signal in signals {
                self.has_read_signals = true;
                if let Some(event) = self.session.receive(signal) {
                    self.record(event);
                }
            }
        }
        Ok(())
    }

    /// Awaits `work`, unless the task is cancelled or must be given up first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let handle = &self.registration.handle;
        let cancelled = async {
            loop {
                handle.notified.notified().await;
                if self.unread_signals().await.is_ok_and(|(_, signals)| signals.contains(&Signal::Cancel)) {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = cancelled => None,
            () = handle.leave.cancelled() => None,
        }
    }

    async fn unread_signals(&self) -> store::Result<(i64, Vec<Signal>)> {
        retry_db(&self.runtime, || self.runtime.journal.signals(&self.lease, self.inbox_cursor)).await
    }

    fn number(&self, event: Event) -> Arc<EventRecord> {
        Arc::new(EventRecord { seq: self.session.seq() + 1, at: clock::now(), event })
    }

    /// A child's actions reach subscribers through its first ancestor, and a dry run is no news.
    fn audience(&self) -> Audience {
        let spec = self.session.spec();
        match spec.parent_id.is_some() || spec.recorded.is_some() {
            true => Audience::only(spec.webhook.clone()),
            false => self.runtime.store.of(&self.lease.queue.tenant).audience(spec.webhook.clone()),
        }
    }

    async fn save(
        &mut self,
        last: Option<Arc<EventRecord>>,
        transition: Transition,
        requires_empty_inbox: bool,
    ) -> Result<bool, WorkerError> {
        // Any append but the one that starts a model call comes after that call.
        let starts_call = last.as_ref().is_some_and(|last| matches!(last.event, Event::ModelStarted(_)));
        let records: Vec<_> = self.unsaved.iter().cloned().chain(last).collect();
        let append = Arc::new(Append {
            signals: records.iter().filter_map(|record| self.session.signal_for(&record.event)).collect(),
            exchange_key: records.last().and_then(|last| self.session.exchange_key(&last.event)),
            audience: self.audience(),
            is_sampled: self.session.spec().is_sampled,
            drops_reservation: !starts_call && !self.applicant().spend_limits().is_empty(),
            lease: self.lease.clone(),
            after_seq: self.saved_seq,
            records,
            inbox_cursor: self.inbox_cursor,
            clears_inbox: self.has_read_signals,
            requires_empty_inbox,
            totals: self.session.totals().clone(),
            user: self.session.spec().user.clone(),
            last_unpaid_seq: self.session.spec().last_unpaid_seq(),
            turn: ThreadTurn::of(self.session.spec()),
            transition,
            awaited: self.awaited.take(),
            children: std::mem::take(&mut self.children),
        });
        let sent = Instant::now();
        let is_accepted = retry_db(&self.runtime, || self.runtime.journal.append(append.clone())).await?;
        if !is_accepted && !Box::pin(self.landed_earlier(&append)).await? {
            self.registration.handle.notify();
            return Ok(false);
        }
        self.confirmed = Some(sent);
        self.unsaved.clear();
        self.saved_seq = append.last_seq();
        self.has_read_signals = false;
        self.is_held = transition == Transition::Continue;
        self.runtime.publish(&self.lease, self.session.created_at(), &self.channel, &append.records);
        self.runtime.announce(&append).await;
        if !self.is_held && self.session.spec().batch_id.is_some() {
            self.runtime.batches.changed.notify_waiters();
        }
        Ok(true)
    }

    /// Why was an append refused? An attempt that seemed to fail may have landed after all.
    async fn landed_earlier(&self, append: &Append) -> Result<bool, WorkerError> {
        let head = retry_db(&self.runtime, || self.runtime.journal.head(&self.lease)).await?;
        let head = head.filter(|head| head.epoch == self.lease.epoch).ok_or(WorkerError::Lost)?;
        let is_untouched = head.seq == append.after_seq && head.status == Transition::Continue.status();
        Ok(!is_untouched)
    }
}

/// Tries until the database is back, because a worker may hold the only record of what a tool did.
pub(in crate::runtime) async fn retry_db<T, F>(runtime: &Runtime, attempt: impl Fn() -> F) -> store::Result<T>
where
    F: Future<Output = store::Result<T>>,
{
    let (mut delay, mut refusals) = (FIRST_RETRY, 0);
    loop {
        match attempt().await {
            Err(error @ StoreError::Database(_)) if !runtime.stopped.is_cancelled() && refusals < MAX_REFUSALS => {
                refusals += u32::from(!error.is_outage());
                if delay == FIRST_RETRY {
                    tracing::warn!(%error, "the task waits for the database");
                }
                tokio::time::sleep(delay).await;
                delay = (delay * 2).min(SLOWEST_RETRY);
            }
            done => return done,
        }
    }
}
