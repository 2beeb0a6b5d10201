//! `GET /v1/deliveries`.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::Query,
            page::{self, Page},
        },
    },
    store::{Delivery, DeliveryFilter, DeliveryStatus},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct DeliveryQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    after: Option<String>,
    task_id: Option<String>,
    webhook: Option<String>,
    status: Option<DeliveryStatus>,
}

/// List webhook deliveries
///
/// Those of the newest task first.
#[utoipa::path(get, path = "/v1/deliveries", tag = "webhooks", security(("key" = ["read"])), params(DeliveryQuery),
    responses((status = 200, description = "A page of deliveries", body = Page<Delivery>)))]
pub async fn list_deliveries(
    State(app): Shared,
    principal: Auth<Read>,
    Query(DeliveryQuery { limit, after, task_id, webhook, status }): Query<DeliveryQuery>,
) -> Result<Json<Page<Delivery>>, ApiError> {
    let filter =
        DeliveryFilter { task_id: task_id.as_deref(), webhook: webhook.as_deref(), status, after: after.as_deref() };
    let limit = page::limit(limit)?;
    Ok(Json(Page::of(app.runtime.store.of(&principal.tenant).deliveries(&filter, limit + 1).await?, limit)))
}
