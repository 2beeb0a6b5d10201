//! How things stand when the metrics are scraped.

use dalsegno_core::{TaskStatus, json};

use super::{Runtime, queue::admission::allowance};
use crate::{
    model::BreakerState,
    store::{self, Waits},
    telemetry::{Gauges, Labels},
};

/// For each spend limit, these many tenants that are nearest to it.
const MAX_TENANTS: usize = 100;

impl Runtime {
    pub async fn gauges(&self) -> store::Result<Gauges> {
        let mut gauges = Gauges::default();
        self.measure_cluster(&mut gauges).await?;
        self.measure_node(&mut gauges);
        gauges.add_shares(
            "spend_limit_used_ratio",
            "The share of a spend limit that is used in its period",
            self.spend_shares().await?,
        );
        Ok(gauges)
    }

    async fn measure_cluster(&self, gauges: &mut Gauges) -> store::Result<()> {
        let unfinished = self.store.count_unfinished().await?;
        let count = |wanted| unfinished.iter().find(|(status, _)| *status == wanted).map_or(0, |(_, count)| *count);
        let by_status = TaskStatus::UNFINISHED.map(|status| (vec![("status", json::name(&status))], count(status)));
        gauges.add_counts("tasks", "Unfinished tasks on all nodes, by status", by_status);
        gauges.add("queue_depth", "Tasks that wait for a worker, on all nodes", count(TaskStatus::Queued));
        let Waits { queued_task, action, delivery } = self.store.longest_waits().await?;
        for (name, help, wait) in [
            ("oldest_queued_task_seconds", "The longest that a task has now waited for a worker", queued_task),
            ("oldest_action_seconds", "The age of the oldest open action", action),
            ("oldest_delivery_seconds", "The age of the oldest delivery that is pending", delivery),
        ] {
            gauges.add(name, help, wait.as_secs() as i64);
        }
        Ok(())
    }

    fn measure_node(&self, gauges: &mut Gauges) {
        let (busy, registry) = (self.pool.busy() as i64, self.registry());
        let workers = [("busy", busy), ("free", self.pool.workers() as i64 - busy)];
        gauges.add_counts(
            "workers",
            "This node's workers, by state",
            workers.map(|(state, count)| (vec![("state", state.into())], count)),
        );
        let breakers = registry.models.breakers().flat_map(|(model, current)| {
            let labels = |state| vec![("model", model.to_owned()), ("state", json::name(&state))];
            BreakerState::ALL.map(|state| (labels(state), i64::from(state == current)))
        });
        gauges.add_counts("model_breaker", "1 for the state that a model's breaker is in on this node", breakers);
        let webhooks =
            self.disabled_webhooks().into_iter().map(|(name, is_off)| (vec![("webhook", name)], is_off.into()));
        gauges.add_counts("webhook_disabled", "1 if its receiver has answered 410", webhooks);
        gauges.add("node_outdated", "1 if a later release has migrated the database", self.is_outdated().into());
    }

    async fn spend_shares(&self) -> store::Result<Vec<(Labels, f64)>> {
        let (config, mut shares) = (self.config(), Vec::new());
        for (position, limit) in config.spend_limits.iter().enumerate() {
            let allowance = allowance(limit, None);
            let spent = self.store.spent(&allowance, limit.per_user).await?.into_iter();
            let mut tenants: Vec<_> = spent
                .filter(|(tenant, _)| limit.tenants.include(tenant))
                .map(|(tenant, spent)| (tenant, spent.share_of(allowance.most)))
                .collect();
            tenants.sort_by(|a, b| b.1.total_cmp(&a.1));
            let common = [
                ("limit", (position + 1).to_string()),
                ("period", json::name(&limit.period)),
                ("agent", limit.agent.clone().unwrap_or_default()),
                ("per_user", limit.per_user.to_string()),
            ];
            let labelled = |(tenant, share)| ([&[("tenant", tenant)], &common[..]].concat(), share);
            shares.extend(tenants.into_iter().take(MAX_TENANTS).map(labelled));
        }
        Ok(shares)
    }
}
