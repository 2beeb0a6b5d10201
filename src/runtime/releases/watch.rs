//! Watches each running rollout, and rolls it back once its candidate is worse.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::comparison::reason_to_roll_back;
use crate::{
    cost::Meter,
    runtime::{Runtime, SubmitError, jobs::runner::JobHandler},
    store::{AuditAction, AuditEntry, Job, JobKind, JobOutcome, Release, Result, RolloutStatus},
};

const LEASE: Duration = Duration::from_secs(15);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// A look reads all the rollout's tasks, so a large one is looked at less often.
const PAUSE_PER_LOOK: u32 = 20;

#[derive(Default)]
pub struct RolloutQueue {
    pub wake: Notify,
}

impl JobHandler for RolloutQueue {
    const KIND: JobKind = JobKind::Rollout;
    const NAME: &str = "rollouts";
    const MAX_AT_ONCE: usize = 8;

    fn wake<'a>(&'a self, _: &'a Runtime) -> &'a Notify {
        &self.wake
    }

    fn lease(&self, _: &Runtime) -> Duration {
        LEASE
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        let began = Instant::now();
        Meter::of(job.tenant.as_str().into()).run(runtime.look_at_rollout(&job.tenant, &job.subject)).await?;
        // A rollout that has ended has deleted its job.
        runtime.store.settle_job(&job, JobOutcome::Later(SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_LOOK))).await
    }
}

impl Runtime {
    async fn look_at_rollout(&self, tenant: &str, agent: &str) -> Result<()> {
        let release = self.store.of(tenant).release(agent).await?;
        let Some(rollout) = release.running() else { return Ok(()) };
        let reason = match self.find(tenant, "agent", agent).await {
            Err(SubmitError::Store(error)) => return Err(error),
            // This node may not have heard yet of the change that came with the rollout.
            _ if *self.release(tenant, agent).await? != release => None,
            Ok(current) if current.version == rollout.baseline_version => {
                reason_to_roll_back(&self.store.of(tenant).outcomes(rollout).await?, rollout.share)
            }
            _ => Some("the agent was changed"),
        };
        if reason.is_some() {
            tracing::warn!(tenant, agent, reason, "a rollout is rolled back");
            let end = |stored: &mut Release| {
                if *stored == release {
                    stored.end_rollout(RolloutStatus::RolledBack, reason);
                }
            };
            let details = serde_json::json!({ "version": rollout.version, "reason": reason });
            let ended = self.change_release(tenant, agent, None, end).await?.rollout;
            if ended.is_some_and(|ended| ended.reason.as_deref() == reason) {
                self.store.of(tenant).note(AuditEntry::new(AuditAction::RolloutRolledBack, agent, details)).await;
            }
        }
        Ok(())
    }
}
