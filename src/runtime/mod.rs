//! Runs tasks: takes them in, gives each a worker, and tells whoever listens what happened.

mod admission;
mod asides;
mod broken;
mod catalog;
mod children;
mod dispatch;
mod driver;
mod feed;
mod goals;
mod heartbeat;
mod intake;
mod live;
mod observe;
mod owner;
mod pool;
mod queue_limit;
mod relay;
mod retention;
mod schedules;
mod threads;
mod webhooks;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use dashmap::{DashMap, DashSet};
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    admission::Turnstiles, live::Hub, owner::Doorbell, pool::Pool, queue_limit::QueueLimit, relay::Relay,
    threads::Doors, webhooks::Webhook,
};
pub use self::{
    catalog::{Agent, Catalog},
    feed::{Delta, Feed, Item},
    intake::{Refusal, Submission},
    retention::UPLOAD_LIFETIME,
    threads::OnBusy,
};
use crate::{
    config::{Config, ConfigError, ScheduleConfig, ServerConfig, SpendLimit},
    memory::Memories,
    model::Models,
    session::{Event, Goal, Record, TaskSession},
    store::{self, Store, StoreError, Turn},
    telemetry::{Metrics, Spans},
    tools::{Toolbox, mcp},
};

/// How long model calls and reads may go on at shutdown. They are simply made again afterwards.
const REPEATABLE_WORK_GRACE: Duration = Duration::from_secs(5);
/// How long the last commits may take once all work has been stopped.
const LAST_COMMIT_GRACE: Duration = Duration::from_secs(2);

/// All that the config defines, checked and ready to use.
pub struct Setup {
    pub server: ServerConfig,
    spend_limits: Vec<SpendLimit>,
    pub models: Models,
    pub memories: Memories,
    pub toolbox: Toolbox,
    pub catalog: Catalog,
    schedules: BTreeMap<String, ScheduleConfig>,
    webhooks: BTreeMap<String, Arc<Webhook>>,
}

impl Setup {
    /// Starts or contacts the MCP servers, since only they know their tools.
    pub async fn new(config: &Config) -> Result<Self, ConfigError> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("dalsegno/", env!("CARGO_PKG_VERSION")))
            // A redirect could carry credentials elsewhere, or send a write twice.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| ConfigError::invalid("the HTTP client", format!("{error:?}")))?;
        let toolbox = Toolbox::new(config, http.clone(), mcp::connect(config).await?)?;
        let catalog = Catalog::new(config, &toolbox)?;
        let webhook = |(name, webhook): (&String, _)| match Webhook::new(webhook, http.clone()) {
            Ok(webhook) => Ok((name.clone(), Arc::new(webhook))),
            Err(problem) => Err(ConfigError::invalid(format!("webhooks.{name}"), problem)),
        };
        let setup = Self {
            webhooks: config.webhooks.iter().map(webhook).collect::<Result<_, _>>()?,
            schedules: config.schedules.clone(),
            server: config.server.clone(),
            spend_limits: config.spend_limits.clone(),
            memories: Memories::new(config, http.clone())?,
            models: Models::new(config, http)?,
            toolbox,
            catalog,
        };
        setup.check_schedules(config).map(|()| setup)
    }
}

pub struct Runtime {
    pub setup: Setup,
    pub store: Store,
    pub metrics: Metrics,
    pub spans: Option<Spans>,
    node_id: String,
    relay: Relay,
    pool: Arc<Pool>,
    queue_limit: QueueLimit,
    turnstiles: Turnstiles,
    doors: Doors,
    hub: Arc<Hub>,
    /// The tasks that this node is driving.
    doorbells: DashMap<Arc<str>, Arc<Doorbell>>,
    /// Set if it takes up only tasks of its own: those of them that no worker has.
    own_tasks: OnceLock<DashSet<Arc<str>>>,
    schedules_changed: Notify,
    /// Work that shutdown waits for.
    jobs: TaskTracker,
    /// Loops that keep the node alive, and simply end with it.
    chores: TaskTracker,
    /// Shutdown in order: start nothing new; drop model calls and reads; drop writes; end the streams.
    draining: CancellationToken,
    stop_repeatable_work: CancellationToken,
    stop_writes: CancellationToken,
    stopped: CancellationToken,
}

