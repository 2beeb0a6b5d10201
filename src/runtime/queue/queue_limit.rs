//! Bounds each queue without counting it for every task.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dashmap::DashMap;
use tokio::sync::Mutex;

use crate::store::{self, QueueKey, Store};

/// Other nodes add to the queue too, so an estimate is not trusted for longer.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(in crate::runtime) struct QueueLimit {
    queues: DashMap<QueueKey, Arc<Mutex<Estimate>>>,
}

#[derive(Default)]
struct Estimate {
    /// Never less than the truth, as far as this node knows.
    length: usize,
    counted: Option<Instant>,
    places: QueuePlace,
}

/// Held by a task from its admission until it is in the store, where a count will see it.
#[derive(Clone, Default)]
pub(in crate::runtime) struct QueuePlace(Arc<()>);

impl QueueLimit {
    /// `None` if the queue is full. A refusal always rests on a count made after the request came.
    pub async fn reserve(&self, store: &Store, queue: &QueueKey, most: usize) -> store::Result<Option<QueuePlace>> {
        let came = Instant::now();
        let estimate = self.queues.entry(queue.clone()).or_default().clone();
        let mut estimate = estimate.lock().await;
        let is_good = |counted: Instant| counted >= came || (estimate.length < most && counted.elapsed() < TRUSTED_FOR);
        if !estimate.counted.is_some_and(is_good) {
            let (began, unstored) = (Instant::now(), Arc::strong_count(&estimate.places.0) - 1);
            estimate.length = store.queue_length(queue).await? + unstored;
            estimate.counted = Some(began);
        }
        Ok((estimate.length < most).then(|| {
            estimate.length += 1;
            estimate.places.clone()
        }))
    }
}
