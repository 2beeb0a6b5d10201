//! The database. Each query is written once, and [`on_db!`] compiles it for each engine.
//!
//! A task's `due_at` is the time from which a worker may claim it: its arrival while it is queued,
//! its earliest expiry while it waits, the end of its lease while it runs, and nothing once it has
//! ended or while it awaits only its children or its turn in a thread.
//! On SQLite a lease has no end, because only one process runs tasks.

mod access;
mod accounting;
mod agents;
mod batches;
mod connections;
mod engines;
mod gauges;
mod jobs;
mod journal;
mod knowledge;
mod maintenance;
mod memories;
mod nodes;
mod pacer;
mod releases;
mod schedules;
mod tasks;
mod tool_searches;
mod webhooks;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, RwLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use serde::Deserialize;
use tokio::sync::{Mutex, Notify};

use self::{
    connections::{Connections, Pool, on_db, on_pool},
    engines::{
        Opened, postgres,
        sqlite::{self, RunLock},
    },
    journal::writer::Writer,
    maintenance::scrub::LogCut,
    pacer::Pacer,
};
use crate::config::WebhookConfig;

pub use self::{
    access::{
        audit::{AuditAction, AuditEntry, AuditFilter},
        keys::{Key, Scope, Token, UserToken},
        secrets::{Owner, StoredSecret},
    },
    accounting::{
        spending::{Allowance, Amount, Reservation},
        usage::{Dimension, UsageFilter, UsageLine},
    },
    batches::*,
    engines::postgres::Notifications,
    gauges::Waits,
    jobs::{Job, JobKind, JobOutcome},
    journal::{
        Append, FORMAT, NewTask, Transition,
        broken::BrokenTask,
        inbox::{PendingSignal, SignalledTask},
        model_waits::ModelWait,
        queue::{Lease, QueueKey, SUSPECT_AFTER_CRASHES},
    },
    knowledge::*,
    maintenance::backup::{back_up, restore},
    memories::*,
    releases::{Release, Rollout, RolloutStatus, TaskOutcome},
    schedules::{NewSchedule, Schedule},
    tasks::{
        Head, Task,
        actions::{ActionFilter, OpenAction},
        feedback::{Feedback, FeedbackSource, Verdict},
        filter::TaskFilter,
        index::{DiagnosisCount, IndexEntry},
        labels::*,
        stats::StatsLine,
        threads::{Thread, ThreadSummary, ThreadTurn},
    },
    webhooks::{
        deliveries::{Audience, Delivery, DeliveryAttempt, DeliveryFilter, DeliveryStatus, WebhookBody},
        pushes::PushConfig,
    },
};

const PROBE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(Arc<sqlx::Error>),
    #[error("cannot open {place}: {cause}")]
    Unopenable { place: String, cause: String },
    #[error("another dalsegno process is running tasks from {}", path.display())]
    Locked {
        path: PathBuf,
        /// Where that process serves, if it does.
        address: Option<String>,
    },
    #[error("cannot copy: {0}")]
    CopyRefused(String),
    #[error("{}: {cause}", path.display())]
    Backup { path: PathBuf, cause: String },
    #[error("too many reports are waiting; ask for one at a time")]
    TooManyReports,
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
}

