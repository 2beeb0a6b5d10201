//! Keeps one tenant's streams and waits from taking every connection.

use std::sync::{Arc, OnceLock};

use axum::{
    body::Body,
    extract::{Request, State},
    http::request::Parts,
    middleware::Next,
    response::Response,
};
use dalsegno_core::ErrorCode;
use http_body_util::BodyExt;

use crate::{
    api::ApiError,
    config::DEFAULT_TENANT,
    cost::{FairSemaphore, Meter, Turn},
};

const MAX_PER_USER: usize = 32;

#[derive(Clone)]
pub struct Limits {
    per_tenant: FairSemaphore,
    per_user: FairSemaphore,
}

impl Limits {
    /// One tenant leaves a tenth of the connections for the others.
    pub fn new(max_connections: usize) -> Self {
        Self {
            per_tenant: FairSemaphore::new(usize::MAX, max_connections - max_connections / 10),
            per_user: FairSemaphore::new(usize::MAX, MAX_PER_USER),
        }
    }
}

/// A request takes its turns once its key is known.
struct OpenRequest {
    limits: Limits,
    tenant_turn: OnceLock<Turn>,
    user_turn: OnceLock<Turn>,
}

pub async fn track(State(limits): State<Limits>, mut request: Request, next: Next) -> Response {
    let open = Arc::new(OpenRequest { limits, tenant_turn: OnceLock::new(), user_turn: OnceLock::new() });
    request.extensions_mut().insert(open.clone());
    // A stream goes on after its handler has returned, so the body holds the turns.
    let hold = move |error| {
        let _held = &open;
        error
    };
    next.run(request).await.map(|body| Body::new(body.map_err(hold)))
}

/// Makes the request and its costs the tenant's.
pub fn assign(request: &Parts, tenant: &Arc<str>) -> Result<(), ApiError> {
    Meter::assign(tenant);
    // The default tenant is the operator's own, and often the only one.
    let open = request.extensions.get::<Arc<OpenRequest>>().filter(|_| &**tenant != DEFAULT_TENANT);
    open.map_or(Ok(()), |open| take(&open.tenant_turn, &open.limits.per_tenant, tenant, "tenant"))
}

/// `user` must differ from the name of any other tenant's user.
pub fn assign_to_user(request: &Parts, user: &Arc<str>) -> Result<(), ApiError> {
    let open = request.extensions.get::<Arc<OpenRequest>>();
    open.map_or(Ok(()), |open| take(&open.user_turn, &open.limits.per_user, user, "user"))
}

fn take(turn: &OnceLock<Turn>, limit: &FairSemaphore, owner: &Arc<str>, who: &str) -> Result<(), ApiError> {
    let refusal =
        || ApiError::too_many(ErrorCode::RateLimited, &format!("this {who} has too many open requests and streams"), 5);
    if turn.get().is_none() {
        _ = turn.set(limit.try_acquire_for(owner).ok_or_else(refusal)?);
    }
    Ok(())
}
