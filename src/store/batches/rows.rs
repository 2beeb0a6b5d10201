//! A batch's rows. One is marked as started before its task is made, under an idempotency key that names the attempt, so
//! neither a crash nor a second node can lose it or make it twice.

use dalsegno_core::{Ending, Failure, Input, RawJson, TaskStatus, TaskTotals, json};
use serde_json::Value;

use super::{ORPHAN_ROWS_LIFETIME, RowEnd};
use crate::{
    cost,
    store::{
        Amount, Job, JobKind, Result, TenantStore,
        jobs::delete_job,
        journal::{decode, effects::Rows},
        on_db, parse, sql,
        tasks::{filter::shown_status, parse_status},
    },
};

/// Other writes wait for each commit.
const ROWS_PER_COMMIT: usize = 1000;
const BYTES_PER_COMMIT: usize = 512 << 10;
const ROWS_PER_PAGE: i64 = 250;

/// The id of the task of the started row `r`: that of this attempt, or the earlier one if it has gone on.
macro_rules! open_task {
    () => {
        "coalesce((SELECT id FROM tasks WHERE tenant = $2 AND idempotency_key = $3 || r.position || '-' || r.attempts),
                  (SELECT id FROM tasks WHERE id = r.task_id AND seq > r.seen_seq))"
    };
}

