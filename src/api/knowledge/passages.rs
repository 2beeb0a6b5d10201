//! `GET /v1/documents/{id}/passages`. The path names no base, since a citation does not.

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::documents::check_id;
use crate::{
    api::{
        ApiError, Page, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Path, Query},
            page,
        },
    },
    store::DocumentPassage,
};

const MAX_QUOTE_CHARS: usize = 2000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct PassageQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The number that the previous page ended with.
    after: Option<u32>,
    /// Text to find word for word. Without `after`, the page then begins one passage before it.
    #[param(max_length = 2000)]
    containing: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DocumentPassages {
    #[serde(flatten)]
    page: Page<DocumentPassage>,
    base: String,
    /// The document's.
    name: String,
    /// The number of the first passage that has the text of `containing`. `null` if none has, as when the document has been replaced.
    quoted: Option<i64>,
}

/// Read a document's passages
///
/// They are what a search finds and an answer cites. A key reads them whatever the document's `readers`.
#[utoipa::path(get, path = "/v1/documents/{id}/passages", tag = "knowledge", security(("key" = ["read"])),
    params(("id" = String, Path), PassageQuery), responses((status = 200, description = "A page of passages, in order", body = DocumentPassages)))]
pub async fn list_passages(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Query(PassageQuery { limit, after, containing }): Query<PassageQuery>,
) -> Result<Json<DocumentPassages>, ApiError> {
    check_id(&id)?;
    let (store, limit) = (app.runtime.store.of(&principal.tenant), page::limit(limit)?);
    let document = store.live_document(&id).await?.ok_or_else(|| ApiError::not_found("document", &id))?;
    let quoted = match containing {
        Some(quote) if quote.chars().count() > MAX_QUOTE_CHARS => {
            return Err(ApiError::invalid("containing", format!("may have {MAX_QUOTE_CHARS} characters")));
        }
        Some(quote) => store.passage_with(&document, &quote).await?,
        None => None,
    };
    let after = after.map(i64::from).or(quoted.map(|number| (number - 2).max(0))).unwrap_or(0);
    let page = Page::of(store.passages_after(&document, after, limit + 1).await?, limit);
    Ok(Json(DocumentPassages { page, base: document.base, name: document.name, quoted }))
}
