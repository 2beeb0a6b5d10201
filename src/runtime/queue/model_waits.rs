//! Wakes the tasks that wait for a model: one as a probe while it is down, and then ever more as it takes them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use crate::{
    model::Readiness,
    runtime::Runtime,
    store::{self, ModelWait},
};

const BETWEEN_ROUNDS: Duration = Duration::from_millis(250);
/// Another node may park tasks and die.
const IDLE: Duration = Duration::from_secs(5);
/// The batches begin small, since after a restart nothing is known of the model.
const FIRST_BATCH: usize = 4;
const MAX_BATCH: usize = 256;

impl Runtime {
    pub(in crate::runtime) async fn wake_model_waiters(self: Arc<Self>) {
        let mut batches = HashMap::new();
        while !self.is_draining() {
            batches = self.wake_some(&batches).await.unwrap_or_else(|error| {
                tracing::error!(%error, "cannot wake the tasks that wait for a model");
                HashMap::new()
            });
            if batches.is_empty() {
                _ = tokio::time::timeout(IDLE, self.model_awaited.notified()).await;
            }
            tokio::time::sleep(BETWEEN_ROUNDS).await;
        }
    }

    /// Takes and returns the size of each wait's latest batch.
    async fn wake_some(&self, latest: &HashMap<ModelWait, usize>) -> store::Result<HashMap<ModelWait, usize>> {
        let (registry, mut waits) = (self.registry(), self.store.model_waits().await?);
        let (mut batches, mut probed) = (HashMap::new(), Vec::new());
        // Any tenant may send the probe.
        fastrand::shuffle(&mut waits);
        for wait in waits {
            let batch = latest.get(&wait).map_or(0, |latest| latest * 2).clamp(FIRST_BATCH, MAX_BATCH);
            let readiness = |model: &String| {
                registry.models.breaker(model).map_or(Readiness::Many, |it| it.readiness(&wait.tenant))
            };
            let count = match wait.models.iter().map(|model| (readiness(model), model)).max() {
                Some((Readiness::Many, _)) => batch,
                Some((Readiness::Probe, model)) if !probed.contains(model) => {
                    probed.push(model.clone());
                    1
                }
                _ => 0,
            };
            if count > 0 {
                self.store.wake_from(&wait, count).await?;
                self.work_is_due();
            }
            batches.insert(wait, count);
        }
        Ok(batches)
    }
}
