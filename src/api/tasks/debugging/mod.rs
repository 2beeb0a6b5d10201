//! Finding out why a task went as it did, and trying it another way.

mod case;
mod fork;
mod replay;
pub mod trace;

use std::sync::Arc;

use utoipa_axum::{router::OpenApiRouter, routes};

use crate::api::App;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(trace::get_trace))
        .routes(routes!(replay::get_step_request))
        .routes(routes!(replay::replay_task))
        .routes(routes!(replay::backtest_tasks))
        .routes(routes!(replay::export_task))
        .routes(routes!(fork::fork_task))
        .routes(routes!(case::draft_case))
}
