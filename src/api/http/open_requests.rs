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
pub struct Places {
    of_tenants: FairSemaphore,
    of_users: FairSemaphore,
}

/// A request's place among its tenant's and its user's, which it takes once its key is known.
#[derive(Clone)]
struct Place {
    places: Places,
    turns: Arc<[OnceLock<Turn>; 2]>,
}

/// One tenant leaves a tenth of the connections for the others.
pub fn places(max_connections: usize) -> Places {
    let of_tenants = FairSemaphore::new(usize::MAX, max_connections - max_connections / 10);
    Places { of_tenants, of_users: FairSemaphore::new(usize::MAX, MAX_PER_USER) }
}

pub async fn track(State(places): State<Places>, mut request: Request, next: Next) -> Response {
    let turns = Arc::<[OnceLock<Turn>; 2]>::default();
    request.extensions_mut().insert(Place { places, turns: turns.clone() });
    // A stream goes on after its handler has returned, so the body holds the place.
    let hold = move |error| {
        let _held = &turns;
        error
    };
    next.run(request).await.map(|body| Body::new(body.map_err(hold)))
}

/// Makes the request and its costs the tenant's.
pub fn assign(request: &Parts, tenant: &Arc<str>) -> Result<(), ApiError> {
    Meter::assign(tenant);
    // The default tenant is the operator's own, and often the only one.
    let Some(place) = request.extensions.get::<Place>().filter(|_| &**tenant != DEFAULT_TENANT) else { return Ok(()) };
    take(&place.turns[0], &place.places.of_tenants, tenant, "tenant")
}

/// `user` tells them from those of other tenants too.
pub fn assign_to_user(request: &Parts, user: &Arc<str>) -> Result<(), ApiError> {
    request
        .extensions
        .get::<Place>()
        .map_or(Ok(()), |place| take(&place.turns[1], &place.places.of_users, user, "user"))
}

fn take(turn: &OnceLock<Turn>, places: &FairSemaphore, owner: &Arc<str>, who: &str) -> Result<(), ApiError> {
    let refusal =
        || ApiError::too_many(ErrorCode::RateLimited, &format!("this {who} has too many open requests and streams"), 5);
    if turn.get().is_none() {
        _ = turn.set(places.try_acquire_for(owner).ok_or_else(refusal)?);
    }
    Ok(())
}
