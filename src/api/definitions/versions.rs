//! An agent's versions: listing, drafting and comparing them, and going back to one.

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::{AgentSpec, ErrorCode, Time, json::Object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::agents::{AgentView, DefineAgent, READ_ONLY, check, resolved_view, written_view};
use crate::{
    api::{
        ApiError, App, Shared,
        audit::Change,
        http::{
            auth::{Admin, Auth, Read},
            extract::{Body, Path, Query, without_read_only},
            page::Page,
        },
    },
    config::{AgentConfig, Source},
    registry::Agent,
    store::{AuditAction, Release, RolloutStatus},
};

pub(super) const MAX_VERSIONS: usize = 100;
pub(super) const ROLLED_BACK_BY_ADMIN: &str = "an admin rolled it back";

pub(super) async fn save(app: &App, tenant: &str, agent: &Agent) -> Result<(), ApiError> {
    Ok(app.runtime.store.of(tenant).save_agent_spec(&agent.version, &agent.agent_spec, Some(&agent.definition)).await?)
}

/// The agent as it is written now, which is kept so that it can be named as a version.
pub(super) async fn save_written(app: &App, tenant: &str, name: &str) -> Result<AgentView, ApiError> {
    let written = written_view(app, tenant, name).await?;
    if let Ok(agent) = app.runtime.find_as_written(tenant, "agent", name).await {
        save(app, tenant, &agent).await?;
    }
    Ok(written)
}

pub(super) async fn stored(
    app: &App,
    tenant: &str,
    name: &str,
    version: &str,
) -> Result<(AgentSpec, AgentConfig), ApiError> {
    let is_hash = version.chars().all(|it| it.is_ascii_hexdigit());
    match if is_hash { app.runtime.store.of(tenant).version(name, version).await? } else { None } {
        Some((spec, Some(definition))) => Ok((spec, definition)),
        Some(_) => Err(ApiError::conflict(
            ErrorCode::AgentUnusable,
            "no definition was kept of that version, though a task can still name it",
        )),
        None => Err(ApiError::not_found("version", version)),
    }
}

#[derive(Serialize, ToSchema)]
pub struct AgentVersion {
    version: String,
    /// When it was made through the API, or else when it was first used.
    first_used_at: Time,
    model: String,
    tools: Vec<String>,
    system_prompt: String,
    max_steps: u32,
}

/// List an agent's versions
///
/// The latest 100, newest first.
#[utoipa::path(get, path = "/v1/agents/{name}/versions", tag = "agents", security(("key" = ["read"])),
    params(("name" = String, Path)), responses((status = 200, description = "The versions", body = Page<AgentVersion>)))]
pub async fn list_agent_versions(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
) -> Result<Json<Page<AgentVersion>>, ApiError> {
    let (store, agents) = (&app.runtime.store, &app.runtime.registry().agents);
    let versions = store.of(&principal.tenant).versions(&name, MAX_VERSIONS + 1).await?;
    if versions.is_empty() && agents.current(store, &principal.tenant, &name).await?.is_none() {
        return Err(ApiError::not_found("agent", &name));
    }
    let view = |(version, first_used_at, AgentSpec { model, tools, system_prompt, max_steps, .. })| {
        let tools = tools.into_iter().map(|tool| tool.name).collect();
        AgentVersion { version, first_used_at, model: model.name, tools, system_prompt, max_steps }
    };
    Ok(Json(Page::of(versions.into_iter().map(view), MAX_VERSIONS)))
}

