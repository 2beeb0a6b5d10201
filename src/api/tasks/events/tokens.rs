//! Task tokens: a browser's `EventSource` cannot send a header, and must not be given a key.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{StatusCode, request::Parts},
};
use dalsegno_core::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{self, Auth, OrUser, Read},
            extract::{Body, Path, Query},
            open_requests,
        },
        tasks,
    },
    clock,
    store::Token,
};

const DEFAULT_SECONDS: u64 = 900;
const MAX_SECONDS: u64 = 86_400;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    /// From 1 to 86400. The default is 900.
    #[schema(minimum = 1, maximum = 86400)]
    expires_in_seconds: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub struct NewToken {
    token: String,
    expires_at: Time,
    /// The path and query to give to `EventSource`.
    url: String,
}

/// Make a task token
///
/// It reads this task's events and nothing else, without tool payloads or thinking.
#[utoipa::path(post, path = "/v1/tasks/{id}/tokens", tag = "tasks", security(("key" = ["read"])),
    params(("id" = String, Path)), request_body = CreateToken,
    responses((status = 201, description = "The token", body = NewToken)))]
pub async fn create_token(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Body(request): Body<CreateToken>,
) -> Result<(StatusCode, Json<NewToken>), ApiError> {
    let seconds = request.expires_in_seconds.unwrap_or(DEFAULT_SECONDS);
    if !(1..=MAX_SECONDS).contains(&seconds) {
        return Err(ApiError::invalid("expires_in_seconds", format!("must be from 1 to {MAX_SECONDS}")));
    }
    app.runtime.store.of(&principal.tenant).head(&id).await?.ok_or_else(|| ApiError::not_found("task", &id))?;
    let (token, expires_at) = (auth::new_secret(auth::TASK_TOKEN_PREFIX)?, clock::now() + Duration::from_secs(seconds));
    let url = format!("/v1/tasks/{id}/events?token={token}");
    let grant =
        Token { tenant: principal.tenant.to_string(), task_id: id, key_id: principal.key_id.clone(), expires_at };
    app.runtime.store.add_token(&grant, &auth::hash(&token)).await?;
    Ok((StatusCode::CREATED, Json(NewToken { token, expires_at, url })))
}

/// Someone who may read the events of the task in the path: with a key, with a token for that task, or as its user.
pub struct Watcher {
    pub tenant: Arc<str>,
    /// Its own, or the one that made its token.
    pub key_id: String,
    /// Set for a browser, which is shown no tool payloads.
    pub token_expires_at: Option<Time>,
}

impl FromRequestParts<Arc<App>> for Watcher {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Credential {
            token: Option<String>,
        }
        let store = &app.runtime.store;
        let Path::<String>(task_id) = Path::from_request_parts(request, app).await?;
        let Query(Credential { token: Some(token) }) = Query::from_request_parts(request, app).await? else {
            let principal = app.authenticator.admit::<OrUser<Read>>(&app.runtime, request).await?;
            tasks::check_own(app, &principal, &task_id).await?;
            let token_expires_at = principal.user.map(|user| user.expires_at);
            return Ok(Self { tenant: principal.tenant, key_id: principal.key_id, token_expires_at });
        };
        let token =
            store.valid_token(&auth::hash(&token), clock::now()).await?.filter(|token| token.task_id == task_id);
        let token = token.ok_or_else(|| ApiError::unauthorized("the token has expired, or is not for this task"))?;
        // Apart from the key's own count, so that a browser cannot lock its backend out.
        app.authenticator.count_request(&app.runtime, &format!("tokens of {}", token.key_id))?;
        let tenant = token.tenant.into();
        open_requests::assign(request, &tenant)?;
        Ok(Self { tenant, key_id: token.key_id, token_expires_at: Some(token.expires_at) })
    }
}
