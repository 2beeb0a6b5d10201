//! Who is asking, and whether they may.
//!
//! A handler learns its tenant only from [`Auth`], which names the scope that the route needs.

use std::{
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    extract::FromRequestParts,
    http::{header::AUTHORIZATION, request::Parts},
};
use dalsegno_core::json;
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{
    end_user::{EndUser, public_task},
    jwt::JwtVerifier,
    local, open_requests,
    rate::RateLimiter,
};
use crate::{
    api::{ApiError, App},
    clock,
    config::DEFAULT_TENANT,
    runtime::Runtime,
    store::{self, Scope, Store, Task},
};

/// The header with which the operator acts for any tenant.
pub const TENANT_HEADER: &str = "dalsegno-tenant";

pub(in crate::api) const USER_TOKEN_PREFIX: &str = "dsu";
pub(in crate::api) const TASK_TOKEN_PREFIX: &str = "dst";

/// A new credential with 256 random bits.
pub fn new_secret(prefix: &str) -> Result<String, getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(format!("{prefix}_{}", hex::encode(bytes)))
}

/// Secrets are long and random, so a fast hash is enough, and comparing hashes leaks nothing.
pub(in crate::api) fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Principal {
    #[schema(value_type = String)]
    pub tenant: Arc<str>,
    /// For a user token, that of the key which made it.
    pub key_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_name: Option<String>,
    scopes: Vec<Scope>,
    /// Holds the admin key from the environment, or is on this machine before any key was made.
    #[serde(rename = "operator")]
    pub is_operator: bool,
    /// Set if it comes with a user token or a JWT.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<EndUser>,
}

pub struct Authenticator {
    admin_key_hash: Option<String>,
    /// Once set it stays set, which saves a query.
    has_keys: AtomicBool,
    of_keys: Option<RateLimiter>,
    of_users: RateLimiter,
    jwt: JwtVerifier,
}

impl Authenticator {
    pub fn new(admin_key: Option<&str>) -> Self {
        Self {
            admin_key_hash: admin_key.map(hash),
            has_keys: AtomicBool::new(admin_key.is_some()),
            of_keys: Some(RateLimiter::default()),
            of_users: RateLimiter::default(),
            jwt: JwtVerifier::default(),
        }
    }

    /// For a command's own server.
    pub fn without_rate_limit(self) -> Self {
        Self { of_keys: None, ..self }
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
        self.of_keys
            .iter()
            .try_for_each(|limiter| limiter.count(bucket, runtime.config().server.requests_per_minute, "key"))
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
        self.of_users.count(&bucket, runtime.config().auth.users.requests_per_minute, "user")?;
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

impl Principal {
    fn without_scopes(tenant: &str, key_id: &str) -> Self {
        Self {
            tenant: tenant.into(),
            key_id: key_id.into(),
            key_name: None,
            scopes: Vec::new(),
            is_operator: false,
            user: None,
        }
    }

    fn operator(key_id: &str) -> Self {
        Self { scopes: vec![Scope::Admin], is_operator: true, ..Self::without_scopes(DEFAULT_TENANT, key_id) }
    }

    pub fn user_id(&self) -> Option<&str> {
        self.user.as_ref().map(|user| user.id.as_str())
    }

    /// How long a stream that it opens now may last.
    pub fn time_left(&self) -> Duration {
        self.user.as_ref().map_or(Duration::MAX, |user| user.expires_at.since(clock::now()))
    }

    /// Any one of `scopes` will do.
    pub fn require(&self, scopes: &[Scope]) -> Result<(), ApiError> {
        if self.scopes.iter().any(|held| *held == Scope::Admin || scopes.contains(held)) {
            return Ok(());
        }
        let names: Vec<_> = scopes.iter().map(|scope| format!("`{}`", json::name(scope))).collect();
        Err(ApiError::forbidden(format!("this key lacks the scope {}", names.join(" or "))))
    }

    pub fn may_read(&self) -> bool {
        self.require(&[Scope::Read]).is_ok()
    }

    /// A task as the reply to a write shows it. Without `read`, that write must not serve as a way to read it.
    pub fn view_of(&self, task: Task) -> Task {
        if self.may_read() || self.user.is_some() { self.view_of_own(task) } else { task.without_content() }
    }

    /// For a task that it has started, or may read.
    pub fn view_of_own(&self, task: Task) -> Task {
        if self.user.is_some() { public_task(task) } else { task }
    }

    pub fn may_act_for<'a>(&self, tenant: &'a str) -> Result<&'a str, ApiError> {
        dalsegno_core::check_name(tenant).map_err(|rule| ApiError::invalid("tenant", rule))?;
        if self.is_operator || tenant == &*self.tenant {
            Ok(tenant)
        } else {
            Err(ApiError::forbidden("only the admin key may act for another tenant"))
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

/// A caller whose key has the scope `S`.
pub struct Auth<S>(Principal, PhantomData<S>);

pub trait Needs {
    const SCOPES: &[Scope];
    const TAKES_USERS: bool = false;
}

/// A key with the scope `S`, or an end user, whom the handler must then keep to what is theirs.
pub struct OrUser<S>(PhantomData<S>);

impl<S: Needs> Needs for OrUser<S> {
    const SCOPES: &[Scope] = S::SCOPES;
    const TAKES_USERS: bool = true;
}

macro_rules! scopes {
    ($($name:ident: $($scope:ident)|+),*) => {$(
        pub struct $name;

        impl Needs for $name {
            const SCOPES: &[Scope] = &[$(Scope::$scope),+];
        }
    )*};
}
scopes!(Read: Read, Run: Run, Admin: Admin, Decide: Approve | Run, Any: Read | Run | Approve);

impl<S: Needs> FromRequestParts<Arc<App>> for Auth<S> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        Ok(Self(app.authenticator.admit::<S>(&app.runtime, request).await?, PhantomData))
    }
}

impl<S> std::ops::Deref for Auth<S> {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.0
    }
}
