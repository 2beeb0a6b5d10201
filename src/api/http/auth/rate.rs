//! Counts requests against a limit that a reload may change.

use std::{
    num::NonZeroU32,
    sync::{
        PoisonError, RwLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use dalsegno_core::ErrorCode;
use governor::{DefaultKeyedRateLimiter, Quota, clock::Clock};

use crate::api::ApiError;

const REQUESTS_BETWEEN_SWEEPS: usize = 10_000;

#[derive(Default)]
pub(super) struct RateLimiter {
    /// With the limit that it was made for.
    limiter: RwLock<Option<(NonZeroU32, DefaultKeyedRateLimiter<String>)>>,
    requests: AtomicUsize,
}

impl RateLimiter {
    /// `who` is what a refusal calls the bucket's owner.
    pub fn count(&self, bucket: &String, per_minute: NonZeroU32, who: &str) -> Result<(), ApiError> {
        if let Some((limit, limiter)) = &*self.limiter.read().unwrap_or_else(PoisonError::into_inner)
            && *limit == per_minute
        {
            // There is no end to the names of users.
            if self.requests.fetch_add(1, Relaxed).is_multiple_of(REQUESTS_BETWEEN_SWEEPS) {
                limiter.retain_recent();
            }
            return limiter.check_key(bucket).map_err(|later| {
                let wait = later.wait_time_from(limiter.clock().now());
                ApiError::too_many(
                    ErrorCode::RateLimited,
                    &format!("this {who} has made too many requests"),
                    wait.as_secs() + 1,
                )
            });
        }
        let mut current = self.limiter.write().unwrap_or_else(PoisonError::into_inner);
        current.take_if(|(limit, _)| *limit != per_minute);
        _ = current
            .get_or_insert_with(|| (per_minute, DefaultKeyedRateLimiter::keyed(Quota::per_minute(per_minute))))
            .1
            .check_key(bucket);
        Ok(())
    }
}
