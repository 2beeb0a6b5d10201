//! Indexes a tenant's tasks by their words, tools and diagnoses. It begins with the tenant's first such search.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use dalsegno_core::{AgentSpec, Event, EventRecord, trace};
use tokio::sync::Notify;

use crate::{
    cost::{self, Meter},
    eval::{diagnose, export::spec_of},
    retrieval::{first_chars, keywords},
    runtime::{JobHandler, Runtime},
    store::{IndexEntry, Job, JobKind, JobOutcome, Result, StoreError},
};

const TASKS_PER_COMMIT: usize = 64;
const MAX_TEXT_CHARS: usize = 20_000;
const SLICE: Duration = Duration::from_secs(10);
/// The pause can be long, since a search first indexes whatever has come meanwhile.
const PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct IndexQueue(Notify);

impl JobHandler for IndexQueue {
    const KIND: JobKind = JobKind::Index;
    const NAME: &str = "index";
    const MAX_AT_ONCE: usize = 2;

    fn wake<'a>(&'a self, _: &'a Runtime) -> &'a Notify {
        &self.0
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        let is_current = Meter::of(job.tenant.as_str().into()).run(index_for_a_while(runtime, &job.tenant)).await?;
        runtime.store.settle_job(&job, if is_current { JobOutcome::Later(PAUSE) } else { JobOutcome::HasMore }).await
    }
}

/// Whether every task that was there when it was called is indexed by now. If not, a job goes on with that.
pub async fn catch_up(runtime: &Runtime, tenant: &str) -> Result<bool> {
    runtime.store.add_job(&Job::new(JobKind::Index, tenant, ""), SLICE).await?;
    index_for_a_while(runtime, tenant).await
}

async fn index_for_a_while(runtime: &Runtime, tenant: &str) -> Result<bool> {
    let (store, began, mut versions) = (runtime.store.of(tenant), Instant::now(), HashMap::<_, AgentSpec>::new());
    while began.elapsed() < SLICE {
        let (task_ids, mut entries) = (store.unindexed_tasks(TASKS_PER_COMMIT).await?, Vec::new());
        for task_id in &task_ids {
            let journal = unless_unreadable(store.journal(task_id).await)?.unwrap_or_default();
            let version = spec_of(&journal).map(|spec| spec.agent_version.clone()).unwrap_or_default();
            if !versions.contains_key(&version) {
                versions
                    .extend(unless_unreadable(store.agent_spec(&version).await)?.map(|agent| (version.clone(), agent)));
            }
            cost::offload().await;
            let seq = match journal.last() {
                Some(last) => last.seq,
                None => store.head(task_id).await?.map_or(0, |head| head.seq),
            };
            entries.push(IndexEntry { seq, ..entry(task_id, &journal, versions.get(&version)) });
        }
        if !entries.is_empty() {
            store.index_tasks(&entries).await?;
        }
        if task_ids.len() < TASKS_PER_COMMIT {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One damaged task must not hold the others up.
fn unless_unreadable<T>(read: Result<T>) -> Result<Option<T>> {
    if let Err(StoreError::Unreadable(_)) = read { Ok(None) } else { read.map(Some) }
}

fn entry(task_id: &str, journal: &[EventRecord], agent: Option<&AgentSpec>) -> IndexEntry {
    let (mut text, mut tools) = (String::new(), BTreeSet::new());
    for EventRecord { event, .. } in journal {
        let said = match event {
            Event::TaskCreated(spec) => spec.input.text(),
            Event::MessageAdded(steering) => steering.input.text(),
            Event::TaskCompleted(ending) => ending.output.plain(),
            Event::ToolCompleted(done) => {
                tools.extend(dalsegno_core::check_name(&done.tool).map(|()| done.tool.clone()));
                continue;
            }
            _ => continue,
        };
        text.extend([first_chars(&said, MAX_TEXT_CHARS), "\n"]);
    }
    let ended = agent.filter(|_| journal.last().is_some_and(|last| last.event.ending().is_some()));
    let findings = ended.map(|agent| diagnose(agent, journal, &trace::steps(task_id, journal))).unwrap_or_default();
    let diagnoses = findings.into_iter().filter(|finding| finding.is_problem).map(|finding| finding.code).collect();
    IndexEntry { task_id: task_id.into(), seq: 0, terms: terms(&text), tools: tools.into_iter().collect(), diagnoses }
}

/// The text's search terms, each once, with spaces between.
pub fn terms(text: &str) -> String {
    Vec::from_iter(BTreeSet::from_iter(keywords::split_all(text))).join(" ")
}
