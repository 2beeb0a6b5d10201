//! A model's `limits`: requests wait here, in order, instead of being refused by the provider.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{Mutex, Notify},
    time::Instant,
};

use crate::{
    config::ModelLimits,
    cost::{FairSemaphore, Turn},
};

const MINUTE: Duration = Duration::from_secs(60);

pub struct Throttle {
    limits: ModelLimits,
    places: FairSemaphore,
    /// The last minute's requests, with their tokens. A token bucket would let twice the limit through
    /// in its first minute. Whoever holds the lock is next.
    window: Mutex<VecDeque<(Instant, Arc<AtomicU64>)>>,
    corrected: Arc<Notify>,
}

/// The right to make one request.
pub struct Permit {
    _place: Turn,
    tokens: Arc<AtomicU64>,
    corrected: Arc<Notify>,
}

impl Throttle {
    pub fn new(limits: ModelLimits) -> Self {
        let places = limits.concurrent.map_or(usize::MAX, |places| places.get() as usize);
        Self { limits, places: FairSemaphore::new(places, places), window: Mutex::default(), corrected: Arc::default() }
    }

    /// A request that is larger than a whole minute's tokens goes when it has the minute to itself.
    pub async fn admit(&self, estimated_tokens: u64) -> Permit {
        let place = self.places.acquire().await;
        let tokens = Arc::new(AtomicU64::new(estimated_tokens));
        if self.limits.requests_per_minute.is_some() || self.limits.tokens_per_minute.is_some() {
            let mut window = self.window.lock().await;
            while let Some(&(oldest, _)) = window.front() {
                if oldest.elapsed() >= MINUTE {
                    window.pop_front();
                } else if self.has_room(&window, estimated_tokens) {
                    break;
                } else {
                    _ = tokio::time::timeout_at(oldest + MINUTE, self.corrected.notified()).await;
                }
            }
            window.push_back((Instant::now(), tokens.clone()));
        }
        Permit { _place: place, tokens, corrected: self.corrected.clone() }
    }

    fn has_room(&self, window: &VecDeque<(Instant, Arc<AtomicU64>)>, tokens: u64) -> bool {
        let used = || window.iter().map(|(_, tokens)| tokens.load(Ordering::Relaxed)).sum::<u64>();
        self.limits.requests_per_minute.is_none_or(|most| window.len() < most.get() as usize)
            && self.limits.tokens_per_minute.is_none_or(|most| used() + tokens <= most.get())
    }
}

impl Permit {
    /// Puts what the request really used in place of the estimate.
    pub fn settle(self, tokens: u64) {
        self.tokens.store(tokens, Ordering::Relaxed);
        self.corrected.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which each request is let through. Each is an estimate and what it really used.
    async fn admitted_at(limits: &str, requests: &[(u64, u64)]) -> Vec<u64> {
        let (throttle, start) = (Throttle::new(toml::from_str(limits).unwrap()), Instant::now());
        let request = async |&(estimate, used): &(u64, u64)| {
            let permit = throttle.admit(estimate).await;
            let at = start.elapsed().as_secs();
            tokio::time::sleep(Duration::from_secs(5)).await;
            permit.settle(used);
            at
        };
        futures_util::future::join_all(requests.iter().map(request)).await
    }

    #[tokio::test(start_paused = true)]
    async fn no_minute_holds_more_than_its_limit() {
        assert_eq!(admitted_at("concurrent = 2", &[(1, 1); 5]).await, [0, 0, 5, 5, 10]);
        assert_eq!(admitted_at("requests_per_minute = 2", &[(1, 1); 5]).await, [0, 0, 60, 60, 120]);
        assert_eq!(admitted_at("tokens_per_minute = 100", &[(40, 40); 3]).await, [0, 0, 60]);
    }

    #[tokio::test(start_paused = true)]
    async fn real_usage_replaces_the_estimate_and_a_huge_request_still_goes() {
        assert_eq!(admitted_at("tokens_per_minute = 100", &[(90, 10), (90, 10)]).await, [0, 5]);
        assert_eq!(admitted_at("tokens_per_minute = 100", &[(10, 10), (500, 500), (10, 10)]).await, [0, 60, 120]);
    }
}
