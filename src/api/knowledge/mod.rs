//! Knowledge bases, and searching one.

mod documents;
mod passages;

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode, Time, check_name,
    request::{MAX_LABEL_CHARS, check_groups, check_label},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    ApiError, App, Page, Shared,
    http::{
        auth::{Admin, Auth, Principal, Read, Run},
        extract::{Body, Path, Query, label_in, unknown_filter},
        page::PageQuery,
    },
};
use crate::{
    api::audit::Change,
    knowledge::{Filter, Found, Hit},
    store::{AuditAction, Base, DocumentCounts, Scope},
};

const MAX_BASES: usize = 1000;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const USUAL_HITS: usize = 10;
const MAX_HITS: usize = 100;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(list_bases))
        .routes(routes!(put_base, get_base, delete_base))
        .routes(routes!(search_base))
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
    let (documents, created_at) =
        (app.runtime.store.of(&principal.tenant).document_counts(&base).await?, base.created_at());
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
    Some(&description)
        .filter(|it| !it.is_empty())
        .map_or(Ok(()), |it| check_label("description", it, MAX_DESCRIPTION_CHARS))?;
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
    let (base, change) =
        (find(&app, &principal, &name).await?, Change::new(&app, &principal, AuditAction::BaseDeleted, &name));
    change.make(app.runtime.store.of(&principal.tenant).delete_base(&base)).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchQuery {
    /// Only its first 2000 characters count.
    #[param(min_length = 1)]
    query: String,
    /// From 1 to 100. The default is 10.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 100)]
    limit: Option<String>,
    /// Searches as this user. With no user and no group, only documents without `readers` are found.
    user: Option<String>,
    /// With commas between.
    groups: Option<String>,
    #[serde(flatten)]
    #[param(ignore)]
    others: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = KnowledgeHit)]
pub struct HitView {
    document_id: String,
    pub name: String,
    /// For a PDF or slides.
    pub page: Option<i64>,
    /// The headings above it.
    pub section: String,
    pub text: String,
    /// It compares only with the others of this search.
    score: f32,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = KnowledgeHits)]
pub struct Hits {
    pub data: Vec<HitView>,
    /// A search has only one page.
    has_more: bool,
    /// Why it went without vectors or without the reranker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// Search a knowledge base
///
/// As `search_knowledge` does. `metadata.NAME=VALUE` keeps the documents with that label.
#[utoipa::path(get, path = "/v1/knowledge/{base}/search", tag = "knowledge", security(("key" = ["read"])),
    params(("base" = String, Path), SearchQuery), responses((status = 200, description = "Passages, best first", body = Hits)))]
async fn search_base(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
    Query(SearchQuery { query, limit, user, groups, others }): Query<SearchQuery>,
) -> Result<Json<Hits>, ApiError> {
    let limit = limit.map_or(Some(USUAL_HITS), |it| it.parse().ok()).filter(|limit| (1..=MAX_HITS).contains(limit));
    let limit = limit.ok_or_else(|| ApiError::invalid("limit", format!("must be from 1 to {MAX_HITS}")))?;
    if query.trim().is_empty() {
        return Err(ApiError::invalid("query", "must not be empty"));
    }
    let groups: Vec<_> =
        groups.iter().flat_map(|groups| groups.split_terminator(',')).map(|it| it.trim().to_owned()).collect();
    user.iter().try_for_each(|user| check_label("user", user, MAX_LABEL_CHARS)).and(check_groups(&groups))?;
    let label = |(name, value): (String, String)| match label_in(&name) {
        Some(name) => Ok((name.to_owned(), value)),
        None => Err(unknown_filter::<SearchQuery>(&name)),
    };
    let filter = Filter::new(user.as_deref(), &groups, others.into_iter().map(label).collect::<Result<_, _>>()?);
    let (bases, store) = ([find(&app, &principal, &name).await?.name], app.runtime.store.of(&principal.tenant));
    let Found { hits, warnings } = app.runtime.settings.knowledge.search(store, &bases, &query, &filter, limit).await?;
    let view = |Hit { passage: it, score, .. }| HitView {
        document_id: it.document_id,
        name: it.name,
        page: it.page,
        section: it.section,
        text: it.text,
        score,
    };
    let warning = (!warnings.is_empty()).then(|| warnings.join("; "));
    Ok(Json(Hits { data: hits.into_iter().map(view).collect(), has_more: false, warning }))
}
