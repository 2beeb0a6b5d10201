//! What a search reads.

use std::collections::{BTreeMap, HashMap, HashSet};

use dalsegno_core::json;
use serde_json::Value;

use super::{Base, Chunks};
use crate::store::{Result, TenantStore, on_db, parse, sql};

/// A document as a node's index has it.
pub struct IndexedDocument {
    pub chunks: Chunks,
    /// How many terms its chunks have in all.
    pub terms: i64,
    pub readers: Option<Vec<String>>,
    pub metadata: BTreeMap<String, Value>,
}

#[derive(Clone, sqlx::FromRow)]
pub struct StoredPassage {
    pub chunk: i64,
    pub document_id: String,
    pub name: String,
    pub page: Option<i64>,
    pub section: String,
    pub text: String,
}

fn numbers(list: Option<String>) -> impl Iterator<Item = i64> {
    Vec::from_iter(list.unwrap_or_default().split(',').filter_map(|number| number.parse().ok())).into_iter()
}

impl TenantStore<'_> {
    /// The documents that are searched and have changed since this revision.
    pub async fn documents_since(self, base: &Base, revision: i64) -> Result<Vec<IndexedDocument>> {
        let rows: Vec<(i64, i64, i64, Option<String>, String)> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT live_first, live_count, live_terms, readers, metadata FROM knowledge_documents
                 WHERE base = $1 AND revision > $2 AND live_count > 0",
            );
            select.bind(base.number).bind(revision).fetch_all(pool).await
        })?;
        let document = |(first, count, terms, readers, metadata): (i64, i64, i64, Option<String>, String)| {
            let readers = readers.as_deref().map(parse).transpose()?;
            Ok(IndexedDocument { chunks: first..first + count, terms, readers, metadata: parse(&metadata)? })
        };
        rows.into_iter().map(document).collect()
    }

    /// The first chunk of each document that is searched. Here and below, one row is far quicker to fetch than many.
    pub async fn first_chunks(self, base: &Base) -> Result<HashSet<i64>> {
        let ids = base.chunk_ids();
        let list = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_scalar(
                "SELECT string_agg(CAST(live_first AS TEXT), ',') FROM knowledge_documents WHERE live_first >= $1 AND live_first < $2",
            );
            select.bind(ids.start).bind(ids.end).fetch_one(pool).await
        })?;
        Ok(numbers(list).collect())
    }

    pub async fn vectors(self, chunks: Chunks) -> Result<Vec<(i64, Vec<u8>)>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as("SELECT chunk, vector FROM knowledge_vectors WHERE chunk >= $1 AND chunk < $2");
            select.bind(chunks.start).bind(chunks.end).fetch_all(pool).await
        })?)
    }

    /// How many chunks have each of those terms that any has.
    pub async fn term_counts(self, base: &Base, terms: &[String]) -> Result<HashMap<String, i64>> {
        let rows: Vec<(String, i64)> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                sql!("SELECT term, chunks FROM knowledge_terms WHERE base = $1 AND term IN " strings("$2")),
            );
            select.bind(base.number).bind(json::text(&terms)).fetch_all(pool).await
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Asks the database's full-text index. A term has only letters and digits, so it needs no escaping.
    pub async fn chunks_with(self, base: &Base, term: &str) -> Result<impl Iterator<Item = i64> + use<>> {
        let list = on_db!(&self.store.read, |pool| {
            sqlx::query_scalar(CHUNKS_WITH_TERM).bind(base.number).bind(term).fetch_one(pool).await
        })?;
        let start = base.chunk_ids().start;
        Ok(numbers(list).map(move |serial| start + serial))
    }

    pub async fn chunk_terms(self, chunks: &[i64]) -> Result<Vec<(i64, String)>> {
        let rows = json::text(&Vec::from_iter(chunks.iter().map(|id| [id])));
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(sql!(
                "SELECT id, terms FROM knowledge_chunks WHERE id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM " rows("$1") ")"
            ));
            select.bind(rows).fetch_all(pool).await
        })?)
    }

    /// Each chunk comes with the first of its document. One whose document has changed since is left out.
    pub async fn passages(self, chunks: &[(i64, i64)]) -> Result<Vec<StoredPassage>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(sql!(
                "SELECT c.id AS chunk, d.id AS document_id, d.name, c.page, c.section, c.text FROM " rows("$1") "
                 CROSS JOIN knowledge_chunks c CROSS JOIN knowledge_documents d
                 WHERE c.id = CAST(value ->> 0 AS BIGINT) AND d.live_first = CAST(value ->> 1 AS BIGINT)"
            ));
            select.bind(json::text(&chunks)).fetch_all(pool).await
        })?)
    }
}
