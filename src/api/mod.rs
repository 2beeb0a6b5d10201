//! The HTTP API. Routes and their OpenAPI description come from the same handlers.

mod actions;
mod agents;
mod auth;
mod console;
mod create;
mod deliveries;
mod document;
mod dry_run;
mod error;
mod events;
mod extract;
mod files;
mod fork;
mod functions;
mod keys;
mod local;
mod memories;
mod operations;
mod page;
mod protocols;
mod replay;
mod request_log;
mod revocations;
mod schedules;
mod stats;
mod tasks;
mod threads;
mod tokens;
mod tools;
mod trace;
mod usage;
mod users;
mod view;
mod workflows;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::{Method, header},
    response::IntoResponse,
};
use tower_http::{
    catch_panic::CatchPanicLayer,
    cors::{AllowHeaders, AllowOrigin, CorsLayer},
};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::{
    agents::AgentView,
    auth::{Authenticator, TENANT_HEADER, new_secret},
    error::ErrorBody,
    keys::NewKey,
    page::Page,
    trace::Trace,
};
use self::{document::Document, error::ApiError, revocations::Revocations};
use crate::runtime::Runtime;

/// What every handler can reach.
pub struct App {
    runtime: Arc<Runtime>,
    authenticator: Authenticator,
    revocations: Revocations,
}

type Shared = axum::extract::State<Arc<App>>;

fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(create::create_task, tasks::list_tasks))
        .routes(routes!(tasks::get_task, tasks::erase_task))
        .routes(routes!(tasks::cancel_task))
        .routes(routes!(tasks::cancel_tasks))
        .routes(routes!(events::stream_events))
        .routes(routes!(tokens::create_token))
        .routes(routes!(trace::get_trace))
        .routes(routes!(replay::get_step_request))
        .routes(routes!(replay::replay_task))
        .routes(routes!(replay::backtest_tasks))
        .routes(routes!(replay::export_task))
        .routes(routes!(fork::fork_task))
        .routes(routes!(threads::add_message))
        .routes(routes!(threads::list_threads))
        .routes(routes!(threads::get_thread, threads::erase_thread))
        .routes(routes!(actions::list_actions))
        .routes(routes!(actions::decide_action))
        .routes(routes!(files::upload_file))
        .routes(routes!(files::list_files))
        .routes(routes!(files::download_file))
        .route("/v1/tasks/{id}/files/{name}/{*rest}", axum::routing::get(files::download_nested_file))
        .routes(routes!(files::download_result))
        .routes(routes!(agents::list_agents, agents::create_agent))
        .routes(routes!(agents::get_agent, agents::replace_agent, agents::delete_agent))
        .routes(routes!(agents::list_agent_versions))
        .routes(routes!(tools::list_tools))
        .routes(routes!(workflows::list_workflows))
        .merge(memories::routes())
        .merge(schedules::routes())
        .routes(routes!(deliveries::list_deliveries))
        .routes(routes!(keys::list_keys, keys::create_key))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::get_me))
        .routes(routes!(users::erase_user))
        .routes(routes!(usage::get_usage))
        .routes(routes!(stats::get_stats))
        .routes(routes!(operations::healthz))
        .routes(routes!(operations::readyz))
        .routes(routes!(operations::metrics))
        .routes(routes!(operations::openapi))
}

pub fn router(runtime: Arc<Runtime>, authenticator: Authenticator) -> Router {
    let origins = runtime.registry.server.cors_origins.clone();
    let app = Arc::new(App { runtime, authenticator, revocations: Revocations::default() });
    let router = Router::from(routes())
        .merge(console::routes())
        .merge(protocols::routes())
        .with_state(app.clone())
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .layer(CatchPanicLayer::custom(|_| ApiError::internal("a handler panicked").into_response()))
        .layer(axum::middleware::from_fn_with_state(app, request_log::observe));
    if origins.is_empty() { router } else { router.layer(cors(origins)) }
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
