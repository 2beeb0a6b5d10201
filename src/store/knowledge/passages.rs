//! A document's passages in their order, for a person to read.

use serde::Serialize;
use utoipa::ToSchema;

use super::Chunks;
use crate::store::{Result, TenantStore, on_db};

/// A document as it is searched now.
pub struct LiveDocument {
    pub base: String,
    pub name: String,
    chunks: Chunks,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct DocumentPassage {
    /// Its place in the document, from 1.
    number: i64,
    /// For a PDF or slides.
    page: Option<i64>,
    /// The headings above it.
    section: String,
    text: String,
}

impl TenantStore<'_> {
    pub async fn live_document(self, id: &str) -> Result<Option<LiveDocument>> {
        let row: Option<(String, String, i64, i64)> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT b.name, d.name, live_first, live_count FROM knowledge_documents d
                 JOIN knowledge_bases b ON b.number = d.base WHERE d.id = $1 AND b.tenant = $2",
            );
            select.bind(id).bind(self.tenant).fetch_optional(pool).await
        })?;
        Ok(row.map(|(base, name, first, count)| LiveDocument { base, name, chunks: first..first + count }))
    }

    /// The number of the first passage that has this text.
    pub async fn passage_with(self, document: &LiveDocument, text: &str) -> Result<Option<i64>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_scalar(
                "SELECT id - $1 + 1 FROM knowledge_chunks WHERE id >= $1 AND id < $2 AND replace(text, $3, '') <> text
                 ORDER BY id LIMIT 1",
            );
            select.bind(document.chunks.start).bind(document.chunks.end).bind(text).fetch_optional(pool).await
        })?)
    }

    pub async fn passages_after(
        self,
        document: &LiveDocument,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DocumentPassage>> {
        Ok(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT id - $1 + 1 AS number, page, section, text FROM knowledge_chunks WHERE id >= $1 + $3 AND id < $2
                 ORDER BY id LIMIT $4",
            );
            select
                .bind(document.chunks.start)
                .bind(document.chunks.end)
                .bind(after)
                .bind(limit as i64)
                .fetch_all(pool)
                .await
        })?)
    }
}
