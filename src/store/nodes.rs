//! What each node of a cluster has in its config, and whether it is still current. Only PostgreSQL has nodes.

use std::time::Duration;

use super::{Result, Store, engines::sqlite::MIGRATOR, on_db, sql};

/// How long a node with a newer config is waited for after it has gone, as it does for a moment in a rolling deploy.
const RETURN_TIME: Duration = Duration::from_secs(300);

impl Store {
    /// Whether a later release has migrated the database since this node opened it.
    pub async fn is_outdated(&self) -> Result<bool> {
        let latest: i64 = on_db!(&self.read, |pool| {
            sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(pool).await
        })?;
        Ok(!MIGRATOR.version_exists(latest))
    }

    pub async fn put_node(&self, id: &str, inventory: &str) -> Result<()> {
        on_db!(&self.heartbeat, |pool| {
            let upsert = sqlx::query(sql!(
                "INSERT INTO nodes (id, inventory, loaded_at, seen_at) VALUES ($1, $2, " now ", " now ")
                 ON CONFLICT (id) DO UPDATE SET inventory = $2, loaded_at = excluded.loaded_at, seen_at = excluded.seen_at"
            ));
            upsert.bind(id).bind(inventory).execute(pool).await?;
            let forget = sqlx::query(sql!("DELETE FROM nodes WHERE seen_at < " now " - $1"));
            forget.bind(RETURN_TIME.as_millis() as i64).execute(pool).await?;
        });
        Ok(())
    }

    /// `false` if the node has been forgotten.
    pub async fn touch_node(&self, id: &str) -> Result<bool> {
        Ok(on_db!(&self.heartbeat, |pool| {
            let update = sqlx::query(sql!("UPDATE nodes SET seen_at = " now " WHERE id = $1"));
            update.bind(id).execute(pool).await?.rows_affected() > 0
        }))
    }

    /// The inventories of the other nodes that are alive, or that may be back soon with a config newer than this node's.
    pub async fn other_inventories(&self, id: &str) -> Result<Vec<String>> {
        Ok(on_db!(&self.read, |pool| {
            let select = sqlx::query_scalar(sql!(
                "SELECT DISTINCT inventory FROM nodes WHERE id <> $1 AND (seen_at > " now " - $2
                 OR seen_at > " now " - $3 AND loaded_at > (SELECT loaded_at FROM nodes WHERE id = $1))"
            ));
            select.bind(id).bind(self.lease_ms()).bind(RETURN_TIME.as_millis() as i64).fetch_all(pool).await
        })?)
    }
}
