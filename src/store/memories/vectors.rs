//! What a search index reads to stay current, and the vectors that it writes back.

use std::collections::HashMap;

use dalsegno_core::json;

use super::{Memory, changes::take_head};
use crate::store::{Pool, Result, TenantStore, on_db, parse, sql};

pub struct Embedding {
    /// Vectors can be compared only if this is the same.
    pub embedder: String,
    /// Of unit length, so that a dot product is a cosine.
    pub vector: Vec<f32>,
}

/// The state of one user's memories.
#[derive(Default, sqlx::FromRow)]
pub struct MemoryHead {
    pub generation: String,
    pub revision: i64,
    pub memories: i64,
    /// If so, the database compares vectors, and they never leave it.
    pub has_pgvector: bool,
}

pub struct Searchable {
    pub id: String,
    pub ordinal: i64,
    pub revision: i64,
    pub text: String,
    pub tags: Vec<String>,
    pub embedder: Option<String>,
    /// Empty if there is none, or the database compares them.
    pub vector: Vec<f32>,
}

impl TenantStore<'_> {
    /// `None` if the user has no memories.
    pub async fn memory_head(self, user: &str) -> Result<Option<MemoryHead>> {
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_as(sql!(
                "SELECT generation, revision, memories, " has_pgvector " AS has_pgvector
                 FROM memory_heads WHERE tenant = $1 AND user_id = $2"
            ))
            .bind(self.tenant)
            .bind(user)
            .fetch_optional(pool)
            .await
        })?)
    }

    /// In the order in which they changed.
    pub async fn memories_changed_since(
        self,
        user: &str,
        revision: i64,
        with_vectors: bool,
        limit: usize,
    ) -> Result<Vec<Searchable>> {
        const SELECT: &str = "SELECT id, ordinal, revision, text, tags, embedder, CASE WHEN $4 THEN embedding END
            FROM memories WHERE tenant = $1 AND user_id = $2 AND revision > $3 ORDER BY revision LIMIT $5";
        on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(SELECT).bind(self.tenant).bind(user).bind(revision).bind(with_vectors);
            let rows: Vec<(_, _, _, _, String, _, Option<_>)> = select.bind(limit as i64).fetch_all(pool).await?;
            rows.into_iter()
                .map(|(id, ordinal, revision, text, tags, embedder, vector)| {
                    let vector = vector.map(unpack).unwrap_or_default();
                    Ok(Searchable { id, ordinal, revision, text, tags: parse(&tags)?, embedder, vector })
                })
                .collect()
        })
    }

    /// Gives the ids one to a line, since thousands of rows would take several times as long to fetch.
    pub async fn memory_ids(self, user: &str) -> Result<String> {
        const SELECT: &str =
            "SELECT coalesce(string_agg(id, '\n'), '') FROM memories WHERE tenant = $1 AND user_id = $2";
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_scalar(SELECT).bind(self.tenant).bind(user).fetch_one(pool).await
        })?)
    }

    /// The cosine of each memory that `query` can be compared with, by id. It needs pgvector.
    pub async fn memory_cosines(self, user: &str, query: &Embedding) -> Result<HashMap<String, f32>> {
        let Pool::Postgres(pool) = &self.store.read.pool else { return Ok(HashMap::new()) };
        let _turn = self.store.read.turn().await?;
        let (ids, cosines): (Option<Vec<String>>, Option<Vec<f32>>) = sqlx::query_as(
            "SELECT array_agg(id), array_agg(-(embedding::vector <#> (SELECT $4::vector))::real)
             FROM memories WHERE tenant = $1 AND user_id = $2 AND embedder = $3",
        )
        .bind(self.tenant)
        .bind(user)
        .bind(&query.embedder)
        .bind(&query.vector)
        .fetch_one(pool)
        .await?;
        Ok(ids.unwrap_or_default().into_iter().zip(cosines.unwrap_or_default()).collect())
    }

    /// Skips a memory whose text has changed since it was read.
    pub async fn save_embeddings(self, user: &str, made: &[(Memory, Embedding)]) -> Result<()> {
        const UPDATE: &str = "UPDATE memories SET revision = $5, embedder = $6, embedding = $7
            WHERE tenant || '' = $1 AND id = $3 AND user_id || '' = $2 AND digest = $4";
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let (last_revision, count) = take_head!(transaction, self.tenant, user, made.len());
            if count == 0 {
                // The user was erased meanwhile, and must not get a head again.
                return Ok(());
            }
            for (back, (memory, embedding)) in (0_i64..).zip(made) {
                sqlx::query(UPDATE)
                    .bind(self.tenant)
                    .bind(user)
                    .bind(&memory.id)
                    .bind(json::fingerprint(&memory.text))
                    .bind(last_revision - back)
                    .bind(&embedding.embedder)
                    .bind(pack(&embedding.vector))
                    .execute(&mut *transaction)
                    .await?;
            }
            Ok(transaction.commit().await?)
        })
    }
}
