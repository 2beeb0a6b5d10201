//! Backups. Each is one SQLite file, whichever database it comes from or goes to.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use dalsegno_core::{ErrorCode, Failure, Signal};
use futures_util::StreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, SqliteConnection,
    postgres::PgConnectOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};
use tempfile::NamedTempFile;

use super::copy::{is_copied, next_batch};
use crate::{
    clock,
    store::{
        Purpose, Result, Store, StoreError,
        engines::sqlite::{MIGRATOR, RunLock},
        is_postgres, on_db,
    },
};

const LAST_MIGRATION: &str = "SELECT max(version) FROM _sqlx_migrations";
const SCHEDULES_AT_ONCE: usize = 256;

fn failed(path: &Path, cause: impl ToString) -> StoreError {
    StoreError::Backup { path: path.into(), cause: cause.to_string() }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Writes the database as of one moment to a new file that only its owner can read. Servers may go on meanwhile.
///
/// It changes nothing in the database, so one that an earlier release wrote stays as that left it.
pub async fn back_up(url: &str, path: &Path) -> Result<()> {
    if path.exists() {
        return Err(failed(path, "it exists already, and a backup replaces no file"));
    }
    let draft = NamedTempFile::new_in(folder_of(path)).map_err(|error| failed(path, error))?;
    // The URL may hold a password, so no error repeats it.
    let unopenable =
        |error: sqlx::Error| StoreError::Unopenable { place: "the database".into(), cause: error.to_string() };
    if is_postgres(url) {
        let options = PgConnectOptions::from_str(url).map_err(unopenable)?.disable_statement_logging();
        dump(&mut options.connect().await.map_err(unopenable)?, draft.path()).await?;
    } else {
        let options = SqliteConnectOptions::from_str(url).map_err(unopenable)?.read_only(true);
        let mut source = options.disable_statement_logging().connect().await.map_err(unopenable)?;
        sqlx::query("VACUUM INTO $1").bind(draft.path().to_string_lossy()).execute(&mut source).await?;
    }
    draft.as_file().sync_all().map_err(|error| failed(path, error))?;
    draft.persist_noclobber(path).map_err(|error| failed(path, error))?;
    File::open(folder_of(path)).and_then(|folder| folder.sync_all()).map_err(|error| failed(path, error))
}

/// Memories' vectors have another form in SQLite, so they are left out, and searches make them again.
async fn dump(source: &mut PgConnection, path: &Path) -> Result<()> {
    let mut source = source.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let options = SqliteConnectOptions::new().filename(path).journal_mode(SqliteJournalMode::Memory);
    let mut target = options.disable_statement_logging().connect().await?;
    let migration: i64 = sqlx::query_scalar(LAST_MIGRATION).fetch_one(&mut *source).await?;
    if !MIGRATOR.version_exists(migration) {
        return Err(failed(path, "a later release of dalsegno has migrated the database, so back it up with that one"));
    }
    MIGRATOR.run_to(migration, &mut target).await.map_err(|error| failed(path, error))?;
    let tables: Vec<(String, String, String)> = sqlx::query_as(concat!(
        "SELECT t.name, group_concat(c.name),
                group_concat(iif(c.type = 'BLOB', 'unhex(substr(value ->> ' || quote(c.name) || ', 3))', 'value ->> ' || quote(c.name)))
         FROM sqlite_schema t, pragma_table_info(t.name) c WHERE ", is_copied!(), " GROUP BY t.name"
    ))
    .fetch_all(&mut target)
    .await?;
    let mut transaction = target.begin().await?;
    for (table, columns, values) in tables {
        let select = format!("SELECT row_to_json(copied)::text FROM (SELECT {columns} FROM {table}) AS copied");
        let insert = format!("INSERT INTO {table} ({columns}) SELECT {values} FROM json_each($1)");
        dump_rows(&mut source, &select, &mut transaction, &insert).await?;
    }
    transaction.commit().await?;
    Ok(target.close().await?)
}

async fn dump_rows(source: &mut PgConnection, select: &str, target: &mut SqliteConnection, insert: &str) -> Result<()> {
    let mut rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(select)).fetch(source).fuse().boxed();
    while let Some(batch) = next_batch(&mut rows).await? {
        sqlx::query(AssertSqlSafe(insert)).bind(batch).execute(&mut *target).await?;
    }
    Ok(())
}

pub struct Restored {
    pub unfinished_tasks: usize,
    /// Where the SQLite database that stood there has gone.
    pub replaced: Option<PathBuf>,
}

