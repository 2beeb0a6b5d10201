//! A node that is left behind by an upgrade takes no more work, since it would misread what newer nodes store.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{Runtime, SubmitError};

const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Runtime {
    pub(super) async fn watch_for_upgrade(self: Arc<Self>) {
        while !self.stop_if_outdated().await {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Its tasks go back to the queue, as at a shutdown.
    pub(super) async fn stop_if_outdated(&self) -> bool {
        if self.store.is_outdated().await.unwrap_or(false) && !self.is_outdated.swap(true, Relaxed) {
            tracing::error!("{}", SubmitError::Outdated);
            self.draining.cancel();
        }
        self.is_outdated()
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Relaxed)
    }

    pub fn check_takes_tasks(&self) -> Result<(), SubmitError> {
        match self.is_draining() {
            true if self.is_outdated() => Err(SubmitError::Outdated),
            true => Err(SubmitError::ShuttingDown),
            false => Ok(()),
        }
    }
}
