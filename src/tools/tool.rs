//! What every tool that the server runs has in common.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use dalsegno_core::{Approval, CallError, Effect, Extras, Invocation, ResultOrigin, ToolError};
use serde_json::Value;

use super::{Catalog, ToolRegistry, ToolSearch};
use crate::{
    config::Scrubber,
    credentials::{Credential, Secrets},
    knowledge::Knowledge,
    memory::Memories,
    sandbox::Sandbox,
    store::{Store, StoreError, TenantStore},
};

#[async_trait]
pub trait Tool: Send + Sync {
    /// Makes one attempt. The arguments have already passed the tool's schema and the gate.
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError>;

    /// Whether its servers can be reached. It makes no call, and gives `None` if there is no server.
    async fn check(&self) -> Option<Result<(), String>> {
        None
    }

    /// The secrets that it needs of the task or its user. A 401 is blamed on the first.
    fn credentials(&self) -> Vec<Credential> {
        Vec::new()
    }

    /// What goes into the call's request besides its arguments and secrets, so that the cache can tell requests apart.
    fn cache_key_parts(&self, _call: &ToolCall<'_>) -> Result<Vec<String>, ToolError> {
        Ok(Vec::new())
    }
}

/// One call, with all that its tool may use.
pub struct ToolCall<'a> {
    pub invocation: &'a Invocation,
    pub caller: &'a CallIdentity,
    pub store: &'a Store,
    pub memories: &'a Memories,
    pub knowledge: &'a Knowledge,
    pub sandbox: &'a Sandbox,
    pub search: &'a ToolSearch,
    pub registry: &'a ToolRegistry,
    pub secrets: &'a Secrets,
    /// It knows those secrets as well as the config's.
    pub scrubber: &'a Scrubber,
    /// It follows no redirect.
    pub http: &'a reqwest::Client,
    /// As the config has it.
    pub effect: Effect,
    pub timeout: Duration,
    pub max_reply_bytes: usize,
    pub max_file_bytes: usize,
    pub(super) gathered: Mutex<Gathered>,
}

/// What a call has brought beside its result.
#[derive(Default)]
pub(super) struct Gathered {
    pub extras: Extras,
    pub has_files: bool,
}

impl ToolCall<'_> {
    pub fn tenant_store(&self) -> TenantStore<'_> {
        self.store.of(&self.caller.tenant)
    }

    pub(super) fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// On whose behalf a call runs. None of it comes from the model.
#[derive(Clone)]
pub struct CallIdentity {
    pub task_id: Arc<str>,
    pub tenant: Arc<str>,
    pub agent: String,
    pub user: Option<String>,
    pub groups: Vec<String>,
    /// The bases that its agent had when it began, and still has.
    pub knowledge: Vec<String>,
    pub time_zone: Option<String>,
    pub metadata: BTreeMap<String, Value>,
    pub workspace: Option<PathBuf>,
    pub max_result_chars: usize,
    pub is_in_fork: bool,
    /// Set if its agent finds tools as it runs.
    pub catalog: Option<Arc<Catalog>>,
}

/// How a tool is treated, until the config says otherwise.
#[derive(Clone, Copy)]
pub struct Properties {
    pub effect: Effect,
    /// `None` leaves it to the effect: a read never asks, and anything else always does.
    pub approval: Option<Approval>,
    /// Whether its results are free of outside text.
    pub trusted: bool,
    /// Whether its results outlast a compaction word for word.
    pub pin: bool,
    pub result_origin: ResultOrigin,
    pub reach: Reach,
    pub timeout_seconds: u64,
    /// Set for a tool that stops itself at the time-out, so that it can say how far it got.
    pub keeps_own_time: bool,
}

impl Properties {
    /// For a tool that we know nothing about.
    pub const CAUTIOUS: Self = Self {
        effect: Effect::Write,
        approval: None,
        trusted: false,
        pin: false,
        result_origin: ResultOrigin::Outside,
        reach: Reach::Anywhere,
        timeout_seconds: 30,
        keeps_own_time: false,
    };

    /// For a read of nothing but the task, whose results hold no outside text.
    pub const HARMLESS: Self = Self { effect: Effect::Read, trusted: true, reach: Reach::Task, ..Self::CAUTIOUS };
}

/// What a tool can touch.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Only its own task, so a dry run may use it.
    Task,
    /// Something fixed that is safe to give to every tenant, such as the user's notes.
    Fixed,
    /// The network or the machine, so other tenants have it only if the config says so.
    Anywhere,
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a tool could not use the database");
        Self::Unknown("The database did not answer.".into())
    }
}
