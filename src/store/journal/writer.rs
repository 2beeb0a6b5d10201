//! Group commit: whatever queued up during one transaction goes into the next.
//!
//! A batch reaches the database as JSON arrays, so it costs a few statements however many tasks it serves.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use dalsegno_core::json;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::{
    balance::Balance,
    effects::{Effects, Rows},
    queue::id_rows,
};
use crate::{
    cost::{FairSemaphore, LARGE_BYTES, Turn},
    store::{
        Append, Connections, Lease, ModelWait, NewTask, Pool, Result, Store, StoreError, accounting::usage::add_usage,
        on_db, sql,
    },
};

const POSTGRES_QUEUES: usize = 2;
const QUEUE_LENGTH: usize = 1024;
/// The rest of a tenant's writes wait outside, so that another's is never behind more than these.
const QUEUED_PER_TENANT: usize = 64;
const LARGE_QUEUED: usize = 4;
const MAX_BATCH: usize = 256;
/// A connection that died without a word would otherwise stop every task on this node.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(60);

pub(in crate::store) enum Write {
    Create(Box<NewTask>),
    Append(Arc<Append>),
}

struct Pending {
    write: Write,
    done: oneshot::Sender<Result<bool>>,
    _turn: Turn,
}

pub(in crate::store) struct Writer {
    /// Each has one transaction under way at a time.
    queues: Vec<mpsc::Sender<Pending>>,
    balance: Balance,
    turns: FairSemaphore,
    /// A batch is in memory several times over, so it takes few large writes.
    large_turns: FairSemaphore,
    /// Set when the database fails a write, until a check of readiness finds that it takes them again.
    pub is_failing: AtomicBool,
}

impl Writer {
    pub fn start(db: Connections, lease: Option<Duration>) -> Self {
        let start_queue = |_| {
            let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
            #[expect(clippy::disallowed_methods, reason = "it ends with the store, and each caller awaits its write")]
            tokio::spawn(run(Target { db: db.clone(), lease }, queue));
            sender
        };
        // SQLite takes one transaction at a time.
        let count = if matches!(db.pool, Pool::Sqlite(_)) { 1 } else { POSTGRES_QUEUES };
        Self {
            queues: (0..count).map(start_queue).collect(),
            balance: Balance::new(count),
            turns: FairSemaphore::new(QUEUE_LENGTH, QUEUED_PER_TENANT),
            large_turns: FairSemaphore::new(LARGE_QUEUED, 1),
            is_failing: false.into(),
        }
    }

    async fn send(&self, write: Write, size: usize, _turn: Turn) -> Result<bool> {
        let choice = self.balance.choose(write.lease().queue.tenant.clone(), size);
        let (done, result) = oneshot::channel();
        let sent = self.queues[choice.queue].send(Pending { write, done, _turn }).await;
        sent.map_err(|_| sqlx::Error::WorkerCrashed)?;
        let result = result.await.map_err(|_| sqlx::Error::WorkerCrashed)?;
        self.is_failing.fetch_or(result.as_ref().is_err_and(StoreError::is_outage), Relaxed);
        result
    }
}

impl Store {
    /// Returns once the write is durable, or has been refused.
    pub(super) async fn commit(&self, write: Write) -> Result<bool> {
        let (writer, size) = (&self.writer, write.size());
        let turns = if size < LARGE_BYTES { &writer.turns } else { &writer.large_turns };
        let turn = turns.acquire_for(write.lease().queue.tenant.clone()).await;
        self.paced(size, writer.send(write, size, turn)).await
    }
}

struct Target {
    db: Connections,
    lease: Option<Duration>,
}

async fn run(target: Target, mut queue: mpsc::Receiver<Pending>) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
        // Locking rows in one order keeps transactions from deadlocking.
        batch.sort_by(|a, b| a.write.lease().task_id.cmp(&b.write.lease().task_id));
        let writes: Vec<_> = batch.iter().map(|pending| &pending.write).collect();
        let results = match commit(&target, &writes).await {
            Ok(stored) => stored.into_iter().map(Ok).collect(),
            Err(error) if writes.len() > 1 && may_be_one_rows_fault(&error) => commit_singly(&target, &writes).await,
            Err(error) => vec![Err(StoreError::from(error)); writes.len()],
        };
        for (pending, result) in batch.drain(..).zip(results) {
            _ = pending.done.send(result);
        }
    }
}

/// A locked or unreachable database would make each write wait out its own time-out in turn.
fn may_be_one_rows_fault(error: &sqlx::Error) -> bool {
    const SQLITE_BUSY: &str = "5";
    error.as_database_error().is_some_and(|error| error.code().as_deref() != Some(SQLITE_BUSY))
}

