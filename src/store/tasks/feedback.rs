//! What people and checks make of a task's answer.

use dalsegno_core::{Time, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::labels::FEEDBACK_LABEL;
use crate::store::{Result, TenantStore, on_db, parse};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Feedback {
    pub source: FeedbackSource,
    /// From 0 to 1. Below 0.5 is bad.
    pub score: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// The answer that would have been right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Value>,
    pub created_at: Time,
}

/// Where they disagree, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackSource {
    Backend,
    User,
    /// The agent's `review`.
    Review,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FeedbackVerdict)]
pub enum Verdict {
    Good,
    Bad,
}

impl Verdict {
    pub fn of(feedback: &[Feedback]) -> Option<Self> {
        feedback.iter().min_by_key(|it| it.source).map(|it| if it.score < 0.5 { Self::Bad } else { Self::Good })
    }
}

impl TenantStore<'_> {
    /// It replaces what that source said before. `false` if there is no such task.
    pub async fn put_feedback(self, task_id: &str, feedback: &Feedback) -> Result<bool> {
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            // The lock keeps an erasure from leaving it behind.
            let lock = sqlx::query("UPDATE tasks SET crashes = crashes WHERE id = $1 AND tenant = $2");
            if lock.bind(task_id).bind(self.tenant).execute(&mut *transaction).await?.rows_affected() == 0 {
                return Ok(false);
            }
            let put = sqlx::query(
                "INSERT INTO feedback (task_id, tenant, source, body) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (task_id, source) DO UPDATE SET body = excluded.body",
            );
            let put = put.bind(task_id).bind(self.tenant).bind(json::name(&feedback.source)).bind(json::text(feedback));
            put.execute(&mut *transaction).await?;
            let all = sqlx::query_scalar("SELECT body FROM feedback WHERE task_id = $1").bind(task_id);
            let all: Vec<String> = all.fetch_all(&mut *transaction).await?;
            let verdict = Verdict::of(&all.iter().map(|body| parse(body)).collect::<Result<Vec<_>>>()?);
            let label = sqlx::query(
                "INSERT INTO labels (task_id, tenant, name, value) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (task_id, name) DO UPDATE SET value = excluded.value",
            );
            label
                .bind(task_id)
                .bind(self.tenant)
                .bind(FEEDBACK_LABEL)
                .bind(json::name(&verdict))
                .execute(&mut *transaction)
                .await?;
            transaction.commit().await?;
            Ok(true)
        })
    }
}
