//! Routes for load balancers, monitoring and client generators.

use std::time::Duration;

use axum::{Json, extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Shared,
        http::auth::{Auth, Read},
    },
    config::DEFAULT_TENANT,
    store::StoreError,
};

const PING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
    version: &'static str,
}

const HEALTHY: Health = Health { status: "ok", version: env!("CARGO_PKG_VERSION") };

/// Is the process alive?
#[utoipa::path(get, path = "/healthz", tag = "operations", responses((status = 200, description = "It is", body = Health)))]
pub async fn healthz() -> Json<Health> {
    Json(HEALTHY)
}

/// Can it take tasks?
///
/// 503 while the database does not answer or cannot be written, once shutdown has begun, and once a later
/// release has migrated the database.
#[utoipa::path(get, path = "/readyz", tag = "operations", responses((status = 200, description = "It can", body = Health)))]
pub async fn readyz(State(app): Shared) -> Result<Json<Health>, ApiError> {
    app.runtime.check_takes_tasks()?;
    let ping = tokio::time::timeout(PING_TIMEOUT, app.runtime.store.check_ready()).await;
    ping.map_err(|_| StoreError::from(sqlx::Error::PoolTimedOut))??;
    Ok(Json(HEALTHY))
}

/// This node's metrics
///
/// They cover every tenant, so the key must be one of the operator's own tenant, `default`.
#[utoipa::path(get, path = "/metrics", tag = "operations", security(("key" = ["read"])),
    responses((status = 200, description = "For Prometheus", body = String, content_type = "application/openmetrics-text")))]
pub async fn metrics(State(app): Shared, principal: Auth<Read>) -> Result<impl IntoResponse, ApiError> {
    if &*principal.tenant != DEFAULT_TENANT {
        return Err(ApiError::forbidden(format!("metrics need a key of the tenant `{DEFAULT_TENANT}`")));
    }
    let text = app.runtime.metrics.encode(&app.runtime.gauges().await?).map_err(ApiError::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// This description
#[utoipa::path(get, path = "/openapi.yaml", tag = "operations",
    responses((status = 200, description = "OpenAPI 3.1", body = String, content_type = "application/yaml")))]
pub async fn openapi() -> Result<impl IntoResponse, ApiError> {
    Ok(([(CONTENT_TYPE, "application/yaml")], crate::api::http::document::yaml()?))
}
