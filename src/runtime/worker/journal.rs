//! All that a worker asks of the store while it holds a task. The simulation puts its faults here.

use std::sync::Arc;

use async_trait::async_trait;
use dalsegno_core::{EventRecord, Signal};

use crate::store::{Append, Head, Lease, Result, Store};

#[async_trait]
pub trait Journal: Send + Sync {
    async fn read(&self, lease: &Lease, after_seq: i64) -> Result<Vec<EventRecord>>;

    /// `false` if the fence or an unread signal stopped it. After an error it may have been stored all the same.
    async fn append(&self, append: Arc<Append>) -> Result<bool>;

    /// The signals after this number, with the number of the last.
    async fn signals(&self, lease: &Lease, after: i64) -> Result<(i64, Vec<Signal>)>;

    async fn head(&self, lease: &Lease) -> Result<Option<Head>>;
}

#[async_trait]
impl Journal for Store {
    async fn read(&self, lease: &Lease, after_seq: i64) -> Result<Vec<EventRecord>> {
        self.of(&lease.queue.tenant).records(&lease.task_id, after_seq, i64::MAX).await
    }

    async fn append(&self, append: Arc<Append>) -> Result<bool> {
        Store::append(self, append).await
    }

    async fn signals(&self, lease: &Lease, after: i64) -> Result<(i64, Vec<Signal>)> {
        Store::signals(self, lease, after).await
    }

    async fn head(&self, lease: &Lease) -> Result<Option<Head>> {
        self.of(&lease.queue.tenant).head(&lease.task_id).await
    }
}
