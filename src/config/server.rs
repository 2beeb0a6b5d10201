//! The `[server]` table.

use std::{num::NonZeroU32, time::Duration};

use serde::Deserialize;

use super::{Expanded, check_range, check_url};

const REQUESTS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// Tasks that run at once on this node.
    pub workers: usize,
    max_running_per_tenant: Option<usize>,
    /// For one agent of one tenant, like `max_queued_per_agent`.
    max_running_per_agent: Option<usize>,
    pub max_queued_per_agent: usize,
    /// How many levels of children a task may have below it.
    pub max_depth: u32,
    /// For each key, on this node.
    pub requests_per_minute: NonZeroU32,
    /// For a request's headers, and again for its body. It also ends idle connections.
    request_timeout_seconds: u64,
    /// `None` is all that the container or the machine has.
    pub max_memory_mib: Option<u64>,
    pub max_body_bytes: usize,
    pub max_file_bytes: usize,
    /// For results kept under `cache_seconds`, on this node.
    pub cache_bytes: u64,
    /// Private hosts that `fetch_url` may reach.
    pub allow_hosts: Vec<String>,
    /// On PostgreSQL, how long a dead node keeps its tasks.
    lease_seconds: u64,
    /// How long an ended task is kept. `None` is for ever.
    retention_days: Option<f64>,
    pub cors_origins: Vec<String>,
    /// Where a browser reaches this server, for OAuth to send users back. `None` is the address that it listens on.
    pub public_url: Option<Expanded>,
    /// How long a write that is under way may take to finish at shutdown.
    pub shutdown_seconds: u64,
    /// The silence after which an event stream gets a comment, so that proxies keep it open.
    pub keep_alive_seconds: u64,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            workers: 10_000,
            max_running_per_tenant: None,
            max_running_per_agent: None,
            max_queued_per_agent: 100_000,
            max_depth: 3,
            requests_per_minute: REQUESTS_PER_MINUTE,
            // Longer than a load balancer's usual 60.
            request_timeout_seconds: 75,
            max_memory_mib: None,
            max_body_bytes: 4 << 20,
            max_file_bytes: 32 << 20,
            cache_bytes: 64 << 20,
            allow_hosts: Vec::new(),
            lease_seconds: 10,
            retention_days: None,
            cors_origins: Vec::new(),
            public_url: None,
            shutdown_seconds: 25,
            keep_alive_seconds: 10,
        }
    }
}

impl ServerConfig {
    pub fn max_running_per_tenant(&self) -> usize {
        self.max_running_per_tenant.unwrap_or(self.workers - self.spare_workers())
    }

    pub fn max_running_per_agent(&self) -> usize {
        self.max_running_per_agent.unwrap_or(self.workers - 2 * self.spare_workers())
    }

    /// A tenth, kept for others. A pool too small for that was sized by someone who wants all of it used.
    fn spare_workers(&self) -> usize {
        if self.workers < 50 { 0 } else { self.workers / 10 }
    }

    pub fn request_time(&self) -> Duration {
        Duration::from_secs(self.request_timeout_seconds)
    }

    pub fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_seconds)
    }

    pub fn retention(&self) -> Option<Duration> {
        self.retention_days.map(|days| Duration::from_secs_f64(days * 86_400.0))
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        check_range("workers", self.workers, 1, 1_000_000)?;
        check_range("max_running_per_tenant", self.max_running_per_tenant(), 1, 1_000_000)?;
        check_range("max_running_per_agent", self.max_running_per_agent(), 1, 1_000_000)?;
        check_range("request_timeout_seconds", self.request_timeout_seconds, 1, 3600)?;
        check_range("max_depth", self.max_depth, 1, 16)?;
        self.max_memory_mib.map_or(Ok(()), |mib| check_range("max_memory_mib", mib, 32, 1 << 30))?;
        check_range("max_body_bytes", self.max_body_bytes, 1024, 256 << 20)?;
        check_range("max_file_bytes", self.max_file_bytes, 1024, 256 << 20)?;
        self.retention_days.map_or(Ok(()), |days| check_range("retention_days", days, 0.000_01, 36_500.0))?;
        check_range("lease_seconds", self.lease_seconds, 1, 3600)?;
        check_range("shutdown_seconds", self.shutdown_seconds, 0, 3600)?;
        check_range("keep_alive_seconds", self.keep_alive_seconds, 1, 3600)?;
        check_url("public_url", self.public_url.as_ref())?;
        self.cors_origins.iter().try_for_each(|origin| check_origin(origin))
    }
}

/// Browsers send an origin in exactly one form, and any other would silently never match.
fn check_origin(origin: &str) -> Result<(), String> {
    if origin == "*" || url::Url::parse(origin).is_ok_and(|url| url.origin().ascii_serialization() == origin) {
        Ok(())
    } else {
        Err(format!("`cors_origins` holds `{origin}`; write it like https://app.example.com, with no path or slash"))
    }
}
