//! A user's long-term memories.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode, Time,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::{
    ApiError, App, Page, Shared,
    http::{
        auth::{Auth, Read, Run},
        extract::{Body, Path, Query},
        page,
    },
};
use crate::{
    memory::{Found, MemoryError},
    store::{Memory, MemoryEdit, NewMemory},
};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(create_memory, list_memories, erase_memories)).routes(routes!(
        get_memory,
        update_memory,
        erase_memory
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CreateMemory {
    user: String,
    /// One statement that stands alone, of up to 2000 characters.
    text: String,
    /// Up to 8, of up to 64 characters each.
    #[serde(default)]
    tags: Vec<String>,
    /// Set it if the text comes from outside content.
    #[serde(default)]
    untrusted: bool,
    /// A memory of this user to remove. An untrusted memory never removes a trusted one.
    replaces: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct UpdateMemory {
    text: Option<String>,
    tags: Option<Vec<String>>,
    untrusted: Option<bool>,
    /// The `updated_at` that you read. If the memory has been changed since, the answer is 409.
    if_updated_at: Option<Time>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct MemoryQuery {
    user: String,
    /// What to search for. Only its first 2000 characters count.
    query: Option<String>,
    /// Only memories with this tag.
    tag: Option<String>,
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with. Not with `query`.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct UserQuery {
    user: String,
}

#[derive(Serialize, ToSchema)]
struct MemoryPage {
    data: Vec<Memory>,
    /// If so, pass the last item's id as `after`. A search has only one page.
    has_more: bool,
    /// Why a search went by keywords alone, for all memories or for some.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ErasedMemories {
    erased: u64,
}

impl From<MemoryError> for ApiError {
    fn from(refusal: MemoryError) -> Self {
        match refusal {
            MemoryError::Invalid(field, rule) => Self::invalid(field, rule),
            MemoryError::Full(_) => Self::conflict(ErrorCode::TooManyMemories, refusal.to_string()),
            MemoryError::Changed => Self::conflict(ErrorCode::MemoryChanged, refusal.to_string()),
            MemoryError::Store(error) => error.into(),
        }
    }
}

/// Store a memory
///
/// If the user already has one with the same text, that one is returned as it is.
#[utoipa::path(post, path = "/v1/memories", tag = "memories", security(("key" = ["run"])),
    request_body = CreateMemory, responses((status = 201, description = "The memory", body = Memory)))]
async fn create_memory(
    State(app): Shared,
    principal: Auth<Run>,
    Body(CreateMemory { user, text, tags, untrusted, replaces }): Body<CreateMemory>,
) -> Result<(StatusCode, Json<Memory>), ApiError> {
    check_label("user", &user, MAX_LABEL_CHARS)?;
    let new = NewMemory { id: Uuid::now_v7().to_string(), user, text, tags, untrusted, task_id: None, replaces };
    let memory = app.runtime.settings.memories.add(&app.runtime.store, &principal.tenant, new).await?;
    Ok((StatusCode::CREATED, Json(memory)))
}

/// Search or list a user's memories
///
/// With `query` the best come first, and without it the newest.
#[utoipa::path(get, path = "/v1/memories", tag = "memories", security(("key" = ["read"])),
    params(MemoryQuery), responses((status = 200, description = "A page of memories", body = MemoryPage)))]
async fn list_memories(
    State(app): Shared,
    principal: Auth<Read>,
    Query(MemoryQuery { user, query, tag, limit, after }): Query<MemoryQuery>,
) -> Result<Json<MemoryPage>, ApiError> {
    check_label("user", &user, MAX_LABEL_CHARS)?;
    let (store, tenant, tag, limit) = (&app.runtime.store, &principal.tenant, tag.as_deref(), page::limit(limit)?);
    let Some(query) = query.filter(|query| !query.trim().is_empty()) else {
        let listed = store.of(tenant).list_memories(&user, tag, after.as_deref(), limit + 1).await?;
        let listed = listed.ok_or_else(|| ApiError::invalid("after", "is not a memory of this user"))?;
        let Page { data, has_more } = Page::of(listed, limit);
        return Ok(Json(MemoryPage { data, has_more, warning: None }));
    };
    if after.is_some() {
        return Err(ApiError::invalid("after", "a search has only one page; raise `limit` instead"));
    }
    let Found { memories, warning } =
        app.runtime.settings.memories.search_tagged(store, tenant, &user, &query, tag, limit).await?;
    Ok(Json(MemoryPage { data: memories, has_more: false, warning }))
}

/// Erase all of a user's memories
#[utoipa::path(delete, path = "/v1/memories", tag = "memories", security(("key" = ["run"])),
    params(UserQuery), responses((status = 200, description = "How many there were", body = ErasedMemories)))]
async fn erase_memories(
    State(app): Shared,
    principal: Auth<Run>,
    Query(UserQuery { user }): Query<UserQuery>,
) -> Result<Json<ErasedMemories>, ApiError> {
    check_label("user", &user, MAX_LABEL_CHARS)?;
    let erased = app.runtime.settings.memories.erase_all(&app.runtime.store, &principal.tenant, &user).await?;
    Ok(Json(ErasedMemories { erased }))
}

/// Read a memory
#[utoipa::path(get, path = "/v1/memories/{id}", tag = "memories", security(("key" = ["read"])),
    params(("id" = String, Path)), responses((status = 200, description = "The memory", body = Memory)))]
async fn get_memory(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
) -> Result<Json<Memory>, ApiError> {
    Ok(Json(find(&app, &principal.tenant, &id).await?))
}

/// Edit a memory
///
/// A field that is left out stays as it is, so new text alone never clears `untrusted`.
#[utoipa::path(patch, path = "/v1/memories/{id}", tag = "memories", security(("key" = ["run"])),
    params(("id" = String, Path)), request_body = UpdateMemory,
    responses((status = 200, description = "The memory", body = Memory)))]
async fn update_memory(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
    Body(UpdateMemory { text, tags, untrusted, if_updated_at }): Body<UpdateMemory>,
) -> Result<Json<Memory>, ApiError> {
    let edit = MemoryEdit { text, tags, untrusted, if_updated_at };
    let edited = app.runtime.settings.memories.edit(&app.runtime.store, &principal.tenant, &id, edit).await?;
    let memory = edited.ok_or_else(|| ApiError::not_found("memory", &id))?;
    let (user, text, tags, task_id) = Default::default();
    Ok(Json(if principal.may_read() { memory } else { Memory { user, text, tags, task_id, ..memory } }))
}

/// Erase a memory
#[utoipa::path(delete, path = "/v1/memories/{id}", tag = "memories", security(("key" = ["run"])),
    params(("id" = String, Path)), responses((status = 204, description = "It is gone")))]
async fn erase_memory(
    State(app): Shared,
    principal: Auth<Run>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    let memory = find(&app, &principal.tenant, &id).await?;
    app.runtime.store.of(&principal.tenant).erase_memories(&memory.user, Some(&id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn find(app: &App, tenant: &str, id: &str) -> Result<Memory, ApiError> {
    app.runtime.store.of(tenant).memory(id).await?.ok_or_else(|| ApiError::not_found("memory", id))
}
