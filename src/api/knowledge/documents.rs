//! A knowledge base's documents.

use std::collections::BTreeMap;

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode,
    request::{MAX_LABEL_CHARS, check_label, check_metadata},
};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use utoipa::{IntoParams, ToSchema};

use super::{find, find_to_change};
use crate::{
    api::{
        ApiError, App, Page, Shared,
        audit::Change,
        http::{
            auth::{Auth, Principal, Read, Run},
            extract::{Body, MAX_ID_CHARS, Path, Query, even_if_null},
            page,
        },
        tasks::files::find_uploads,
    },
    cost::{self, memory},
    store::{Added, AuditAction, Base, Document, DocumentAccess, DocumentStatus, NewDocument},
};

pub const MAX_NAME_CHARS: usize = 512;
pub const MAX_READERS: usize = 1000;
const MAX_QUEUED: i64 = 10_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AddDocument {
    /// A document of the same name is replaced. The default is the file's name.
    name: Option<String>,
    /// Markdown, HTML or plain text. Give this or `file`.
    text: Option<String>,
    /// The id of an upload.
    file: Option<String>,
    /// Whether the upload is deleted now. Otherwise it goes with the document, or after a day.
    #[serde(default)]
    delete_file: bool,
    /// `user:NAME` and `group:NAME`, or `null` for all. If it is left out, a new document is for all, and one that is
    /// replaced keeps its readers.
    #[serde(default, deserialize_with = "even_if_null")]
    readers: Option<Option<Vec<String>>>,
    /// Labels that a search can filter by. If it is left out, a document that is replaced keeps them.
    metadata: Option<BTreeMap<String, Value>>,
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateDocument {
    /// `user:NAME` and `group:NAME`, or `null` for all.
    #[serde(default, deserialize_with = "even_if_null")]
    readers: Option<Option<Vec<String>>>,
    metadata: Option<BTreeMap<String, Value>>,
}

impl UpdateDocument {
    fn checked(self) -> Result<DocumentAccess, ApiError> {
        let Self { mut readers, metadata } = self;
        metadata.iter().try_for_each(check_metadata)?;
        if let Some(Some(readers)) = &mut readers {
            let is_reader = |reader: &String| {
                let name = reader.strip_prefix("user:").or_else(|| reader.strip_prefix("group:"));
                name.is_some_and(|name| check_label("readers", name, MAX_LABEL_CHARS).is_ok())
            };
            if readers.len() > MAX_READERS || !readers.iter().all(is_reader) {
                return Err(ApiError::invalid(
                    "readers",
                    format!("may have {MAX_READERS} entries, each `user:NAME` or `group:NAME`"),
                ));
            }
            readers.sort();
            readers.dedup();
        }
        Ok(DocumentAccess { readers, metadata })
    }
}

/// Without `read`, a write must not serve as a way to learn of a document.
async fn written(app: &App, principal: &Principal, base: &Base, id: &str) -> Result<Json<Document>, ApiError> {
    let document = app.runtime.store.of(&principal.tenant).document(base, id).await?;
    let document = document.ok_or_else(|| ApiError::not_found("document", id))?;
    Ok(Json(if principal.may_read() {
        document
    } else {
        Document { readers: None, metadata: BTreeMap::new(), ..document }
    }))
}

pub(super) fn check_id(id: &str) -> Result<(), ApiError> {
    check_label("id", id, MAX_ID_CHARS).map_err(|_| ApiError::not_found("document", id))
}

/// Add or replace a document
///
/// It is read in the background, unless its content is what the document has already.
#[utoipa::path(post, path = "/v1/knowledge/{base}/documents", tag = "knowledge", security(("key" = ["run"])),
    params(("base" = String, Path)), request_body = AddDocument,
    responses((status = 202, description = "The document, which is durable", body = Document)))]
