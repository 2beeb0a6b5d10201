//! The audit log: `GET /v1/audit`, and how a change gets into it.

use axum::{Json, extract::State};
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;

use super::{
    ApiError, App, Shared,
    http::{
        auth::{Admin, Auth, Principal},
        extract::Query,
        page::{self, Page},
    },
};
use crate::store::{AuditAction, AuditEntry, AuditFilter};

/// A change that someone has asked for.
pub(super) struct Change<'a> {
    app: &'a App,
    /// Whose log it goes into.
    pub tenant: String,
    pub entry: AuditEntry,
}

impl<'a> Change<'a> {
    pub fn new(app: &'a App, principal: &Principal, action: AuditAction, subject: &str) -> Self {
        let (key_id, key_name) = (Some(principal.key_id.clone()), principal.key_name.clone());
        let entry =
            AuditEntry { key_id, key_name, ..AuditEntry::new(action, subject, Value::Object(Default::default())) };
        Self { app, tenant: principal.tenant.to_string(), entry }
    }

    /// They outlive every erasure, so they must hold nothing that a user wrote.
    pub fn with(mut self, details: Value) -> Self {
        self.entry.details = details;
        self
    }

    pub async fn make<T, E: Into<ApiError>>(self, work: impl Future<Output = Result<T, E>>) -> Result<T, ApiError> {
        self.make_and_amend(work, |_, _| {}).await
    }

    /// The entry is stored first, so that no crash leaves a change unrecorded. `amend` adds what only the outcome tells.
    pub async fn make_and_amend<T, E: Into<ApiError>>(
        mut self,
        work: impl Future<Output = Result<T, E>>,
        amend: impl FnOnce(&mut Self, &T),
    ) -> Result<T, ApiError> {
        let store = &self.app.runtime.store;
        store.of(&self.tenant).put_audit_entry(&self.entry).await?;
        let outcome = work.await.map_err(Into::into);
        match &outcome {
            Ok(made) => {
                amend(&mut self, made);
                store.of(&self.tenant).note(self.entry).await;
            }
            Err(refusal) if refusal.status.is_client_error() => {
                store.of(&self.tenant).withdraw_audit_entry(&self.entry.id).await?
            }
            // Part of it may have been made.
            Err(_) => {}
        }
        outcome
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct AuditQuery {
    /// From 1 to 1000. The default is 20.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The id that the previous page ended with.
    after: Option<String>,
    action: Option<AuditAction>,
    subject: Option<String>,
    /// The name of a user or a thread, whose hash then takes the place of `subject`.
    erased: Option<String>,
    key_id: Option<String>,
}

/// Read the audit log
///
/// Newest first.
#[utoipa::path(get, path = "/v1/audit", tag = "operations", security(("key" = ["admin"])), params(AuditQuery),
    responses((status = 200, description = "A page of entries", body = Page<AuditEntry>)))]
pub async fn list_audit_entries(
    State(app): Shared,
    principal: Auth<Admin>,
    Query(AuditQuery { limit, after, action, subject, erased, key_id }): Query<AuditQuery>,
) -> Result<Json<Page<AuditEntry>>, ApiError> {
    let subject = erased.map(|name| AuditEntry::hashed(&principal.tenant, &name)).or(subject);
    let filter =
        AuditFilter { action, subject: subject.as_deref(), key_id: key_id.as_deref(), after: after.as_deref() };
    let limit = page::limit(limit)?;
    Ok(Json(Page::of(app.runtime.store.of(&principal.tenant).audit_entries(&filter, limit + 1).await?, limit)))
}
