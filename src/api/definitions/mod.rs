//! What a tenant has set up: agents, models, tools, workflows, schedules and keys.

pub mod agents;
pub mod keys;
mod models;
mod rollouts;
pub mod schedules;
pub mod tools;
mod versions;
pub mod workflows;

use std::sync::Arc;

use utoipa_axum::{router::OpenApiRouter, routes};

use super::App;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(agents::list_agents, agents::create_agent))
        .routes(routes!(agents::get_agent, agents::replace_agent, agents::delete_agent))
        .routes(routes!(versions::list_agent_versions, versions::draft_agent_version))
        .routes(routes!(versions::compare_agent_versions))
        .routes(routes!(versions::roll_agent_back))
        .routes(routes!(rollouts::get_rollout, rollouts::put_rollout, rollouts::stop_rollout))
        .routes(routes!(rollouts::promote_rollout))
        .routes(routes!(models::list_agent_models))
        .routes(routes!(tools::list_tools))
        .routes(routes!(tools::list_agent_tools))
        .routes(routes!(workflows::list_workflows))
        .merge(schedules::routes())
        .routes(routes!(keys::list_keys, keys::create_key))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::get_me))
}
