//! Pools of connections, at which tenants take turns.

use std::time::Duration;

use sqlx::{PgPool, SqlitePool};

use super::{Result, Store, StoreError};
use crate::cost::{FairSemaphore, Turn, Urgency};

/// After a report this long, the log has grown enough to be worth emptying.
const LONG_REPORT: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

#[derive(Clone)]
pub(super) struct Connections {
    pub pool: Pool,
    turns: FairSemaphore,
    patience: Duration,
}

impl Connections {
    /// Of several connections, one tenant leaves one for the others.
    pub fn new(pool: Pool, count: u32, patience: Duration) -> Self {
        let count = count as usize;
        Self { pool, turns: FairSemaphore::new(count, (count - 1).max(1)), patience }
    }

    pub async fn turn(&self) -> sqlx::Result<(Turn, Urgency)> {
        let urgency = Urgency::begin();
        let turn = tokio::time::timeout(self.patience, self.turns.acquire()).await;
        Ok((turn.map_err(|_| sqlx::Error::PoolTimedOut)?, urgency))
    }
}

impl Store {
    /// Runs a query whose cost grows with the store. It has connections of its own, so no task waits for it.
    pub(super) async fn report<T>(&self, query: impl AsyncFnOnce(&Pool) -> sqlx::Result<T>) -> Result<T> {
        let _turn = self.reports.turn().await.map_err(|_| StoreError::TooManyReports)?;
        let (began, found) = (tokio::time::Instant::now(), query(&self.reports.pool).await?);
        // SQLite cannot reuse its log while anyone reads, so reports that follow each other would make it grow.
        if began.elapsed() > LONG_REPORT {
            self.empty_log().await?;
        }
        Ok(found)
    }
}

/// Runs `$body` on whichever engine `$pool` is, with that engine's SQL fragments in scope.
macro_rules! on_pool {
    ($pool:expr, |$name:ident| $body:expr) => {
        match $pool {
            $crate::store::Pool::Sqlite($name) => {
                #[allow(unused_imports, reason = "most queries are the same in every dialect")]
                use $crate::store::engines::sqlite::dialect::*;
                $body
            }
            $crate::store::Pool::Postgres($name) => {
                #[allow(unused_imports, reason = "most queries are the same in every dialect")]
                use $crate::store::engines::postgres::dialect::*;
                $body
            }
        }
    };
}
pub(super) use on_pool;

/// The same, once it is the current tenant's turn at these connections.
macro_rules! on_db {
    ($connections:expr, |$name:ident| $body:expr) => {{
        let connections: &$crate::store::Connections = $connections;
        let _turn = connections.turn().await?;
        $crate::store::on_pool!(&connections.pool, |$name| $body)
    }};
}
pub(super) use on_db;
