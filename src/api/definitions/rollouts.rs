//! Trying a version of an agent on a share of its new threads.

use axum::{Json, extract::State};
use dalsegno_core::ErrorCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    agents::{resolved_view, written_view},
    versions::{MAX_VERSIONS, ROLLED_BACK_BY_ADMIN, make_current, save_written, stored},
};
use crate::{
    api::{
        ApiError, App, Shared,
        audit::Change,
        http::{
            auth::{Admin, Auth, Read},
            extract::{Body, Path},
        },
    },
    clock,
    runtime::new_id,
    statistics::{mean, normal, wilson},
    store::{AuditAction, Release, Rollout, RolloutStatus, TaskOutcome, Verdict},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRollout {
    /// The candidate. If it is the current version, the one before it becomes current again, as the baseline.
    version: String,
    /// Of new threads, and of tasks outside any. With 0 or 1 there is nothing to compare, so it is never rolled back by itself.
    #[schema(minimum = 0, maximum = 1)]
    share: f64,
    /// It is told when the rollout ends.
    webhook: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Rollout)]
pub struct RolloutView {
    #[serde(flatten)]
    rollout: Rollout,
    baseline: Side,
    candidate: Side,
}

/// Of the tasks that have completed or failed, counting only the first of each thread.
#[derive(Serialize, ToSchema)]
#[schema(as = RolloutSide)]
struct Side {
    tasks: usize,
    failure_rate: Option<Figure>,
    /// Among those that have any.
    bad_feedback_rate: Option<Figure>,
    /// This and the cost are means over those that completed.
    tokens: Option<Figure>,
    cost_micros: Option<Figure>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = RolloutFigure)]
struct Figure {
    value: f64,
    /// At 95%, for a single look.
    #[schema(value_type = Vec<f64>)]
    interval: [f64; 2],
    count: usize,
}

impl Side {
    fn of(outcomes: &[TaskOutcome], is_candidate: bool) -> Self {
        let own = || outcomes.iter().filter(|it| it.is_candidate == is_candidate);
        let figure = |value: &dyn Fn(&TaskOutcome) -> Option<f64>, interval: fn(&[f64]) -> [f64; 2]| {
            let values: Vec<_> = own().filter_map(value).collect();
            (!values.is_empty()).then(|| Figure {
                value: mean(&values),
                interval: interval(&values),
                count: values.len(),
            })
        };
        Self {
            tasks: own().count(),
            failure_rate: figure(&|it| Some(it.has_failed.into()), wilson),
            bad_feedback_rate: figure(&|it| Some((it.verdict? == Verdict::Bad).into()), wilson),
            tokens: figure(&|it| (!it.has_failed).then_some(it.tokens as f64), normal),
            cost_micros: figure(&|it| (!it.has_failed).then_some(it.cost_micros? as f64), normal),
        }
    }
}

async fn view(app: &App, tenant: &str, name: &str, release: Release) -> Result<Json<RolloutView>, ApiError> {
    let rollout = release.rollout.ok_or_else(|| ApiError::not_found("rollout of", name))?;
    let outcomes = app.runtime.store.of(tenant).outcomes(&rollout).await?;
    Ok(Json(RolloutView { rollout, baseline: Side::of(&outcomes, false), candidate: Side::of(&outcomes, true) }))
}

async fn running(app: &App, tenant: &str, name: &str) -> Result<Rollout, ApiError> {
    written_view(app, tenant, name).await?;
    let none = || ApiError::conflict(ErrorCode::NoRollout, "the agent has no running rollout");
    app.runtime.store.of(tenant).release(name).await?.running().cloned().ok_or_else(none)
}

/// Read an agent's latest rollout
#[utoipa::path(get, path = "/v1/agents/{name}/rollout", tag = "agents", security(("key" = ["read"])),
    params(("name" = String, Path)), responses((status = 200, description = "The rollout, with both sides", body = RolloutView)))]
pub async fn get_rollout(
    State(app): Shared,
    principal: Auth<Read>,
    Path(name): Path<String>,
) -> Result<Json<RolloutView>, ApiError> {
    written_view(&app, &principal.tenant, &name).await?;
    view(&app, &principal.tenant, &name, app.runtime.store.of(&principal.tenant).release(&name).await?).await
}

