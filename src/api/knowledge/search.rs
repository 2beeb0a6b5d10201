//! `GET /v1/knowledge/{base}/search`.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use dalsegno_core::request::{MAX_LABEL_CHARS, check_groups, check_label};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::find;
use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Path, Query, label_filters},
        },
    },
    knowledge::{Filter, Found, Hit},
};

const DEFAULT_HITS: usize = 10;
const MAX_HITS: usize = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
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
pub async fn search_base(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
    Query(SearchQuery { query, limit, user, groups, others }): Query<SearchQuery>,
) -> Result<Json<Hits>, ApiError> {
    let limit = limit.map_or(Some(DEFAULT_HITS), |it| it.parse().ok()).filter(|limit| (1..=MAX_HITS).contains(limit));
    let limit = limit.ok_or_else(|| ApiError::invalid("limit", format!("must be from 1 to {MAX_HITS}")))?;
    if query.trim().is_empty() {
        return Err(ApiError::invalid("query", "must not be empty"));
    }
    let groups: Vec<_> =
        groups.iter().flat_map(|groups| groups.split_terminator(',')).map(|it| it.trim().to_owned()).collect();
    user.iter().try_for_each(|user| check_label("user", user, MAX_LABEL_CHARS)).and(check_groups(&groups))?;
    let labels = label_filters::<SearchQuery>(others).collect::<Result<_, _>>()?;
    let filter = Filter::new(user.as_deref(), &groups, labels);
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
