//! `GET /v1/usage`.

use axum::{Json, extract::State};
use jiff::civil::Date;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Query, parse_list},
            page::{self, Page},
        },
    },
    store::{Dimension, UsageFilter, UsageLine},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct UsageQuery {
    /// Any of `day`, `agent`, `model` and `user`, with commas between. The default is all four; empty gives one total.
    group_by: Option<String>,
    /// The first day, in UTC.
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Date>,
    /// The last day.
    #[param(value_type = Option<String>, format = Date)]
    to: Option<Date>,
    agent: Option<String>,
    model: Option<String>,
    user: Option<String>,
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    #[param(value_type = Option<String>)]
    after: Option<u32>,
}

/// Add up tokens and cost
#[utoipa::path(get, path = "/v1/usage", tag = "usage", security(("key" = ["read"])), params(UsageQuery),
    responses((status = 200, description = "A page of totals", body = Page<UsageLine>)))]
pub async fn get_usage(
    State(app): Shared,
    principal: Auth<Read>,
    Query(query): Query<UsageQuery>,
) -> Result<Json<Page<UsageLine>>, ApiError> {
    let UsageQuery { group_by, from, to, agent, model, user, limit, after } = query;
    let group_by = group_by.map_or(Ok(Dimension::ALL.into()), |list| parse_list("group_by", &list))?;
    let only = [(Dimension::Agent, agent), (Dimension::Model, model), (Dimension::User, user)];
    let only = only.into_iter().filter_map(|(dimension, value)| Some((dimension, value?))).collect();
    let (filter, limit) = (UsageFilter { group_by, only, from, to }, page::limit(limit)?);
    Ok(Json(Page::of(
        app.runtime.store.of(&principal.tenant).usage(&filter, after.unwrap_or(0), limit + 1).await?,
        limit,
    )))
}
