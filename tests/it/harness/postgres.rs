//! A database of its own for each test, owned by a role that is no superuser.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// Setting this to a server's URL runs the whole suite on PostgreSQL.
pub fn server_url() -> Option<String> {
    std::env::var("DALSEGNO_TEST_POSTGRES").ok()
}

pub async fn new_database(server_url: &str) -> String {
    let name = format!("test_{}", fastrand::u64(..));
    rows(server_url, &format!("CREATE DATABASE {name}")).await;
    format!("{}/{name}", server_url.rsplit_once('/').unwrap().0)
}

pub async fn rows(url: &str, query: &str) -> Vec<String> {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let rows = sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut connection).await.unwrap();
    connection.close().await.unwrap();
    rows
}

pub async fn execute(url: &str, statements: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

/// None in a database that was never migrated.
pub async fn tenants(url: &str, query: &'static str) -> Vec<String> {
    let tables = rows(url, "SELECT tablename::text FROM pg_tables WHERE tablename = 'tasks'").await;
    if tables.is_empty() { Vec::new() } else { rows(url, query).await }
}

/// Every row of every table, as text.
pub async fn dump(url: &str) -> String {
    let tables = "SELECT 'SELECT t::text FROM ' || schemaname || '.' || tablename || ' t'
                  FROM pg_tables WHERE schemaname IN ('public', 'pgmq')";
    let mut connection = PgConnection::connect(url).await.unwrap();
    loop {
        let all = sqlx::query_scalar::<_, String>(AssertSqlSafe(rows(url, tables).await.join(" UNION ALL ")));
        match all.fetch_all(&mut connection).await {
            // The server has dropped an unused queue since the tables were listed.
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("42P01") => {}
            found => return found.unwrap().join("\n"),
        }
    }
}