impl Runtime {
    /// It runs only the tasks submitted to it, until [`Self::serve`] is called.
    pub fn new(setup: Setup, store: Store, spans: Option<Spans>) -> Arc<Self> {
        let of_stages = setup.catalog.workflows(None).flat_map(|(_, workflow)| &workflow.snapshot.tools);
        let tools = setup.toolbox.specs().chain(of_stages).map(|tool| tool.name.clone()).collect();
        let runtime = Arc::new(Self {
            metrics: Metrics::new(tools),
            spans,
            node_id: uuid::Uuid::now_v7().to_string(),
            relay: Relay::default(),
            pool: Arc::new(Pool::new(&setup)),
            queue_limit: QueueLimit::new(setup.server.max_queued_per_agent),
            setup,
            store,
            turnstiles: Turnstiles::new(),
            doors: Doors::default(),
            hub: Arc::default(),
            doorbells: DashMap::new(),
            own_tasks: OnceLock::new(),
            schedules_changed: Notify::new(),
            jobs: TaskTracker::new(),
            chores: TaskTracker::new(),
            draining: CancellationToken::new(),
            stop_repeatable_work: CancellationToken::new(),
            stop_writes: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        if let Some(lease) = runtime.store.lease() {
            runtime.until_stopped(runtime.clone().beat(lease));
            runtime.until_stopped(runtime.clone().send_hints());
            runtime.until_stopped(runtime.clone().receive_hints());
        }
        runtime
    }

    pub fn until_stopped(&self, chore: impl Future<Output = ()> + Send + 'static) {
        self.chores.spawn(self.stopped.clone().run_until_cancelled_owned(chore));
    }

    /// Starts taking up queued tasks, those that a crash left behind too, and all that goes on unasked.
    pub fn serve(self: &Arc<Self>) {
        self.jobs.spawn(self.clone().dispatch());
        self.until_stopped(self.clone().keep_schedules());
        for (name, webhook) in &self.setup.webhooks {
            self.until_stopped(self.clone().send_deliveries(name.clone(), webhook.clone()));
        }
        self.until_stopped(self.clone().sweep());
        self.until_stopped(self.clone().finish_erasures());
    }

    /// Folds a journal into the session that it describes.
    pub async fn session(
        &self,
        tenant: &Arc<str>,
        task_id: Arc<str>,
        journal: &[Record],
    ) -> store::Result<TaskSession> {
        let headless = || StoreError::Unreadable("a journal does not begin with task.created".into());
        let Some(Record { event: Event::TaskCreated(goal), .. }) = journal.first() else { return Err(headless()) };
        let snapshot = self.setup.catalog.pinned(&self.store, tenant, goal).await?;
        TaskSession::fold(task_id, snapshot, &self.earlier(tenant, goal).await?, journal).ok_or_else(headless)
    }

    /// The journals that a task's thread hands on to it.
    pub async fn earlier(&self, tenant: &str, goal: &Goal) -> store::Result<Vec<Vec<Record>>> {
        match Turn::of(goal).filter(|turn| turn.number > 1) {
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
        self.jobs.close();
        let write_grace = Duration::from_secs(self.setup.server.shutdown_seconds);
        let first_grace = write_grace.min(REPEATABLE_WORK_GRACE);
        for (grace, then) in [
            (first_grace, &self.stop_repeatable_work),
            (write_grace - first_grace, &self.stop_writes),
            (LAST_COMMIT_GRACE, &self.stopped),
        ] {
            _ = tokio::time::timeout(grace, self.jobs.wait()).await;
            then.cancel();
        }
        _ = tokio::time::timeout(LAST_COMMIT_GRACE, self.flush_hints()).await;
    }
}
