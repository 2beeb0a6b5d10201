//! What the one worker of a base reads and writes. Each write is small, and does nothing once the worker's lease is lost.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use dalsegno_core::json;
use serde::Serialize;

use super::{Base, Chunks, base_columns, chunk_ids, discard, in_base};
use crate::{
    clock,
    store::{Result, Store, TenantStore, on_db, sql, time_until},
};

/// A node's right to do a base's work. It holds for as long as `claims` is the base's.
#[derive(sqlx::FromRow)]
pub struct BaseClaim {
    pub tenant: String,
    pub number: i64,
    pub claims: i64,
}

/// A document that waits to be read.
pub struct QueuedDocument {
    pub id: String,
    pub digest: String,
}

#[derive(Serialize)]
pub struct NewChunk {
    pub id: i64,
    pub page: Option<u32>,
    pub section: String,
    pub text: String,
    pub terms: String,
}

/// How many of these chunks have each term, as rows of JSON.
pub(super) fn term_rows<'a>(chunks: impl Iterator<Item = &'a str>) -> String {
    let mut counts = BTreeMap::<_, i64>::new();
    for terms in chunks {
        let distinct: BTreeSet<_> = terms.split_terminator(' ').collect();
        distinct.into_iter().for_each(|term| *counts.entry(term).or_default() += 1);
    }
    json::text(&Vec::from_iter(counts))
}

impl TenantStore<'_> {
    /// Has the base's chunks get their vectors from this embedder, if they lack them.
    pub async fn request_vectors(self, base: &Base, embedder: &str) -> Result<()> {
        Ok(on_db!(&self.store.write, |pool| {
            let update = sqlx::query(sql!(
                "UPDATE knowledge_bases SET due_at = coalesce(due_at, " now "), embedder = $2,
                     embedded_through = CASE WHEN embedder = $2 THEN embedded_through ELSE 0 END WHERE number = $1"
            ));
            update.bind(base.number).bind(embedder).execute(pool).await.map(drop)
        })?)
    }
}

impl Store {
    /// How long until a base has work, if one will.
    pub async fn next_ingestion(&self) -> Result<Option<Duration>> {
        let due_in: Option<i64> = on_db!(&self.read, |pool| {
            let select = sql!("SELECT min(due_at) - " now " FROM knowledge_bases WHERE due_at IS NOT NULL");
            sqlx::query_scalar(select).fetch_one(pool).await
        })?;
        Ok(due_in.map(time_until))
    }

    pub async fn claim_bases(&self, limit: usize, lease: Duration) -> Result<Vec<BaseClaim>> {
        Ok(on_db!(&self.write, |pool| {
            let claim = sqlx::query_as(sql!(
                "UPDATE knowledge_bases SET claims = claims + 1, due_at = " now " + $2 WHERE due_at + 0 <= " now "
                 AND number IN (SELECT number FROM knowledge_bases WHERE due_at <= " now " ORDER BY due_at LIMIT $1)
                 RETURNING tenant, number, claims"
            ));
            claim.bind(limit as i64).bind(lease.as_millis() as i64).fetch_all(pool).await
        })?)
    }

    /// Renews the lease or, with no time, puts the base at the back of the queue.
    pub async fn postpone_base(&self, claim: &BaseClaim, time: Duration) -> Result<()> {
        Ok(on_db!(&self.write, |pool| {
            let update = sqlx::query(sql!(
                "UPDATE knowledge_bases SET due_at = " now " + $3 WHERE number = $1 AND claims = $2 AND due_at IS NOT NULL"
            ));
            update.bind(claim.number).bind(claim.claims).bind(time.as_millis() as i64).execute(pool).await.map(drop)
        })?)
    }