pub async fn add_document(
    State(app): Shared,
    principal: Auth<Run>,
    Path(base_name): Path<String>,
    Body(AddDocument { name, text, file, delete_file, readers, metadata }): Body<AddDocument>,
) -> Result<(StatusCode, Json<Document>), ApiError> {
    let (base, store) = (find_to_change(&app, &principal, &base_name).await?, app.runtime.store.of(&principal.tenant));
    let access = UpdateDocument { readers, metadata }.checked()?;
    let upload = find_uploads(&app, &principal, file.as_slice()).await?.pop();
    let name =
        name.or_else(|| Some(upload.as_ref()?.name.clone())).ok_or_else(|| ApiError::invalid("name", "is missing"))?;
    check_label("name", &name, MAX_NAME_CHARS)?;
    let content = match (text, upload) {
        // The mark keeps a short text from being taken for another encoding.
        (Some(text), None) if text.starts_with('\u{feff}') => text.into_bytes(),
        (Some(text), None) => ["\u{feff}", &text].concat().into_bytes(),
        (None, Some(upload)) => {
            memory::check(upload.bytes as usize)?;
            store.file_content(&upload.id).await?.ok_or_else(|| ApiError::not_found("file", &upload.id))?
        }
        _ => return Err(ApiError::invalid("text", "give either `text` or `file`")),
    };
    let sha256 = cost::process(content.len(), || hex::encode(Sha256::digest(&content)));
    let new = NewDocument { name, content, sha256, upload: file, access };
    let add = async {
        match store.add_document(&base, &new, MAX_QUEUED).await? {
            Added::Document(id) => Ok(id),
            Added::NoBase => Err(ApiError::not_found("knowledge base", &base_name)),
            Added::QueueFull => {
                Err(ApiError::too_many(ErrorCode::QueueFull, &format!("{MAX_QUEUED} documents wait to be read"), 30))
            }
        }
    };
    let change = Change::new(&app, &principal, AuditAction::DocumentAdded, "")
        .with(serde_json::json!({ "base": base.name, "sha256": new.sha256 }));
    let id = change.make_and_amend(add, |change, id| change.entry.subject.clone_from(id)).await?;
    app.runtime.settings.knowledge.wake.notify_one();
    if let Some(upload) = new.upload.filter(|_| delete_file) {
        store.delete_upload(&upload).await?;
    }
    Ok((StatusCode::ACCEPTED, written(&app, &principal, &base, &id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct DocumentQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The name that the previous page ended with.
    after: Option<String>,
    #[param(inline)]
    status: Option<DocumentStatus>,
}

/// List a base's documents
#[utoipa::path(get, path = "/v1/knowledge/{base}/documents", tag = "knowledge", security(("key" = ["read"])),
    params(("base" = String, Path), DocumentQuery),
    responses((status = 200, description = "A page of documents, by name", body = Page<Document>)))]
pub async fn list_documents(
    State(app): Shared,
    principal: Auth<Read>,
    Path(base): Path<String>,
    Query(DocumentQuery { limit, after, status }): Query<DocumentQuery>,
) -> Result<Json<Page<Document>>, ApiError> {
    let (base, limit) = (find(&app, &principal, &base).await?, page::limit(limit)?);
    let documents =
        app.runtime.store.of(&principal.tenant).documents(&base, status, &after.unwrap_or_default(), limit + 1).await?;
    Ok(Json(Page::of(documents, limit)))
}

/// Read a document's status
#[utoipa::path(get, path = "/v1/knowledge/{base}/documents/{id}", tag = "knowledge", security(("key" = ["read"])),
    params(("base" = String, Path), ("id" = String, Path)), responses((status = 200, description = "The document", body = Document)))]
pub async fn get_document(
    State(app): Shared,
    principal: Auth<Read>,
    Path((base, id)): Path<(String, String)>,
) -> Result<Json<Document>, ApiError> {
    check_id(&id)?;
    written(&app, &principal, &find(&app, &principal, &base).await?, &id).await
}

/// Change a document's readers or labels
///
/// It holds for every search that begins afterwards.
#[utoipa::path(patch, path = "/v1/knowledge/{base}/documents/{id}", tag = "knowledge", security(("key" = ["run"])),
    params(("base" = String, Path), ("id" = String, Path)), request_body = UpdateDocument,
    responses((status = 200, description = "The document", body = Document)))]
pub async fn update_document(
    State(app): Shared,
    principal: Auth<Run>,
    Path((base, id)): Path<(String, String)>,
    Body(update): Body<UpdateDocument>,
) -> Result<Json<Document>, ApiError> {
    check_id(&id)?;
    let base = find_to_change(&app, &principal, &base).await?;
    let details = serde_json::json!({ "base": base.name, "readers": update.readers.is_some(), "metadata": update.metadata.is_some() });
    let set = async {
        app.runtime.store.of(&principal.tenant).set_access(&base, &id, &update.checked()?).await?;
        written(&app, &principal, &base, &id).await
    };
    Change::new(&app, &principal, AuditAction::DocumentChanged, &id).with(details).make(set).await
}

/// Erase a document
///
/// Tasks that were shown its passages keep them in their journals.
#[utoipa::path(delete, path = "/v1/knowledge/{base}/documents/{id}", tag = "knowledge", security(("key" = ["run"])),
    params(("base" = String, Path), ("id" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn delete_document(
    State(app): Shared,
    principal: Auth<Run>,
    Path((base, id)): Path<(String, String)>,
) -> Result<StatusCode, ApiError> {
    check_id(&id)?;
    let base = find_to_change(&app, &principal, &base).await?;
    let delete = async {
        let was_there = app.runtime.store.of(&principal.tenant).delete_document(&base, &id).await?;
        if was_there { Ok(StatusCode::NO_CONTENT) } else { Err(ApiError::not_found("document", &id)) }
    };
    Change::new(&app, &principal, AuditAction::DocumentDeleted, &id)
        .with(serde_json::json!({ "base": base.name }))
        .make(delete)
        .await
}
