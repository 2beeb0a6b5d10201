//! A caller who has been identified, and what they may do and see.

use std::{sync::Arc, time::Duration};

use dalsegno_core::json;
use serde::Serialize;
use utoipa::ToSchema;

use super::end_user::{EndUser, public_task};
use crate::{
    api::ApiError,
    clock,
    config::DEFAULT_TENANT,
    store::{Scope, Task},
};

#[derive(Clone, Serialize, ToSchema)]
pub struct Principal {
    #[schema(value_type = String)]
    pub tenant: Arc<str>,
    /// For a user token, that of the key which made it.
    pub key_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_name: Option<String>,
    pub(super) scopes: Vec<Scope>,
    /// Holds the admin key from the environment, or is on this machine before any key was made.
    #[serde(rename = "operator")]
    pub is_operator: bool,
    /// Set if it comes with a user token or a JWT.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<EndUser>,
}

impl Principal {
    pub(super) fn without_scopes(tenant: &str, key_id: &str) -> Self {
        Self {
            tenant: tenant.into(),
            key_id: key_id.into(),
            key_name: None,
            scopes: Vec::new(),
            is_operator: false,
            user: None,
        }
    }

    pub(super) fn operator(key_id: &str) -> Self {
        Self { scopes: vec![Scope::Admin], is_operator: true, ..Self::without_scopes(DEFAULT_TENANT, key_id) }
    }

    pub fn user_id(&self) -> Option<&str> {
        self.user.as_ref().map(|user| user.id.as_str())
    }

    /// How long a stream that it opens now may last.
    pub fn time_left(&self) -> Duration {
        self.user.as_ref().map_or(Duration::MAX, |user| user.expires_at.since(clock::now()))
    }

    /// Any one of `scopes` will do.
    pub fn require(&self, scopes: &[Scope]) -> Result<(), ApiError> {
        if self.scopes.iter().any(|held| *held == Scope::Admin || scopes.contains(held)) {
            return Ok(());
        }
        let names: Vec<_> = scopes.iter().map(|scope| format!("`{}`", json::name(scope))).collect();
        Err(ApiError::forbidden(format!("this key lacks the scope {}", names.join(" or "))))
    }

    pub fn may_read(&self) -> bool {
        self.require(&[Scope::Read]).is_ok()
    }

    /// A task as the reply to a write shows it. Without `read`, that write must not serve as a way to read it.
    pub fn view_of(&self, task: Task) -> Task {
        if self.may_read() || self.user.is_some() { self.view_of_own(task) } else { task.without_content() }
    }

    /// For a task that it has started, or may read.
    pub fn view_of_own(&self, task: Task) -> Task {
        if self.user.is_some() { public_task(task) } else { task }
    }

    pub fn may_act_for<'a>(&self, tenant: &'a str) -> Result<&'a str, ApiError> {
        dalsegno_core::check_name(tenant).map_err(|rule| ApiError::invalid("tenant", rule))?;
        if self.is_operator || tenant == &*self.tenant {
            Ok(tenant)
        } else {
            Err(ApiError::forbidden("only the admin key may act for another tenant"))
        }
    }
}
