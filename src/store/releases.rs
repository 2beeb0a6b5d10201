//! Which version of an agent new tasks get.

use std::time::Duration;

use dalsegno_core::{TaskStatus, TaskTotals, Time, json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    FEEDBACK_LABEL, Job, JobKind, ROLLOUT_LABEL, Result, TenantStore, Verdict,
    jobs::{delete_job, insert_job},
    on_db, parse, sql,
    webhooks::deliveries::{Notice, add_notice},
};
use crate::{config::AgentConfig, cost};

/// By then any difference that matters has shown.
const MAX_COUNTED_TASKS: i64 = 20_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Release {
    /// For an agent from the config: the version that it had there, and the one that takes its place for as long as it has.
    pub replaced: Option<(String, String)>,
    pub rollout: Option<Rollout>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RolloutState)]
pub struct Rollout {
    /// New whenever the share changes, since the comparison then starts again.
    pub id: String,
    pub agent: String,
    /// The candidate.
    pub version: String,
    pub baseline_version: String,
    pub share: f64,
    pub status: RolloutStatus,
    /// Why it was rolled back.
    pub reason: Option<String>,
    pub webhook: Option<String>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RolloutStatus {
    Running,
    Promoted,
    RolledBack,
}

/// How a task of a rollout has ended.
pub struct TaskOutcome {
    pub user: Option<String>,
    pub is_candidate: bool,
    pub has_failed: bool,
    pub verdict: Option<Verdict>,
    pub tokens: u64,
    pub cost_micros: Option<u64>,
}

impl Release {
    pub fn running(&self) -> Option<&Rollout> {
        self.rollout.as_ref().filter(|rollout| rollout.status == RolloutStatus::Running)
    }
}

impl TenantStore<'_> {
    pub async fn release(self, agent: &str) -> Result<Release> {
        let body: Option<String> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_scalar("SELECT body FROM releases WHERE tenant = $1 AND agent = $2");
            select.bind(self.tenant).bind(agent).fetch_optional(pool).await
        })?;
        body.as_deref().map_or_else(|| Ok(Release::default()), parse)
    }

    /// Applies `change` together with the agent's new `definition`, a rollout's job and its webhook's notice.
    pub async fn change_release(
        self,
        agent: &str,
        definition: Option<&AgentConfig>,
        change: impl FnOnce(&mut Release),
    ) -> Result<Release> {
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let lock = sqlx::query_scalar(
                "INSERT INTO releases (tenant, agent, body) VALUES ($1, $2, '{}')
                 ON CONFLICT (tenant, agent) DO UPDATE SET agent = excluded.agent RETURNING body",
            );
            let body: String = lock.bind(self.tenant).bind(agent).fetch_one(&mut *transaction).await?;
            let mut release: Release = parse(&body)?;
            let was_running = release.running().is_some();
            change(&mut release);
            let update = sqlx::query("UPDATE releases SET body = $3 WHERE tenant = $1 AND agent = $2");
            update.bind(self.tenant).bind(agent).bind(json::text(&release)).execute(&mut *transaction).await?;
            if let Some(definition) = definition {
                let update = sqlx::query("UPDATE agents SET definition = $3 WHERE tenant = $1 AND name = $2");
                update.bind(self.tenant).bind(agent).bind(json::text(definition)).execute(&mut *transaction).await?;
            }
            let job = Job::new(JobKind::Rollout, self.tenant, agent);
            let statement =
                if release.running().is_some() { insert_job!(job, Duration::ZERO) } else { delete_job!(job) };
            statement.execute(&mut *transaction).await?;
            if let Some(rollout @ Rollout { ended_at: Some(_), .. }) = &release.rollout
                && was_running
            {
                let kind = format!("rollout.{}", json::name(&rollout.status));
                let notice = Notice { subject: &rollout.id, number: 1, kind, webhook: rollout.webhook.clone() };
                sqlx::query(add_notice!()).bind(notice.rows(self, rollout)).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
            Ok(release)
        })
    }

    /// Oldest first. A task that was cancelled says nothing of its version.
    pub async fn outcomes(self, rollout: &Rollout) -> Result<Vec<TaskOutcome>> {
        type Row = (Option<String>, String, String, String, Option<String>);
        let rows: Vec<Row> = on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT end_user, agent_version, status, tally, (SELECT value FROM labels WHERE task_id = t.id AND name = $4)
                 FROM labels l CROSS JOIN tasks t WHERE l.tenant = $1 AND l.name = $2 AND l.value = $3 AND t.id = l.task_id
                 AND status || '' IN ('completed', 'failed') ORDER BY l.task_id LIMIT $5",
            );
            let select = select.bind(self.tenant).bind(ROLLOUT_LABEL).bind(&rollout.id);
            select.bind(FEEDBACK_LABEL).bind(MAX_COUNTED_TASKS).fetch_all(pool).await
        })?;
        let outcome = |(user, version, status, totals, verdict): Row| {
            let usage = parse::<TaskTotals>(&totals).unwrap_or_default().usage.total;
            TaskOutcome {
                user,
                is_candidate: version == rollout.version,
                has_failed: status == json::name(&TaskStatus::Failed),
                verdict: verdict.and_then(|verdict| parse(&json::text(&verdict)).ok()),
                tokens: usage.tokens.total(),
                cost_micros: usage.cost_micros,
            }
        };
        cost::offload().await;
        // A task whose client brought tools has a version of its own, which does not tell its side.
        let has_a_side = |(_, version, ..): &Row| [&rollout.version, &rollout.baseline_version].contains(&version);
        Ok(rows.into_iter().filter(has_a_side).map(outcome).collect())
    }
}
