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

/// A request's place among its tenant's, which it takes once its key is known.
#[derive(Clone)]
struct Place {
    places: FairSemaphore,
    turn: Arc<OnceLock<Turn>>,
}

/// One tenant leaves a tenth of the connections for the others.
pub fn places(max_connections: usize) -> FairSemaphore {
    FairSemaphore::new(usize::MAX, max_connections - max_connections / 10)
}

pub async fn track(State(places): State<FairSemaphore>, mut request: Request, next: Next) -> Response {
    let turn = Arc::<OnceLock<Turn>>::default();
    request.extensions_mut().insert(Place { places, turn: turn.clone() });
    // A stream goes on after its handler has returned, so the body holds the place.
    let hold = move |error| {
        let _held = &turn;
        error
    };
    next.run(request).await.map(|body| Body::new(body.map_err(hold)))
}

/// Makes the request and its costs the tenant's.
pub fn assign(request: &Parts, tenant: &Arc<str>) -> Result<(), ApiError> {
    Meter::assign(tenant);
    // The default tenant is the operator's own, and often the only one.
    let Some(place) = request.extensions.get::<Place>().filter(|_| &**tenant != DEFAULT_TENANT) else { return Ok(()) };
    let refusal =
        || ApiError::too_many(ErrorCode::RateLimited, "this tenant has too many open requests and streams", 5);
    if place.turn.get().is_none() {
        _ = place.turn.set(place.places.try_acquire_for(tenant).ok_or_else(refusal)?);
    }
    Ok(())
}
