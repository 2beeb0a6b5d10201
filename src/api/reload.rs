//! `POST /v1/reload`.

use axum::{Json, extract::State, http::StatusCode};
use dalsegno_core::ErrorCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    ApiError, Shared,
    http::auth::{Admin, Auth},
};
use crate::{
    api::audit::Change,
    config::DEFAULT_TENANT,
    runtime::{ReloadError, SubmitError},
    store::AuditAction,
};

#[derive(Serialize, ToSchema)]
pub struct Reloaded {
    /// It rises with each change to this node's models, tools and agents.
    revision: u64,
}

/// Read the config again
///
/// All of it applies or, with a 400 that says why, none of it. It is for the operator alone, and reaches only this node.
#[utoipa::path(post, path = "/v1/reload", tag = "operations", security(("key" = ["admin"])),
    responses((status = 200, description = "The config applies", body = Reloaded)))]
pub async fn reload_config(State(app): Shared, principal: Auth<Admin>) -> Result<Json<Reloaded>, ApiError> {
    if !principal.is_operator {
        return Err(ApiError::forbidden("the config is every tenant's, so only DALSEGNO_ADMIN_KEY may reload it"));
    }
    let mut change = Change::new(&app, &principal, AuditAction::ConfigReloaded, "");
    change.tenant = DEFAULT_TENANT.into();
    let note = |change: &mut Change<'_>, revision: &u64| change.entry.details["revision"] = (*revision).into();
    Ok(Json(Reloaded { revision: change.make_and_amend(app.runtime.reload(), note).await? }))
}

impl From<ReloadError> for ApiError {
    fn from(refusal: ReloadError) -> Self {
        match refusal {
            ReloadError::Config(error) => {
                ApiError::new(StatusCode::BAD_REQUEST, ErrorCode::InvalidConfig, error.to_string())
            }
            ReloadError::Store(error) => error.into(),
            ReloadError::ShuttingDown => SubmitError::ShuttingDown.into(),
        }
    }
}
