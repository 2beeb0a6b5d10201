//! A journal, a model and tools that fail, stall and overtake each other as a seed tells them to.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use dalsegno_core::{
    ActionType, Advice, CallError, Effect, ErrorCode, Event, EventRecord, Message, ModelError, ModelErrorKind, Need,
    RawCall, Reply, Signal, ToolError,
};
use dalsegno_llm::{ModelProvider, OnText, ProviderRequest};
use serde_json::{Value, json};

use crate::{
    runtime::worker::journal::Journal,
    store::{Append, Head, Lease, Result, Store},
    tools::{Tool, ToolCall},
};

/// All that lies outside the server, and so outlives a crash.
#[derive(Clone)]
pub struct World(Arc<Mutex<State>>);

pub struct State {
    rng: fastrand::Rng,
    /// How often each thing has happened.
    pub counts: BTreeMap<&'static str, usize>,
    /// How often each write that is not idempotent took effect, by call id.
    pub effects: BTreeMap<String, usize>,
    /// Writes that were sent before their start was durable.
    pub unannounced: Vec<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (counts, effects, unannounced) = Default::default();
        Self(Arc::new(Mutex::new(State { rng: fastrand::Rng::with_seed(seed), counts, effects, unannounced })))
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn below(&self, limit: usize) -> usize {
        self.state().rng.usize(..limit)
    }

    pub fn happens(&self, what: &'static str, percent: usize) -> bool {
        let happens = self.below(100) < percent;
        *self.state().counts.entry(what).or_default() += usize::from(happens);
        happens
    }

    /// Often for longer than the driver waits for reads before it commits.
    async fn stall(&self) {
        if self.happens("stall", 30) {
            tokio::time::sleep(Duration::from_millis(self.below(25) as u64)).await;
        }
    }
}

pub struct FaultyJournal(pub Arc<Store>, pub World);

impl FaultyJournal {
    async fn unreliably<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.1.stall().await;
        if self.1.happens("request lost", 4) {
            return Err(sqlx::Error::PoolTimedOut.into());
        }
        let answer = request.await;
        self.1.stall().await;
        if self.1.happens("answer lost", 6) { Err(sqlx::Error::PoolTimedOut.into()) } else { answer }
    }
}

#[async_trait]
impl Journal for FaultyJournal {
    async fn read(&self, lease: &Lease, after_seq: i64) -> Result<Vec<EventRecord>> {
        self.unreliably(self.0.read(lease, after_seq)).await
    }

    async fn append(&self, append: Arc<Append>) -> Result<bool> {
        self.unreliably(self.0.append(append)).await
    }

    async fn signals(&self, lease: &Lease, after: i64) -> Result<(i64, Vec<Signal>)> {
        self.unreliably(self.0.signals(lease, after)).await
    }

    async fn head(&self, lease: &Lease) -> Result<Option<Head>> {
        self.unreliably(self.0.head(lease)).await
    }
}

#[async_trait]
impl ModelProvider for World {
    async fn generate(&self, request: ProviderRequest<'_>, _: OnText<'_>) -> std::result::Result<Reply, ModelError> {
        self.stall().await;
        if self.happens("model failed", 5) {
            return Err(ModelError::new(ModelErrorKind::Unavailable, "down"));
        }
        let steps = request.prompt.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count();
        let call = |_| RawCall {
            name: request.prompt.tools[self.below(request.prompt.tools.len())].name.clone(),
            arguments: json!({ "input": self.below(1_000_000).to_string() }).to_string(),
            ..RawCall::default()
        };
        Ok(match steps > self.below(4) {
            true => Reply { content: "done".into(), ..Reply::default() },
            false => Reply { calls: (0..=self.below(3)).map(call).collect(), ..Reply::default() },
        })
    }
}

#[async_trait]
impl Tool for World {
    async fn run(&self, call: &ToolCall<'_>) -> std::result::Result<Value, CallError> {
        let id = &call.invocation.call_id;
        if call.effect != Effect::Read {
            let journal = call.tenant_store().journal(&call.caller.task_id).await.unwrap();
            if !matches!(&journal.last().unwrap().event, Event::ToolStarted { call_id, .. } if call_id == id) {
                self.state().unannounced.push(id.clone());
            }
        }
        self.stall().await;
        for (what, kind) in [("credential needed", ActionType::Credential), ("question asked", ActionType::Question)] {
            if self.happens(what, 6) {
                return Err(Need { kind, reason: what.into(), details: Default::default() }.into());
            }
        }
        if self.happens("tool refused", 10) {
            return Err(ToolError::new(ErrorCode::HttpBusy, "busy", Advice::Retry).into());
        }
        if self.happens("call lost", 8) {
            return Err(CallError::Unknown("no answer".into()));
        }
        if call.effect == Effect::Write {
            *self.state().effects.entry(id.clone()).or_default() += 1;
        }
        self.stall().await;
        if self.happens("result lost", 8) {
            Err(CallError::Unknown("no answer".into()))
        } else {
            Ok(json!({ "id": id }))
        }
    }
}
