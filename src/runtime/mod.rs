//! Runs tasks: takes them in, gives each a worker, and tells whoever listens what happened.

mod gauges;
mod intake;
mod jobs;
mod prepare;
mod queue;
mod releases;
mod reload;
mod secrets;
mod settings;
#[cfg(test)]
mod simulation;
mod stream;
mod threads;
mod upgrade;
mod worker;

use std::{
    sync::{Arc, OnceLock, RwLock, atomic::AtomicBool},
    time::Duration,
};

use dalsegno_core::{Event, EventRecord, TaskSession, TaskSpec, found_tools};
use dashmap::{DashMap, DashSet};
use tokio::sync::{Mutex, Notify};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    jobs::{
        batches::BatchQueue,
        embedding::EmbeddingQueue,
        erasure::ErasureQueue,
        knowledge::{IngestionQueue, SweepQueue},
        webhooks::Webhook,
    },
    queue::{admission::AdmissionLocks, pool::Pool, queue_limit::QueueLimit},
    releases::{ReleaseCache, watch::RolloutQueue},
    stream::{cluster_bus::ClusterBus, live::EventBus},
    threads::ThreadLocks,
    worker::{journal::Journal, leased_task::WorkerHandle, load::Loader},
};
use crate::{
    cost,
    registry::Registry,
    store::{self, Store, StoreError, ThreadTurn},
    telemetry::{Metrics, Spans},
};

pub use self::{
    intake::{Submission, SubmitError, TaskDecision, new_id},
    jobs::{
        retention::UPLOAD_LIFETIME,
        runner::JobHandler,
        webhooks::{ActionNews, CONTEXT_LABEL, EndingNews, PushCredentials, a2a_context},
    },
    reload::ReloadError,
    secrets::GivenSecrets,
    settings::Settings,
    stream::subscription::{Delta, StreamItem, Subscription},
    threads::OnBusy,
};

/// How long model calls and reads may go on at shutdown. They are simply made again afterwards.
const REPEATABLE_WORK_GRACE: Duration = Duration::from_secs(5);
/// How long the last commits may take once all work has been stopped.
const LAST_COMMIT_GRACE: Duration = Duration::from_secs(2);

pub struct Runtime {
    pub settings: Settings,
    registry: RwLock<Arc<Registry>>,
    /// Held while the next registry is made from the current one.
    replacing: Mutex<()>,
    registry_changed: Notify,
    webhooks: RwLock<Vec<Arc<Webhook>>>,
    /// Set once it has a listener.
    pub listening_url: OnceLock<String>,
    pub store: Arc<Store>,
    /// The store, as workers use it.
    journal: Arc<dyn Journal>,
    pub metrics: Metrics,
    pub spans: Option<Spans>,
    node_id: String,
    is_outdated: AtomicBool,
    cluster_bus: ClusterBus,
    pool: Arc<Pool>,
    queue_limit: QueueLimit,
    admission_locks: AdmissionLocks,
    thread_locks: ThreadLocks,
    events: Arc<EventBus>,
    /// The tasks that this node is driving.
    workers: DashMap<Arc<str>, Arc<WorkerHandle>>,
    /// Set if it takes up only tasks of its own: those of them that no worker has.
    own_tasks: OnceLock<DashSet<Arc<str>>>,
    loader: Loader,
    batches: Arc<BatchQueue>,
    releases: ReleaseCache,
    rollouts: Arc<RolloutQueue>,
    schedules_changed: Notify,
    /// Notified when a task begins to wait for a model.
    model_awaited: Notify,
    /// Work that shutdown waits for.
    work: TaskTracker,
    /// Loops that keep the node alive, and simply end with it.
    background: TaskTracker,
    /// Shutdown in order: start nothing new; drop model calls and reads; drop writes; end the streams.
    draining: CancellationToken,
    stop_repeatable_work: CancellationToken,
    stop_writes: CancellationToken,
    stopped: CancellationToken,
}

impl Runtime {
    /// It runs only the tasks submitted to it, until [`Self::serve`] is called.
    pub fn new(settings: Settings, registry: Registry, store: Store, spans: Option<Spans>) -> Arc<Self> {
        let store = Arc::new(store);
        Self::with_journal(settings, registry, store.clone(), store, spans)
    }

