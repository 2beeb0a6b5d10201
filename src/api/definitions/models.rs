//! The models of a tenant. `/v1/models` is OpenAI's route, and lists agents.

use axum::{Json, extract::State};
use dalsegno_core::{ModelSpec, json};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::{
    ApiError, Shared,
    http::{
        auth::{Auth, Read},
        extract::Query,
        page::{Page, PageQuery},
    },
};

#[derive(Serialize, ToSchema)]
pub struct AgentModel {
    /// What an agent gives as its `model`.
    name: String,
    /// As in the config, such as `anthropic`, `local` or `scripted`.
    api: String,
    /// The provider's name for it.
    model: String,
}

/// List the models that this tenant's agents may name
#[utoipa::path(get, path = "/v1/agent-models", tag = "agents", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of models, by name", body = Page<AgentModel>)))]
pub async fn list_agent_models(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<AgentModel>>, ApiError> {
    let view = |it: &ModelSpec| AgentModel { name: it.name.clone(), api: json::name(&it.api), model: it.model.clone() };
    let registry = app.runtime.registry();
    let models = registry.agents.models(Some(&principal.tenant)).filter(|model| model.name.as_str() > page.after());
    Ok(Json(Page::of(models.map(view), page.limit()?)))
}
