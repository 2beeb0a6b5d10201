//! The shape that all lists share.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::api::ApiError;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 1000;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// If so, pass the last item's id or name as `after`.
    pub has_more: bool,
}

impl<T> Page<T> {
    /// `items` should hold one more than `limit` if there are more.
    pub fn of(items: impl IntoIterator<Item = T>, limit: usize) -> Self {
        let mut items = items.into_iter();
        Self { data: items.by_ref().take(limit).collect(), has_more: items.next().is_some() }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct PageQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id or name that the previous page ended with.
    after: Option<String>,
}

impl PageQuery {
    pub fn limit(&self) -> Result<usize, ApiError> {
        limit(self.limit)
    }

    pub fn after(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }
}

pub fn limit(asked: Option<usize>) -> Result<usize, ApiError> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(ApiError::invalid("limit", format!("must be from 1 to {MAX_LIMIT}"))),
    }
}
