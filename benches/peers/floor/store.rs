//! One row for each task and one for each event, in SQLite with a full sync.

use std::sync::Arc;

use sqlx::{Connection, SqliteConnection};
use tokio::sync::{mpsc, oneshot};

use crate::Result;

const SCHEMA: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;
    CREATE TABLE IF NOT EXISTS tasks (id TEXT PRIMARY KEY, input TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS events (task TEXT, seq INTEGER, body TEXT, PRIMARY KEY (task, seq)) WITHOUT ROWID";
const APPEND: &str = "BEGIN;
    INSERT INTO tasks SELECT value ->> 0, value ->> 1 FROM jsonb_each(?1);
    INSERT INTO events SELECT value ->> 0, value ->> 1, value ->> 2 FROM jsonb_each(?2);
    COMMIT";

/// One event. The first of a task also carries the input for the task's own row.
pub struct Row {
    pub task: Arc<str>,
    pub seq: u32,
    pub body: String,
    pub input: Option<String>,
    pub done: oneshot::Sender<()>,
}

pub async fn open(path: &str) -> Result<SqliteConnection> {
    let mut db = SqliteConnection::connect(&format!("sqlite:{path}?mode=rwc")).await?;
    sqlx::raw_sql(SCHEMA).execute(&mut db).await?;
    Ok(db)
}

/// Group commit: whatever queued up during one transaction goes into the next.
pub async fn write(mut db: SqliteConnection, mut queue: mpsc::UnboundedReceiver<Row>) -> Result<()> {
    let mut rows = Vec::new();
    while queue.recv_many(&mut rows, 1024).await > 0 {
        let tasks: Vec<_> = rows.iter().filter_map(|row| Some((&*row.task, row.input.as_ref()?))).collect();
        let events: Vec<_> = rows.iter().map(|row| (&*row.task, row.seq, &row.body)).collect();
        let (tasks, events) = (serde_json::to_string(&tasks)?, serde_json::to_string(&events)?);
        sqlx::query(APPEND).bind(tasks).bind(events).execute(&mut db).await?;
        rows.drain(..).for_each(|row| _ = row.done.send(()));
    }
    Ok(())
}
