//! Who is asking, and whether they may.
//!
//! A handler learns its tenant only from [`Auth`], which names the scope that the route needs.

use std::{
    marker::PhantomData,
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    extract::FromRequestParts,
    http::{header::AUTHORIZATION, request::Parts},
};
use dalsegno_core::{ErrorCode, json};
use governor::{DefaultKeyedRateLimiter, Quota, clock::Clock};
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{local, open_requests};
use crate::{
    api::{ApiError, App},
    config::DEFAULT_TENANT,
    store::{self, Scope, Store, Task},
};

/// The header with which the operator acts for any tenant.
pub const TENANT_HEADER: &str = "dalsegno-tenant";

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
    pub key_id: String,
    scopes: Vec<Scope>,
    /// Holds the admin key from the environment, or is on this machine before any key was made.
    #[serde(rename = "operator")]
    pub is_operator: bool,
}

pub struct Authenticator {
    admin_key_hash: Option<String>,
    /// Once set it stays set, which saves a query.
    has_keys: AtomicBool,
    limiter: DefaultKeyedRateLimiter<String>,
}

impl Authenticator {
    pub fn new(admin_key: Option<&str>, requests_per_minute: NonZeroU32) -> Self {
        Self {
            admin_key_hash: admin_key.map(hash),
            has_keys: AtomicBool::new(admin_key.is_some()),
            limiter: DefaultKeyedRateLimiter::keyed(Quota::per_minute(requests_per_minute)),
        }
    }

    /// Asks the store each time until it is so, since another process may make the first key.
    pub async fn needs_key(&self, store: &Store) -> store::Result<bool> {
        if !self.has_keys.load(Ordering::Relaxed) && store.has_keys().await? {
            self.has_keys.store(true, Ordering::Relaxed);
        }
        Ok(self.has_keys.load(Ordering::Relaxed))
    }

    async fn identify(&self, store: &Store, request: &Parts) -> Result<Principal, ApiError> {
        let operator = |key_id: &str| Principal {
            tenant: DEFAULT_TENANT.into(),
            key_id: key_id.into(),
            scopes: vec![Scope::Admin],
            is_operator: true,
        };
        if !self.needs_key(store).await? {
            return local::check(request).map(|()| operator("local"));
        }
        let hash =
            bearer(request).map(hash).ok_or_else(|| ApiError::unauthorized("send `Authorization: Bearer KEY`"))?;
        if self.admin_key_hash.as_ref() == Some(&hash) {
            return Ok(operator("admin"));
        }
        let key =
            store.valid_key(&hash).await?.ok_or_else(|| ApiError::unauthorized("the key is unknown or revoked"))?;
        Ok(Principal { tenant: key.tenant.into(), key_id: key.id, scopes: key.scopes, is_operator: false })
    }

    /// `bucket` must come from a bounded set, as buckets are never dropped.
    pub(in crate::api) fn count_request(&self, bucket: &String) -> Result<(), ApiError> {
        self.limiter.check_key(bucket).map_err(|later| {
            let wait = later.wait_time_from(self.limiter.clock().now());
            ApiError::too_many(ErrorCode::RateLimited, "this key has made too many requests", wait.as_secs() + 1)
        })
    }

    pub(in crate::api) async fn admit(
        &self,
        store: &Store,
        request: &Parts,
        scopes: &[Scope],
    ) -> Result<Principal, ApiError> {
        let mut principal = self.identify(store, request).await?;
        if let Some(tenant) = request.headers.get(TENANT_HEADER).filter(|tenant| **tenant != *principal.tenant) {
            principal.tenant = principal.may_act_for(tenant.to_str().unwrap_or_default())?.into();
        }
        tracing::Span::current().record("tenant", &*principal.tenant).record("key_id", &principal.key_id);
        open_requests::assign(request, &principal.tenant)?;
        self.count_request(&principal.key_id)?;
        principal.require(scopes).map(|()| principal)
    }
}

impl Principal {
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
        if self.may_read() { task } else { task.without_content() }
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

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, key) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// A caller whose key has the scope `S`.
pub struct Auth<S>(Principal, PhantomData<S>);

pub trait Needs {
    const SCOPES: &[Scope];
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
        Ok(Self(app.authenticator.admit(&app.runtime.store, request, S::SCOPES).await?, PhantomData))
    }
}

impl<S> std::ops::Deref for Auth<S> {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.0
    }
}