    /// Ends the claim. The base stays due if a document has come meanwhile.
    pub async fn release_base(&self, claim: &BaseClaim) -> Result<()> {
        in_base!(self, claim.number, Some(claim.claims), |transaction, _| {
            let update = sqlx::query(sql!(
                "UPDATE knowledge_bases SET claims = claims + 1, due_at = (SELECT " now " FROM knowledge_documents
                     WHERE base = $1 AND stage IN ('queued', 'split') LIMIT 1) WHERE number = $1"
            ));
            update.bind(claim.number).execute(&mut *transaction).await?;
        });
        Ok(())
    }

    /// `None` once the claim is lost.
    pub async fn claimed_base(&self, claim: &BaseClaim) -> Result<Option<Base>> {
        const SELECT: &str =
            concat!("SELECT ", base_columns!(), " FROM knowledge_bases WHERE number = $1 AND claims = $2");
        Ok(on_db!(&self.read, |pool| {
            sqlx::query_as(SELECT).bind(claim.number).bind(claim.claims).fetch_optional(pool).await
        })?)
    }

    /// Counts the chunks of the documents that have been read, and wait for their vectors.
    pub async fn unpublished_chunks(&self, claim: &BaseClaim) -> Result<i64> {
        const SUM: &str = "SELECT CAST(coalesce(sum(next_count), 0) AS BIGINT) FROM knowledge_documents WHERE base = $1 AND stage = 'split'";
        Ok(on_db!(&self.read, |pool| sqlx::query_scalar(SUM).bind(claim.number).fetch_one(pool).await)?)
    }

    pub async fn next_queued_document(&self, claim: &BaseClaim) -> Result<Option<(QueuedDocument, Vec<u8>)>> {
        let row: Option<(String, String, Vec<u8>)> = on_db!(&self.read, |pool| {
            let select = sqlx::query_as(
                "SELECT id, digest, content FROM knowledge_sources JOIN (SELECT id, digest FROM knowledge_documents
                     WHERE base = $1 AND stage = 'queued' ORDER BY revision LIMIT 1) AS next ON document = id",
            );
            select.bind(claim.number).fetch_optional(pool).await
        })?;
        Ok(row.map(|(id, digest, content)| (QueuedDocument { id, digest }, content)))
    }

    /// Takes ids for the chunks of a document's next version. `None` if the document has changed since it was read.
    pub async fn reserve_chunks(
        &self,
        claim: &BaseClaim,
        document: &QueuedDocument,
        count: i64,
    ) -> Result<Option<Chunks>> {
        Ok(in_base!(self, claim.number, Some(claim.claims), |transaction, _| {
            let select = sqlx::query_as::<_, (i64, i64)>(
                "SELECT next_first, next_count FROM knowledge_documents WHERE id = $1 AND digest = $2 AND stage = 'queued'",
            );
            let Some((left, length)) =
                select.bind(&document.id).bind(&document.digest).fetch_optional(&mut *transaction).await?
            else {
                return Ok(None);
            };
            // An attempt before a crash may have stored some.
            discard!(transaction, left..left + length);
            let take = sqlx::query_scalar(
                "UPDATE knowledge_bases SET last_chunk = last_chunk + $2 WHERE number = $1 RETURNING last_chunk",
            );
            let last: i64 = take.bind(claim.number).bind(count).fetch_one(&mut *transaction).await?;
            let note = sqlx::query(
                "UPDATE knowledge_documents SET next_first = $2, next_count = $3, next_terms = 0 WHERE id = $1",
            );
            note.bind(&document.id).bind(last + 1 - count).bind(count).execute(&mut *transaction).await?;
            last + 1 - count..last + 1
        }))
    }

    /// `problems` come with the last of them. `false` if the document no longer wants them.
    pub async fn add_chunks(
        &self,
        claim: &BaseClaim,
        document: &QueuedDocument,
        chunks: &[NewChunk],
        problems: Option<&[String]>,
    ) -> Result<bool> {
        let length: usize = chunks.iter().map(|chunk| chunk.terms.split_terminator(' ').count()).sum();
        let (rows, terms) = (json::text(&chunks), term_rows(chunks.iter().map(|chunk| &*chunk.terms)));
        let write = async {
            let added = in_base!(self, claim.number, Some(claim.claims), |transaction, _| {
                let note = sqlx::query(
                    "UPDATE knowledge_documents SET next_terms = next_terms + $3, problems = coalesce($4, problems),
                         stage = CASE WHEN $4 IS NULL THEN stage ELSE 'split' END
                     WHERE id = $1 AND $2 BETWEEN next_first AND next_first + next_count - 1",
                );
                let note = note.bind(&document.id).bind(chunks.first().map(|first| first.id)).bind(length as i64);
                if note.bind(problems.as_ref().map(json::text)).execute(&mut *transaction).await?.rows_affected() == 0 {
                    return Ok(false);
                }
                let insert = sqlx::query(sql!(
                    "INSERT INTO knowledge_chunks (id, page, section, text, terms)
                     SELECT CAST(value ->> 'id' AS BIGINT), CAST(value ->> 'page' AS BIGINT), value ->> 'section',
                            value ->> 'text', value ->> 'terms' FROM " rows("$1")
                ));
                insert.bind(&rows).execute(&mut *transaction).await?;
                let count = sqlx::query(sql!(
                    "INSERT INTO knowledge_terms (base, term, chunks)
                     SELECT $1, value ->> 0, CAST(value ->> 1 AS BIGINT) FROM " rows("$2") " WHERE true
                     ON CONFLICT (base, term) DO UPDATE SET chunks = knowledge_terms.chunks + excluded.chunks"
                ));
                count.bind(claim.number).bind(&terms).execute(&mut *transaction).await?;
                let total = sqlx::query("UPDATE knowledge_bases SET chunks = chunks + $2 WHERE number = $1");
                total.bind(claim.number).bind(chunks.len() as i64).execute(&mut *transaction).await?;
                let delete = sqlx::query("DELETE FROM knowledge_sources WHERE document = $1 AND $2");
                delete.bind(&document.id).bind(problems.is_some()).execute(&mut *transaction).await?;
            });
            Ok(added.is_some())
        };
        self.in_background(write).await
    }

    pub async fn fail_document(&self, claim: &BaseClaim, document: &QueuedDocument, error: &str) -> Result<()> {
        in_base!(self, claim.number, Some(claim.claims), |transaction, _| {
            let fail = sqlx::query(
                "UPDATE knowledge_documents SET stage = 'failed', error = $3, updated_at = $4
                 WHERE id = $1 AND digest = $2 AND stage = 'queued'",
            );
            let fail =
                fail.bind(&document.id).bind(&document.digest).bind(error.replace('\0', "")).bind(clock::now().0);
            if fail.execute(&mut *transaction).await?.rows_affected() > 0 {
                sqlx::query("DELETE FROM knowledge_sources WHERE document = $1")
                    .bind(&document.id)
                    .execute(&mut *transaction)
                    .await?;
            }
        });
        Ok(())
    }

    /// The next chunks that have no vector, each as its id, its section and its text.
    pub async fn unembedded_chunks(&self, base: &Base, limit: usize) -> Result<Vec<(i64, String, String)>> {
        let ids = base.chunk_ids();
        Ok(on_db!(&self.read, |pool| {
            let select = sqlx::query_as(
                "SELECT id, section, text FROM knowledge_chunks WHERE id > $1 AND id < $2 ORDER BY id LIMIT $3",
            );
            select.bind(base.embedded_through.max(ids.start)).bind(ids.end).bind(limit as i64).fetch_all(pool).await
        })?)
    }

    /// Stores the vectors of the chunks up to `last`, unless the base has had a change of embedder since they were read.
    pub async fn add_vectors(
        &self,
        claim: &BaseClaim,
        base: &Base,
        vectors: &[(i64, Vec<u8>)],
        last: i64,
    ) -> Result<()> {
        in_base!(self, claim.number, Some(claim.claims), |transaction, _| {
            let advance = sqlx::query(
                "UPDATE knowledge_bases SET embedded_through = $4 WHERE number = $1 AND embedder = $2 AND embedded_through = $3",
            );
            let advance = advance.bind(claim.number).bind(&base.embedder).bind(base.embedded_through).bind(last);
            if advance.execute(&mut *transaction).await?.rows_affected() == 0 {
                return Ok(());
            }
            let clear = sqlx::query("DELETE FROM knowledge_vectors WHERE chunk > $1 AND chunk <= $2");
            clear
                .bind(base.embedded_through.max(chunk_ids(claim.number).start))
                .bind(last)
                .execute(&mut *transaction)
                .await?;
            for (chunk, vector) in vectors {
                let insert = sqlx::query(
                    "INSERT INTO knowledge_vectors (chunk, vector) SELECT id, $2 FROM knowledge_chunks WHERE id = $1",
                );
                insert.bind(chunk).bind(vector).execute(&mut *transaction).await?;
            }
        });
        Ok(())
    }

    /// Puts the next version of each document in the place of the last, once it has its vectors.
    ///
    /// None waits for vectors that are not to be had, or behind those of older documents.
    pub async fn publish_documents(&self, claim: &BaseClaim, has_embedder: bool) -> Result<()> {
        const WHOLE: &str = "SELECT id, live_first, live_count FROM knowledge_documents JOIN knowledge_bases ON number = base
            WHERE base = $1 AND stage = 'split' AND (NOT $2 OR next_first + next_count - 1 <= embedded_through OR EXISTS (
                SELECT 1 FROM knowledge_documents older WHERE older.live_first > embedded_through
                AND older.live_first BETWEEN $3 AND $4))";
        let ids = chunk_ids(claim.number);
        in_base!(self, claim.number, Some(claim.claims), |transaction, revision| {
            let whole = sqlx::query_as::<_, (String, i64, i64)>(WHOLE).bind(claim.number).bind(has_embedder);
            let whole = whole.bind(ids.start).bind(ids.end).fetch_all(&mut *transaction).await?;
            if whole.is_empty() {
                return Ok(());
            }
            for (id, first, count) in whole {
                let publish = sqlx::query(
                    "UPDATE knowledge_documents SET stage = 'ready', live_first = next_first, live_count = next_count,
                         live_terms = next_terms, next_first = 0, next_count = 0, revision = $2, updated_at = $3 WHERE id = $1",
                );
                publish.bind(id).bind(revision).bind(clock::now().0).execute(&mut *transaction).await?;
                if count > 0 {
                    let note = sqlx::query("UPDATE knowledge_bases SET removals = removals + 1 WHERE number = $1");
                    note.bind(claim.number).execute(&mut *transaction).await?;
                    discard!(transaction, first..first + count);
                }
            }
        });
        Ok(())
    }
}