/// Ends the started rows `$2` of the batch `$1`. Without the last condition, SQLite reads all its rows.
macro_rules! end_rows {
    () => {
        sql!("UPDATE batch_rows SET stage = value ->> 2, task_id = value ->> 3, seen_seq = CAST(value ->> 4 AS BIGINT),
                     tokens = CAST(value ->> 5 AS BIGINT), cost_micros = CAST(value ->> 6 AS BIGINT), error = value ->> 7
              FROM (SELECT value FROM " rows("$2") ") AS ends
              WHERE batch_id = $1 AND position = CAST(value ->> 0 AS BIGINT) AND stage || '' = 'started'
                AND attempts = CAST(value ->> 1 AS BIGINT)
                AND position IN (SELECT CAST(value ->> 0 AS BIGINT) FROM " rows("$2") ") RETURNING position")
    };
}
pub(super) use end_rows;

/// The parameter `$2` of `end_rows`.
pub(super) fn end_values(ends: &[RowEnd]) -> String {
    let row = |end: &RowEnd| {
        let (task_id, error) = (end.task_id.clone(), end.error.as_ref().map(json::text));
        (end.position, end.attempts, end.status, task_id, end.seq, end.spent.tokens, end.spent.cost_micros, error)
    };
    json::text(&Vec::from_iter(ends.iter().map(row)))
}

/// A row that has started.
pub struct OpenRow {
    /// How it would end now. The status is that of its task, or `Failed` if this attempt has none yet.
    pub end: RowEnd,
    /// Set if this attempt has no task yet.
    pub input: Option<Input>,
    /// Why its task has failed.
    pub failure: Option<Failure>,
    pub idempotency_key: String,
}

pub struct ResultRow {
    pub index: i64,
    pub input: RawJson,
    pub cells: Vec<Value>,
    pub task_id: Option<String>,
    pub status: TaskStatus,
    pub output: RawJson,
    pub error: Option<Failure>,
}

#[derive(sqlx::FromRow)]
struct StoredRow {
    position: i64,
    stage: String,
    attempts: i64,
    earlier_task: Option<String>,
    seen_seq: i64,
    tokens: i64,
    cost_micros: i64,
    error: Option<String>,
    input: Option<String>,
    cells: Option<String>,
    task_id: Option<String>,
    status: Option<String>,
    seq: Option<i64>,
    tally: Option<String>,
    format: Option<i64>,
    ending: Option<String>,
}

macro_rules! row_columns {
    () => {
        sql!("SELECT r.position, r.stage, r.attempts, r.task_id AS earlier_task, r.seen_seq, r.tokens, r.cost_micros, r.error,
                     t.id AS task_id, " shown_status " AS status, t.seq, t.tally, e.format, e.body AS ending")
    };
}

impl StoredRow {
    fn ending(&self) -> Option<Ending> {
        Some(decode(self.format?, self.ending.as_ref()?).ok()?.ending()?.1.clone())
    }

    fn into_open(self, key_prefix: &str) -> Result<OpenRow> {
        let counted = Amount { tokens: self.tokens as u64, cost_micros: self.cost_micros as u64 };
        let usage = self.tally.as_ref().map(|tally| parse::<TaskTotals>(tally).unwrap_or_default().usage.total);
        let is_new_task = self.task_id.is_some() && self.task_id != self.earlier_task;
        Ok(OpenRow {
            failure: self.ending().and_then(|ending| ending.error),
            input: self.input.as_deref().map(parse).transpose()?,
            idempotency_key: format!("{key_prefix}{}-{}", self.position, self.attempts),
            end: RowEnd {
                position: self.position,
                attempts: self.attempts,
                status: self.status.as_deref().map_or(Ok(TaskStatus::Failed), parse_status)?,
                task_id: self.task_id.or(self.earlier_task),
                seq: self.seq.unwrap_or(self.seen_seq),
                spent: usage.map_or(counted, |usage| Amount {
                    tokens: usage.tokens.total(),
                    cost_micros: usage.cost_micros.unwrap_or(0),
                }),
                counted: if is_new_task { Amount::default() } else { counted },
                is_unpriced: usage.is_some_and(|usage| usage.cost_micros.is_none() && usage.tokens.total() > 0),
                error: None,
            },
        })
    }

    fn into_result(self) -> Result<ResultRow> {
        let (output, error) = self.ending().map(|ending| (ending.output, ending.error)).unwrap_or_default();
        let status = self.status.as_deref().unwrap_or(if self.stage == "started" { "queued" } else { &self.stage });
        Ok(ResultRow {
            index: self.position,
            input: parse(self.input.as_deref().unwrap_or("null"))?,
            cells: parse(self.cells.as_deref().unwrap_or("[]"))?,
            status: parse_status(status)?,
            task_id: self.task_id,
            output,
            error: self.error.as_deref().map(parse).transpose()?.or(error),
        })
    }
}

/// No caller's key can hold a tab.
fn key_prefix(batch_id: &str) -> String {
    format!("batch\t{batch_id}\t")
}

impl TenantStore<'_> {
    /// Each row is its input and its cells, as JSON. They are deleted in time unless a batch is added under this id.
    pub async fn add_rows<'r>(self, batch_id: &str, rows: impl Iterator<Item = (&'r str, &'r str)>) -> Result<()> {
        self.store.add_job(&Job::new(JobKind::Batch, self.tenant, batch_id), ORPHAN_ROWS_LIFETIME).await?;
        let mut rows = rows.enumerate().peekable();
        while rows.peek().is_some() {
            cost::offload().await;
            let (mut group, mut bytes) = (Rows::default(), 0);
            for (position, (input, cells)) in rows.by_ref().take(ROWS_PER_COMMIT) {
                group.push(&(position, input, cells));
                bytes += input.len() + cells.len();
                if bytes > BYTES_PER_COMMIT {
                    break;
                }
            }
            on_db!(&self.store.write, |pool| {
                const INSERT: &str = sql!(
                    "INSERT INTO batch_rows (batch_id, position, input, cells)
                     SELECT $1, CAST(value ->> 0 AS BIGINT), value ->> 1, value ->> 2 FROM " rows("$2")
                );
                for (insert, values) in Rows::filled([(INSERT, group)]) {
                    sqlx::query(insert).bind(batch_id).bind(values).execute(pool).await?;
                }
            });
        }
        Ok(())
    }

    /// Deletes the rows of a batch that is gone, and then its job.
    pub async fn delete_rows(self, batch_id: &str) -> Result<()> {
        loop {
            let deleted = on_db!(&self.store.write, |pool| {
                let delete = sqlx::query(
                    "DELETE FROM batch_rows WHERE batch_id = $1
                     AND position < (SELECT min(position) FROM batch_rows WHERE batch_id = $1) + $2",
                );
                delete.bind(batch_id).bind(ROWS_PER_COMMIT as i64).execute(pool).await?.rows_affected()
            });
            if deleted == 0 {
                let job = Job::new(JobKind::Batch, self.tenant, batch_id);
                return Ok(on_db!(&self.store.write, |pool| delete_job!(job).execute(pool).await.map(drop))?);
            }
        }
    }

    pub async fn open_rows(self, batch_id: &str) -> Result<Vec<OpenRow>> {
        let prefix = key_prefix(batch_id);
        let rows: Vec<StoredRow> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(sql!(
                "" row_columns ", CASE WHEN t.id IS NULL THEN r.input END AS input, CAST(NULL AS TEXT) AS cells
                 FROM batch_rows r LEFT JOIN tasks t ON t.id = " open_task "
                 LEFT JOIN events e ON e.task_id = t.id AND e.seq = t.seq AND t.status = 'failed'
                 WHERE r.batch_id = $1 AND r.stage = 'started' ORDER BY r.position"
            ));
            select.bind(batch_id).bind(self.tenant).bind(&prefix).fetch_all(pool).await
        })?;
        rows.into_iter().map(|row| row.into_open(&prefix)).collect()
    }

    /// A page of rows from this index on.
    pub async fn batch_results(self, batch_id: &str, first: i64) -> Result<Vec<ResultRow>> {
        let rows: Vec<StoredRow> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(sql!(
                "" row_columns ", r.input, r.cells FROM batch_rows r
                 LEFT JOIN tasks t ON t.id = CASE r.stage WHEN 'started' THEN " open_task " WHEN 'queued' THEN NULL ELSE r.task_id END
                 LEFT JOIN events e ON e.task_id = t.id AND e.seq = t.seq AND t.status IN ('completed', 'failed', 'cancelled')
                 WHERE r.batch_id = $1 AND r.position >= $4 AND r.position < $4 + $5 ORDER BY r.position"
            ));
            let select = select.bind(batch_id).bind(self.tenant).bind(key_prefix(batch_id));
            select.bind(first).bind(ROWS_PER_PAGE).fetch_all(pool).await
        })?;
        cost::offload().await;
        rows.into_iter().map(StoredRow::into_result).collect()
    }
}
