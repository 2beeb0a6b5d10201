//! Making, listing and revoking API keys. The operator manages every tenant's, and an admin its own tenant's.

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{ErrorCode, request::check_label};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    api::{
        ApiError, Shared,
        audit::Change,
        http::{
            auth::{self, Admin, Any, Auth, OrUser, Principal},
            extract::{Body, Path, Query},
            page::{Page, PageQuery},
        },
    },
    clock,
    store::{AuditAction, Key, Scope},
};

pub const MAX_NAME_CHARS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateKey {
    /// The default is the caller's own.
    tenant: Option<String>,
    /// A note on who holds it.
    name: Option<String>,
    /// The default is `read` and `run`.
    #[serde(default)]
    scopes: Vec<Scope>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewKey {
    /// The secret. It is not stored, and cannot be shown again.
    pub key: String,
    #[serde(flatten)]
    pub details: Key,
}

/// Make a key
///
/// From the first key on, every request needs one.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", security(("key" = ["admin"])), request_body = CreateKey,
    responses((status = 201, description = "The key", body = NewKey)))]
pub async fn create_key(
    State(app): Shared,
    principal: Auth<Admin>,
    Body(CreateKey { tenant, name, scopes }): Body<CreateKey>,
) -> Result<(StatusCode, Json<NewKey>), ApiError> {
    name.iter().try_for_each(|name| check_label("name", name, MAX_NAME_CHARS))?;
    let asked = if scopes.is_empty() { vec![Scope::Read, Scope::Run] } else { scopes };
    let details = Key {
        id: format!("key_{}", Uuid::now_v7().simple()),
        tenant: principal.may_act_for(tenant.as_deref().unwrap_or(&principal.tenant))?.to_owned(),
        name,
        scopes: [Scope::Read, Scope::Run, Scope::Approve, Scope::Admin]
            .into_iter()
            .filter(|it| asked.contains(it))
            .collect(),
        created_at: clock::now(),
        revoked_at: None,
    };
    let key = auth::new_secret("dsk")?;
    let mut change = Change::new(&app, &principal, AuditAction::KeyCreated, &details.id);
    change.tenant.clone_from(&details.tenant);
    let change = change.with(serde_json::json!({ "name": details.name, "scopes": details.scopes }));
    change.make(app.runtime.store.add_key(&details, &auth::hash(&key))).await?;
    Ok((StatusCode::CREATED, Json(NewKey { key, details })))
}

/// List keys
#[utoipa::path(get, path = "/v1/keys", tag = "keys", security(("key" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of keys, without their secrets", body = Page<Key>)))]
pub async fn list_keys(
    State(app): Shared,
    principal: Auth<Admin>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Key>>, ApiError> {
    let limit = page.limit()?;
    Ok(Json(Page::of(app.runtime.store.keys(managed(&principal), page.after(), limit + 1).await?, limit)))
}

/// Revoke a key
///
/// It is refused from the next request on, and so are the task tokens made with it.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "keys", security(("key" = ["admin"])), params(("id" = String, Path)),
    responses((status = 200, description = "The key", body = Key)))]
pub async fn revoke_key(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(id): Path<String>,
) -> Result<Json<Key>, ApiError> {
    // Someone may have passed the secret in place of the id, so it is neither repeated nor recorded.
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, "there is no key with that id");
    if !id.starts_with("key_") {
        return Err(unknown());
    }
    let revoke =
        async { app.runtime.store.revoke_key(managed(&principal), &id, clock::now()).await?.ok_or_else(unknown) };
    let change = Change::new(&app, &principal, AuditAction::KeyRevoked, &id);
    let key = change.make_and_amend(revoke, |change, key| change.tenant.clone_from(&key.tenant)).await?;
    app.revocations.announce(&key.id);
    Ok(Json(key))
}

/// Say whose key this is, and what it may do
#[utoipa::path(get, path = "/v1/me", tag = "keys", security(("key" = []), ("user" = [])),
    responses((status = 200, description = "The caller", body = Principal)))]
pub async fn get_me(principal: Auth<OrUser<Any>>) -> Json<Principal> {
    Json(Principal::clone(&principal))
}

/// `None` for every tenant.
fn managed(principal: &Principal) -> Option<&str> {
    (!principal.is_operator).then_some(&principal.tenant)
}
