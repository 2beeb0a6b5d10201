//! Which version of an agent a new task gets: the one that it names, the current one, or a rollout's candidate.

mod comparison;
pub mod watch;

use std::{sync::Arc, time::Duration};

use dalsegno_core::{TaskSpec, json};
use moka::future::Cache;

use super::{Runtime, SubmitError};
use crate::{
    clock,
    config::AgentConfig,
    registry::Agent,
    store::{self, Release, RolloutStatus, TaskFilter},
};

/// How long another node may go by what it last read.
const CACHE_LIFETIME: Duration = Duration::from_secs(1);
const CACHED_AGENTS: u64 = 10_000;

/// By tenant and agent.
pub(super) type ReleaseCache = Cache<(String, String), Arc<Release>>;

pub(super) fn new_cache() -> ReleaseCache {
    Cache::builder().max_capacity(CACHED_AGENTS).time_to_live(CACHE_LIFETIME).build()
}

impl Release {
    pub fn end_rollout(&mut self, status: RolloutStatus, reason: Option<&str>) {
        if let Some(rollout) = self.rollout.as_mut().filter(|rollout| rollout.status == RolloutStatus::Running) {
            (rollout.status, rollout.reason, rollout.ended_at) = (status, reason.map(String::from), Some(clock::now()));
        }
    }
}

impl Runtime {
    async fn release(&self, tenant: &str, agent: &str) -> store::Result<Arc<Release>> {
        let key = (tenant.to_owned(), agent.to_owned());
        let read = async { Box::pin(self.store.of(tenant).release(agent)).await.map(Arc::new) };
        self.releases.try_get_with(key, read).await.map_err(Arc::unwrap_or_clone)
    }

    /// `definition` replaces that of an agent which was made through the API, in the same commit.
    pub async fn change_release(
        &self,
        tenant: &str,
        agent: &str,
        definition: Option<&AgentConfig>,
        change: impl FnOnce(&mut Release),
    ) -> store::Result<Release> {
        let release = self.store.of(tenant).change_release(agent, definition, change).await?;
        self.releases.insert((tenant.into(), agent.into()), Arc::new(release.clone())).await;
        self.rollouts.wake.notify_one();
        release.rollout.iter().flat_map(|rollout| &rollout.webhook).for_each(|webhook| self.wake_webhook(webhook));
        Ok(release)
    }

    /// `NAME` is the agent's current version, and `NAME@VERSION` that one. `kind` says whether a workflow was meant.
    pub async fn find(&self, tenant: &str, kind: &'static str, address: &str) -> Result<Agent, SubmitError> {
        let (name, version) = address.split_once('@').map_or((address, None), |(name, version)| (name, Some(version)));
        let written = self.find_as_written(tenant, kind, name).await?;
        let release = self.release(tenant, name).await?;
        let replacement = release.replaced.as_ref().filter(|(replaced, _)| *replaced == written.version);
        match version.or(replacement.map(|(_, version)| version.as_str())) {
            Some(version) if version != written.version => Box::pin(self.version_of(tenant, written, version)).await,
            _ => Ok(written),
        }
    }

    /// Its prompt and settings are as they were, but it may do only what the agent may today.
    async fn version_of(&self, tenant: &str, written: Agent, version: &str) -> Result<Agent, SubmitError> {
        let (name, is_hash) = (written.agent_spec.name.clone(), version.chars().all(|it| it.is_ascii_hexdigit()));
        let stored = if is_hash { self.store.of(tenant).version(&name, version).await? } else { None };
        let (_, definition) =
            stored.ok_or_else(|| SubmitError::UnknownVersion { name: name.clone(), version: version.into() })?;
        let spec = TaskSpec { agent: name, agent_version: version.into(), ..TaskSpec::default() };
        Ok(Agent {
            agent_spec: self.registry().agents.pinned(&self.store, tenant, &spec, &[]).await?,
            definition: definition.map_or(written.definition, Arc::new),
            version: spec.agent_version,
            catalog: written.catalog,
        })
    }

    /// The version for a task, and the id of the rollout that the task counts towards.
    pub(super) async fn assign(&self, tenant: &str, spec: &TaskSpec) -> Result<(Agent, Option<String>), SubmitError> {
        let current = self.find(tenant, spec.kind(), &spec.agent).await?;
        let (release, is_live) =
            (self.release(tenant, &current.agent_spec.name).await?, spec.recorded.is_none() && spec.batch_id.is_none());
        let rollout =
            release.running().filter(|it| is_live && it.agent == spec.agent && it.baseline_version == current.version);
        let Some(rollout) = rollout else { return Ok((current, None)) };

        let thread = spec.thread_id.clone().map(|id| TaskFilter { thread_id: Some(id), ..TaskFilter::default() });
        let last_turn = match &thread {
            Some(thread) => Box::pin(self.store.of(tenant).tasks(thread, 1)).await?.0.pop(),
            None => None,
        };
        let is_candidate = match &last_turn {
            Some(last) => last.agent_version == rollout.version,
            // A user keeps their number for as long as the candidate is the same, so a larger share only adds users.
            None => {
                spec.user.as_ref().map_or_else(fastrand::f64, |user| chance(&(&rollout.version, user))) < rollout.share
            }
        };
        // Later turns were not dealt out by chance, and a thread's tasks are alike.
        let counted = last_turn.is_none().then(|| rollout.id.clone());
        if !is_candidate {
            return Ok((current, counted));
        }
        let candidate = format!("{}@{}", rollout.agent, rollout.version);
        Ok((self.find(tenant, spec.kind(), &candidate).await?, counted))
    }
}

/// Hashes a subject to a number that is spread evenly from 0 to 1.
fn chance(subject: &impl serde::Serialize) -> f64 {
    u32::from_str_radix(&json::fingerprint(json::text(subject))[..8], 16).map_or(0.0, f64::from)
        / (f64::from(u32::MAX) + 1.0)
}