async fn commit_singly(target: &Target, writes: &[&Write]) -> Vec<Result<bool>> {
    let mut results = Vec::with_capacity(writes.len());
    for write in writes {
        results.push(commit(target, &[write]).await.map(|stored| stored == [true]).map_err(StoreError::from));
    }
    results
}

async fn commit(target: &Target, writes: &[&Write]) -> sqlx::Result<Vec<bool>> {
    tokio::time::timeout(COMMIT_TIMEOUT, transact(target, writes)).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
}

/// One transaction. Task rows go first: only writes that pass that fence add anything else.
async fn transact(Target { db, lease }: &Target, writes: &[&Write]) -> sqlx::Result<Vec<bool>> {
    let (mut new_tasks, mut updates) = (Rows::default(), Rows::default());
    for write in writes {
        match write {
            Write::Create(task) => new_tasks.push_task(task, *lease),
            Write::Append(append) => updates.push(&update_row(append, *lease)),
        }
    }
    on_db!(db, |pool| {
        const CREATE: &str = sql!(
            "INSERT INTO tasks (id, tenant, agent, status, tally, created_at, updated_at, due_at, idempotency_key,
                                request_hash, parent_id, thread_id, turn, seq, end_user, agent_version)
             SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, CAST(value ->> 5 AS BIGINT),
                    CAST(value ->> 5 AS BIGINT), " now " + CAST(value ->> 6 AS BIGINT), value ->> 7, value ->> 8,
                    value ->> 9, value ->> 10, CAST(value ->> 11 AS BIGINT), CAST(value ->> 12 AS BIGINT),
                    value ->> 13, value ->> 14
             FROM " rows("$1") " WHERE true ON CONFLICT DO NOTHING RETURNING id, epoch"
        );
        // An append renews a lease that is half spent.
        const UPDATE: &str = sql!(
            "UPDATE tasks SET seq = CAST(value ->> 4 AS BIGINT), status = value ->> 5, tally = value ->> 6,
                    awaits = value ->> 9, crashes = 0,
                    updated_at = coalesce(CAST(value ->> 7 AS BIGINT), updated_at),
                    due_at = CASE WHEN value ->> 5 = 'running' AND due_at > " now " + CAST(value ->> 8 AS BIGINT) / 2
                                  THEN due_at ELSE " now " + CAST(value ->> 8 AS BIGINT) END
             FROM (SELECT value FROM " rows("$1") ") AS appends
             WHERE id = value ->> 0 AND status || '' = 'running' AND epoch = CAST(value ->> 1 AS BIGINT)
               AND seq = CAST(value ->> 2 AS BIGINT) AND mail = coalesce(CAST(value ->> 3 AS BIGINT), mail)
             RETURNING id, epoch"
        );
        const EVENTS: &str = sql!(
            "INSERT INTO events (task_id, tenant, seq, at, format, body)
             SELECT value ->> 0, value ->> 1, CAST(value ->> 2 AS BIGINT), CAST(value ->> 3 AS BIGINT),
                    CAST(value ->> 4 AS BIGINT), value ->> 5 FROM " rows("$1")
        );
        const EVENT: &str =
            "INSERT INTO events (task_id, tenant, seq, at, format, body) VALUES ($1, $2, $3, $4, $5, $6)";
        // The empty update locks the row, so that the erasure of its last other task cannot take it away meanwhile.
        const AGENT_SPECS: &str = sql!(
            "INSERT INTO snapshots (tenant, version, body, created_at)
             SELECT value -> 0 ->> 0, value -> 0 ->> 1, value ->> 1, " now " FROM " rows("$1") " WHERE true
             ON CONFLICT (tenant, version) DO UPDATE SET created_at = snapshots.created_at WHERE false"
        );
        const LABELS: &str = sql!(
            "INSERT INTO labels (task_id, tenant, name, value)
             SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM " rows("$1")
        );
        const ATTACH_FILES: &str = sql!(
            "INSERT INTO task_files (task_id, tenant, name, file_id)
             SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM " rows("$1")
        );
        const SECRETS: &str = sql!(
            "INSERT INTO secrets (task_id, tenant, owner, name, version, key_id, sealed, given_at)
             SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6,
                    CAST(value ->> 7 AS BIGINT) FROM " rows("$1")
        );
        const RESULTS: &str = sql!(
            "INSERT INTO results (task_id, tenant, fingerprint, body)
             SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM " rows("$1") " WHERE true ON CONFLICT DO NOTHING"
        );
        const OPEN_ACTIONS: &str = sql!(
            "INSERT INTO actions (task_id, tenant, id, seq, expires_at, body, type, child_id)
             SELECT value ->> 0, value ->> 1, value ->> 2, CAST(value ->> 3 AS BIGINT), CAST(value ->> 4 AS BIGINT),
                    value ->> 5, value ->> 6, value ->> 7 FROM " rows("$1")
        );
        const CLOSE_ACTIONS: &str = sql!(
            "DELETE FROM actions WHERE (task_id, id) IN (SELECT value ->> 0, value ->> 1 FROM " rows("$1") ")"
        );
        const CLEAR_INBOX: &str = sql!(
            "DELETE FROM inbox WHERE (task_id, number) IN (SELECT task_id, number FROM " rows("$1") "
             JOIN inbox ON task_id = value ->> 0 AND number <= CAST(value ->> 1 AS BIGINT))"
        );
        const DELIVERIES: &str = sql!(
            "INSERT INTO deliveries (task_id, tenant, id, seq, type, webhook, created_at, due_at)
             SELECT value ->> 0, value ->> 1, value ->> 2, CAST(value ->> 3 AS BIGINT), value ->> 4, value ->> 5,
                    CAST(value ->> 6 AS BIGINT), " now " FROM " rows("$1")
        );
        const PUSHES: &str = sql!(
            "INSERT INTO deliveries (task_id, push_id, tenant, webhook, id, seq, type, created_at, due_at)
             SELECT task_id, id, tenant, webhook, task_id || '-' || (value ->> 1) || '-push-' || id,
                    CAST(value ->> 1 AS BIGINT), value ->> 2, CAST(value ->> 3 AS BIGINT), " now "
             FROM (SELECT value FROM " rows("$1") ") AS news CROSS JOIN push_configs WHERE task_id = value ->> 0"
        );
        const JOBS: &str = sql!(
            "INSERT INTO jobs (tenant, kind, subject, argument, due_at)
             SELECT value ->> 0, value ->> 1, value ->> 2, '', " now " FROM " rows("$1") " WHERE true ON CONFLICT DO NOTHING"
        );
        // Neither a parent nor a child ever awaits its turn in a thread, so a signal always makes it due.
        const RAISE_INBOX_SEQ: &str = sql!(
            "UPDATE tasks SET mail = mail + CAST(value ->> 1 AS BIGINT),
                    due_at = CASE status WHEN 'waiting' THEN " now " ELSE due_at END,
                    status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END
             FROM (SELECT value FROM " rows("$1") ") AS counts
             WHERE id = value ->> 0 AND status || '' IN ('queued', 'running', 'waiting')"
        );
        const SEND_SIGNALS: &str = sql!(
            "INSERT INTO inbox (task_id, number, tenant, body)
             SELECT id, mail - CAST(value ->> 1 AS BIGINT), tenant, value ->> 2
             FROM (SELECT value FROM " rows("$1") ") AS signals CROSS JOIN tasks
             WHERE id = value ->> 0 AND status || '' IN ('queued', 'running', 'waiting')"
        );
        const CLOSE_ALL_ACTIONS: &str =
            sql!("DELETE FROM actions WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ")");
        const COMPACTIONS: &str = sql!(
            "UPDATE tasks SET first_turn = CAST(value ->> 1 AS BIGINT)
             FROM (SELECT value FROM " rows("$1") ") AS compactions WHERE id = value ->> 0"
        );
        const TOUCH_THREADS: &str = sql!(
            "INSERT INTO threads (tenant, id, end_user, turns, created_at, updated_at)
             SELECT value -> 0 ->> 0, value -> 0 ->> 1, value -> 1 ->> 0, CAST(value -> 1 ->> 1 AS BIGINT),
                    CAST(value -> 1 ->> 2 AS BIGINT), CAST(value -> 1 ->> 2 AS BIGINT)
             FROM " rows("$1") " WHERE true
             ON CONFLICT (tenant, id) DO UPDATE SET updated_at = excluded.updated_at,
                 turns = CASE WHEN excluded.turns > threads.turns THEN excluded.turns ELSE threads.turns END"
        );
        // With the thread's row locked, a task that arrives just as the one before it ends is not missed.
        const NEXT_TURNS: &str = sql!(
            "UPDATE tasks SET due_at = " now " WHERE due_at + 0 IS NULL AND status || '' = 'queued' AND id IN (
                 SELECT (SELECT id FROM tasks WHERE tenant = value -> 0 ->> 0 AND thread_id = value -> 0 ->> 1
                         AND status IN ('queued', 'running', 'waiting') ORDER BY turn LIMIT 1)
                 FROM " rows("$1") ")"
        );
        const DROP_RESERVATIONS: &str =
            sql!("DELETE FROM reservations WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ")");
        const ADD_SPENDING: &str = sql!(
            "INSERT INTO spending (tenant, day, agent, tokens, cost_micros)
             SELECT value -> 0 ->> 0, value -> 0 ->> 1, value -> 0 ->> 2,
                    sum(CAST(value -> 1 ->> 2 AS BIGINT) + CAST(value -> 1 ->> 3 AS BIGINT)), sum(CAST(value -> 1 ->> 5 AS BIGINT))
             FROM " rows("$1") " WHERE true GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
             ON CONFLICT (tenant, day, agent) DO UPDATE
             SET tokens = spending.tokens + excluded.tokens, cost_micros = spending.cost_micros + excluded.cost_micros"
        );

        let mut transaction = pool.begin_with(BEGIN).await?;
        if let Some(lock) = LOCK_TASKS
            && let Some(task_ids) = tasks_to_lock(writes)
        {
            sqlx::query(lock).bind(task_ids).execute(&mut *transaction).await?;
        }
        let mut passed = HashSet::<(String, i64)>::new();
        for (sql, rows) in Rows::filled([(CREATE, new_tasks), (UPDATE, updates)]) {
            passed.extend(sqlx::query_as::<_, (String, i64)>(sql).bind(rows).fetch_all(&mut *transaction).await?);
        }
        let mut effects = Effects::default();
        let stored = writes.iter().map(|write| {
            let lease = write.lease();
            let has_passed = passed.remove(&(lease.task_id.to_string(), lease.epoch));
            match write {
                Write::Create(task) if has_passed => effects.add_task(task),
                Write::Append(append) if has_passed => effects.add_append(append),
                _ => {}
            }
            has_passed
        });
        let stored = stored.collect();
        let (threads, usage) = (Rows::of(&effects.threads), Rows::of(effects.usage.rows()));
        let (inbox_seq, signals) = effects.inbox_seq();
        for (task_id, tenant, seq, at, format, body) in effects.large_events {
            let insert = sqlx::query(EVENT).bind(&*task_id).bind(&*tenant).bind(seq).bind(at).bind(format).bind(body);
            insert.execute(&mut *transaction).await?;
        }
        for (sql, rows) in Rows::filled([
            (CREATE, effects.children),
            (AGENT_SPECS, Rows::of(effects.agent_specs)),
            (EVENTS, effects.events),
            (LABELS, effects.labels),
            (ATTACH_FILES, effects.files),
            (SECRETS, effects.secrets),
            (RESULTS, effects.results),
            (OPEN_ACTIONS, effects.opened_actions),
            (CLOSE_ACTIONS, effects.closed_actions),
            (CLEAR_INBOX, effects.read_signals),
            (RAISE_INBOX_SEQ, inbox_seq),
            (SEND_SIGNALS, signals),
            (CLOSE_ALL_ACTIONS, effects.cancelled),
            (DELIVERIES, effects.deliveries),
            (PUSHES, effects.pushes),
            (JOBS, effects.jobs),
            (DROP_RESERVATIONS, effects.reservations),
            (COMPACTIONS, effects.compactions),
            (TOUCH_THREADS, threads.clone()),
            (NEXT_TURNS, threads),
            // Last, because every node wants these rows.
            (add_usage!(), usage.clone()),
            (ADD_SPENDING, usage),
        ]) {
            sqlx::query(sql).bind(rows).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(stored)
    })
}

