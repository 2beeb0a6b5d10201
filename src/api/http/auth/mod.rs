//! Who is asking, and whether they may.
//!
//! A handler learns its tenant only from [`Auth`], which names the scope that the route needs.

mod authenticator;
pub mod end_user;
mod jwt;
mod local;
mod principal;
mod rate;
pub mod revocations;

use std::{marker::PhantomData, sync::Arc};

use axum::{extract::FromRequestParts, http::request::Parts};
use sha2::{Digest, Sha256};

pub use self::{authenticator::Authenticator, principal::Principal};
use crate::{
    api::{ApiError, App},
    store::Scope,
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
