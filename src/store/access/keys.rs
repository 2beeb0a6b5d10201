//! API keys, task tokens and user tokens. Only their hashes are stored.

use dalsegno_core::{Time, json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::{Result, Store, on_db, parse, sql};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Read tasks, traces, agents and usage.
    Read,
    /// Start, steer and cancel tasks, and change memories and schedules.
    Run,
    /// Decide actions.
    Approve,
    /// All of these, and manage the tenant's agents and keys, and erase its tasks.
    Admin,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: String,
    pub tenant: String,
    pub name: Option<String>,
    pub scopes: Vec<Scope>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

/// The right to read one task's events.
pub struct Token {
    pub tenant: String,
    pub task_id: String,
    /// The key that made it. Revoking that voids the token.
    pub key_id: String,
    pub expires_at: Time,
}

/// The right to talk to some agents as one end user.
pub struct UserToken {
    pub tenant: String,
    pub user: String,
    pub groups: Vec<String>,
    pub agents: Vec<String>,
    /// The key that made it. Revoking that voids the token.
    pub key_id: String,
    pub expires_at: Time,
}

type KeyRow = (String, String, Option<String>, String, i64, Option<i64>);

fn key((id, tenant, name, scopes, created_at, revoked_at): KeyRow) -> Result<Key> {
    Ok(Key {
        id,
        tenant,
        name,
        scopes: parse(&scopes)?,
        created_at: Time(created_at),
        revoked_at: revoked_at.map(Time),
    })
}

macro_rules! key_columns {
    () => {
        "id, tenant, name, scopes, created_at, revoked_at"
    };
}

impl Store {
    pub async fn add_key(&self, key: &Key, hash: &str) -> Result<()> {
        on_db!(&self.write, |pool| {
            sqlx::query(
                "INSERT INTO keys (id, tenant, hash, name, scopes, created_at) VALUES ($1, $2, $3, $4, $5, $6)",
            )
            .bind(&key.id)
            .bind(&key.tenant)
            .bind(hash)
            .bind(&key.name)
            .bind(json::text(&key.scopes))
            .bind(key.created_at.0)
            .execute(pool)
            .await?;
        });
        Ok(())
    }

    /// Whether a key was ever made, even one that has been revoked.
    pub async fn has_keys(&self) -> Result<bool> {
        Ok(on_db!(&self.read, |pool| sqlx::query("SELECT 1 FROM keys LIMIT 1").fetch_optional(pool).await?.is_some()))
    }

    pub async fn valid_key(&self, hash: &str) -> Result<Option<Key>> {
        let row: Option<KeyRow> = on_db!(&self.read, |pool| {
            sqlx::query_as(sql!("SELECT " key_columns " FROM keys WHERE hash = $1 AND revoked_at IS NULL"))
                .bind(hash)
                .fetch_optional(pool)
                .await
        })?;
        row.map(key).transpose()
    }

    pub async fn is_revoked(&self, key_id: &str) -> Result<bool> {
        const SELECT: &str = "SELECT 1 FROM keys WHERE id = $1 AND revoked_at IS NOT NULL";
        Ok(on_db!(&self.read, |pool| sqlx::query(SELECT).bind(key_id).fetch_optional(pool).await?.is_some()))
    }

    /// Oldest first. A `tenant` of `None` means every tenant.
    pub async fn keys(&self, tenant: Option<&str>, after: &str, limit: usize) -> Result<Vec<Key>> {
        let rows: Vec<KeyRow> = on_db!(&self.read, |pool| {
            sqlx::query_as(sql!(
                "SELECT " key_columns " FROM keys WHERE tenant = coalesce($1, tenant) AND id > $2 ORDER BY id LIMIT $3"
            ))
            .bind(tenant)
            .bind(after)
            .bind(limit as i64)
            .fetch_all(pool)
            .await
        })?;
        rows.into_iter().map(key).collect()
    }

    pub async fn revoke_key(&self, tenant: Option<&str>, id: &str, at: Time) -> Result<Option<Key>> {
        let mut rows: Vec<KeyRow> = on_db!(&self.write, |pool| {
            sqlx::query_as(sql!(
                "UPDATE keys SET revoked_at = coalesce(revoked_at, $3) WHERE tenant = coalesce($1, tenant) AND id = $2
                 RETURNING " key_columns
            ))
            .bind(tenant)
            .bind(id)
            .bind(at.0)
            .fetch_all(pool)
            .await
        })?;
        rows.pop().map(key).transpose()
    }

    pub async fn add_token(&self, token: &Token, hash: &str) -> Result<()> {
        on_db!(&self.write, |pool| {
            sqlx::query("INSERT INTO tokens (hash, tenant, task_id, key_id, expires_at) VALUES ($1, $2, $3, $4, $5)")
                .bind(hash)
                .bind(&token.tenant)
                .bind(&token.task_id)
                .bind(&token.key_id)
                .bind(token.expires_at.0)
                .execute(pool)
                .await?;
        });
        Ok(())
    }

    pub async fn valid_token(&self, hash: &str, now: Time) -> Result<Option<Token>> {
        let row: Option<(String, String, String, i64)> = on_db!(&self.read, |pool| {
            sqlx::query_as(
                "SELECT tenant, task_id, key_id, expires_at FROM tokens WHERE hash = $1 AND expires_at > $2
                 AND NOT EXISTS (SELECT 1 FROM keys WHERE id = key_id AND revoked_at IS NOT NULL)",
            )
            .bind(hash)
            .bind(now.0)
            .fetch_optional(pool)
            .await
        })?;
        Ok(row.map(|(tenant, task_id, key_id, expires_at)| Token {
            tenant,
            task_id,
            key_id,
            expires_at: Time(expires_at),
        }))
    }

    pub async fn add_user_token(&self, token: &UserToken, hash: &str) -> Result<()> {
        let UserToken { tenant, user, groups, agents, key_id, expires_at } = token;
        Ok(on_db!(&self.write, |pool| {
            let insert = sqlx::query(
                "INSERT INTO user_tokens (hash, tenant, end_user, agents, key_id, expires_at, user_groups)
                 VALUES ($1, $2, $3, $4, $5, $6, $7)",
            );
            let insert = insert.bind(hash).bind(tenant).bind(user).bind(json::text(agents)).bind(key_id);
            insert.bind(expires_at.0).bind(json::text(groups)).execute(pool).await.map(drop)
        })?)
    }

    pub async fn valid_user_token(&self, hash: &str, now: Time) -> Result<Option<UserToken>> {
        let row: Option<(String, String, String, String, String, i64)> = on_db!(&self.read, |pool| {
            let select = sqlx::query_as(
                "SELECT tenant, end_user, user_groups, agents, key_id, expires_at FROM user_tokens WHERE hash = $1 AND expires_at > $2
                 AND NOT EXISTS (SELECT 1 FROM keys WHERE id = key_id AND revoked_at IS NOT NULL)",
            );
            select.bind(hash).bind(now.0).fetch_optional(pool).await
        })?;
        let Some((tenant, user, groups, agents, key_id, expires_at)) = row else { return Ok(None) };
        Ok(Some(UserToken {
            tenant,
            user,
            groups: parse(&groups)?,
            agents: parse(&agents)?,
            key_id,
            expires_at: Time(expires_at),
        }))
    }

    pub async fn delete_expired_tokens(&self, now: Time) -> Result<()> {
        on_db!(&self.write, |pool| {
            sqlx::query("DELETE FROM tokens WHERE expires_at <= $1").bind(now.0).execute(pool).await?;
            sqlx::query("DELETE FROM user_tokens WHERE expires_at <= $1").bind(now.0).execute(pool).await?;
        });
        Ok(())
    }
}
