//! What a tenant has set up: agents, tools, workflows, schedules and keys.

pub mod agents;
pub mod keys;
pub mod schedules;
pub mod tools;
pub mod workflows;

use std::sync::Arc;

use utoipa_axum::{router::OpenApiRouter, routes};

use super::App;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(agents::list_agents, agents::create_agent))
        .routes(routes!(agents::get_agent, agents::replace_agent, agents::delete_agent))
        .routes(routes!(agents::list_agent_versions))
        .routes(routes!(tools::list_tools))
        .routes(routes!(tools::list_agent_tools))
        .routes(routes!(workflows::list_workflows))
        .merge(schedules::routes())
        .routes(routes!(keys::list_keys, keys::create_key))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::get_me))
}
