//! The HTTP API. Routes and their OpenAPI description come from the same handlers.

mod audit;
mod batches;
mod console;
mod definitions;
mod http;
mod knowledge;
mod memories;
mod protocols;
mod reload;
mod reports;
mod tasks;
mod threads;
mod users;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    http::{Method, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use tower::{Layer, ServiceExt};
use tower_http::{
    catch_panic::CatchPanicLayer,
    cors::{AllowHeaders, AllowOrigin, CorsLayer},
};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use self::http::{auth::revocations::Revocations, document::Document, error::ApiError, open_requests, request_log};
use crate::runtime::Runtime;

pub use self::{
    definitions::{agents::AgentView, keys::NewKey},
    http::{
        auth::{Authenticator, TENANT_HEADER, new_secret},
        error::ErrorBody,
        page::Page,
    },
    knowledge::{BaseView, Hits},
    tasks::debugging::trace::Trace,
};

/// What every handler can reach.
pub struct App {
    runtime: Arc<Runtime>,
    authenticator: Authenticator,
    revocations: Revocations,
}

type Shared = State<Arc<App>>;

fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::with_openapi(Document::openapi())
        .merge(tasks::routes())
        .merge(batches::routes())
        .merge(definitions::routes())
        .merge(reports::routes())
        .merge(threads::routes())
        .merge(knowledge::routes())
        .merge(memories::routes())
        .merge(users::routes())
        .routes(routes!(reload::reload_config))
        .routes(routes!(audit::list_audit_entries))
}

pub fn router(runtime: Arc<Runtime>, authenticator: Authenticator, max_connections: usize) -> Router {
    let app = Arc::new(App { runtime, authenticator, revocations: Revocations::default() });
    Router::from(routes())
        .merge(console::routes())
        .merge(protocols::routes())
        .with_state(app.clone())
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .layer(CatchPanicLayer::custom(|_| ApiError::internal("a handler panicked").into_response()))
        .layer(from_fn_with_state(open_requests::Limits::new(max_connections), open_requests::track))
        .layer(from_fn_with_state(app.clone(), request_log::observe))
        .layer(from_fn_with_state(app, allow_origins))
}

/// The config is read for each request, since a reload may change it.
async fn allow_origins(State(app): Shared, request: Request, next: Next) -> Response {
    match app.runtime.config().server.cors_origins.clone() {
        origins if origins.is_empty() => next.run(request).await,
        origins => cors(origins).layer(next).oneshot(request).await.into_response(),
    }
}

fn cors(origins: Vec<String>) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| {
            origins.iter().any(|allowed| allowed == "*" || allowed == origin)
        }))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([
            header::LOCATION,
            header::RETRY_AFTER,
            request_log::REQUEST_ID,
            protocols::TASK_HEADER,
            protocols::MCP_SESSION,
        ])
        .max_age(Duration::from_secs(600))
}
