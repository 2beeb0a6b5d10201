//! Where A2A callers want to hear of their tasks.

use crate::store::{Result, Store, TenantStore, journal::queue::id_rows, on_db, sql};

#[derive(sqlx::FromRow)]
pub struct PushConfig {
    pub task_id: String,
    pub id: String,
    pub webhook: String,
    pub url: String,
    pub scheme: Option<String>,
    /// Encrypted.
    pub credentials: Option<String>,
    pub key_id: Option<String>,
}

impl TenantStore<'_> {
    /// If the task has ended or waits, that is sent at once. `false` if it has `most` other configs, or is gone.
    pub async fn put_push_config(self, config: &PushConfig, most: usize) -> Result<bool> {
        let PushConfig { task_id, id, webhook, url, scheme, credentials, key_id } = config;
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            // Either the task's next commit sees this config, or this sees what that commit wrote.
            if let Some(lock) = LOCK_TASKS {
                sqlx::query(lock).bind(id_rows(std::slice::from_ref(task_id))).execute(&mut *transaction).await?;
            }
            let upsert = sqlx::query(
                "INSERT INTO push_configs (task_id, id, tenant, webhook, url, scheme, credentials, key_id)
                 SELECT $1, $2, $3, $4, $5, $6, $7, $9 FROM tasks WHERE id = $1 AND tenant || '' = $3
                 AND (SELECT count(*) FROM push_configs WHERE task_id = $1 AND id <> $2) < $8
                 ON CONFLICT (task_id, id) DO UPDATE SET webhook = $4, url = $5, scheme = $6, credentials = $7, key_id = $9",
            );
            let upsert = upsert.bind(task_id).bind(id).bind(self.tenant).bind(webhook).bind(url).bind(scheme);
            let upsert = upsert.bind(credentials).bind(most as i64).bind(key_id);
            if upsert.execute(&mut *transaction).await?.rows_affected() == 0 {
                return Ok(false);
            }
            let catch_up = sqlx::query(sql!(
                "INSERT INTO deliveries (task_id, push_id, tenant, webhook, id, seq, type, created_at, due_at)
                 SELECT $1, $2, $3, $4, $1 || '-' || seq || '-push-' || $2, seq, type, " now ", " now " FROM (
                     SELECT seq, 'task.' || status AS type FROM tasks
                     WHERE id = $1 AND status || '' IN ('completed', 'failed', 'cancelled')
                     UNION ALL SELECT max(seq), 'action.required' FROM actions WHERE task_id = $1
                 ) AS news WHERE seq IS NOT NULL ON CONFLICT DO NOTHING"
            ));
            catch_up.bind(task_id).bind(id).bind(self.tenant).bind(webhook).execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(true)
        })
    }

    pub async fn push_configs(self, task_id: &str) -> Result<Vec<PushConfig>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT task_id, id, webhook, url, scheme, credentials, key_id FROM push_configs
                 WHERE task_id = $1 AND tenant = $2 ORDER BY id",
            );
            select.bind(task_id).bind(self.tenant).fetch_all(pool).await
        })?)
    }

    /// What has not been sent to it yet goes too.
    pub async fn delete_push_config(self, task_id: &str, id: &str) -> Result<()> {
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            for delete in [
                "DELETE FROM push_configs WHERE task_id = $1 AND id = $2 AND tenant = $3",
                "DELETE FROM deliveries WHERE task_id = $1 AND push_id = $2 AND tenant || '' = $3 AND status = 'pending'",
            ] {
                sqlx::query(delete).bind(task_id).bind(id).bind(self.tenant).execute(&mut *transaction).await?;
            }
            Ok(transaction.commit().await?)
        })
    }
}

impl Store {
    /// Some of the credentials that one key has encrypted, over all tenants, each after its task and its id.
    pub async fn push_credentials_under(&self, key_id: &str, limit: usize) -> Result<Vec<(String, String, String)>> {
        const SELECT: &str = "SELECT task_id, id, credentials FROM push_configs WHERE key_id = $1 LIMIT $2";
        Ok(on_db!(&self.read, |pool| sqlx::query_as(SELECT).bind(key_id).bind(limit as i64).fetch_all(pool).await)?)
    }

    /// Does nothing if they have been replaced or deleted meanwhile.
    pub async fn replace_push_credentials(
        &self,
        (task_id, id, old): &(String, String, String),
        key_id: &str,
        new: &str,
    ) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let update = sqlx::query(
                "UPDATE push_configs SET key_id = $4, credentials = $5 WHERE task_id = $1 AND id = $2 AND credentials = $3",
            );
            update.bind(task_id).bind(id).bind(old).bind(key_id).bind(new).execute(pool).await.map(drop)
        })?)
    }
}