    fn with_journal(
        settings: Settings,
        registry: Registry,
        store: Arc<Store>,
        journal: Arc<dyn Journal>,
        spans: Option<Spans>,
    ) -> Arc<Self> {
        store.set_webhooks(registry.config.webhooks.clone());
        let runtime = Arc::new(Self {
            metrics: Metrics::new(registry.tool_names().collect()),
            spans,
            node_id: uuid::Uuid::now_v7().to_string(),
            is_outdated: false.into(),
            cluster_bus: ClusterBus::default(),
            pool: Arc::new(Pool::new(&registry, settings.max_workers)),
            queue_limit: QueueLimit::default(),
            settings,
            registry: RwLock::new(Arc::new(registry)),
            replacing: Mutex::default(),
            registry_changed: Notify::new(),
            webhooks: RwLock::default(),
            listening_url: OnceLock::new(),
            store,
            journal,
            admission_locks: AdmissionLocks::new(),
            thread_locks: ThreadLocks::default(),
            events: Arc::default(),
            workers: DashMap::new(),
            own_tasks: OnceLock::new(),
            loader: Loader::new(),
            batches: Arc::default(),
            releases: releases::new_cache(),
            rollouts: Arc::default(),
            schedules_changed: Notify::new(),
            model_awaited: Notify::new(),
            work: TaskTracker::new(),
            background: TaskTracker::new(),
            draining: CancellationToken::new(),
            stop_repeatable_work: CancellationToken::new(),
            stop_writes: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        if let Some(lease) = runtime.store.lease() {
            runtime.until_stopped(runtime.clone().keep_leases(lease));
            runtime.until_stopped(runtime.clone().watch_for_upgrade());
            runtime.until_stopped(runtime.clone().send_notifications());
            runtime.until_stopped(runtime.clone().receive_notifications());
        }
        runtime.work_on(Arc::new(EmbeddingQueue));
        runtime
    }

    pub fn until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.background.spawn(self.stopped.clone().run_until_cancelled_owned(work));
    }

    /// Starts taking up queued tasks, those that a crash left behind too, and all that goes on unasked.
    pub fn serve(self: &Arc<Self>) {
        self.work.spawn(self.clone().dispatch());
        self.until_stopped(self.clone().wake_model_waiters());
        self.until_stopped(self.clone().keep_schedules());
        self.start_webhooks();
        self.until_stopped(self.clone().maintain_servers());
        self.store.lease().into_iter().for_each(|lease| self.until_stopped(self.clone().stay_registered(lease)));
        self.until_stopped(self.clone().sweep());
        self.until_stopped(self.clone().free_unused_memory());
        self.work_on(Arc::new(ErasureQueue));
        self.work_on(self.batches.clone());
        self.work_on(self.rollouts.clone());
        self.keep_knowledge();
    }

    fn keep_knowledge(self: &Arc<Self>) {
        self.work_on(Arc::new(IngestionQueue));
        self.work_on(Arc::<SweepQueue>::default());
    }

    /// Folds a journal into the session that it describes.
    pub async fn session(
        &self,
        tenant: &Arc<str>,
        task_id: Arc<str>,
        journal: &[EventRecord],
    ) -> store::Result<TaskSession> {
        let headless = || StoreError::Unreadable("a journal does not begin with task.created".into());
        let Some(EventRecord { event: Event::TaskCreated(spec), .. }) = journal.first() else { return Err(headless()) };
        let earlier = self.earlier(tenant, spec).await?;
        let found = found_tools(earlier.iter().flatten().chain(journal));
        let agent_spec = self.registry().agents.pinned(&self.store, tenant, spec, &found).await?;
        let bytes: usize = earlier.iter().flatten().chain(journal).map(|record| record.event.size()).sum();
        if bytes >= cost::LARGE_SESSION_BYTES {
            cost::offload().await;
        }
        TaskSession::fold(task_id, agent_spec, &earlier, journal).ok_or_else(headless)
    }

    /// The journals that a task's thread hands on to it.
    pub async fn earlier(&self, tenant: &str, spec: &TaskSpec) -> store::Result<Vec<Vec<EventRecord>>> {
        match ThreadTurn::of(spec).filter(|turn| turn.number > 1) {
            Some(turn) => self.store.of(tenant).earlier_journals(&turn).await,
            None => Ok(Vec::new()),
        }
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Brings every running task to a point from which any worker can go on.
    pub async fn shut_down(&self) {
        self.draining.cancel();
        self.work.close();
        let write_grace = Duration::from_secs(self.config().server.shutdown_seconds);
        let first_grace = write_grace.min(REPEATABLE_WORK_GRACE);
        for (grace, then) in [
            (first_grace, &self.stop_repeatable_work),
            (write_grace - first_grace, &self.stop_writes),
            (LAST_COMMIT_GRACE, &self.stopped),
        ] {
            _ = tokio::time::timeout(grace, self.work.wait()).await;
            then.cancel();
        }
        _ = tokio::time::timeout(LAST_COMMIT_GRACE, self.flush_notifications()).await;
    }
}
