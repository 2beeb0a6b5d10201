//! Adding to a task's journal and reading it back.

mod balance;
pub mod broken;
pub mod effects;
pub mod inbox;
pub mod model_waits;
pub mod queue;
pub mod reopen;
pub mod writer;

use std::{sync::Arc, time::Duration};

use dalsegno_core::{AgentSpec, Event, EventRecord, RawJson, Signal, TaskStatus, TaskTotals, Time, ToolCompleted};
use serde::Deserialize;
use serde_json::value::RawValue;

use self::writer::Write;
use super::{
    Audience, Lease, ModelWait, Result, Store, StoreError, StoredSecret, TenantStore, ThreadTurn, on_db, parse,
};
use crate::cost;

/// The version of the event format that this release writes.
pub const FORMAT: i64 = 1;

#[derive(Clone)]
pub struct NewTask {
    pub lease: Lease,
    /// Its `task.created`.
    pub created: Arc<EventRecord>,
    /// One that is derived is stored with the task, and erased with the last task that has it.
    pub agent_spec: Arc<AgentSpec>,
    /// The events that follow it at once, if it is a fork.
    pub copied: Vec<Arc<EventRecord>>,
    /// `Continue` if a worker is ready for it, which saves a claim.
    pub transition: Transition,
    /// The caller's key, and a hash of what was asked under it.
    pub idempotency: Option<(String, String)>,
    pub secrets: Vec<StoredSecret>,
}

/// Events to add, and the state in which the writer expects to find the task.
pub struct Append {
    pub lease: Lease,
    pub after_seq: i64,
    pub records: Vec<Arc<EventRecord>>,
    /// The number of the last signal that these or earlier events account for.
    pub inbox_cursor: i64,
    /// Whether some of those signals are still in the inbox.
    pub clears_inbox: bool,
    /// Refuse the append if there is a later signal.
    pub requires_empty_inbox: bool,
    /// Whether the task may have a reservation that is no longer needed.
    pub drops_reservation: bool,
    pub totals: TaskTotals,
    /// Whom the usage is counted under.
    pub user: Option<String>,
    /// Events up to this one count toward no usage.
    pub last_unpaid_seq: i64,
    pub turn: Option<ThreadTurn>,
    pub transition: Transition,
    /// With `Suspend`, if it is for a model.
    pub awaited: Option<ModelWait>,
    /// Tasks that come into being with these events, or not at all.
    pub children: Vec<NewTask>,
    /// To its parent and children, each with the id of the task that it is for.
    pub signals: Vec<(String, Signal)>,
    pub audience: Audience,
    /// Whether its answer is to be reviewed.
    pub is_sampled: bool,
    /// With the event that completes it, the key by which its answer is known again.
    pub exchange_key: Option<String>,
}

impl Append {
    pub fn last_seq(&self) -> i64 {
        self.records.last().map_or(self.after_seq, |record| record.seq)
    }

    /// The events that webhooks can be told of.
    pub fn news(&self) -> impl Iterator<Item = &EventRecord> {
        let is_news = |event: &Event| matches!(event, Event::ActionRequired { .. }) || event.ending().is_some();
        self.records.iter().map(Arc::as_ref).filter(move |record| is_news(&record.event))
    }
}

/// What becomes of the worker's hold on a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transition {
    Continue,
    /// Let go until a signal comes, or for this long at most.
    Suspend(Option<Duration>),
    /// Let go, so that any worker may go on after this long.
    Requeue(Duration),
    /// Queued until the earlier tasks of its thread have ended.
    AwaitThread,
    Finish(TaskStatus),
}

impl Transition {
    pub fn status(self) -> TaskStatus {
        match self {
            Self::Continue => TaskStatus::Running,
            Self::Suspend(_) => TaskStatus::Waiting,
            Self::Requeue(_) | Self::AwaitThread => TaskStatus::Queued,
            Self::Finish(status) => status,
        }
    }

    pub(super) fn due_in_ms(self, lease: Option<Duration>) -> Option<u128> {
        match self {
            Self::Suspend(delay) => delay.map(|delay| delay.as_millis()),
            Self::Requeue(delay) => Some(delay.as_millis()),
            Self::Continue => lease.map(|lease| lease.as_millis()),
            Self::AwaitThread | Self::Finish(_) => None,
        }
    }
}

impl TenantStore<'_> {
    pub async fn records(self, task_id: &str, after_seq: i64, limit: i64) -> Result<Vec<EventRecord>> {
        on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT seq, at, format, body FROM events WHERE task_id = $1 AND tenant = $2 AND seq > $3
                 ORDER BY seq LIMIT $4",
            );
            decode_all(select.bind(task_id).bind(self.tenant).bind(after_seq).bind(limit).fetch_all(pool).await?)
        })
    }

    /// Empty if the tenant has no such task.
    pub async fn journal(self, task_id: &str) -> Result<Vec<EventRecord>> {
        self.records(task_id, 0, i64::MAX).await
    }
}

impl Store {
    /// `false` if the idempotency key or the turn is taken.
    pub async fn create(&self, task: NewTask) -> Result<bool> {
        self.commit(Write::Create(Box::new(task))).await
    }

    /// `false` if the task is not as expected. After an error the events may or may not be stored.
    pub async fn append(&self, append: Arc<Append>) -> Result<bool> {
        self.commit(Write::Append(append)).await
    }
}

/// From rows of `seq`, `at`, `format` and `body`.
pub(super) fn decode_all(rows: Vec<(i64, i64, i64, String)>) -> Result<Vec<EventRecord>> {
    let record = |(seq, at, format, body): (_, _, _, String)| {
        Ok(EventRecord { seq, at: Time(at), event: decode(format, &body)? })
    };
    let bytes = rows.iter().map(|(.., body)| body.len()).sum();
    let decode = || rows.into_iter().map(record).collect();
    if bytes < cost::LARGE_SESSION_BYTES { decode() } else { cost::process(bytes, decode) }
}

/// The one place where stored events are read, and so where older formats are upgraded.
pub(super) fn decode(format: i64, body: &str) -> Result<Event> {
    match format {
        // Reading by the tag would first make a tree of the whole input or result.
        FORMAT if body.starts_with(r#"{"type":"task.created","#) => parse(body).map(Event::TaskCreated),
        FORMAT if body.starts_with(r#"{"type":"tool.completed","#) => decode_result(body).map(Event::ToolCompleted),
        FORMAT => parse(body),
        _ => Err(StoreError::Unreadable(format!("event format {format} is from a later release of dalsegno"))),
    }
}

/// A thread's every turn reads its results again. They were stored compact, so their text is taken as it stands.
fn decode_result(body: &str) -> Result<Box<ToolCompleted>> {
    #[derive(Deserialize)]
    struct Stored<'a> {
        #[serde(borrow)]
        envelope: Envelope<'a>,
    }
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow)]
        result: &'a RawValue,
    }
    let result = parse::<Stored>(body)?.envelope.result;
    let start = result.get().as_ptr().addr() - body.as_ptr().addr();
    let mut done: Box<ToolCompleted> = parse(&[&body[..start], "null", &body[start + result.get().len()..]].concat())?;
    done.envelope.result = RawJson::of(&result);
    Ok(done)
}
