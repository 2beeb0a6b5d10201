//! The tools of a tenant, and of one of its agents.

use axum::{Json, extract::State};
use dalsegno_core::{Approval, Effect, FIND_TOOLS, Rule, Schema, ToolSpec};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Path, Query},
            page::{self, Page, PageQuery},
        },
    },
    runtime::SubmitError,
    tools::Ranked,
};

const MAX_QUERY_CHARS: usize = 1000;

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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ToolQuery {
    /// Ranks them for this text, as `find_tools` does. Without it they are in the order of their names.
    #[param(max_length = 1000)]
    query: Option<String>,
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The name that the previous page ended with.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct AgentTools {
    #[serde(flatten)]
    page: Page<ToolView>,
    /// Why the search went by keywords alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

/// List or search an agent's tools
#[utoipa::path(get, path = "/v1/agents/{name}/tools", tag = "agents", security(("key" = ["read"])),
    params(("name" = String, Path), ToolQuery), responses((status = 200, description = "A page of tools", body = AgentTools)))]
pub async fn list_agent_tools(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
    Query(ToolQuery { query, limit, after }): Query<ToolQuery>,
) -> Result<Json<AgentTools>, ApiError> {
    let limit = page::limit(limit)?;
    let catalog = match app.runtime.find(&principal.tenant, "agent", &name).await {
        Err(SubmitError::Unknown { .. }) => return Err(ApiError::not_found("agent", &name)),
        found => found?.catalog,
    };
    let mut tools: Vec<_> =
        catalog.shown.iter().filter(|tool| tool.name != FIND_TOOLS).chain(&catalog.searchable).cloned().collect();
    tools.sort_by(|one, other| one.name.cmp(&other.name));
    let Ranked { tools, warning } = match query.as_deref().map(str::trim).filter(|query| !query.is_empty()) {
        Some(query) if query.chars().count() > MAX_QUERY_CHARS => {
            return Err(ApiError::invalid("query", format!("may have {MAX_QUERY_CHARS} characters")));
        }
        Some(query) => app.runtime.settings.search.rank(app.runtime.store.of(&principal.tenant), &tools, query).await?,
        None => Ranked { tools: tools.iter().collect(), warning: None },
    };
    let start =
        after.map_or(0, |after| tools.iter().position(|tool| tool.name == after).map_or(tools.len(), |last| last + 1));
    Ok(Json(AgentTools { page: Page::of(tools.into_iter().skip(start).map(ToolView::from), limit), warning }))
}
