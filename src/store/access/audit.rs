//! Who changed what, and when.

use dalsegno_core::{Time, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    clock,
    store::{Result, TenantStore, on_db, parse},
};

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditAction {
    KeyCreated,
    KeyRevoked,
    AgentCreated,
    AgentReplaced,
    AgentDeleted,
    AgentDrafted,
    AgentRolledBack,
    RolloutSet,
    RolloutPromoted,
    RolloutRolledBack,
    BaseSet,
    BaseDeleted,
    DocumentAdded,
    DocumentChanged,
    DocumentDeleted,
    ConfigReloaded,
    ActionsDecided,
    TaskErased,
    BatchErased,
    ThreadErased,
    UserErased,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: String,
    pub at: Time,
    pub action: AuditAction,
    /// The id or name of what was changed. For a user or a thread it is a hash, since the name has been erased.
    pub subject: String,
    /// The key that did it, `admin` or `local` for the operator, and `null` for the server itself or a signal.
    pub key_id: Option<String>,
    pub key_name: Option<String>,
    #[schema(value_type = Object)]
    pub details: Value,
    /// `false` while the change is under way, and for good if the server stopped before it knew the outcome.
    pub confirmed: bool,
}

impl AuditEntry {
    pub fn new(action: AuditAction, subject: &str, details: Value) -> Self {
        let (id, subject) = (Uuid::now_v7().to_string(), subject.to_owned());
        Self { id, at: clock::now(), action, subject, key_id: None, key_name: None, details, confirmed: false }
    }

    /// The subject that stands for a name which must not be kept.
    pub fn hashed(tenant: &str, name: &str) -> String {
        json::request_hash(&(tenant, name))
    }
}

pub struct AuditFilter<'a> {
    pub action: Option<AuditAction>,
    pub subject: Option<&'a str>,
    pub key_id: Option<&'a str>,
    pub after: Option<&'a str>,
}

impl TenantStore<'_> {
    /// Adds the entry, or brings it up to date.
    pub async fn put_audit_entry(self, entry: &AuditEntry) -> Result<()> {
        on_db!(&self.store.write, |pool| {
            let upsert = sqlx::query(
                "INSERT INTO audit_entries (id, tenant, action, subject, key_id, body) VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (id) DO UPDATE SET tenant = $2, subject = $4, body = $6",
            );
            let upsert = upsert.bind(&entry.id).bind(self.tenant).bind(json::name(&entry.action)).bind(&entry.subject);
            upsert.bind(&entry.key_id).bind(json::text(entry)).execute(pool).await?;
        });
        Ok(())
    }

    /// Records a change that has been made. It stands whether or not the entry can be stored.
    pub async fn note(self, entry: AuditEntry) {
        if let Err(error) = self.put_audit_entry(&AuditEntry { confirmed: true, ..entry }).await {
            tracing::error!(%error, "a change cannot be confirmed in the audit log");
        }
    }

    /// Removes the entry of a change that was refused.
    pub async fn withdraw_audit_entry(self, id: &str) -> Result<()> {
        on_db!(&self.store.write, |pool| {
            let delete = sqlx::query("DELETE FROM audit_entries WHERE id = $1 AND tenant || '' = $2");
            delete.bind(id).bind(self.tenant).execute(pool).await?;
        });
        Ok(())
    }

    /// Newest first.
    pub async fn audit_entries(self, filter: &AuditFilter<'_>, limit: usize) -> Result<Vec<AuditEntry>> {
        let action = filter.action.as_ref().map(json::name);
        let conditions = [
            (" AND action = ", action.as_deref()),
            (" AND subject = ", filter.subject),
            (" AND key_id = ", filter.key_id),
            (" AND id < ", filter.after),
        ];
        let bodies: Vec<String> = on_db!(&self.store.read, |pool| {
            let mut query = sqlx::QueryBuilder::<Engine>::new("SELECT body FROM audit_entries WHERE tenant = ");
            query.push_bind(self.tenant);
            for (condition, value) in conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?)))
            {
                query.push(condition).push_bind(value);
            }
            query.push(format!(" ORDER BY id DESC LIMIT {limit}")).build_query_scalar().fetch_all(pool).await
        })?;
        bodies.iter().map(|body| parse(body)).collect()
    }
}
