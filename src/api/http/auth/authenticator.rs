//! Finds out who sent a request, and counts it against their limits.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::{header::AUTHORIZATION, request::Parts};

use super::{
    Needs, Principal, TASK_TOKEN_PREFIX, TENANT_HEADER, USER_TOKEN_PREFIX, end_user::EndUser, hash, jwt::JwtVerifier,
    local, rate::RateLimiter,
};
use crate::{
    api::{ApiError, http::open_requests},
    clock,
    runtime::Runtime,
    store::{self, Store},
};

pub struct Authenticator {
    admin_key_hash: Option<String>,
    /// Once set it stays set, which saves a query.
    has_keys: AtomicBool,
    key_limiter: Option<RateLimiter>,
    user_limiter: RateLimiter,
    jwt: JwtVerifier,
}

impl Authenticator {
    pub fn new(admin_key: Option<&str>) -> Self {
        Self {
            admin_key_hash: admin_key.map(hash),
            has_keys: AtomicBool::new(admin_key.is_some()),
            key_limiter: Some(RateLimiter::default()),
            user_limiter: RateLimiter::default(),
            jwt: JwtVerifier::default(),
        }
    }

    /// For a command's own server.
    pub fn without_rate_limit(self) -> Self {
        Self { key_limiter: None, ..self }
    }

    /// Asks the store each time until it is so, since another process may make the first key.
    pub async fn needs_key(&self, store: &Store) -> store::Result<bool> {
        if !self.has_keys.load(Ordering::Relaxed) && store.has_keys().await? {
            self.has_keys.store(true, Ordering::Relaxed);
        }
        Ok(self.has_keys.load(Ordering::Relaxed))
    }

    async fn identify(&self, runtime: &Runtime, request: &Parts) -> Result<Principal, ApiError> {
        let (store, token) = (&runtime.store, bearer(request));
        let hash = token.map(hash);
        if hash.is_some() && hash == self.admin_key_hash {
            return Ok(Principal::operator("admin"));
        }
        // Even where no key is needed, so that a page behaves on its author's machine as it will elsewhere.
        if let Some(token) = token
            && let Some(user) = Box::pin(self.identify_user(runtime, token)).await?
        {
            return Ok(user);
        }
        if !self.needs_key(store).await? {
            return local::check(request).map(|()| Principal::operator("local"));
        }
        let in_query = || request.uri.query()?.split('&').find_map(|pair| pair.strip_prefix("token="));
        if token.or_else(in_query).is_some_and(|token| has_prefix(token, TASK_TOKEN_PREFIX)) {
            return Err(ApiError::unauthorized(
                "a task token is only for `GET /v1/tasks/{id}/events?token=`; this needs a key",
            ));
        }
        let hash = hash.ok_or_else(|| ApiError::unauthorized("send `Authorization: Bearer KEY`"))?;
        let key =
            store.valid_key(&hash).await?.ok_or_else(|| ApiError::unauthorized("the key is unknown or revoked"))?;
        Ok(Principal { key_name: key.name, scopes: key.scopes, ..Principal::without_scopes(&key.tenant, &key.id) })
    }

    /// `None` if the token is of neither kind that a user can have.
    async fn identify_user(&self, runtime: &Runtime, token: &str) -> Result<Option<Principal>, ApiError> {
        if has_prefix(token, USER_TOKEN_PREFIX) {
            let stored = runtime.store.valid_user_token(&hash(token), clock::now()).await?;
            let stored = stored.ok_or_else(|| ApiError::unauthorized("the token has expired, or is unknown"))?;
            let user = EndUser {
                id: stored.user,
                groups: stored.groups,
                agents: stored.agents,
                expires_at: stored.expires_at,
            };
            return Ok(Some(Principal {
                user: Some(user),
                ..Principal::without_scopes(&stored.tenant, &stored.key_id)
            }));
        }
        let config = runtime.config();
        let Some(jwt) = config.auth.jwt.as_ref().filter(|_| token.contains('.')) else { return Ok(None) };
        let user = self.jwt.verify(token, jwt, &runtime.settings.http).await?;
        Ok(Some(Principal { user: Some(user), ..Principal::without_scopes(&jwt.tenant, "jwt") }))
    }

    pub(in crate::api) fn count_request(&self, runtime: &Runtime, bucket: &String) -> Result<(), ApiError> {
        let Some(limiter) = &self.key_limiter else { return Ok(()) };
        limiter.count(bucket, runtime.config().server.requests_per_minute, "key")
    }

    pub(in crate::api) async fn admit<S: Needs>(
        &self,
        runtime: &Runtime,
        request: &Parts,
    ) -> Result<Principal, ApiError> {
        let mut principal = self.identify(runtime, request).await?;
        if let Some(tenant) = request.headers.get(TENANT_HEADER).filter(|tenant| **tenant != *principal.tenant) {
            principal.tenant = principal.may_act_for(tenant.to_str().unwrap_or_default())?.into();
        }
        tracing::Span::current().record("tenant", &*principal.tenant).record("key_id", &principal.key_id);
        open_requests::assign(request, &principal.tenant)?;
        let Some(user) = &principal.user else {
            self.count_request(runtime, &principal.key_id)?;
            return principal.require(S::SCOPES).map(|()| principal);
        };
        let bucket = format!("{}/{}", principal.tenant, user.id);
        self.user_limiter.count(&bucket, runtime.config().auth.users.requests_per_minute, "user")?;
        open_requests::assign_to_user(request, &bucket.into())?;
        if S::TAKES_USERS {
            Ok(principal)
        } else {
            Err(ApiError::forbidden(
                "an end user's token is only for that user's own tasks, threads and uploads; this route needs a key",
            ))
        }
    }
}

fn has_prefix(token: &str, prefix: &str) -> bool {
    token.split_once('_').is_some_and(|(first, _)| first == prefix)
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, key) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}