/// Every task that a batch writes to, if it sends signals. Locking those first keeps to the one order.
fn tasks_to_lock(writes: &[&Write]) -> Option<String> {
    let signals = writes.iter().flat_map(|write| if let Write::Append(it) = write { &it.signals[..] } else { &[] });
    let mut task_ids: Vec<_> = signals.map(|(task_id, _)| task_id.clone()).collect();
    task_ids.first()?;
    task_ids.extend(writes.iter().map(|write| write.lease().task_id.to_string()));
    Some(id_rows(&task_ids))
}

impl Write {
    fn size(&self) -> usize {
        let (first, rest) = match self {
            Self::Create(task) => (Some(&task.created), &task.copied),
            Self::Append(append) => (None, &append.records),
        };
        first.into_iter().chain(rest).map(|record| record.event.size()).sum()
    }

    fn lease(&self) -> &Lease {
        match self {
            Self::Create(task) => &task.lease,
            Self::Append(append) => &append.lease,
        }
    }
}

fn update_row(append: &Append, lease_length: Option<Duration>) -> impl Serialize {
    let Append { lease, after_seq, transition, .. } = append;
    let inbox_seq = append.requires_empty_inbox.then_some(append.inbox_cursor);
    let (totals, at) = (json::text(&append.totals), append.records.last().map(|record| record.at.0));
    (
        &lease.task_id,
        lease.epoch,
        after_seq,
        inbox_seq,
        append.last_seq(),
        transition.status(),
        totals,
        at,
        transition.due_in_ms(lease_length),
        append.awaited.as_ref().map(ModelWait::column),
    )
}
