//! Keeps this node's leases alive on PostgreSQL, and learns of those that it has lost.

use std::{sync::Arc, time::Duration};

use crate::{runtime::Runtime, store};

impl Runtime {
    pub(in crate::runtime) async fn keep_leases(self: Arc<Self>, lease: Duration) {
        loop {
            tokio::time::sleep(lease / 5).await;
            match tokio::time::timeout(lease, self.renew_leases()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew leases"),
                Err(_) => tracing::warn!("cannot renew leases: the database did not answer"),
            }
        }
    }

    async fn renew_leases(&self) -> store::Result<()> {
        let held: Vec<_> = self.workers.iter().map(|listed| (listed.key().clone(), listed.epoch)).collect();
        if held.is_empty() {
            return Ok(());
        }
        for (task_id, epoch) in self.store.renew(&held).await? {
            match self.workers.get(task_id.as_str()) {
                Some(handle) if handle.epoch < epoch => handle.leave.cancel(),
                // The notification that announced its signal may have been lost.
                Some(handle) => handle.notify(),
                None => {}
            }
        }
        Ok(())
    }
}
