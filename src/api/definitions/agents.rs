//! A tenant's agents. Those from the config can be read here, but not changed.

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{ErrorCode, json::Object};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, App, Shared,
        audit::Change,
        http::{
            auth::{Admin, Auth, Read},
            extract::{Body, Path, Query, without_read_only},
            page::{Page, PageQuery},
        },
    },
    config::{AgentConfig, Source},
    registry::Agent,
    store::AuditAction,
};

const MAX_AGENTS: usize = 1000;
pub(super) const READ_ONLY: [&str; 3] = ["version", "problem", "source"];

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Agent)]
pub struct AgentView {
    pub name: String,
    /// What a task started now gets as `agent_version`. `null` if the agent cannot run.
    pub(super) version: Option<String>,
    /// Why it cannot: the operator has taken away something that it names.
    problem: Option<String>,
    pub(super) source: Source,
    #[serde(flatten)]
    pub(super) definition: AgentConfig,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DefineAgent {
    /// Needed unless it is in the path.
    name: Option<String>,
    #[serde(flatten)]
    pub(super) definition: AgentConfig,
}

fn view(app: &App, tenant: &str, name: String, definition: AgentConfig) -> AgentView {
    let agents = &app.runtime.registry().agents;
    let (source, version) = match agents.configured(tenant, &name) {
        Some(agent) => (Source::Config, Ok(agent.version.clone())),
        None => (Source::Api, agents.assemble_for(tenant, &name, definition.clone()).map(|agent| agent.version)),
    };
    AgentView { name, problem: version.clone().err(), version: version.ok(), source, definition }
}

/// As new tasks get it, or as this version of it was.
pub(super) async fn resolved_view(
    app: &App,
    tenant: &str,
    written: AgentView,
    version: Option<&str>,
) -> Result<AgentView, ApiError> {
    if version.is_none() && written.source == Source::Api {
        return Ok(written);
    }
    let address = version.map_or_else(|| written.name.clone(), |version| format!("{}@{version}", written.name));
    let agent = app.runtime.find(tenant, "agent", &address).await?;
    if written.version.as_ref() == Some(&agent.version) {
        return Ok(written);
    }
    let (_, definition) = super::versions::stored(app, tenant, &written.name, &agent.version).await?;
    Ok(AgentView { version: Some(agent.version), definition, ..written })
}

/// List agents
#[utoipa::path(get, path = "/v1/agents", tag = "agents", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of agents, by name", body = Page<AgentView>)))]
pub async fn list_agents(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<AgentView>>, ApiError> {
    let (tenant, limit, mut views) = (&principal.tenant, page.limit()?, Vec::new());
    let agents = app.runtime.registry().agents.definitions(&app.runtime.store, tenant).await?;
    for (name, definition) in agents.into_iter().filter(|(name, _)| name.as_str() > page.after()).take(limit + 1) {
        views.push(resolved_view(&app, tenant, view(&app, tenant, name, definition), None).await?);
    }
    Ok(Json(Page::of(views, limit)))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct VersionQuery {
    /// In place of the current one. The name may also end in `@VERSION`.
    version: Option<String>,
}

/// Read an agent
#[utoipa::path(get, path = "/v1/agents/{name}", tag = "agents", security(("key" = ["read"])),
    params(("name" = String, Path), VersionQuery), responses((status = 200, description = "The agent", body = AgentView)))]
pub async fn get_agent(
    State(app): Shared,
    principal: Auth<Read>,
    Path(address): Path<String>,
    Query(VersionQuery { version }): Query<VersionQuery>,
) -> Result<Json<AgentView>, ApiError> {
    let (name, version) =
        address.split_once('@').map_or((&*address, version.as_deref()), |(name, version)| (name, Some(version)));
    let written = written_view(&app, &principal.tenant, name).await?;
    Ok(Json(resolved_view(&app, &principal.tenant, written, version).await?))
}

/// As the config or the API has it.
pub(super) async fn written_view(app: &App, tenant: &str, name: &str) -> Result<AgentView, ApiError> {
    let definition = match app.runtime.registry().agents.configured(tenant, name) {
        Some(agent) => agent.agent_spec.workflow.is_none().then(|| AgentConfig::clone(&agent.definition)),
        None => app.runtime.store.of(tenant).agent(name).await?,
    };
    Ok(view(app, tenant, name.into(), definition.ok_or_else(|| ApiError::not_found("agent", name))?))
}

/// Create an agent
///
/// It can name only the models and tools that the operator has given to this tenant.
#[utoipa::path(post, path = "/v1/agents", tag = "agents", security(("key" = ["admin"])), request_body = DefineAgent,
    responses((status = 201, description = "The agent", body = AgentView)))]