/// Draft a version
///
/// It does not become current, but a task or a rollout can name it. Not for an agent from the config.
#[utoipa::path(post, path = "/v1/agents/{name}/versions", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), request_body = DefineAgent, responses((status = 201, description = "The version", body = AgentView)))]
pub async fn draft_agent_version(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
    Body(fields): Body<Object>,
) -> Result<(StatusCode, Json<AgentView>), ApiError> {
    let (request, tenant): (DefineAgent, _) = (without_read_only(fields, &READ_ONLY)?, &principal.tenant);
    let written = save_written(&app, tenant, &name).await?;
    let agent = check(&app, tenant, &name, &request.definition)?;
    let change = Change::new(&app, &principal, AuditAction::AgentDrafted, &name);
    change.with(json!({ "version": agent.version })).make(save(&app, tenant, &agent)).await?;
    Ok((StatusCode::CREATED, Json(resolved_view(&app, tenant, written, Some(&agent.version)).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct DiffQuery {
    from: String,
    /// The default is the current version.
    to: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct VersionChange {
    /// A key of the definition, `tools.NAME` for a tool's own settings, or `model_settings`.
    field: String,
    from: Value,
    to: Value,
}

/// Compare two versions
#[utoipa::path(get, path = "/v1/agents/{name}/diff", tag = "agents", security(("key" = ["read"])),
    params(("name" = String, Path), DiffQuery), responses((status = 200, description = "What differs, in one page", body = Page<VersionChange>)))]
pub async fn compare_agent_versions(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
    Query(DiffQuery { from, to }): Query<DiffQuery>,
) -> Result<Json<Page<VersionChange>>, ApiError> {
    let tenant = &principal.tenant;
    let current = resolved_view(&app, tenant, save_written(&app, tenant, &name).await?, None).await?;
    let fields = async |version: &str| {
        let (spec, definition) = stored(&app, tenant, &name, version).await?;
        let mut fields: Object = serde_json::from_value(json!(definition)).unwrap_or_default();
        fields.insert(
            "model_settings".into(),
            json!({ "model": spec.model.model, "max_output_tokens": spec.model.max_output_tokens }),
        );
        let tool = |it: &dalsegno_core::ToolSpec| json!({ "description": it.description, "parameters": it.parameters, "approval": it.approval });
        fields.extend(spec.tools.iter().map(|it| (format!("tools.{}", it.name), tool(it))));
        Ok::<_, ApiError>(fields)
    };
    let (from, to) = (fields(&from).await?, fields(&to.or(current.version).unwrap_or_default()).await?);
    let names = from.keys().chain(to.keys().filter(|name| !from.contains_key(*name)));
    let change = |field: &String| {
        let [from, to] = [&from, &to].map(|fields| fields.get(field).cloned().unwrap_or_default());
        (from != to).then(|| VersionChange { field: field.clone(), from, to })
    };
    Ok(Json(Page { data: names.filter_map(change).collect(), has_more: false }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollBack {
    version: String,
}

/// Make a version the current one
///
/// It ends a running rollout. For an agent from the config it holds until the config changes that agent, and gives back no
/// tool or permission that the config has taken away.
#[utoipa::path(post, path = "/v1/agents/{name}/rollback", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), request_body = RollBack, responses((status = 200, description = "The agent", body = AgentView)))]
pub async fn roll_agent_back(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
    Body(RollBack { version }): Body<RollBack>,
) -> Result<Json<AgentView>, ApiError> {
    let end_rollout = |release: &mut Release| match release.running().is_some_and(|rollout| rollout.version == version)
    {
        true => release.end_rollout(RolloutStatus::Promoted, None),
        false => release.end_rollout(RolloutStatus::RolledBack, Some(ROLLED_BACK_BY_ADMIN)),
    };
    let change = Change::new(&app, &principal, AuditAction::AgentRolledBack, &name).with(json!({ "version": version }));
    change.make(make_current(&app, &principal.tenant, &name, &version, end_rollout)).await?;
    Ok(Json(resolved_view(&app, &principal.tenant, written_view(&app, &principal.tenant, &name).await?, None).await?))
}

/// With a change to the agent's rollout, in one transaction.
pub(super) async fn make_current(
    app: &App,
    tenant: &str,
    name: &str,
    version: &str,
    change: impl FnOnce(&mut Release),
) -> Result<Release, ApiError> {
    let written = save_written(app, tenant, name).await?;
    let (_, definition) = stored(app, tenant, name, version).await?;
    let definition = Some(&definition).filter(|_| written.source == Source::Api);
    if let Some(definition) = definition {
        save(app, tenant, &check(app, tenant, name, definition)?).await?;
    }
    let replaced =
        written.version.filter(|own| definition.is_none() && own != version).map(|own| (own, version.to_owned()));
    let change = |release: &mut Release| {
        release.replaced = replaced;
        change(release);
    };
    Ok(app.runtime.change_release(tenant, name, definition, change).await?)
}
