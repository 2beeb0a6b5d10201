//! `POST /v1/users/{user}/tokens`.

use std::time::Duration;

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{
    Time,
    request::{MAX_LABEL_CHARS, check_groups, check_label},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{self, Auth, Run, USER_TOKEN_PREFIX},
            extract::{Body, Path},
        },
    },
    clock,
    store::{Scope, UserToken},
};

const DEFAULT_SECONDS: u64 = 3600;
const MAX_SECONDS: u64 = 30 * 86_400;
const MAX_AGENTS: usize = 64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateUserToken {
    /// The agents and workflows that the user may start.
    #[schema(min_items = 1, max_items = 64)]
    agents: Vec<String>,
    /// The user's groups, which say what documents their tasks may read.
    #[serde(default)]
    groups: Vec<String>,
    /// In seconds. The default is 3600.
    #[schema(minimum = 1, maximum = 2592000)]
    expires_in: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub struct NewUserToken {
    token: String,
    expires_at: Time,
}

/// Make a user token
///
/// With it a browser chats with these agents as this user, and reaches nothing else. Revoking the key voids it.
#[utoipa::path(post, path = "/v1/users/{user}/tokens", tag = "users", security(("key" = ["run", "read"])),
    params(("user" = String, Path)), request_body = CreateUserToken,
    responses((status = 201, description = "The token", body = NewUserToken)))]
pub async fn create_user_token(
    State(app): Shared,
    principal: Auth<Run>,
    Path(user): Path<String>,
    Body(CreateUserToken { agents, groups, expires_in }): Body<CreateUserToken>,
) -> Result<(StatusCode, Json<NewUserToken>), ApiError> {
    // The token reads what the user has said.
    principal.require(&[Scope::Read])?;
    check_label("user", &user, MAX_LABEL_CHARS)?;
    check_groups(&groups)?;
    let seconds = expires_in.unwrap_or(DEFAULT_SECONDS);
    if !(1..=MAX_SECONDS).contains(&seconds) {
        return Err(ApiError::invalid("expires_in", format!("must be from 1 to {MAX_SECONDS}")));
    }
    if !(1..=MAX_AGENTS).contains(&agents.len()) {
        return Err(ApiError::invalid("agents", format!("must have 1 to {MAX_AGENTS} names")));
    }
    for agent in &agents {
        app.runtime.find(&principal.tenant, "agent", agent).await?;
    }
    let (token, expires_at) = (auth::new_secret(USER_TOKEN_PREFIX)?, clock::now() + Duration::from_secs(seconds));
    let grant = UserToken {
        tenant: principal.tenant.to_string(),
        user,
        groups,
        agents,
        key_id: principal.key_id.clone(),
        expires_at,
    };
    app.runtime.store.add_user_token(&grant, &auth::hash(&token)).await?;
    Ok((StatusCode::CREATED, Json(NewUserToken { token, expires_at })))
}