pub async fn create_agent(
    State(app): Shared,
    principal: Auth<Admin>,
    Body(DefineAgent { name, definition }): Body<DefineAgent>,
) -> Result<(StatusCode, Json<AgentView>), ApiError> {
    let (store, tenant) = (&app.runtime.store, &principal.tenant);
    let name = name.ok_or_else(|| ApiError::invalid("name", "is missing"))?;
    dalsegno_core::check_name(&name).map_err(|rule| ApiError::invalid("name", rule))?;
    let agent = check(&app, tenant, &name, &definition)?;
    let add = async {
        if store.of(tenant).add_agent(&name, &definition, MAX_AGENTS).await? {
            super::versions::save(&app, tenant, &agent).await
        } else if store.of(tenant).agent(&name).await?.is_some() {
            Err(ApiError::conflict(
                ErrorCode::AgentExists,
                format!("there is an agent `{name}` already; PUT replaces it"),
            ))
        } else {
            Err(ApiError::conflict(ErrorCode::TooManyAgents, format!("a tenant may make {MAX_AGENTS} agents")))
        }
    };
    Change::new(&app, &principal, AuditAction::AgentCreated, &name)
        .with(serde_json::json!({ "version": agent.version }))
        .make(add)
        .await?;
    Ok((StatusCode::CREATED, Json(view(&app, tenant, name, definition))))
}

/// Replace an agent
///
/// This makes a new version. Tasks that have been accepted keep theirs.
#[utoipa::path(put, path = "/v1/agents/{name}", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), request_body = DefineAgent,
    responses((status = 200, description = "The agent", body = AgentView)))]
pub async fn replace_agent(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
    Body(fields): Body<Object>,
) -> Result<Json<AgentView>, ApiError> {
    let request: DefineAgent = without_read_only(fields, &READ_ONLY)?;
    if request.name.is_some_and(|in_body| in_body != name) {
        return Err(ApiError::invalid("name", "an agent cannot be renamed"));
    }
    let agent = check(&app, &principal.tenant, &name, &request.definition)?;
    let replace = async {
        if !app.runtime.store.of(&principal.tenant).replace_agent(&name, &request.definition).await? {
            return Err(ApiError::not_found("agent", &name));
        }
        super::versions::save(&app, &principal.tenant, &agent).await
    };
    Change::new(&app, &principal, AuditAction::AgentReplaced, &name)
        .with(serde_json::json!({ "version": agent.version }))
        .make(replace)
        .await?;
    Ok(Json(view(&app, &principal.tenant, name, request.definition)))
}

/// Delete an agent
///
/// Its tasks stay, and those that are unfinished go on.
#[utoipa::path(delete, path = "/v1/agents/{name}", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), responses((status = 204, description = "It is gone")))]
pub async fn delete_agent(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    check_not_configured(&app, &principal.tenant, &name)?;
    let delete = async {
        let was_there = app.runtime.store.of(&principal.tenant).delete_agent(&name).await?;
        if was_there { Ok(StatusCode::NO_CONTENT) } else { Err(ApiError::not_found("agent", &name)) }
    };
    Change::new(&app, &principal, AuditAction::AgentDeleted, &name).make(delete).await
}

pub(super) fn check(app: &App, tenant: &str, name: &str, definition: &AgentConfig) -> Result<Agent, ApiError> {
    check_not_configured(app, tenant, name)?;
    if let Some(key) = definition.operators_key() {
        return Err(ApiError::invalid(key, "can be set only in the config file"));
    }
    let assembled = definition
        .validate()
        .and_then(|()| app.runtime.registry().agents.assemble_for(tenant, name, definition.clone()));
    assembled.map_err(|problem| ApiError::invalid("body", problem))
}

fn check_not_configured(app: &App, tenant: &str, name: &str) -> Result<(), ApiError> {
    match app.runtime.registry().agents.configured(tenant, name) {
        Some(Agent { agent_spec, .. }) => {
            let message = format!("the {} `{name}` is defined in the config file", agent_spec.kind());
            Err(ApiError::conflict(ErrorCode::AgentInConfig, message))
        }
        None => Ok(()),
    }
}
