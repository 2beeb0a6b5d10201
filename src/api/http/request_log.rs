//! Gives each request an id, a meter, a line in the log and a place in the metrics.
//!
//! The line names the route and never the URL, whose query may hold a token or a user's labels.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, header::LOCATION},
    middleware::Next,
    response::Response,
};
use tracing::{Instrument, field::Empty};
use uuid::Uuid;

use crate::{
    api::{Shared, protocols::TASK_HEADER},
    cost::Meter,
};

pub(in crate::api) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_CHARS: usize = 128;
/// Asked every few seconds, and of no interest while they succeed.
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

pub(in crate::api) async fn observe(State(app): Shared, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
    let id = given
        .filter(|id| (1..=MAX_ID_CHARS).contains(&id.len()))
        .map_or_else(|| Uuid::now_v7().to_string(), str::to_owned);
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("(none)", MatchedPath::as_str);
    let (method, named_task) = (request.method().clone(), task_in(request.uri().path()));

    let span = tracing::info_span!("request", request_id = id, tenant = Empty, key_id = Empty);
    let mut response = Meter::default().run(next.run(request)).instrument(span.clone()).await;
    let (status, duration) = (response.status().as_u16(), began.elapsed());
    // A caller can invent any number of methods.
    let known = ["GET", "POST", "PUT", "PATCH", "DELETE"].into_iter().find(|known| *known == method.as_str());
    app.runtime.metrics.count_request(known.unwrap_or("(other)"), route, status, duration);
    if !(response.status().is_success() && PROBES.contains(&route)) {
        let header = |name| response.headers().get(name)?.to_str().ok();
        let task_id = named_task.or_else(|| task_in(header(LOCATION)?)).or_else(|| header(TASK_HEADER)?.parse().ok());
        let (task_id, duration_ms) = (task_id.map(tracing::field::display), duration.as_millis() as u64);
        span.in_scope(|| tracing::info!(%method, route, status, duration_ms, task_id, "request"));
    }
    response.headers_mut().extend(HeaderValue::try_from(id).ok().map(|id| (REQUEST_ID, id)));
    response
}

fn task_in(path: &str) -> Option<Uuid> {
    path.strip_prefix("/v1/tasks/")?.split('/').next()?.parse().ok()
}
