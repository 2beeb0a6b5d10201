//! A user's secrets. No route returns a value.

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    Time,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Page, Shared,
        http::{
            auth::{Auth, OrUser, Principal, Read, Run},
            extract::{Body, Path, SecretText},
        },
    },
    credentials::{MAX_SECRETS, checked_secret},
    store::Owner,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PutSecret {
    /// Up to 16384 bytes.
    #[schema(value_type = String, write_only)]
    value: SecretText,
    /// From then on a call asks for a new one, and does not send this.
    expires_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Secret)]
pub struct SecretView {
    /// `SERVER.oauth` for the tokens of a sign-in.
    name: String,
    given_at: Time,
    expires_at: Option<Time>,
}

fn owner(principal: &Principal, user: String) -> Result<Owner, ApiError> {
    check_label("user", &user, MAX_LABEL_CHARS)?;
    match principal.user_id() {
        Some(own) if own != user => Err(ApiError::not_found("user", &user)),
        _ => Ok(Owner::User(user)),
    }
}

/// List a user's secrets
#[utoipa::path(get, path = "/v1/users/{user}/secrets", tag = "users", security(("key" = ["read"]), ("user" = [])),
    params(("user" = String, Path)), responses((status = 200, description = "Their names", body = Page<SecretView>)))]
pub async fn list_secrets(
    State(app): Shared,
    principal: Auth<OrUser<Read>>,
    Path(user): Path<String>,
) -> Result<Json<Page<SecretView>>, ApiError> {
    let secrets = app.runtime.store.of(&principal.tenant).secrets_of(&owner(&principal, user)?).await?;
    let views = secrets.into_iter().map(|it| SecretView {
        name: it.name,
        given_at: Time(it.given_at),
        expires_at: it.expires_at.map(Time),
    });
    Ok(Json(Page::of(views, MAX_SECRETS)))
}

/// Give a user a secret
///
/// It replaces one of that name, and the tasks that wait for it go on.
#[utoipa::path(put, path = "/v1/users/{user}/secrets/{name}", tag = "users", security(("key" = ["run"]), ("user" = [])),
    params(("user" = String, Path), ("name" = String, Path)), request_body = PutSecret,
    responses((status = 204, description = "It is stored")))]
pub async fn put_secret(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Path((user, name)): Path<(String, String)>,
    Body(PutSecret { value, expires_at }): Body<PutSecret>,
) -> Result<StatusCode, ApiError> {
    let (owner, value) = (owner(&principal, user)?, checked_secret("value", &name, &value.0)?);
    app.runtime.put_secret(&principal.tenant, &owner, &name, &value, expires_at).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete a user's secret
#[utoipa::path(delete, path = "/v1/users/{user}/secrets/{name}", tag = "users", security(("key" = ["run"]), ("user" = [])),
    params(("user" = String, Path), ("name" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn delete_secret(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Path((user, name)): Path<(String, String)>,
) -> Result<StatusCode, ApiError> {
    let was_there = app.runtime.store.of(&principal.tenant).delete_secret(&owner(&principal, user)?, &name).await?;
    if was_there { Ok(StatusCode::NO_CONTENT) } else { Err(ApiError::not_found("secret", &name)) }
}
