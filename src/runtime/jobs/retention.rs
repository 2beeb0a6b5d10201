//! Clears out what has grown too old.

use std::{sync::Arc, time::Duration};

use dalsegno_core::Time;

use crate::{clock, runtime::Runtime, store};

/// How long an upload waits for a task to take it.
pub const UPLOAD_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How long a task keeps its secrets after it has ended, in case it is retried.
const SECRET_LIFETIME: Duration = Duration::from_secs(3600);
const QUICKEST_SWEEP: Duration = Duration::from_secs(1);
const SLOWEST_SWEEP: Duration = Duration::from_secs(600);

impl Runtime {
    pub(in crate::runtime) async fn sweep(self: Arc<Self>) {
        loop {
            let retention = self.config().server.retention();
            let pause = retention.map_or(SLOWEST_SWEEP, |age| (age / 10).clamp(QUICKEST_SWEEP, SLOWEST_SWEEP));
            if let Err(error) = self.sweep_once(retention).await {
                tracing::error!(%error, "cannot clear out old data");
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn sweep_once(&self, retention: Option<Duration>) -> store::Result<()> {
        let now = clock::now();
        let ago = |age: Duration| Time(now.0 - age.as_millis() as i64);
        if let Some(age) = retention {
            let erased = self.store.erase_older_than(ago(age)).await?;
            if erased > 0 {
                tracing::info!(erased, "erased tasks past their retention");
            }
        }
        self.store.delete_unattached(ago(UPLOAD_LIFETIME)).await?;
        self.store.delete_secrets_of_tasks_ended_before(ago(SECRET_LIFETIME)).await?;
        self.store.drop_unused_queues().await?;
        self.store.delete_expired_tokens(now).await
    }
}
