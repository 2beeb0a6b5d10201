//! The searches that led to a successful call, from which the ranking of tools learns. Each goes with its task.

use super::{Result, TenantStore, on_db, sql};

const KEPT_PER_TOOL: i64 = 10;

impl TenantStore<'_> {
    pub async fn add_tool_search(self, tool: &str, query: &str, task_id: &str) -> Result<()> {
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let insert = sqlx::query(sql!(
                "INSERT INTO tool_searches (tenant, tool, query, task_id, created_at) VALUES ($1, $2, $3, $4, " now ")
                 ON CONFLICT (tenant, tool, query) DO UPDATE SET task_id = $4, created_at = excluded.created_at"
            ));
            insert
                .bind(self.tenant)
                .bind(tool)
                .bind(query.replace('\0', ""))
                .bind(task_id)
                .execute(&mut *transaction)
                .await?;
            let prune = sqlx::query(
                "DELETE FROM tool_searches WHERE tenant = $1 AND tool = $2 AND query NOT IN (
                     SELECT query FROM tool_searches WHERE tenant = $1 AND tool = $2 ORDER BY created_at DESC LIMIT $3)",
            );
            prune.bind(self.tenant).bind(tool).bind(KEPT_PER_TOOL).execute(&mut *transaction).await?;
            Ok(transaction.commit().await?)
        })
    }

    /// Each tool's name with one query.
    pub async fn tool_searches(self) -> Result<Vec<(String, String)>> {
        const SELECT: &str = "SELECT tool, query FROM tool_searches WHERE tenant = $1";
        Ok(on_db!(&self.store.read, |pool| sqlx::query_as(SELECT).bind(self.tenant).fetch_all(pool).await)?)
    }
}
