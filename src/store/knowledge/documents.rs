//! Adding, changing and deleting a base's documents.

use std::collections::BTreeMap;

use dalsegno_core::{Time, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Base, Chunks, discard, in_base};
use crate::{
    clock,
    store::{Result, TenantStore, on_db, parse, sql, tasks::files::unattached},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DocumentStatus {
    Queued,
    Ready,
    Failed,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Document {
    pub id: String,
    pub name: String,
    /// That of its latest content. Until that is `ready`, an earlier version is searched.
    pub status: DocumentStatus,
    /// Why it could not be read.
    pub error: Option<String>,
    /// What of it was left out, such as scanned pages.
    pub problems: Vec<String>,
    /// `user:NAME` and `group:NAME`, or `null` for all.
    pub readers: Option<Vec<String>>,
    pub metadata: BTreeMap<String, Value>,
    pub sha256: String,
    pub bytes: i64,
    /// How many are searched.
    pub passages: i64,
    pub updated_at: Time,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct DocumentCounts {
    pub queued: i64,
    pub ready: i64,
    pub failed: i64,
}

/// What is left out stays as it is.
#[derive(Default)]
pub struct DocumentAccess {
    pub readers: Option<Option<Vec<String>>>,
    pub metadata: Option<BTreeMap<String, Value>>,
}

pub struct NewDocument {
    pub name: String,
    pub content: Vec<u8>,
    pub sha256: String,
    pub upload: Option<String>,
    pub access: DocumentAccess,
}

pub enum Added {
    /// With its id. Content that the document has already is not read again.
    Document(String),
    QueueFull,
    NoBase,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: String,
    name: String,
    stage: String,
    error: Option<String>,
    problems: String,
    readers: Option<String>,
    metadata: String,
    digest: String,
    bytes: i64,
    upload: Option<String>,
    live_first: i64,
    live_count: i64,
    next_first: i64,
    next_count: i64,
    updated_at: i64,
}

impl Row {
    fn live(&self) -> Chunks {
        self.live_first..self.live_first + self.live_count
    }

    fn next(&self) -> Chunks {
        self.next_first..self.next_first + self.next_count
    }

    fn into_document(self) -> Result<Document> {
        Ok(Document {
            status: status(&self.stage),
            problems: parse(&self.problems)?,
            readers: self.readers.as_deref().map(parse).transpose()?,
            metadata: parse(&self.metadata)?,
            id: self.id,
            name: self.name,
            error: self.error,
            sha256: self.digest,
            bytes: self.bytes,
            passages: self.live_count,
            updated_at: Time(self.updated_at),
        })
    }
}

fn status(stage: &str) -> DocumentStatus {
    match stage {
        "ready" => DocumentStatus::Ready,
        "failed" => DocumentStatus::Failed,
        _ => DocumentStatus::Queued,
    }
}

impl DocumentAccess {
    /// The new readers, as their column holds them.
    fn readers(&self) -> Option<String> {
        self.readers.as_ref()?.as_ref().map(json::text)
    }
}

/// Changes a document's readers and metadata, and gives whether the document is there.
macro_rules! set_access {
    ($transaction:ident, $base:expr, $id:expr, $access:expr, $revision:expr) => {{
        let update = sqlx::query(
            "UPDATE knowledge_documents SET readers = CASE WHEN $3 THEN $4 ELSE readers END,
                 metadata = coalesce($5, metadata), revision = $6, updated_at = $7 WHERE base + 0 = $1 AND id = $2",
        );
        let update = update.bind($base.number).bind($id).bind($access.readers.is_some()).bind($access.readers());
        let update = update.bind($access.metadata.as_ref().map(json::text)).bind($revision).bind(clock::now().0);
        update.execute(&mut *$transaction).await?.rows_affected() > 0
    }};
}

/// Takes a document's searched version out of every node's index, and then out of the store.
macro_rules! withdraw {
    ($transaction:ident, $base:expr, $row:expr) => {{
        let count = sqlx::query("UPDATE knowledge_bases SET removals = removals + 1 WHERE number = $1");
        count.bind($base.number).execute(&mut *$transaction).await?;
        let empty = sqlx::query("UPDATE knowledge_documents SET live_first = 0, live_count = 0 WHERE id = $1");
        empty.bind(&$row.id).execute(&mut *$transaction).await?;
        discard!($transaction, $row.live());
    }};
}

const DELETE_UPLOAD: &str = sql!("DELETE FROM files WHERE id = $1 AND " unattached);

impl TenantStore<'_> {
    pub async fn add_document(self, base: &Base, new: &NewDocument, most_queued: i64) -> Result<Added> {
        const QUEUE: &str = "INSERT INTO knowledge_documents (id, base, name, digest, bytes, upload, metadata, stage, revision, updated_at)
            VALUES ($1, $2, $3, $4, $5, $6, '{}', 'queued', 0, 0) ON CONFLICT (id) DO UPDATE SET digest = $4, bytes = $5,
                upload = $6, stage = 'queued', error = NULL, problems = '[]', next_first = 0, next_count = 0";
        let NewDocument { name, content, sha256, upload, access } = new;
        let write = async {
            let added = in_base!(self.store, base.number, None, |transaction, revision| {
                let select = sqlx::query_as("SELECT * FROM knowledge_documents WHERE base = $1 AND name = $2");
                let old: Option<Row> = select.bind(base.number).bind(name).fetch_optional(&mut *transaction).await?;
                let id = old.as_ref().map_or_else(|| format!("doc-{}", Uuid::now_v7()), |old| old.id.clone());
                if let Some(old) = old.as_ref().filter(|old| old.upload != *upload) {
                    sqlx::query(DELETE_UPLOAD).bind(&old.upload).execute(&mut *transaction).await?;
                    let note = sqlx::query("UPDATE knowledge_documents SET upload = $2 WHERE id = $1");
                    note.bind(&id).bind(upload).execute(&mut *transaction).await?;
                }
                if old.as_ref().is_none_or(|old| old.digest != *sha256 || old.stage == "failed") {
                    let count = sqlx::query_scalar::<_, i64>(
                        "SELECT count(*) FROM knowledge_documents WHERE base = $1 AND stage = 'queued'",
                    );
                    if count.bind(base.number).fetch_one(&mut *transaction).await? >= most_queued {
                        return Ok(Added::QueueFull);
                    }
                    if let Some(old) = &old {
                        discard!(transaction, old.next());
                        // The new readers were never given the old text, and the old readers have lost it.
                        if access.readers.is_some() && access.readers() != old.readers {
                            withdraw!(transaction, base, old);
                        }
                    }
                    let queue = sqlx::query(QUEUE).bind(&id).bind(base.number).bind(name).bind(sha256);
                    queue.bind(content.len() as i64).bind(upload).execute(&mut *transaction).await?;
                    let keep = sqlx::query(
                        "INSERT INTO knowledge_sources (document, content) VALUES ($1, $2)
                         ON CONFLICT (document) DO UPDATE SET content = excluded.content",
                    );
                    keep.bind(&id).bind(content).execute(&mut *transaction).await?;
                    let wake = sqlx::query(
                        sql!("UPDATE knowledge_bases SET due_at = coalesce(due_at, " now ") WHERE number = $1"),
                    );
                    wake.bind(base.number).execute(&mut *transaction).await?;
                }
                _ = set_access!(transaction, base, &id, access, revision);
                id
            });
            Ok(added.map_or(Added::NoBase, Added::Document))
        };
        self.store.paced(content.len(), write).await
    }

    /// `false` if there is no such document.
    pub async fn set_access(self, base: &Base, id: &str, access: &DocumentAccess) -> Result<bool> {
        let found = in_base!(self.store, base.number, None, |transaction, revision| {
            set_access!(transaction, base, id, access, revision)
        });
        Ok(found == Some(true))
    }

    /// `false` if there is no such document.
    pub async fn delete_document(self, base: &Base, id: &str) -> Result<bool> {
        let deleted = in_base!(self.store, base.number, None, |transaction, _| {
            let delete = sqlx::query_as("DELETE FROM knowledge_documents WHERE base + 0 = $1 AND id = $2 RETURNING *");
            let Some(row): Option<Row> = delete.bind(base.number).bind(id).fetch_optional(&mut *transaction).await?
            else {
                return Ok(false);
            };
            sqlx::query("DELETE FROM knowledge_sources WHERE document = $1")
                .bind(id)
                .execute(&mut *transaction)
                .await?;
            sqlx::query(DELETE_UPLOAD).bind(&row.upload).execute(&mut *transaction).await?;
            withdraw!(transaction, base, row);
            discard!(transaction, row.next());
            [row.live(), row.next()]
        });
        self.store.erase_chunks(&deleted.clone().unwrap_or_default()).await?;
        Ok(deleted.is_some())
    }

    pub async fn document(self, base: &Base, id: &str) -> Result<Option<Document>> {
        let row: Option<Row> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as("SELECT * FROM knowledge_documents WHERE base + 0 = $1 AND id = $2");
            select.bind(base.number).bind(id).fetch_optional(pool).await
        })?;
        row.map(Row::into_document).transpose()
    }

    /// By name.
    pub async fn documents(
        self,
        base: &Base,
        status: Option<DocumentStatus>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Document>> {
        let rows: Vec<Row> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT * FROM knowledge_documents WHERE base = $1 AND name > $2
                 AND ($3 IS NULL OR replace(stage, 'split', 'queued') = $3) ORDER BY name LIMIT $4",
            );
            select
                .bind(base.number)
                .bind(after)
                .bind(status.as_ref().map(json::name))
                .bind(limit as i64)
                .fetch_all(pool)
                .await
        })?;
        rows.into_iter().map(Row::into_document).collect()
    }

    pub async fn document_counts(self, base: &Base) -> Result<DocumentCounts> {
        let rows: Vec<(String, i64)> = on_db!(&self.store.read, |pool| {
            let select =
                sqlx::query_as("SELECT stage, count(*) FROM knowledge_documents WHERE base = $1 GROUP BY stage");
            select.bind(base.number).fetch_all(pool).await
        })?;
        let count = |wanted| rows.iter().filter(|(stage, _)| status(stage) == wanted).map(|(_, count)| count).sum();
        let [queued, ready, failed] =
            [DocumentStatus::Queued, DocumentStatus::Ready, DocumentStatus::Failed].map(count);
        Ok(DocumentCounts { queued, ready, failed })
    }

    /// Takes this reader off every document. One that had no other is kept, and nobody may read it.
    pub async fn remove_reader(self, reader: &str) -> Result<()> {
        for base in self.bases("", i32::MAX as usize).await? {
            in_base!(self.store, base.number, None, |transaction, revision| {
                let rows = sqlx::query_as::<_, (String, String)>(sql!(
                    "SELECT id, readers FROM knowledge_documents
                     WHERE base = $1 AND readers IS NOT NULL AND $2 IN " strings("readers")
                ));
                for (id, readers) in rows.bind(base.number).bind(reader).fetch_all(&mut *transaction).await? {
                    let others = parse::<Vec<String>>(&readers)?.into_iter().filter(|other| other != reader).collect();
                    let access = DocumentAccess { readers: Some(Some(others)), metadata: None };
                    _ = set_access!(transaction, base, id, access, revision);
                }
            });
        }
        Ok(())
    }
}
