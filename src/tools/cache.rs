//! Reuses a read's result for `cache_seconds`. Calls that miss at the same time share one run.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dalsegno_core::{CallError, Outcome, RawJson, Time, json};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::ToolCall;
use crate::clock;

/// What an entry takes beside its text.
const ENTRY_BYTES: usize = 256;

pub struct Cache(moka::future::Cache<CacheKey, Entry>);

/// A full hash, since a collision would hand one user's result to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CacheKey([u8; 32]);

#[derive(Clone)]
struct Entry {
    result: RawJson,
    fetched: Time,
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
    /// `addressing` is whatever else of the task shapes the request.
    pub fn new(&ToolCall { invocation: call, caller, secrets, .. }: &ToolCall<'_>, addressing: &[String]) -> Self {
        let (mut arguments, secrets) = (call.arguments.clone(), Vec::from_iter(secrets.values()));
        arguments.sort_all_objects();
        Self(
            Sha256::digest(json::text(&(&caller.tenant, &caller.user, &call.tool, arguments, addressing, secrets)))
                .into(),
        )
    }
}

impl Cache {
    pub fn new(max_bytes: u64) -> Self {
        let weight =
            |_: &CacheKey, entry: &Entry| u32::try_from(ENTRY_BYTES + entry.result.as_str().len()).unwrap_or(u32::MAX);
        Self(moka::future::Cache::builder().max_capacity(max_bytes).weigher(weight).expire_after(Lifetimes).build())
    }

    pub async fn drop_expired(&self) {
        self.0.run_pending_tasks().await;
    }

    /// Only whole results are kept.
    pub async fn get_or(
        &self,
        key: CacheKey,
        lifetime: Duration,
        run: impl Future<Output = Result<Value, CallError>>,
    ) -> Result<Outcome, CallError> {
        let fetch = async { run.await.map(|result| Entry { result: result.into(), fetched: clock::now(), lifetime }) };
        let found = self.0.entry(key).or_try_insert_with(fetch).await.map_err(Arc::unwrap_or_clone)?;
        let Entry { result, fetched, .. } = found.value().clone();
        Ok(if found.is_fresh() { Outcome::Done(result) } else { Outcome::Cached(result, fetched) })
    }

    pub async fn forget(&self, key: CacheKey) {
        self.0.invalidate(&key).await;
    }
}