/// Puts a backup in the place of a SQLite database that nobody serves, or into an empty PostgreSQL one.
pub async fn restore(path: &Path, url: &str, lease: Duration) -> Result<Restored> {
    let file = (!is_postgres(url)).then(|| SqliteConnectOptions::from_str(url)).transpose()?;
    let file = file.as_ref().map(SqliteConnectOptions::get_filename);
    let _lock = file.map(RunLock::take).transpose()?;
    // All is done on a copy, so that the backup stays as it is and the target never shows half a restore.
    let folder = tempfile::tempdir_in(file.map_or_else(std::env::temp_dir, |file| folder_of(file).into()));
    let folder = folder.map_err(|error| failed(path, error))?;
    let mut draft = NamedTempFile::new_in(&folder).map_err(|error| failed(path, error))?;
    File::open(path)
        .and_then(|mut backup| std::io::copy(&mut backup, &mut draft))
        .map_err(|error| failed(path, error))?;
    check(draft.path()).await.map_err(|cause| failed(path, format!("it is not a whole backup: {cause}")))?;

    let draft_url = SqliteConnectOptions::new().filename(draft.path()).to_url_lossy();
    let store = Store::open(&format!("sqlite://{}", draft_url.path()), Purpose::MoveOut, lease).await?;
    let unfinished_tasks = store.mark_restored().await?;
    let Some(file) = file else {
        store.copy_to(&Store::open(url, Purpose::Inspect, lease).await?).await?;
        return Ok(Restored { unfinished_tasks, replaced: None });
    };
    on_db!(&store.write, |pool| sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(pool).await.map(drop))?;
    store.close().await;
    Ok(Restored { unfinished_tasks, replaced: install(draft, file).map_err(|error| failed(file, error))? })
}

async fn check(path: &Path) -> Result<(), String> {
    let checked = async {
        let mut backup = SqliteConnectOptions::new().filename(path).disable_statement_logging().connect().await?;
        sqlx::query(LAST_MIGRATION).execute(&mut backup).await?;
        let verdict: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut backup).await?;
        backup.close().await.map(|()| verdict)
    };
    match checked.await.map_err(|error: sqlx::Error| error.to_string())? {
        verdict if verdict == "ok" => Ok(()),
        flaw => Err(flaw),
    }
}

/// The old database is kept beside the new, since it may hold the only record of what happened after the backup.
fn install(draft: NamedTempFile, file: &Path) -> std::io::Result<Option<PathBuf>> {
    let with = |path: &Path, ending: &str| PathBuf::from([path.as_os_str(), ending.as_ref()].join("".as_ref()));
    let (aside, existed) = (with(file, &format!(".replaced-{}", clock::now().0)), file.exists());
    for ending in ["", "-wal", "-shm"].into_iter().filter(|ending| with(file, ending).exists()) {
        fs::rename(with(file, ending), with(&aside, ending))?;
    }
    draft.persist(file)?.sync_all()?;
    File::open(folder_of(file))?.sync_all()?;
    Ok(existed.then_some(aside))
}

impl Store {
    /// Tells every unfinished task, and passes over the ticks that may have run since the backup.
    async fn mark_restored(&self) -> Result<usize> {
        const UNFINISHED: &str =
            "SELECT tenant, id FROM tasks WHERE status IN ('queued', 'running', 'waiting') ORDER BY tenant";
        let tasks: Vec<(String, String)> = on_db!(&self.read, |pool| sqlx::query_as(UNFINISHED).fetch_all(pool).await)?;
        for of_tenant in tasks.chunk_by(|(one, _), (other, _)| one == other) {
            let task_ids: Vec<_> = of_tenant.iter().map(|(_, task_id)| task_id.clone()).collect();
            self.of(&of_tenant[0].0).send_signal(&task_ids, &Signal::Restored).await?;
        }
        let (now, skipped) =
            (clock::now(), Failure::new(ErrorCode::Restored, "the tick may have run after the backup was made"));
        while let schedules = self.next_schedules(now, SCHEDULES_AT_ONCE).await?
            && schedules.iter().any(|schedule| schedule.next_run_at <= Some(now))
        {
            for schedule in &schedules {
                let next = schedule.definition.timetable().ok().and_then(|timetable| timetable.next_after(now));
                self.note_tick(schedule, schedule.next_run_at.unwrap_or(now), Err(&skipped), next).await?;
            }
        }
        Ok(tasks.len())
    }
}
