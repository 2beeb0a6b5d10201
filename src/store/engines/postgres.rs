//! What only PostgreSQL needs: its settings, its SQL fragments, and notifications between nodes.

use std::{error::Error, str::FromStr, time::Duration};

use sqlx::{
    ConnectOptions, Connection, PgPool,
    migrate::Migrator,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};

use super::{Opened, REPORT_PATIENCE, REPORTERS};
use crate::store::{Connections, Pool, Result, Store, StoreError};

static MIGRATOR: Migrator = sqlx::migrate!("migrations/postgres");
const READERS: u32 = 5;
const WRITERS: u32 = 4;
const USES_OF_A_PLAN: u32 = 100;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// The first whose `set_vt` takes a time.
const OLDEST_PGMQ: (u32, u32) = (1, 10);
const CHANNEL: &str = "dalsegno";

pub(in crate::store) mod dialect {
    pub type Engine = sqlx::Postgres;

    pub const BEGIN: &str = "BEGIN";

    /// Makes transactions that give the same `$1` take turns.
    pub const LOCK_NAME: &str = "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))";

    pub const LOCK_TASKS: Option<&str> = Some(crate::store::sql!(
        "SELECT 1 FROM tasks WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") ORDER BY id FOR UPDATE"
    ));

    /// Up to `$2` due tasks of the queue `$1`. Claiming one hides its message for the whole lease.
    pub const DELIVER: &str = "SELECT message ->> 'task' FROM pgmq.read(queue_of($1), 1, $2::integer)";

    pub const TASKS_WITH_TERMS: [&str; 2] =
        ["SELECT task_id FROM task_texts WHERE string_to_array(terms, ' ') @> string_to_array(", ", ' ')"];

    pub const CHUNKS_WITH_TERM: &str = "SELECT string_agg((id - ($1 << 32))::text, ',') FROM knowledge_chunks
        WHERE chunk_lexemes(id, terms) @@ ($1 || 'x' || $2)::tsquery";

    macro_rules! postgres_rows {
        ($parameter:literal) => {
            concat!("json_array_elements(", $parameter, "::text::json)")
        };
    }

    /// jsonb has no NUL, so another character stands in.
    macro_rules! postgres_parsed {
        ($column:literal) => {
            concat!("replace(", $column, r", '\u0000', '\ufffd')::jsonb")
        };
    }

    macro_rules! postgres_strings {
        ($array:literal) => {
            concat!("(SELECT json_array_elements_text(", $array, "::text::json))")
        };
    }

    /// Installed, and in a schema that this role searches.
    macro_rules! postgres_has_pgvector {
        () => {
            "to_regproc('vector_negative_inner_product') IS NOT NULL"
        };
    }

    pub fn pack(vector: &[f32]) -> &[f32] {
        vector
    }

    pub fn unpack(column: Vec<f32>) -> Vec<f32> {
        column
    }

    macro_rules! postgres_now {
        () => {
            "(extract(epoch FROM statement_timestamp()) * 1000)::bigint"
        };
    }

    macro_rules! postgres_uptime {
        () => {
            "extract(epoch FROM statement_timestamp() - pg_postmaster_start_time()) * 1000"
        };
    }

    macro_rules! postgres_skip_locked {
        () => {
            "FOR UPDATE OF tasks SKIP LOCKED"
        };
    }

    pub(crate) use {
        postgres_has_pgvector as has_pgvector, postgres_now as now, postgres_parsed as parsed, postgres_rows as rows,
        postgres_skip_locked as skip_locked, postgres_strings as strings, postgres_uptime as uptime,
    };
}

pub(in crate::store) async fn open(url: &str, lease: Duration) -> Result<Opened> {
    // The URL may hold a password, so no error repeats it.
    let options = PgConnectOptions::from_str(url)
        .map_err(|error| StoreError::Unopenable { place: "the PostgreSQL URL".into(), cause: error.to_string() })?
        .application_name("dalsegno")
        .disable_statement_logging();
    let (host, port, database) = (options.get_host(), options.get_port(), options.get_database().unwrap_or_default());
    let unopenable = |cause| StoreError::Unopenable { place: format!("PostgreSQL at {host}:{port}/{database}"), cause };

    // A pool would hide a refusal behind its time-out.
    let connected = tokio::time::timeout(ACQUIRE_TIMEOUT, options.connect()).await;
    let first = connected.map_err(|_| unopenable("it did not answer".into()))?;
    first.map_err(|error| unopenable(error.to_string()))?.close().await?;

    let setup = PgPoolOptions::new().max_connections(1).connect_lazy_with(options.clone());
    let migrated = migrate(&setup).await;
    setup.close().await;
    migrated.map_err(|error| unopenable(why_not_migrated(&*error)))?;

    let pool = |count| Pool::Postgres(pool(count, lease).connect_lazy_with(options.clone()));
    Ok(Opened {
        // One more listens for notifications.
        read: Connections::new(pool(READERS + 1), READERS, ACQUIRE_TIMEOUT),
        reports: Connections::new(pool(REPORTERS), REPORTERS, REPORT_PATIENCE),
        write: Connections::new(pool(WRITERS), WRITERS, ACQUIRE_TIMEOUT),
        heartbeat: Connections::new(pool(1), 1, ACQUIRE_TIMEOUT),
    })
}

