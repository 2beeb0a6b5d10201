//! Shares the confined child processes between tenants, and keeps the tables and texts that they have read.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use dalsegno_core::{
    Advice, CallError, ErrorCode, ToolError, json,
    script::{ScriptProgress, ScriptRun},
};
use dalsegno_sandbox::{
    document::Chunk,
    process::{self, LiveScript, SandboxJob, SandboxOutput},
};
use moka::{future::Cache, policy::EvictionPolicy};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cost::{self, FairSemaphore, Meter, Turn, memory};

/// Each child may take a gigabyte.
const MAX_PER_TENANT: usize = 8;
const FOR_OTHER_TENANTS: usize = 2;
/// Scripts that keep their process while their calls run. Any other is run again from its start each time.
const IDLE_SCRIPTS: usize = 32;
const IDLE_SCRIPTS_PER_TENANT: usize = 24;
const CACHE_BYTES: u64 = 512 << 20;
/// A model asks its next question within seconds.
const IDLE_LIFETIME: Duration = Duration::from_secs(45);

pub struct IdleScript {
    process: Box<LiveScript>,
    place: Turn,
}

pub struct Sandbox {
    turns: FairSemaphore,
    idle_scripts: FairSemaphore,
    /// Tables and the texts of documents, by [`cache_key`].
    parsed: Cache<[u8; 32], Bytes>,
}

impl Sandbox {
    pub fn new() -> Self {
        let per_tenant = cost::cores().clamp(2, MAX_PER_TENANT);
        let parsed = Cache::builder()
            .max_capacity(memory::cache_bytes(CACHE_BYTES, 8))
            .weigher(|_, table: &Bytes| u32::try_from(table.len()).unwrap_or(u32::MAX))
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(IDLE_LIFETIME);
        Self {
            turns: FairSemaphore::new(per_tenant + FOR_OTHER_TENANTS, per_tenant),
            idle_scripts: FairSemaphore::new(IDLE_SCRIPTS, IDLE_SCRIPTS_PER_TENANT),
            parsed: parsed.build(),
        }
    }

    /// The wait for a turn is not part of `timeout`.
    pub async fn run_script(&self, code: String, timeout: Duration) -> SandboxOutput {
        let _turn = self.turns.acquire().await;
        process::run(SandboxJob::Script(code), &[], timeout).await
    }

    /// It has a turn only while it computes.
    pub async fn advance_script(
        &self,
        idle: Option<IdleScript>,
        run: ScriptRun<'_>,
        timeout: Duration,
    ) -> (ScriptProgress, Option<IdleScript>) {
        let _turn = self.turns.acquire().await;
        let (process, place) = idle.map(|idle| (*idle.process, idle.place)).unzip();
        let (progress, process) = LiveScript::advance(process, run, timeout).await;
        let place = place.or_else(|| self.idle_scripts.try_acquire_for(&Meter::current_tenant()));
        (progress, process.zip(place).map(|(process, place)| IdleScript { process: process.into(), place }))
    }

    /// `content` is awaited only once it is this call's turn, so that the calls which wait hold no file.
    pub async fn query_table(
        &self,
        content: impl Future<Output = Result<Vec<u8>, CallError>>,
        sheet: Option<String>,
        sql: String,
        timeout: Duration,
    ) -> Result<Value, CallError> {
        let _turn = self.turns.acquire().await;
        let content = content.await?;
        let job = SandboxJob::LoadTable { sheet };
        let key = cache_key(&job, &content);
        let load = parse(job, content, timeout);
        let table = self.parsed.try_get_with(key, load).await.map_err(Arc::unwrap_or_clone)?;
        process::run(SandboxJob::QueryTable { sql }, &table, timeout).await.result
    }

    /// Returns all its text. The caller holds a turn of its own, so few calls wait here with a file.
    pub async fn read_document(&self, content: Vec<u8>, timeout: Duration) -> Result<Bytes, CallError> {
        let key = cache_key(&SandboxJob::ReadDocument, &content);
        let read = async move {
            let _turn = self.turns.acquire().await;
            parse(SandboxJob::ReadDocument, content, timeout).await
        };
        self.parsed.try_get_with(key, read).await.map_err(Arc::unwrap_or_clone)
    }

    /// Returns its chunks, and what of it could not be read.
    pub async fn split_document(
        &self,
        content: Vec<u8>,
        timeout: Duration,
    ) -> Result<(Vec<Chunk>, Vec<String>), ToolError> {
        let (problems, chunks) = self.read(SandboxJob::SplitDocument, &content, timeout).await?;
        Ok((cost::process(chunks.len(), || serde_json::from_slice(&chunks)).map_err(garbled)?, problems))
    }

    /// The result and the attachment of a job that no model waits for.
    pub async fn read<T: DeserializeOwned>(
        &self,
        job: SandboxJob,
        content: &[u8],
        timeout: Duration,
    ) -> Result<(T, Vec<u8>), ToolError> {
        let _turn = self.turns.acquire().await;
        let SandboxOutput { result, attachment, .. } = process::run(job, content, timeout).await;
        let result =
            result.map_err(|fault| if let CallError::Failed(error) = fault { error } else { garbled(fault) })?;
        Ok((serde_json::from_value(result).map_err(garbled)?, attachment))
    }

    pub async fn drop_expired(&self) {
        self.parsed.run_pending_tasks().await;
    }
}

/// It names the tenant, so that no tenant can tell from a quick answer what another has read.
fn cache_key(job: &SandboxJob, content: &[u8]) -> [u8; 32] {
    let prefix = Sha256::new_with_prefix(json::text(&(Meter::current_tenant(), job)));
    cost::process(content.len(), || prefix.chain_update(content).finalize().into())
}

/// Runs a job of which only the attachment is wanted.
async fn parse(job: SandboxJob, content: Vec<u8>, timeout: Duration) -> Result<Bytes, CallError> {
    let SandboxOutput { result, attachment, .. } = process::run(job, &content, timeout).await;
    result.map(|_| attachment.into())
}

fn garbled<T>(_: T) -> ToolError {
    ToolError::new(ErrorCode::Crashed, "The reader gave no usable result.", Advice::GiveUp)
}