impl StoreError {
    /// Whether the database is away or busy, as against refusing this very statement, which waiting will not mend.
    pub fn is_outage(&self) -> bool {
        // SQLITE_ERROR, CORRUPT, TOOBIG, CONSTRAINT, MISMATCH and RANGE. The higher bits only refine them.
        const SQLITE: [i32; 6] = [1, 11, 18, 19, 20, 25];
        // Unsupported, bad data, a constraint, a bad or forbidden statement, a limit, a trigger's exception.
        const POSTGRES: [&str; 6] = ["0A", "22", "23", "42", "54", "P0"];
        let Self::Database(error) = self else { return false };
        match &**error {
            sqlx::Error::Database(refusal) => {
                refusal.code().is_none_or(|code| match refusal.try_downcast_ref::<sqlx::sqlite::SqliteError>() {
                    Some(_) => !code.parse().is_ok_and(|code: i32| SQLITE.contains(&(code & 0xff))),
                    None => !POSTGRES.iter().any(|class| code.starts_with(class)),
                })
            }
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_) => false,
            _ => true,
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// What a process opens the store for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    RunTasks,
    /// To copy it elsewhere. It must exist, and nobody may be running its tasks.
    MoveOut,
    /// Anything else. It can go on beside a running server.
    Inspect,
}

/// Joins SQL text and the dialect's fragments, such as `now` and `rows("$1")`, at compile time.
///
/// Where a query says `column + 0` or `column || ''`, that keeps the planner on the primary key.
macro_rules! sql {
    ($($text:literal $($fragment:ident $(($parameter:literal))?)?)*) => {
        concat!($($text, $($fragment!($($parameter)?),)?)*)
    };
}
use sql;

pub struct Store {
    read: Connections,
    reports: Connections,
    write: Connections,
    /// Apart from `write`, so that a slow commit never costs a lease.
    heartbeat: Connections,
    writer: Writer,
    pacer: Pacer,
    lease: Option<Duration>,
    lock: Option<RunLock>,
    /// Notified when an erasure has queued a job.
    pub scrub_added: Notify,
    last_log_cut: Mutex<Option<LogCut>>,
    /// Those of the config, since a delivery is queued in the transaction of its event.
    webhooks: RwLock<BTreeMap<String, WebhookConfig>>,
}

/// One tenant's part of the store. Whatever belongs to a tenant can be reached only through this, or through a
/// [`Lease`], which names its tenant too. [`Store`] itself has only what serves the whole node.
#[derive(Clone, Copy)]
pub struct TenantStore<'a> {
    store: &'a Store,
    tenant: &'a str,
}

impl Store {
    pub fn of<'a>(&'a self, tenant: &'a str) -> TenantStore<'a> {
        TenantStore { store: self, tenant }
    }

    /// Opens the database at `url`, creating and migrating it if need be.
    pub async fn open(url: &str, purpose: Purpose, lease: Duration) -> Result<Self> {
        let (Opened { read, reports, write, heartbeat }, lease, lock) = match url.split_once("://") {
            _ if is_postgres(url) => (postgres::open(url, lease).await?, Some(lease), None),
            Some(("sqlite", _)) | None => {
                let (opened, lock) = sqlite::open(url, purpose).await?;
                (opened, None, lock)
            }
            Some((scheme, _)) => {
                let cause = "the URL must start with sqlite:// or postgres://".into();
                return Err(StoreError::Unopenable { place: format!("a {scheme}:// database"), cause });
            }
        };
        Ok(Self {
            read,
            reports,
            writer: Writer::start(write.clone(), lease),
            pacer: Pacer::default(),
            write,
            heartbeat,
            lease,
            lock,
            scrub_added: Notify::new(),
            last_log_cut: Mutex::default(),
            webhooks: RwLock::default(),
        })
    }

    /// How long a lease lasts unless it is renewed. `None` where there are no other nodes.
    pub fn lease(&self) -> Option<Duration> {
        self.lease
    }

    fn lease_ms(&self) -> Option<i64> {
        self.lease.map(|lease| lease.as_millis() as i64)
    }

    /// SQLite's file.
    pub fn path(&self) -> Option<PathBuf> {
        let Pool::Sqlite(pool) = &self.write.pool else { return None };
        Some(pool.connect_options().get_filename().to_owned())
    }

    /// Leaves the server's address for commands that find the database in use.
    pub fn announce(&self, address: &str) -> std::io::Result<()> {
        self.lock.as_ref().map_or(Ok(()), |lock| lock.announce(address))
    }

    /// Whether tasks can be stored. A full disk still answers reads, so after a failed write it tries a real one.
    pub async fn check_ready(&self) -> Result<()> {
        if self.writer.is_failing.load(Relaxed) {
            self.store_and_delete(&vec![0; PROBE_BYTES]).await?;
            self.writer.is_failing.store(false, Relaxed);
        }
        on_db!(&self.read, |pool| sqlx::query("SELECT 1 FROM tasks WHERE id = ''").execute(pool).await.map(drop))?;
        Ok(())
    }

    pub async fn close(&self) {
        for connections in [&self.read, &self.reports, &self.heartbeat, &self.write] {
            on_pool!(&connections.pool, |pool| pool.close().await);
        }
    }
}

fn is_postgres(url: &str) -> bool {
    matches!(url.split_once("://"), Some(("postgres" | "postgresql", _)))
}

/// From a query's `due_at - now`, which is negative for what is overdue.
fn time_until(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    // The parser's message can quote the content, which must not reach a log.
    serde_json::from_str(json).map_err(|error| {
        StoreError::Unreadable(format!("bad {} at column {}", std::any::type_name::<T>(), error.column()))
    })
}
