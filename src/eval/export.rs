//! All that a replay needs of one task. As JSON it is an export, which later releases must go on reading.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use dalsegno_core::{AgentSpec, Event, EventRecord, ModelStarted, TaskSession, TaskSpec, ToolSpec, json};
use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{
    registry::Agent,
    runtime::Runtime,
    store::{self, FORMAT},
};

#[derive(Serialize, Deserialize)]
pub struct TaskExport {
    /// The format version of its events.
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
        let Some(mut export) = Self::load_journal(runtime, tenant, task_id, versions).await? else { return Ok(None) };
        for fingerprint in export.shortened_results() {
            let whole = runtime.store.of(tenant).whole_result(task_id, &fingerprint).await?;
            export.results.extend(whole.map(|whole| (fingerprint, whole)));
        }
        Ok(Some(export))
    }

    /// Its JSON in pieces. Whole results can outweigh a journal many times over, so they are read one at a time.
    pub async fn stream(
        runtime: Arc<Runtime>,
        tenant: Arc<str>,
        task_id: &str,
    ) -> store::Result<Option<impl Stream<Item = store::Result<String>> + use<>>> {
        let export = Self::load_journal(&runtime, &tenant, task_id, &mut Versions::new()).await?;
        let Some(export) = export else { return Ok(None) };
        let mut head = json::text(&export);
        head.pop();
        let (fingerprints, task_id) = (export.shortened_results(), export.task_id);
        let results = stream::iter(fingerprints).filter_map(move |fingerprint| {
            let (runtime, tenant, task_id) = (runtime.clone(), tenant.clone(), task_id.clone());
            async move {
                let whole = runtime.store.of(&tenant).whole_result(&task_id, &fingerprint).await.transpose()?;
                Some(whole.map(|whole| format!("{}:{}", json::text(&fingerprint), json::text(&whole))))
            }
        });
        let results =
            results.enumerate().map(|(index, member)| Ok(if index == 0 { member? } else { format!(",{}", member?) }));
        Ok(Some(stream::iter([Ok(head + r#","results":{"#)]).chain(results).chain(stream::iter([Ok("}}".into())]))))
    }

    async fn load_journal(
        runtime: &Runtime,
        tenant: &str,
        task_id: &str,
        versions: &mut Versions,
    ) -> store::Result<Option<Self>> {
        let store = &runtime.store;
        let events = store.of(tenant).journal(task_id).await?;
        let Some(spec) = spec_of(&events) else { return Ok(None) };
        let agent = match versions.get(&spec.agent_version) {
            Some(agent) => agent.clone(),
            None => Arc::new(store.of(tenant).agent_spec(&spec.agent_version).await?),
        };
        versions.insert(spec.agent_version.clone(), agent.clone());
        let earlier = runtime.earlier(tenant, spec).await?;
        Ok(Some(Self {
            dalsegno_format: FORMAT,
            task_id: task_id.into(),
            redacted: false,
            agent,
            earlier,
            events,
            results: BTreeMap::new(),
        }))
    }

    /// The fingerprints of the results that may be stored whole beside the journal.
    fn shortened_results(&self) -> BTreeSet<String> {
        let fingerprints = self.events.iter().filter_map(|record| match &record.event {
            Event::ToolCompleted(done) if done.envelope.note.is_some() => Some(done.envelope.fingerprint.clone()),
            _ => None,
        });
        fingerprints.collect()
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

    /// As if the tools that it found had been those of `agent`, so that a replay comes under that agent's rules.
    pub fn with_tools_of(mut self, agent: &Agent) -> Self {
        for record in self.earlier.iter_mut().flatten().chain(&mut self.events) {
            let Event::ToolCompleted(done) = &mut record.event else { continue };
            let has_all = agent.agent_spec.unlisted_servers.is_empty();
            for extras in done.extras.iter_mut() {
                let today = |tool: ToolSpec| agent.tool(&tool.name).cloned().or((!has_all).then_some(tool));
                extras.tools = std::mem::take(&mut extras.tools).into_iter().filter_map(today).collect();
            }
        }
        self
    }

    /// The session after this many events.
    pub fn session(&self, agent: &Arc<AgentSpec>, events: usize) -> Option<TaskSession> {
        TaskSession::fold(self.task_id.as_str().into(), agent.clone(), &self.earlier, self.events.get(..events)?)
    }

    /// Where the step's last request began.
    pub fn start_of(&self, step: u32) -> Option<usize> {
        self.events.iter().rposition(|record| matches!(&record.event, Event::ModelStarted(it) if it.step == step))
    }

    /// The hash of the prompt that was sent at this position, as this release would make it.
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

pub(super) fn spec_of(events: &[EventRecord]) -> Option<&TaskSpec> {
    if let Event::TaskCreated(spec) = &events.first()?.event { Some(spec) } else { None }
}
