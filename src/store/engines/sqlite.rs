//! What only SQLite needs: its settings, its SQL fragments, and the lock that allows one runner.

use std::{
    fs::{File, TryLockError},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use sqlx::{
    ConnectOptions, Row, SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{Opened, REPORT_PATIENCE, REPORTERS};
use crate::store::{Connections, Pool, Purpose, Result, SUSPECT_AFTER_CRASHES, StoreError};

pub(in crate::store) static MIGRATOR: Migrator = sqlx::migrate!("migrations/sqlite");
const READERS: u32 = 4;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(30);
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::store) mod dialect {
    pub type Engine = sqlx::Sqlite;

    /// A deferred transaction fails at once if it has to upgrade to a writer; this one queues.
    pub const BEGIN: &str = "BEGIN IMMEDIATE";

    /// That transaction already keeps every other writer out.
    pub const LOCK_NAME: &str = "SELECT $1";
    pub const LOCK_TASKS: Option<&str> = None;

    /// Up to `$2` due tasks of the queue `$1`.
    pub const DELIVER: &str =
        crate::store::sql!("SELECT id FROM tasks WHERE lane = $1 AND due_at <= " now " ORDER BY due_at LIMIT $2");

    /// What stands before and after terms with spaces between, to select the tasks that have them all.
    pub const TASKS_WITH_TERMS: [&str; 2] = [
        "SELECT task_id FROM task_texts WHERE number IN (SELECT rowid FROM task_index WHERE task_index MATCH '\"' || replace(",
        ", ' ', '\" \"') || '\"')",
    ];

    /// The chunks of the base `$1` that have the term `$2`, each as the lower half of its id, with commas between.
    pub const CHUNKS_WITH_TERM: &str = "SELECT group_concat(rowid - ($1 << 32)) FROM knowledge_index
        WHERE knowledge_index MATCH '\"' || $2 || '\"' AND rowid >= $1 << 32 AND rowid < ($1 + 1) << 32";

    /// A table with one `value` for each item of a JSON array.
    macro_rules! sqlite_rows {
        ($parameter:literal) => {
            concat!("jsonb_each(", $parameter, ")")
        };
    }

    /// A text column as JSON that is quick to look into.
    macro_rules! sqlite_parsed {
        ($column:literal) => {
            concat!("jsonb(", $column, ")")
        };
    }

    /// The items of a JSON array of strings, to follow `IN`.
    macro_rules! sqlite_strings {
        ($array:literal) => {
            concat!("(SELECT value FROM json_each(", $array, "))")
        };
    }

    macro_rules! sqlite_has_pgvector {
        () => {
            "FALSE"
        };
    }

    /// A vector as its column holds it.
    pub fn pack(vector: &[f32]) -> Vec<u8> {
        vector.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    pub fn unpack(column: Vec<u8>) -> Vec<f32> {
        column.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }

    macro_rules! sqlite_now {
        () => {
            "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)"
        };
    }

    /// Only leases need these two, and SQLite has none.
    macro_rules! sqlite_uptime {
        () => {
            "0"
        };
    }

    macro_rules! sqlite_skip_locked {
        () => {
            ""
        };
    }

    pub(crate) use {
        sqlite_has_pgvector as has_pgvector, sqlite_now as now, sqlite_parsed as parsed, sqlite_rows as rows,
        sqlite_skip_locked as skip_locked, sqlite_strings as strings, sqlite_uptime as uptime,
    };
}

pub(in crate::store) async fn open(url: &str, purpose: Purpose) -> Result<(Opened, Option<RunLock>)> {
    let unopenable = |cause: String| StoreError::Unopenable { place: url.to_owned(), cause };
    if url.contains(":memory:") || url.contains("mode=memory") {
        return Err(unopenable("the journal must be in a file".into()));
    }
    let options = SqliteConnectOptions::from_str(url)
        .map_err(|error| unopenable(error.to_string()))?
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain sync leaves the data in the drive's cache.
        .pragma("fullfsync", "ON")
        .busy_timeout(BUSY_TIMEOUT)
        // A temporary file would fail the writer just when sockets have used up the descriptors.
        .pragma("temp_store", "MEMORY")
        // Erasure overwrites what it deletes.
        .pragma("secure_delete", "ON")
        .disable_statement_logging();
    let path = options.get_filename().to_owned();
    let lock = (purpose != Purpose::Inspect).then(|| RunLock::take(&path)).transpose()?;

    if purpose != Purpose::MoveOut && !path.exists() {
        // It holds every tenant's data, so it is not for other users of the machine. SQLite's side files follow it.
        File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&path)
            .map_err(|error| unopenable(error.to_string()))?;
    }
    let write = pool(1).connect_with(options.clone()).await.map_err(|error| unopenable(error.to_string()))?;
    if !is_migrated(&write).await {
        let _held_while_migrating = lock.is_none().then(|| RunLock::take(&path)).transpose()?;
        MIGRATOR.run(&write).await.map_err(|error| unopenable(super::describe_migration_error(&error)))?;
    }
    if lock.is_some() {
        // We hold the lock, so whoever ran these is dead.
        sqlx::query(
            "UPDATE tasks SET status = 'queued', due_at = created_at, crashes = crashes + (crashes < $1)
             WHERE status = 'running' AND status <> 'completed'",
        )
        .bind(SUSPECT_AFTER_CRASHES)
        .execute(&write)
        .await?;
    }
    let options = options.read_only(true);
    let read = Pool::Sqlite(pool(READERS).connect_with(options.clone()).await?);
    let reports = Pool::Sqlite(pool(REPORTERS).idle_timeout(REPORT_PATIENCE).connect_lazy_with(options));
    let write = Connections::new(Pool::Sqlite(write), 1, ACQUIRE_TIMEOUT);
    let (read, reports) =
        (Connections::new(read, READERS, ACQUIRE_TIMEOUT), Connections::new(reports, REPORTERS, REPORT_PATIENCE));
    Ok((Opened { read, reports, heartbeat: write.clone(), write }, lock))
}

/// Deleted rows linger in the write-ahead log until it is cut back. `false` if a reader is in the way.
pub(in crate::store) async fn empty_log(pool: &SqlitePool) -> Result<bool> {
    // Every task's writes wait meanwhile. As one batch, the time-out is put back even if the caller gives up.
    const CUT: &str = "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000";
    let rows = sqlx::raw_sql(CUT).fetch_all(pool).await?;
    Ok(rows.get(1).is_some_and(|checkpoint| checkpoint.try_get(0).is_ok_and(|is_blocked: bool| !is_blocked)))
}

pub(in crate::store) async fn file_mib(pool: &SqlitePool) -> Result<u64> {
    let size = sqlx::query_scalar::<_, u64>("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    Ok(size.fetch_one(pool).await? >> 20)
}

fn pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
}

async fn is_migrated(pool: &SqlitePool) -> bool {
    let applied = sqlx::query_scalar::<_, Vec<u8>>("SELECT checksum FROM _sqlx_migrations ORDER BY version");
    let expected = MIGRATOR.iter().map(|migration| &*migration.checksum);
    applied.fetch_all(pool).await.is_ok_and(|applied| applied.iter().map(Vec::as_slice).eq(expected))
}

/// An OS lock beside the database. It dies with its process, so a restart never waits for a lease.
pub(in crate::store) struct RunLock(File);

impl RunLock {
    pub(in crate::store) fn take(database: &Path) -> Result<Self> {
        let unopenable = |error: std::io::Error| StoreError::Unopenable {
            place: database.display().to_string(),
            cause: error.to_string(),
        };
        // Every link to one database must lead to one lock.
        let mut path = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
        path.push(".lock");
        let file = File::options().create(true).append(true).open(&path).map_err(unopenable)?;
        match file.try_lock() {
            Ok(()) => file.set_len(0).map(|()| Self(file)).map_err(unopenable),
            Err(TryLockError::Error(error)) => Err(unopenable(error)),
            Err(TryLockError::WouldBlock) => {
                let address = std::fs::read_to_string(&path).ok().filter(|address| !address.is_empty());
                Err(StoreError::Locked { path: PathBuf::from(database), address })
            }
        }
    }

    pub(in crate::store) fn announce(&self, address: &str) -> std::io::Result<()> {
        (&self.0).write_all(address.as_bytes())
    }
}