/// Start a rollout, or change its share
///
/// It is rolled back by itself if the candidate is worse beyond noise, in failures, feedback or cost.
#[utoipa::path(put, path = "/v1/agents/{name}/rollout", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), request_body = StartRollout, responses((status = 200, description = "The rollout", body = RolloutView)))]
pub async fn put_rollout(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
    Body(StartRollout { version, share, webhook }): Body<StartRollout>,
) -> Result<Json<RolloutView>, ApiError> {
    let tenant = &principal.tenant;
    let current = resolved_view(&app, tenant, save_written(&app, tenant, &name).await?, None).await?.version;
    let current = current.ok_or_else(|| ApiError::conflict(ErrorCode::AgentUnusable, "the agent cannot run"))?;
    stored(&app, tenant, &name, &version).await?;
    if !(0.0..=1.0).contains(&share) {
        return Err(ApiError::invalid("share", "must be from 0 to 1"));
    }
    app.runtime.config().check_webhook(tenant, webhook.as_deref())?;
    let baseline_version =
        if current == version { previous(&app, tenant, &name, &version).await? } else { current.clone() };

    let details = serde_json::json!({ "version": version, "baseline_version": baseline_version, "share": share });
    let change = Change::new(&app, &principal, AuditAction::RolloutSet, &name).with(details);
    let (id, status) = (new_id().0.to_string(), RolloutStatus::Running);
    let (agent, started_at) = (name.clone(), clock::now());
    let new = Rollout {
        id,
        agent,
        version,
        baseline_version: baseline_version.clone(),
        share,
        status,
        reason: None,
        webhook,
        started_at,
        ended_at: None,
    };
    let start = |release: &mut Release| {
        let is_same = |old: &&Rollout| {
            (&old.version, &old.baseline_version, old.share) == (&new.version, &new.baseline_version, share)
        };
        let kept = release.running().filter(is_same).map(|old| Rollout { webhook: new.webhook.clone(), ..old.clone() });
        release.rollout = Some(kept.unwrap_or(new));
    };
    let release = match baseline_version == current {
        true => change.make(app.runtime.change_release(tenant, &name, None, start)).await?,
        false => change.make(make_current(&app, tenant, &name, &baseline_version, start)).await?,
    };
    view(&app, tenant, &name, release).await
}

/// The latest version that is older than this one.
async fn previous(app: &App, tenant: &str, name: &str, version: &str) -> Result<String, ApiError> {
    let versions =
        app.runtime.store.of(tenant).versions(name, MAX_VERSIONS).await?.into_iter().map(|(version, ..)| version);
    let previous = versions.skip_while(|other| other != version).nth(1);
    previous.ok_or_else(|| {
        ApiError::invalid("version", "is the current one, and there is none before it to compare it with")
    })
}

/// Make a rollout's candidate the current version
#[utoipa::path(post, path = "/v1/agents/{name}/rollout/promote", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), responses((status = 200, description = "The rollout", body = RolloutView)))]
pub async fn promote_rollout(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
) -> Result<Json<RolloutView>, ApiError> {
    let tenant = &principal.tenant;
    let promote = |release: &mut Release| release.end_rollout(RolloutStatus::Promoted, None);
    let version = running(&app, tenant, &name).await?.version;
    let change = Change::new(&app, &principal, AuditAction::RolloutPromoted, &name)
        .with(serde_json::json!({ "version": version }));
    view(&app, tenant, &name, change.make(make_current(&app, tenant, &name, &version, promote)).await?).await
}

/// Stop a rollout
#[utoipa::path(delete, path = "/v1/agents/{name}/rollout", tag = "agents", security(("key" = ["admin"])),
    params(("name" = String, Path)), responses((status = 200, description = "The rollout", body = RolloutView)))]
pub async fn stop_rollout(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(name): Path<String>,
) -> Result<Json<RolloutView>, ApiError> {
    let version = running(&app, &principal.tenant, &name).await?.version;
    let change = Change::new(&app, &principal, AuditAction::RolloutRolledBack, &name)
        .with(serde_json::json!({ "version": version }));
    let stop = |release: &mut Release| release.end_rollout(RolloutStatus::RolledBack, Some(ROLLED_BACK_BY_ADMIN));
    let release = change.make(app.runtime.change_release(&principal.tenant, &name, None, stop)).await?;
    view(&app, &principal.tenant, &name, release).await
}
