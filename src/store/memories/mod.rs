//! Long-term memories, and reading them.

mod changes;
mod vectors;

use dalsegno_core::{Time, json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Result, TenantStore, on_db, parse, sql};

pub use self::{
    changes::MemoryEdit,
    vectors::{Embedding, MemoryHead, Searchable},
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Memory {
    pub id: String,
    pub user: String,
    pub text: String,
    pub tags: Vec<String>,
    /// Set if it was stored by a task that had read outside content.
    pub untrusted: bool,
    /// The task that stored it, if one did.
    pub task_id: Option<String>,
    pub created_at: Time,
    pub updated_at: Time,
}

pub struct NewMemory {
    pub id: String,
    pub user: String,
    pub text: String,
    pub tags: Vec<String>,
    pub untrusted: bool,
    pub task_id: Option<String>,
    /// A memory of the same user that this one makes out of date.
    pub replaces: Option<String>,
}

/// The columns of a [`Row`].
macro_rules! columns {
    () => {
        "id, user_id, text, tags, untrusted, task_id, created_at, updated_at"
    };
}
use columns;

type Row = (String, String, String, String, bool, Option<String>, i64, i64);

fn memory((id, user, text, tags, untrusted, task_id, created_at, updated_at): Row) -> Result<Memory> {
    let (created_at, updated_at) = (Time(created_at), Time(updated_at));
    Ok(Memory { id, user, text, tags: parse(&tags)?, untrusted, task_id, created_at, updated_at })
}

impl TenantStore<'_> {
    pub async fn memory(self, id: &str) -> Result<Option<Memory>> {
        const SELECT: &str = sql!("SELECT " columns " FROM memories WHERE tenant || '' = $1 AND id = $2");
        let row = on_db!(&self.store.read, |pool| {
            sqlx::query_as(SELECT).bind(self.tenant).bind(id).fetch_optional(pool).await
        })?;
        row.map(memory).transpose()
    }

    /// Those of these that the user still has, in the order given.
    pub async fn memories(self, user: &str, ids: &[String]) -> Result<Vec<Memory>> {
        let rows: Vec<Row> = on_db!(&self.store.read, |pool| {
            sqlx::query_as(sql!(
                "SELECT " columns " FROM memories
                 WHERE id IN " strings("$3") " AND tenant || '' = $1 AND user_id || '' = $2"
            ))
            .bind(self.tenant)
            .bind(user)
            .bind(json::text(&ids))
            .fetch_all(pool)
            .await
        })?;
        let mut memories = rows.into_iter().map(memory).collect::<Result<Vec<_>>>()?;
        memories.sort_by_cached_key(|memory| ids.iter().position(|id| *id == memory.id));
        Ok(memories)
    }

    /// Newest first. `None` if `after` is not one of the user's.
    pub async fn list_memories(
        self,
        user: &str,
        tag: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Option<Vec<Memory>>> {
        const ORDINAL: &str = "SELECT ordinal FROM memories WHERE tenant || '' = $1 AND id = $3 AND user_id || '' = $2";
        let rows: Vec<Row> = on_db!(&self.store.read, |pool| {
            let before = match after {
                Some(id) => {
                    sqlx::query_scalar(ORDINAL).bind(self.tenant).bind(user).bind(id).fetch_optional(pool).await?
                }
                None => Some(i64::MAX),
            };
            let Some(before) = before else { return Ok(None) };
            sqlx::query_as(sql!(
                "SELECT " columns " FROM memories WHERE tenant = $1 AND user_id = $2 AND ordinal < $3
                 AND ($4 IS NULL OR $4 IN " strings("tags") ") ORDER BY ordinal DESC LIMIT $5"
            ))
            .bind(self.tenant)
            .bind(user)
            .bind(before)
            .bind(tag)
            .bind(limit as i64)
            .fetch_all(pool)
            .await
        })?;
        rows.into_iter().map(memory).collect::<Result<_>>().map(Some)
    }
}
