//! On several nodes, a task runs where its tools and models are. In a rolling deploy that is not everywhere.
//!
//! A tool counts as taken away only once no node has it any more.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{AgentSpec, json};

use crate::{
    registry::{Inventory, Registry},
    runtime::Runtime,
    store::{self, Lease},
};

/// Until any node may take up a task that one has given back, that one included.
const AFTER_PASSING: Duration = Duration::from_millis(200);

impl Runtime {
    /// Tells the other nodes what this one has.
    pub async fn register_node(&self) -> store::Result<()> {
        if self.store.lease().is_none() {
            return Ok(());
        }
        self.store.put_node(&self.node_id, &json::text(&Inventory::of(&self.registry()))).await
    }

    pub(in crate::runtime) async fn stay_registered(self: Arc<Self>, lease: Duration) {
        let mut is_current = true;
        loop {
            is_current &= tokio::time::timeout(lease / 3, self.registry_changed.notified()).await.is_err();
            if !is_current || self.store.touch_node(&self.node_id).await.is_ok_and(|is_known| !is_known) {
                is_current = self.register_node().await.is_ok();
            }
        }
    }

    /// Whether another node has what the task's agent lacks on this one.
    pub(in crate::runtime) async fn belongs_elsewhere(
        &self,
        registry: &Registry,
        name: &str,
        agent: &AgentSpec,
    ) -> store::Result<bool> {
        let missing: Vec<_> = agent.withdrawn().collect();
        // If this node has them too, it is the tenant that has lost them.
        if missing.is_empty() || self.store.lease().is_none() || Inventory::of(registry).has_all(name, &missing) {
            return Ok(false);
        }
        let others = self.store.other_inventories(&self.node_id).await?;
        Ok(others
            .iter()
            .filter_map(|text| serde_json::from_str::<Inventory>(text).ok())
            .any(|other| other.has_all(name, &missing)))
    }

    pub(in crate::runtime) async fn pass_on(&self, lease: &Lease) {
        // If this fails, the lease runs out.
        _ = self.store.abandon(lease, AFTER_PASSING).await;
        self.work_is_due();
    }
}
