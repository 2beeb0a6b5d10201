//! All that a replay needs of one task. As JSON it is an export, which later releases must go on reading.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use dalsegno_core::{AgentSpec, Event, EventRecord, ModelStarted, TaskSession, TaskSpec, json};
use serde::{Deserialize, Serialize};

use crate::{
    runtime::Runtime,
    store::{self, FORMAT},
};

#[derive(Serialize, Deserialize)]
pub struct TaskExport {
    /// That of its events.
    dalsegno_format: i64,
    pub task_id: String,
    /// If so, its hashes are no longer those of its content.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub redacted: bool,
    /// As it was pinned.
    pub agent: Arc<AgentSpec>,
    /// The journals of its thread's earlier tasks, as far as they were in view.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Vec<EventRecord>>,
    pub events: Vec<EventRecord>,
    /// The whole of each shortened result, by fingerprint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub results: BTreeMap<String, String>,
}

/// Saves reading one version of an agent again and again.
pub(super) type Versions = HashMap<String, Arc<AgentSpec>>;

impl TaskExport {
    /// `None` if the tenant has no such task.
    pub async fn load(runtime: &Runtime, tenant: &str, task_id: &str) -> store::Result<Option<Self>> {
        Self::load_with(runtime, tenant, task_id, &mut Versions::new()).await
    }

    pub(super) async fn load_with(
        runtime: &Runtime,
        tenant: &str,
        task_id: &str,
        versions: &mut Versions,
    ) -> store::Result<Option<Self>> {
        let (store, mut results) = (&runtime.store, BTreeMap::new());
        let events = store.of(tenant).journal(task_id).await?;
        let Some(spec) = spec_of(&events) else { return Ok(None) };
        let agent = match versions.get(&spec.agent_version) {
            Some(agent) => agent.clone(),
            None => Arc::new(store.of(tenant).agent_spec(&spec.agent_version).await?),
        };
        versions.insert(spec.agent_version.clone(), agent.clone());
        for record in &events {
            if let Event::ToolCompleted(done) = &record.event
                && done.envelope.note.is_some()
                && let Some(whole) = store.of(tenant).whole_result(task_id, &done.envelope.fingerprint).await?
            {
                results.insert(done.envelope.fingerprint.clone(), whole);
            }
        }
        let earlier = runtime.earlier(tenant, spec).await?;
        Ok(Some(Self {
            dalsegno_format: FORMAT,
            task_id: task_id.into(),
            redacted: false,
            agent,
            earlier,
            events,
            results,
        }))
    }

    pub fn parse(export: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Label {
            dalsegno_format: i64,
        }
        // Some editors and shells put a byte-order mark first.
        let (text, ..) = encoding_rs::UTF_8.decode(export);
        let broken = |error| format!("it is not an export of a task: {error}");
        match serde_json::from_str::<Label>(&text).map_err(broken)?.dalsegno_format {
            FORMAT => serde_json::from_str(&text).map_err(broken),
            later => Err(format!("its format, {later}, is from a later release of dalsegno")),
        }
    }

    pub fn spec(&self) -> Option<&TaskSpec> {
        spec_of(&self.events)
    }

    /// The session after this many events.
    pub fn session(&self, agent: &Arc<AgentSpec>, events: usize) -> Option<TaskSession> {
        TaskSession::fold(self.task_id.as_str().into(), agent.clone(), &self.earlier, self.events.get(..events)?)
    }

    /// Where the step's last request began.
    pub fn start_of(&self, step: u32) -> Option<usize> {
        self.events.iter().rposition(|record| matches!(&record.event, Event::ModelStarted(it) if it.step == step))
    }

    /// Of the request that began at this position, as this release would make it.
    pub(super) fn prompt_hash(&self, position: usize) -> Option<String> {
        let Event::ModelStarted(started) = &self.events.get(position)?.event else { return None };
        Some(self.session(&self.agent, position)?.prompt_hash(&started.model))
    }

    /// The request that began at this position, as this release writes it, and whether that is what was sent.
    pub fn request(&self, position: usize) -> Option<(String, bool)> {
        let Event::ModelStarted(ModelStarted { model, request_hash, .. }) = &self.events.get(position)?.event else {
            return None;
        };
        let model_spec = self.spec()?.tune(self.agent.model_named(model));
        let body = dalsegno_llm::request_body(&model_spec, self.session(&self.agent, position)?.prompt());
        let is_exact = json::fingerprint(&body) == *request_hash;
        Some((body, is_exact))
    }
}

fn spec_of(events: &[EventRecord]) -> Option<&TaskSpec> {
    if let Event::TaskCreated(spec) = &events.first()?.event { Some(spec) } else { None }
}
