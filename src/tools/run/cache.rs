//! Reuses a read's result for `cache_seconds`. Calls that miss at the same time share one run.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use dalsegno_core::{CallError, Outcome, RawJson, Time, json};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{clock, tools::ToolCall};

/// What an entry takes beside its text.
const ENTRY_BYTES: usize = 256;

pub struct ResultCache(moka::future::Cache<CacheKey, Entry>);

/// A full hash, since a collision would hand one user's result to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CacheKey([u8; 32]);

#[derive(Clone)]
struct Entry {
    result: RawJson,
    fetched: Time,
    /// Zero for a result that serves only the call that brought it.
    lifetime: Duration,
}

struct Lifetimes;

impl moka::Expiry<CacheKey, Entry> for Lifetimes {
    fn expire_after_create(&self, _: &CacheKey, entry: &Entry, _: Instant) -> Option<Duration> {
        Some(entry.lifetime)
    }

    fn expire_after_update(&self, _: &CacheKey, entry: &Entry, _: Instant, _: Option<Duration>) -> Option<Duration> {
        Some(entry.lifetime)
    }
}

impl CacheKey {
    /// `parts` are whatever else of the task shapes the request.
    pub fn new(&ToolCall { invocation: call, caller, secrets, .. }: &ToolCall<'_>, parts: &[String]) -> Self {
        let (mut arguments, secrets) = (call.arguments.clone(), Vec::from_iter(secrets.values()));
        arguments.sort_all_objects();
        Self(Sha256::digest(json::text(&(&caller.tenant, &caller.user, &call.tool, arguments, parts, secrets))).into())
    }
}

impl ResultCache {
    pub fn new(max_bytes: u64) -> Self {
        let weight =
            |_: &CacheKey, entry: &Entry| u32::try_from(ENTRY_BYTES + entry.result.as_str().len()).unwrap_or(u32::MAX);
        Self(moka::future::Cache::builder().max_capacity(max_bytes).weigher(weight).expire_after(Lifetimes).build())
    }

    pub async fn drop_expired(&self) {
        self.0.run_pending_tasks().await;
    }

    /// Only whole results are kept. One that `names_files` is not even shared, since only its own task has those files.
    pub async fn get_or(
        &self,
        key: CacheKey,
        lifetime: Duration,
        run: impl Future<Output = Result<Value, CallError>>,
        names_files: impl FnOnce() -> bool,
    ) -> Result<Outcome, CallError> {
        let mut run = pin!(run);
        let fetch = async {
            let result = run.as_mut().await?;
            let lifetime = if names_files() { Duration::ZERO } else { lifetime };
            Ok::<_, CallError>(Entry { result: result.into(), fetched: clock::now(), lifetime })
        };
        let found = self.0.entry(key).or_try_insert_with(fetch).await.map_err(Arc::unwrap_or_clone)?;
        let Entry { result, fetched, lifetime } = found.value().clone();
        Ok(if found.is_fresh() {
            Outcome::Done(result)
        } else if lifetime.is_zero() {
            run.await?.into()
        } else {
            Outcome::Cached(result, fetched)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives `name` after a moment, in which another call can begin.
    async fn ask(cache: &ResultCache, name: &str, names_files: bool) -> Outcome {
        let run = async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            Ok(Value::from(name))
        };
        cache.get_or(CacheKey([0; 32]), Duration::from_secs(60), run, || names_files).await.unwrap()
    }

    #[tokio::test]
    async fn calls_at_the_same_time_share_one_result() {
        let cache = ResultCache::new(1 << 20);
        let outcomes = tokio::join!(ask(&cache, "first", false), ask(&cache, "second", false));
        let ((Outcome::Done(own), Outcome::Cached(shared, _)) | (Outcome::Cached(shared, _), Outcome::Done(own))) =
            &outcomes
        else {
            panic!("{outcomes:?}")
        };
        assert_eq!(own.as_str(), shared.as_str());
    }

    #[tokio::test]
    async fn a_result_that_names_files_goes_to_no_other_call() {
        let cache = ResultCache::new(1 << 20);
        let (first, second) = tokio::join!(ask(&cache, "first", true), ask(&cache, "second", true));
        let outcomes = [first, second, ask(&cache, "later", true).await];
        assert_eq!(outcomes, ["first", "second", "later"].map(|name| Outcome::from(Value::from(name))));
    }
}
