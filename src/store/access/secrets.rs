//! The encrypted credentials of users, tasks and tenants. Nothing here can read one.

use std::time::Duration;

use dalsegno_core::Time;

use crate::store::{Result, Store, TenantStore, on_db, sql};

/// Whose a secret is.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Tenant,
    User(String),
    /// It serves the task's descendants too.
    Task(String),
}

impl Owner {
    /// The `owner` column.
    pub fn column(&self) -> String {
        match self {
            Self::Tenant => String::new(),
            Self::User(user) => format!("user:{user}"),
            Self::Task(task_id) => format!("task:{task_id}"),
        }
    }
}

#[derive(Clone, sqlx::FromRow)]
pub struct StoredSecret {
    pub tenant: String,
    pub owner: String,
    pub name: String,
    /// New with each value.
    pub version: String,
    pub key_id: String,
    pub sealed: String,
    pub given_at: i64,
    pub expires_at: Option<i64>,
}

impl StoredSecret {
    pub(in crate::store) fn task_id(&self) -> Option<&str> {
        self.owner.strip_prefix("task:")
    }
}

macro_rules! secret_columns {
    () => {
        "tenant, owner, name, version, key_id, sealed, given_at, expires_at"
    };
}

impl TenantStore<'_> {
    /// `false` if its owner has `most` others.
    pub async fn put_secret(self, secret: &StoredSecret, most: usize) -> Result<bool> {
        let StoredSecret { owner, name, version, key_id, sealed, given_at, expires_at, .. } = secret;
        Ok(on_db!(&self.store.write, |pool| {
            let upsert = sqlx::query(sql!(
                "INSERT INTO secrets (" secret_columns ", task_id) SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9
                 WHERE (SELECT count(*) FROM secrets WHERE tenant = $1 AND owner = $2 AND name <> $3) < $10
                 ON CONFLICT (tenant, owner, name) DO UPDATE
                 SET version = $4, key_id = $5, sealed = $6, given_at = $7, expires_at = $8, locked_until = 0"
            ));
            let upsert = upsert.bind(self.tenant).bind(owner).bind(name).bind(version).bind(key_id).bind(sealed);
            let upsert = upsert.bind(given_at).bind(expires_at).bind(secret.task_id()).bind(most as i64);
            upsert.execute(pool).await?.rows_affected() > 0
        }))
    }

    /// By name.
    pub async fn secrets_of(self, owner: &Owner) -> Result<Vec<StoredSecret>> {
        const SELECT: &str =
            sql!("SELECT " secret_columns " FROM secrets WHERE tenant = $1 AND owner = $2 ORDER BY name");
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_as(SELECT).bind(self.tenant).bind(owner.column()).fetch_all(pool).await
        })?)
    }

    /// Those of this name that belong to the task, its ancestors or its user, the newest first.
    ///
    /// With `only_newer`, the user's must have been given since the first ancestor began.
    pub async fn secrets_for(
        self,
        task_id: &str,
        user: Option<&str>,
        name: &str,
        only_newer: bool,
    ) -> Result<Vec<StoredSecret>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(sql!(
                "WITH RECURSIVE lineage (member, parent, began) AS (
                     SELECT id, parent_id, created_at FROM tasks WHERE id = $2
                     UNION ALL SELECT id, parent_id, created_at FROM lineage JOIN tasks ON id = parent)
                 SELECT " secret_columns " FROM secrets
                 WHERE tenant = $1 AND owner IN (SELECT 'task:' || member FROM lineage UNION ALL SELECT $3) AND name = $4
                   AND (NOT $5 OR given_at >= (SELECT min(began) FROM lineage))
                 ORDER BY given_at DESC, version DESC"
            ));
            let user = user.map(|user| Owner::User(user.into()).column());
            select.bind(self.tenant).bind(task_id).bind(user).bind(name).bind(only_newer).fetch_all(pool).await
        })?)
    }

    /// `false` if there was none.
    pub async fn delete_secret(self, owner: &Owner, name: &str) -> Result<bool> {
        let deleted = on_db!(&self.store.write, |pool| {
            let delete = sqlx::query("DELETE FROM secrets WHERE tenant = $1 AND owner = $2 AND name = $3");
            delete.bind(self.tenant).bind(owner.column()).bind(name).execute(pool).await?.rows_affected()
        });
        Ok(deleted > 0)
    }
}

impl Store {
    /// Takes the right to replace this version, and gives it up with a `time` of zero. `false` if it has been
    /// replaced, or another holds that right.
    pub async fn lock_secret(&self, secret: &StoredSecret, time: Duration) -> Result<bool> {
        Ok(on_db!(&self.write, |pool| {
            let update = sqlx::query(sql!(
                "UPDATE secrets SET locked_until = " now " + $5
                 WHERE tenant = $1 AND owner = $2 AND name = $3 AND version = $4 AND ($5 = 0 OR locked_until <= " now ")"
            ));
            let update = update.bind(&secret.tenant).bind(&secret.owner).bind(&secret.name).bind(&secret.version);
            update.bind(time.as_millis() as i64).execute(pool).await?.rows_affected() > 0
        }))
    }

    /// Does nothing if `old` has been replaced or deleted meanwhile.
    pub async fn replace_secret(&self, old: &StoredSecret, new: &StoredSecret) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let update = sqlx::query(
                "UPDATE secrets SET version = $5, key_id = $6, sealed = $7,
                        locked_until = CASE WHEN version = $5 THEN locked_until ELSE 0 END
                 WHERE tenant = $1 AND owner = $2 AND name = $3 AND version = $4",
            );
            let update = update.bind(&old.tenant).bind(&old.owner).bind(&old.name).bind(&old.version);
            update.bind(&new.version).bind(&new.key_id).bind(&new.sealed).execute(pool).await.map(drop)
        })?)
    }

    /// Some of those that one key has encrypted, over all tenants.
    pub async fn secrets_under(&self, key_id: &str, limit: usize) -> Result<Vec<StoredSecret>> {
        const SELECT: &str = sql!("SELECT " secret_columns " FROM secrets WHERE key_id = $1 LIMIT $2");
        Ok(on_db!(&self.read, |pool| sqlx::query_as(SELECT).bind(key_id).bind(limit as i64).fetch_all(pool).await)?)
    }

    pub async fn delete_secrets_of_tasks_ended_before(&self, time: Time) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let delete = sqlx::query(
                "DELETE FROM secrets WHERE task_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = task_id
                 AND (updated_at >= $1 OR status || '' IN ('queued', 'running', 'waiting')))",
            );
            delete.bind(time.0).execute(pool).await.map(drop)
        })?)
    }
}
