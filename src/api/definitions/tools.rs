//! `GET /v1/tools`.

use axum::{Json, extract::State};
use dalsegno_core::{Approval, Effect, Rule, Schema, ToolSpec};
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

/// Its fields mean what the config's keys of those names do.
#[derive(Serialize, ToSchema)]
#[schema(as = Tool)]
pub struct ToolView {
    name: String,
    description: String,
    #[schema(value_type = Object)]
    parameters: Schema,
    effect: Effect,
    approval: Approval,
    trusted: bool,
    repeatable: bool,
    pin: bool,
    deny: Vec<Rule>,
    approve_when: Vec<Rule>,
    /// Whether the caller runs it, and posts its result.
    client: bool,
    /// The agent that carries its calls out, if one does.
    agent: Option<String>,
}

impl From<&ToolSpec> for ToolView {
    fn from(tool: &ToolSpec) -> Self {
        let ToolSpec { effect, approval, trusted, repeatable, pin, client, .. } = *tool;
        let ToolSpec { name, description, parameters, deny, approve_when, sub_agent, .. } = tool.clone();
        let agent = sub_agent.map(|it| it.agent);
        Self {
            name,
            description,
            parameters,
            effect,
            approval,
            trusted,
            repeatable,
            pin,
            deny,
            approve_when,
            client,
            agent,
        }
    }
}

/// List the tools that this tenant's agents may name
#[utoipa::path(get, path = "/v1/tools", tag = "agents", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of tools, by name", body = Page<ToolView>)))]
pub async fn list_tools(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<ToolView>>, ApiError> {
    let registry = app.runtime.registry();
    let tools = registry.agents.tools_of(&principal.tenant);
    Ok(Json(Page::of(tools.filter(|tool| tool.name.as_str() > page.after()).map(ToolView::from), page.limit()?)))
}
