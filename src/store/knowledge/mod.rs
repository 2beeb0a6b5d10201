//! Knowledge bases.
//!
//! Every change takes its base's row first. That orders the changes, and raises the revision by which each node knows
//! that its index is behind.

mod documents;
mod ingestion;
mod passages;
mod search;
mod sweep;

use std::ops::Range;

use dalsegno_core::Time;

pub use self::{
    documents::{Added, Document, DocumentAccess, DocumentCounts, DocumentStatus, NewDocument},
    ingestion::{BaseClaim, NewChunk, QueuedDocument},
    passages::DocumentPassage,
    search::{IndexedDocument, StoredPassage},
};
use super::{Result, TenantStore, on_db, tasks::files::unattached};
use crate::clock;

/// A run of chunk ids.
pub type Chunks = Range<i64>;

#[derive(Clone, sqlx::FromRow)]
pub struct Base {
    pub number: i64,
    pub name: String,
    pub description: String,
    pub trusted: bool,
    pub created_at: i64,
    pub revision: i64,
    pub removals: i64,
    pub chunks: i64,
    pub embedder: String,
    pub embedded_through: i64,
    pub is_busy: bool,
}

impl Base {
    /// The ids that its chunks can have.
    pub fn chunk_ids(&self) -> Chunks {
        chunk_ids(self.number)
    }

    pub fn created_at(&self) -> Time {
        Time(self.created_at)
    }
}

fn chunk_ids(base: i64) -> Chunks {
    base << 32..(base + 1) << 32
}

macro_rules! base_columns {
    () => {
        "number, name, description, trusted = 1 AS trusted, created_at, revision, removals, chunks, embedder,
         embedded_through, due_at IS NOT NULL AS is_busy"
    };
}
use base_columns;

/// Runs `$body` in a transaction that holds a base's row. `None` if the base is gone, or `$claims` is no longer its.
macro_rules! in_base {
    ($store:expr, $number:expr, $claims:expr, |$transaction:ident, $revision:pat_param| $body:expr) => {
        $crate::store::on_db!(&$store.write, |pool| {
            let mut $transaction = pool.begin_with(BEGIN).await?;
            let take = sqlx::query_scalar::<_, i64>(
                "UPDATE knowledge_bases SET revision = revision + 1
                 WHERE number = $1 AND claims = coalesce($2, claims) RETURNING revision",
            );
            match take.bind($number).bind::<Option<i64>>($claims).fetch_optional(&mut *$transaction).await? {
                Some($revision) => {
                    let output = $body;
                    $transaction.commit().await?;
                    Some(output)
                }
                None => None,
            }
        })
    };
}
use in_base;

/// Has these chunks deleted, if there are any. The job is part of the transaction, so no crash can leave them behind.
macro_rules! discard {
    ($transaction:ident, $chunks:expr) => {{
        let chunks: $crate::store::Chunks = $chunks;
        if !chunks.is_empty() {
            let job = $crate::store::Job::new($crate::store::JobKind::Sweep, "", &dalsegno_core::json::text(&chunks));
            $crate::store::jobs::insert_job!(job, std::time::Duration::ZERO).execute(&mut *$transaction).await?;
        }
    }};
}
use discard;

impl TenantStore<'_> {
    pub async fn base(self, name: &str) -> Result<Option<Base>> {
        const SELECT: &str =
            concat!("SELECT ", base_columns!(), " FROM knowledge_bases WHERE tenant = $1 AND name = $2");
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_as(SELECT).bind(self.tenant).bind(name).fetch_optional(pool).await
        })?)
    }

    pub async fn bases(self, after: &str, limit: usize) -> Result<Vec<Base>> {
        const SELECT: &str = concat!(
            "SELECT ",
            base_columns!(),
            " FROM knowledge_bases WHERE tenant = $1 AND name > $2 ORDER BY name LIMIT $3"
        );
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_as(SELECT).bind(self.tenant).bind(after).bind(limit as i64).fetch_all(pool).await
        })?)
    }

    /// `None` if it would be one more than `most`.
    pub async fn put_base(self, name: &str, description: &str, trusted: bool, most: usize) -> Result<Option<Base>> {
        const UPSERT: &str = concat!(
            "INSERT INTO knowledge_bases (tenant, name, description, trusted, created_at, number, last_chunk)
             SELECT $1, $2, $3, $4, $5, $6, $7
             WHERE (SELECT count(*) FROM knowledge_bases WHERE tenant = $1 AND name <> $2) < $8
             ON CONFLICT (tenant, name) DO UPDATE SET description = $3, trusted = $4 RETURNING ",
            base_columns!()
        );
        let number = fastrand::i64(1..i32::MAX.into());
        Ok(on_db!(&self.store.write, |pool| {
            let upsert = sqlx::query_as(UPSERT).bind(self.tenant).bind(name).bind(description).bind(i64::from(trusted));
            let upsert = upsert.bind(clock::now().0).bind(number).bind(chunk_ids(number).start).bind(most as i64);
            upsert.fetch_optional(pool).await
        })?)
    }

    pub async fn delete_base(self, base: &Base) -> Result<()> {
        in_base!(self.store, base.number, None, |transaction, _| {
            for delete in [
                super::sql!("DELETE FROM files WHERE id IN (SELECT upload FROM knowledge_documents WHERE base = $1) AND " unattached),
                "DELETE FROM knowledge_sources WHERE document IN (SELECT id FROM knowledge_documents WHERE base = $1)",
                "DELETE FROM knowledge_documents WHERE base = $1",
                "DELETE FROM knowledge_bases WHERE number = $1",
            ] {
                sqlx::query(delete).bind(base.number).execute(&mut *transaction).await?;
            }
            discard!(transaction, base.chunk_ids());
        });
        self.store.erase_chunks(&[base.chunk_ids()]).await
    }
}
