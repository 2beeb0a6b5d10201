//! Other protocols, each a translation to tasks and from their events. None has a loop or a store of its own.
//!
//! Their own specifications describe them, so they are not in the OpenAPI file.

mod a2a;
mod ag_ui;
mod client;
mod mcp;
mod openai;
mod run;
mod transcript;

use std::sync::Arc;

use axum::{
    Router,
    http::HeaderName,
    routing::{any, get, post},
};

pub use self::mcp::SESSION as MCP_SESSION;
use super::App;

/// Names the task behind a reply.
pub const TASK_HEADER: HeaderName = HeaderName::from_static("dalsegno-task");

pub fn routes() -> Router<Arc<App>> {
    openai::routes()
        .route("/mcp", any(mcp::serve))
        .route("/v1/agents/{name}/ag-ui", post(ag_ui::run))
        .route("/a2a/{name}", post(a2a::call))
        // A client that is given a base URL may add the slash.
        .route("/a2a/{name}/", post(a2a::call))
        .route("/a2a/{name}/.well-known/agent-card.json", get(a2a::card))
}
