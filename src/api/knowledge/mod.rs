//! Knowledge bases.

pub mod documents;
mod passages;
mod search;

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{ErrorCode, Time, check_name, request::check_label};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::search::Hits;
use super::{
    ApiError, App, Page, Shared,
    http::{
        auth::{Admin, Auth, Principal, Read, Run},
        extract::{Body, Path, Query},
        page::PageQuery,
    },
};
use crate::{
    api::audit::Change,
    store::{AuditAction, Base, DocumentCounts, Scope},
};

const MAX_BASES: usize = 1000;
pub const MAX_DESCRIPTION_CHARS: usize = 1000;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(list_bases))
        .routes(routes!(put_base, get_base, delete_base))
        .routes(routes!(search::search_base))
        .routes(routes!(documents::add_document, documents::list_documents))
        .routes(routes!(documents::get_document, documents::update_document, documents::delete_document))
        .routes(routes!(passages::list_passages))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = PutKnowledgeBase)]
struct PutBase {
    /// For people. The model does not see it.
    description: String,
    /// Whether its documents are free of outside text, so that reading them does not taint a task. Only `admin` may
    /// make or change such a base.
    trusted: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = KnowledgeBase)]
pub struct BaseView {
    pub name: String,
    description: String,
    trusted: bool,
    pub documents: DocumentCounts,
    /// Whether documents are being read, or vectors made.
    pub indexing: bool,
    created_at: Time,
}

async fn view(app: &App, principal: &Principal, base: Base) -> Result<BaseView, ApiError> {
    let documents = app.runtime.store.of(&principal.tenant).document_counts(&base).await?;
    let created_at = base.created_at();
    Ok(BaseView {
        name: base.name,
        description: base.description,
        trusted: base.trusted,
        documents,
        indexing: base.is_busy,
        created_at,
    })
}

async fn find(app: &App, principal: &Principal, name: &str) -> Result<Base, ApiError> {
    let missing = || ApiError::not_found("knowledge base", name);
    check_name(name).map_err(|_| missing())?;
    app.runtime.store.of(&principal.tenant).base(name).await?.ok_or_else(missing)
}

/// Whoever writes to a trusted base can steer its readers' tasks.
async fn find_to_change(app: &App, principal: &Principal, name: &str) -> Result<Base, ApiError> {
    let base = find(app, principal, name).await?;
    if base.trusted {
        principal.require(&[Scope::Admin])?;
    }
    Ok(base)
}

/// List knowledge bases
#[utoipa::path(get, path = "/v1/knowledge", tag = "knowledge", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of bases, by name", body = Page<BaseView>)))]
async fn list_bases(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<BaseView>>, ApiError> {
    let (limit, mut views) = (page.limit()?, Vec::new());
    for base in app.runtime.store.of(&principal.tenant).bases(page.after(), limit + 1).await? {
        views.push(view(&app, &principal, base).await?);
    }
    Ok(Json(Page::of(views, limit)))
}

/// Make a knowledge base, or change its settings
#[utoipa::path(put, path = "/v1/knowledge/{base}", tag = "knowledge", security(("key" = ["run"])),
    params(("base" = String, Path)), request_body = PutBase,
    responses((status = 200, description = "The base, with the documents that it had", body = BaseView)))]
async fn put_base(
    State(app): Shared,
    principal: Auth<Run>,
    Path(name): Path<String>,
    Body(PutBase { description, trusted }): Body<PutBase>,
) -> Result<Json<BaseView>, ApiError> {
    check_name(&name).map_err(|rule| ApiError::invalid("base", rule))?;
    if !description.is_empty() {
        check_label("description", &description, MAX_DESCRIPTION_CHARS)?;
    }
    let store = app.runtime.store.of(&principal.tenant);
    if trusted || store.base(&name).await?.is_some_and(|base| base.trusted) {
        principal.require(&[Scope::Admin])?;
    }
    let full = || ApiError::conflict(ErrorCode::TooManyBases, format!("a tenant may have {MAX_BASES} knowledge bases"));
    let put = async { store.put_base(&name, &description, trusted, MAX_BASES).await?.ok_or_else(full) };
    let base = Change::new(&app, &principal, AuditAction::BaseSet, &name)
        .with(serde_json::json!({ "trusted": trusted }))
        .make(put)
        .await?;
    Ok(Json(view(&app, &principal, base).await?))
}

/// Read a knowledge base
#[utoipa::path(get, path = "/v1/knowledge/{base}", tag = "knowledge", security(("key" = ["read"])),
    params(("base" = String, Path)), responses((status = 200, description = "The base", body = BaseView)))]
async fn get_base(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
) -> Result<Json<BaseView>, ApiError> {
    Ok(Json(view(&app, &principal, find(&app, &principal, &name).await?).await?))
}

/// Erase a knowledge base
#[utoipa::path(delete, path = "/v1/knowledge/{base}", tag = "knowledge", security(("key" = ["admin"])),
    params(("base" = String, Path)), responses((status = 204, description = "It is gone, with its documents")))]
async fn delete_base(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    let base = find(&app, &principal, &name).await?;
    let change = Change::new(&app, &principal, AuditAction::BaseDeleted, &name);
    change.make(app.runtime.store.of(&principal.tenant).delete_base(&base)).await?;
    Ok(StatusCode::NO_CONTENT)
}