/// Each step takes an advisory lock, so nodes may start together.
async fn migrate(pool: &PgPool) -> Result<(), Box<dyn Error>> {
    let extension = sqlx::query_scalar::<_, String>("SELECT extversion FROM pg_extension WHERE extname = 'pgmq'");
    match extension.fetch_optional(pool).await? {
        None => pgmq::install::install_sql_from_embedded(pool).await?,
        Some(version) if is_usable_pgmq(&version) => {}
        Some(version) => {
            let (major, minor) = OLDEST_PGMQ;
            let advice = "run `ALTER EXTENSION pgmq UPDATE`, or use a database without the extension";
            return Err(
                format!("it has pgmq {version}, and {major}.{minor} or a later {major}.x is needed; {advice}").into()
            );
        }
    }
    Ok(MIGRATOR.run(pool).await?)
}

fn is_usable_pgmq(version: &str) -> bool {
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    matches!(numbers[..], [major, minor, ..] if major == OLDEST_PGMQ.0 && minor >= OLDEST_PGMQ.1)
}

fn why_not_migrated(error: &(dyn Error + 'static)) -> String {
    const INSUFFICIENT_PRIVILEGE: &str = "42501";
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<sqlx::Error>()?.as_database_error()) {
        Some(refusal) if refusal.code().as_deref() == Some(INSUFFICIENT_PRIVILEGE) => {
            format!("{}; the role must own the database", refusal.message())
        }
        Some(refusal) => refusal.message().to_owned(),
        None => error.downcast_ref().map_or_else(|| error.to_string(), super::describe_migration_error),
    }
}

fn pool(connections: u32, lease: Duration) -> PgPoolOptions {
    let options = PgPoolOptions::new().max_connections(connections).acquire_timeout(ACQUIRE_TIMEOUT);
    options.after_release(|connection, _| Box::pin(refresh_plans(connection))).after_connect(
        move |connection, _| {
            Box::pin(async move {
                // A node that freezes in a transaction must not keep its rows locked past its lease.
                // Every query has an index, and a plan made while a table was small would go on scanning it.
                // A write may start only once its intent is on disk, whatever the server's default is.
                let settings = format!(
                    "SET idle_in_transaction_session_timeout = {}; SET enable_seqscan = off; SET jit = off;
                     SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
                    (lease / 2).as_millis()
                );
                sqlx::raw_sql(sqlx::AssertSqlSafe(settings)).execute(connection).await.map(drop)
            })
        },
    )
}

/// A plan that was made while a table was small reads all of it, and PostgreSQL would keep that plan until it next
/// analyses the table, a minute and perhaps 200,000 tasks later.
async fn refresh_plans(connection: &mut sqlx::PgConnection) -> sqlx::Result<bool> {
    if fastrand::u32(..USES_OF_A_PLAN) == 0 {
        sqlx::raw_sql("DISCARD PLANS").execute(connection).await?;
    }
    Ok(true)
}

/// Messages from every node, this one included. Some are lost, so they only ever save a wait.
pub struct Notifications(PgListener);

impl Notifications {
    /// NOTIFY refuses a payload of 8000 bytes.
    pub const MAX_BYTES: usize = 7900;

    pub async fn next(&mut self) -> Result<String> {
        Ok(self.0.recv().await?.payload().to_owned())
    }
}

impl Store {
    /// `None` where there are no other nodes.
    pub async fn notifications(&self) -> Result<Option<Notifications>> {
        let Pool::Postgres(pool) = &self.read.pool else { return Ok(None) };
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(CHANNEL).await?;
        Ok(Some(Notifications(listener)))
    }

    pub async fn drop_unused_queues(&self) -> Result<()> {
        if let Pool::Postgres(pool) = &self.write.pool {
            sqlx::query("SELECT drop_unused_queues()").execute(pool).await?;
        }
        Ok(())
    }

    /// Never part of a journal transaction, since NOTIFY holds a server-wide lock until its commit.
    pub async fn send_notifications(&self, payloads: &[String]) -> Result<()> {
        if let Pool::Postgres(pool) = &self.read.pool {
            let notify = sqlx::query("SELECT pg_notify($1, payload) FROM unnest($2) AS payload");
            notify.bind(CHANNEL).bind(payloads).execute(pool).await?;
        }
        Ok(())
    }
}
