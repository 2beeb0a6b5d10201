//! Runs tasks: takes them in, gives each a worker, and tells whoever listens what happened.

mod agents;
mod intake;
mod jobs;
mod prepare;
mod queue;
#[cfg(test)]
mod simulation;
mod stream;
mod threads;
mod worker;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use dalsegno_core::{Event, EventRecord, TaskSession, TaskSpec};
use dashmap::{DashMap, DashSet};
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    jobs::{embedding::EmbeddingQueue, webhooks::Webhook},
    queue::{admission::AdmissionLocks, pool::Pool, queue_limit::QueueLimit},
    stream::{cluster_bus::ClusterBus, live::EventBus},
    threads::ThreadLocks,
    worker::{journal::Journal, leased_task::WorkerHandle},
};
use crate::{
    config::{Config, ConfigError, ScheduleConfig, ServerConfig, SpendLimit},
    memory::Memories,
    model::ModelRegistry,
    store::{self, Store, StoreError, ThreadTurn},
    telemetry::{Metrics, Spans},
    tools::{ToolRegistry, mcp},
};

pub use self::{
    agents::{Agent, AgentRegistry},
    intake::{Submission, SubmitError},
    jobs::retention::UPLOAD_LIFETIME,
    stream::subscription::{Delta, StreamItem, Subscription},
    threads::OnBusy,
};

/// How long model calls and reads may go on at shutdown. They are simply made again afterwards.
const REPEATABLE_WORK_GRACE: Duration = Duration::from_secs(5);
/// How long the last commits may take once all work has been stopped.
const LAST_COMMIT_GRACE: Duration = Duration::from_secs(2);

/// All that the config defines, checked and ready to use.
pub struct Registry {
    pub server: ServerConfig,
    spend_limits: Vec<SpendLimit>,
    pub models: ModelRegistry,
    pub memories: Memories,
    pub tools: ToolRegistry,
    pub agents: AgentRegistry,
    schedules: BTreeMap<String, ScheduleConfig>,
    webhooks: BTreeMap<String, Arc<Webhook>>,
}

impl Registry {
    /// Starts or contacts the MCP servers, since only they know their tools.
    pub async fn new(config: &Config) -> Result<Self, ConfigError> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("dalsegno/", env!("CARGO_PKG_VERSION")))
            // A redirect could carry credentials elsewhere, or send a write twice.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| ConfigError::invalid("the HTTP client", format!("{error:?}")))?;
        let tools = ToolRegistry::new(config, http.clone(), mcp::connect(config).await?)?;
        let agents = AgentRegistry::new(config, &tools)?;
        let webhook = |(name, webhook): (&String, _)| match Webhook::new(name, webhook, http.clone()) {
            Ok(webhook) => Ok((name.clone(), Arc::new(webhook))),
            Err(problem) => Err(ConfigError::invalid(format!("webhooks.{name}"), problem)),
        };
        let registry = Self {
            webhooks: config.webhooks.iter().map(webhook).collect::<Result<_, _>>()?,
            schedules: config.schedules.clone(),
            server: config.server.clone(),
            spend_limits: config.spend_limits.clone(),
            memories: Memories::new(config, http.clone())?,
            models: ModelRegistry::new(config, http)?,
            tools,
            agents,
        };
        registry.check_schedules(config).map(|()| registry)
    }
}

pub struct Runtime {
    pub registry: Registry,
    pub store: Arc<Store>,
    /// The store, as workers use it.
    journal: Arc<dyn Journal>,
    pub metrics: Metrics,
    pub spans: Option<Spans>,
    node_id: String,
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
    schedules_changed: Notify,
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
    pub fn new(registry: Registry, store: Store, spans: Option<Spans>) -> Arc<Self> {
        let store = Arc::new(store);
        Self::with_journal(registry, store.clone(), store, spans)
    }

    fn with_journal(
        registry: Registry,
        store: Arc<Store>,
        journal: Arc<dyn Journal>,
        spans: Option<Spans>,
    ) -> Arc<Self> {
        let of_stages = registry.agents.workflows(None).flat_map(|(_, workflow)| &workflow.agent_spec.tools);
        let tools = registry.tools.specs().chain(of_stages).map(|tool| tool.name.clone()).collect();
        let runtime = Arc::new(Self {
            metrics: Metrics::new(tools),
            spans,
            node_id: uuid::Uuid::now_v7().to_string(),
            cluster_bus: ClusterBus::default(),
            pool: Arc::new(Pool::new(&registry)),
            queue_limit: QueueLimit::new(registry.server.max_queued_per_agent),
            registry,
            store,
            journal,
            admission_locks: AdmissionLocks::new(),
            thread_locks: ThreadLocks::default(),
            events: Arc::default(),
            workers: DashMap::new(),
            own_tasks: OnceLock::new(),
            schedules_changed: Notify::new(),
            work: TaskTracker::new(),
            background: TaskTracker::new(),
            draining: CancellationToken::new(),
            stop_repeatable_work: CancellationToken::new(),
            stop_writes: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        if let Some(lease) = runtime.store.lease() {
            runtime.until_stopped(runtime.clone().beat(lease));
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
        self.until_stopped(self.clone().keep_schedules());
        self.registry.webhooks.values().for_each(|webhook| self.work_on(webhook.clone()));
        self.until_stopped(self.clone().sweep());
        self.until_stopped(self.clone().finish_erasures());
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
        let agent_spec = self.registry.agents.pinned(&self.store, tenant, spec).await?;
        TaskSession::fold(task_id, agent_spec, &self.earlier(tenant, spec).await?, journal).ok_or_else(headless)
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
        let write_grace = Duration::from_secs(self.registry.server.shutdown_seconds);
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
