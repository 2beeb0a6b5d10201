//! Lets go of memory that a burst has left behind.

use std::{sync::Arc, time::Duration};

use crate::{cost::memory, runtime::Runtime};

const USUAL_PAUSE: Duration = Duration::from_secs(5);
const PAUSE_WHILE_SHORT: Duration = Duration::from_millis(500);

impl Runtime {
    pub(in crate::runtime) async fn free_unused_memory(self: Arc<Self>) {
        loop {
            let was_short = memory::is_short();
            tokio::time::sleep(if was_short { PAUSE_WHILE_SHORT } else { USUAL_PAUSE }).await;
            // A cache drops what has expired only when it is used.
            self.loader.drop_expired().await;
            self.settings.sandbox.drop_expired().await;
            self.registry().tools.drop_expired().await;
            self.settings.memories.drop_expired().await;
            self.settings.knowledge.drop_expired().await;
            _ = tokio::task::spawn_blocking(memory::give_back).await;
            // Tasks may have been held back since the last look.
            self.pool.wake_if_backlog();
        }
    }
}
