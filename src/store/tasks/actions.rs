//! The actions that can still be decided, over all of a tenant's tasks.

use dalsegno_core::{Action, ActionType, json};
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{Result, TenantStore, on_db, parse, sql};

#[derive(Serialize, ToSchema)]
pub struct OpenAction {
    #[serde(flatten)]
    action: Action,
    task_id: String,
    agent: String,
}

impl TenantStore<'_> {
    /// Those of the oldest task first, each under the task that asks.
    pub async fn open_actions(
        self,
        kind: Option<ActionType>,
        agent: Option<&str>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<OpenAction>> {
        let rows: Vec<(String, String, String)> = on_db!(&self.store.read, |pool| {
            sqlx::query_as(sql!(
                "SELECT body, task_id, agent FROM actions a CROSS JOIN tasks t
                 WHERE t.id = task_id AND child_id IS NULL AND a.tenant = $1 AND a.id > $2 AND expires_at > " now "
                   AND type = coalesce($3, type) AND agent = coalesce($4, agent) ORDER BY a.id LIMIT $5"
            ))
            .bind(self.tenant)
            .bind(after)
            .bind(kind.as_ref().map(json::name))
            .bind(agent)
            .bind(limit as i64)
            .fetch_all(pool)
            .await
        })?;
        rows.into_iter()
            .map(|(body, task_id, agent)| Ok(OpenAction { action: parse(&body)?, task_id, agent }))
            .collect()
    }
}
