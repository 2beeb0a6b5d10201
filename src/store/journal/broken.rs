//! What can still be learnt of a task whose journal may not be readable.

use dalsegno_core::{Action, Event, EventRecord, Signal, TaskTotals, Time};

use crate::store::{Lease, Result, Store, StoreError, ThreadTurn, on_db, parse};

pub struct BrokenTask {
    pub seq: i64,
    pub created_at: Time,
    pub totals: TaskTotals,
    pub user: Option<String>,
    pub turn: Option<ThreadTurn>,
    pub webhook: Option<String>,
    /// Its parent's id, and that of the call which waits for it.
    pub parent_call: Option<(String, String)>,
    pub actions: Vec<Action>,
    pub is_cancelled: bool,
}

#[derive(sqlx::FromRow)]
struct Row {
    seq: i64,
    created_at: i64,
    tally: String,
    end_user: Option<String>,
    thread_id: Option<String>,
    turn: Option<i64>,
    parent_id: Option<String>,
    actions: Option<String>,
}

impl Store {
    /// Whatever cannot be read is left out. `None` if the task is gone.
    pub async fn broken_task(&self, lease: &Lease) -> Result<Option<BrokenTask>> {
        let (tenant, task_id) = (&*lease.queue.tenant, &*lease.task_id);
        let row: Option<Row> = on_db!(&self.read, |pool| {
            let select = sqlx::query_as(
                "SELECT seq, created_at, tally, end_user, thread_id, turn, parent_id,
                        (SELECT string_agg(body, ',') FROM actions WHERE task_id = $1) AS actions
                 FROM tasks WHERE id = $1 AND tenant = $2",
            );
            select.bind(task_id).bind(tenant).fetch_optional(pool).await
        })?;
        let Some(row) = row else { return Ok(None) };
        let webhook =
            readable(self.of(tenant).records(task_id, 0, 1).await)?.pop().and_then(|first| match first.event {
                Event::TaskCreated(spec) => spec.webhook,
                _ => None,
            });
        let parents_journal = match &row.parent_id {
            Some(parent_id) => readable(self.of(tenant).journal(parent_id).await)?,
            None => Vec::new(),
        };
        let its_call = |record: EventRecord| match record.event {
            Event::ToolStarted { call_id, child_id: Some(child_id), .. } if child_id == task_id => Some(call_id),
            _ => None,
        };
        Ok(Some(BrokenTask {
            seq: row.seq,
            created_at: Time(row.created_at),
            totals: parse(&row.tally).unwrap_or_default(),
            user: row.end_user,
            turn: row
                .thread_id
                .zip(row.turn)
                .map(|(thread_id, number)| ThreadTurn { thread_id, number: number as u32 }),
            webhook,
            parent_call: row.parent_id.zip(parents_journal.into_iter().find_map(its_call)),
            actions: parse(&format!("[{}]", row.actions.unwrap_or_default())).unwrap_or_default(),
            is_cancelled: readable(self.signals(lease, 0).await)?.1.contains(&Signal::Cancel),
        }))
    }
}

fn readable<T: Default>(read: Result<T>) -> Result<T> {
    match read {
        Err(StoreError::Unreadable(_)) => Ok(T::default()),
        other => other,
    }
}
