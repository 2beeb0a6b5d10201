//! Moves a whole store from SQLite to PostgreSQL. Tables and columns are read from the schema, so a
//! later migration needs no change here. Memories' vectors have another form there, so they are left
//! out, and searches make them again.

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, PgConnection, SqlitePool};

use crate::store::{Pool, Result, Store, StoreError};

const BATCH_BYTES: usize = 1 << 20;

/// Of the table `t` and its column `c`, in SQLite's schema.
macro_rules! is_copied {
    () => {
        "t.type = 'table' AND t.name NOT GLOB '_sqlx*' AND t.name NOT GLOB 'sqlite_*'
         AND t.name NOT GLOB 'knowledge_index*' AND t.name NOT GLOB 'task_index*'
         AND NOT (t.name = 'memories' AND c.name IN ('embedder', 'embedding'))"
    };
}
pub(in crate::store) use is_copied;

impl Store {
    /// All or nothing, and only into an empty store. Returns the rows copied to each table.
    pub async fn copy_to(&self, target: &Self) -> Result<Vec<(String, u64)>> {
        let refuse = |cause: &str| StoreError::CopyRefused(cause.into());
        let (Pool::Sqlite(source), Pool::Postgres(target)) = (&self.read.pool, &target.write.pool) else {
            return Err(refuse("it goes from a sqlite:// database to a postgres:// one"));
        };
        let tables: Vec<(String, String, String)> = sqlx::query_as(concat!(
            "SELECT t.name, group_concat(c.name),
                    group_concat(quote(c.name) || ', ' || iif(c.type = 'BLOB', '''\\x'' || hex(' || c.name || ')', c.name))
             FROM sqlite_schema t, pragma_table_info(t.name) c WHERE ", is_copied!(), " GROUP BY t.name"
        ))
        .fetch_all(source)
        .await?;

        let mut transaction = target.begin().await?;
        sqlx::query("SET LOCAL idle_in_transaction_session_timeout = 0").execute(&mut *transaction).await?;
        let mut copied = Vec::new();
        for (table, columns, pairs) in tables {
            let first_row = sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")));
            if first_row.fetch_optional(&mut *transaction).await?.is_some() {
                return Err(refuse(&format!("the target is not empty: its table `{table}` has rows")));
            }
            let order = if table == "knowledge_terms" { "" } else { " ORDER BY rowid" };
            let select = format!("SELECT json_object({pairs}) FROM {table}{order}");
            let insert = format!(
                "INSERT INTO {table} ({columns}) SELECT {columns} FROM json_populate_recordset(NULL::{table}, $1::text::json)"
            );
            copied.push((table, copy_rows(source, &select, &mut transaction, &insert).await?));
        }
        transaction.commit().await?;
        Ok(copied)
    }
}

async fn copy_rows(source: &SqlitePool, select: &str, target: &mut PgConnection, insert: &str) -> Result<u64> {
    let mut rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(select)).fetch(source).fuse().boxed();
    let mut copied = 0;
    while let Some(batch) = next_batch(&mut rows).await? {
        copied += sqlx::query(AssertSqlSafe(insert)).bind(batch).execute(&mut *target).await?.rows_affected();
    }
    Ok(copied)
}

/// Some rows as one JSON array. `None` when there are no more.
pub(in crate::store) async fn next_batch(rows: &mut BoxStream<'_, sqlx::Result<String>>) -> Result<Option<String>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(row) = rows.try_next().await?
    {
        bytes += row.len();
        batch.push(row);
    }
    Ok((!batch.is_empty()).then(|| format!("[{}]", batch.join(","))))
}
