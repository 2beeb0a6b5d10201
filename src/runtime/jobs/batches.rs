//! Feeds batches: counts the rows whose tasks have ended, and starts as many others as a batch's limits allow.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use dalsegno_core::{AgentSpec, ErrorCode, Event, Failure, Input, TaskSpec, TaskStatus};
use futures_util::future::join_all;
use tokio::sync::Notify;

use super::runner::JobHandler;
use crate::{
    cost::Meter,
    runtime::{Runtime, Submission, SubmitError},
    store::{Batch, BatchState, BatchStatus, Job, JobKind, JobOutcome, OpenRow, Result, RowChanges, RowEnd},
};

/// Rows that end within this share a round's queries and its commit.
const ROUND: Duration = Duration::from_millis(10);
/// Another node may run a row's task, or change the batch.
const POLL: Duration = Duration::from_millis(250);
/// Other writes wait for the commit. The next round finds the rest again.
const MAX_ENDS_PER_COMMIT: usize = 128;

#[derive(Default)]
pub struct BatchQueue {
    wake: Notify,
    /// Notifies all feeders when a batch has changed, or a row's task has given up its worker.
    pub changed: Notify,
}

impl JobHandler for BatchQueue {
    const KIND: JobKind = JobKind::Batch;
    const NAME: &str = "batches";
    const MAX_AT_ONCE: usize = 128;

    fn wake<'a>(&'a self, _: &'a Runtime) -> &'a Notify {
        &self.wake
    }

    fn lease(&self, runtime: &Runtime) -> Duration {
        runtime.config().server.lease()
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> Result<()> {
        let mut feeder = Feeder::new(runtime, &job.tenant, &job.subject);
        Meter::of(feeder.tenant.clone()).run(feeder.feed(self.lease(runtime) / 2)).await?;
        // A batch that has come to rest has deleted its job.
        runtime.store.settle_job(&job, JobOutcome::HasMore).await
    }
}

impl Runtime {
    /// A command's own server feeds only the batches that the command touches.
    pub fn batch_changed(self: &Arc<Self>, tenant: &str, Batch { id, definition, .. }: &Batch) {
        definition.webhook.iter().for_each(|webhook| self.wake_webhook(webhook));
        self.batches.changed.notify_waiters();
        self.batches.wake.notify_one();
        if self.own_tasks.get().is_some() {
            let mut feeder = Feeder::new(self, tenant, id);
            self.until_stopped(async move {
                if let Err(error) = feeder.feed(Duration::MAX).await {
                    tracing::error!(%error, "a batch cannot be fed");
                }
            });
        }
    }
}

struct Feeder {
    runtime: Arc<Runtime>,
    tenant: Arc<str>,
    id: String,
    /// The tasks that it has told to stop.
    cancelled: HashSet<String>,
    is_first_round: bool,
}

/// What a round has found out.
#[derive(Default)]
struct Findings {
    ends: Vec<RowEnd>,
    waiting: u64,
    pause: Option<Failure>,
}

impl Findings {
    fn apply_to(&self, state: &mut BatchState) {
        state.waiting = self.waiting;
        self.pause.iter().for_each(|reason| state.pause(Some(reason.clone())));
    }
}

impl Feeder {
    fn new(runtime: &Arc<Runtime>, tenant: &str, id: &str) -> Self {
        Self {
            runtime: runtime.clone(),
            tenant: tenant.into(),
            id: id.into(),
            cancelled: HashSet::new(),
            is_first_round: true,
        }
    }

    async fn feed(&mut self, slice: Duration) -> Result<()> {
        let (runtime, began) = (self.runtime.clone(), Instant::now());
        while began.elapsed() < slice && !runtime.is_draining() {
            let changed = runtime.batches.changed.notified();
            match runtime.store.of(&self.tenant).batch(&self.id).await? {
                None => return runtime.store.of(&self.tenant).delete_rows(&self.id).await,
                Some(batch) if batch.state.is_at_rest() => break,
                Some(batch) if self.round(&batch).await? => {}
                Some(_) => {
                    _ = tokio::time::timeout(POLL, changed).await;
                    tokio::time::sleep(ROUND).await;
                }
            }
        }
        Ok(())
    }

    /// Returns whether the batch has changed.
    async fn round(&mut self, batch: &Batch) -> Result<bool> {
        let (rows, mut findings) =
            (self.runtime.store.of(&self.tenant).open_rows(&self.id).await?, Findings::default());
        let (mut unsent, mut unfinished) = (Vec::new(), Vec::new());
        for mut row in rows {
            match (row.input.take(), row.end.status) {
                (Some(input), _) => unsent.push((row, input)),
                (None, TaskStatus::Failed) if row.failure.as_ref().is_some_and(stops_all) => {
                    findings.ends.push(RowEnd { status: TaskStatus::Queued, ..row.end });
                    findings.pause = row.failure;
                }
                (None, status) if status.is_ended() => findings.ends.push(row.end),
                (None, status) => unfinished.extend(row.end.task_id.map(|task_id| (task_id, status))),
            }
        }
        findings.waiting = unfinished.iter().filter(|(_, status)| *status == TaskStatus::Waiting).count() as u64;
        self.adopt(&unfinished).await?;
        if batch.state.status == BatchStatus::Cancelled {
            findings
                .ends
                .extend(unsent.into_iter().map(|(row, _)| RowEnd { status: TaskStatus::Cancelled, ..row.end }));
            self.cancel(unfinished).await?;
        } else if !unsent.is_empty() {
            self.start_rows(batch, unsent, &mut findings).await?;
        }

        findings.ends.truncate(MAX_ENDS_PER_COMMIT);
        let mut state = batch.state.clone();
        findings.apply_to(&mut state);
        if state.settle() == 0 && state == batch.state && findings.ends.is_empty() {
            return Ok(false);
        }
        let rows = RowChanges { ends: &findings.ends, starts: true, ..RowChanges::default() };
        let changed =
            self.runtime.store.of(&self.tenant).change_batch(&self.id, rows, |it| findings.apply_to(it)).await?;
        if changed.is_some_and(|changed| changed.state.notices > batch.state.notices) {
            batch.definition.webhook.iter().for_each(|webhook| self.runtime.wake_webhook(webhook));
        }
        Ok(true)
    }

    /// A command's own server takes up only the tasks that it is told of, and an earlier command may have left some.
    async fn adopt(&mut self, unfinished: &[(String, TaskStatus)]) -> Result<()> {
        if self.runtime.own_tasks.get().is_some() {
            let is_first = std::mem::take(&mut self.is_first_round);
            let idle = unfinished.iter().filter(|(_, status)| is_first || *status == TaskStatus::Queued);
            let task_ids: Vec<_> = idle.map(|(task_id, _)| task_id.clone()).collect();
            let descendants = self.runtime.store.of(&self.tenant).unfinished_descendants(&task_ids).await?;
            task_ids.into_iter().chain(descendants).for_each(|task_id| self.runtime.note_own(&task_id.into()));
        }
        Ok(())
    }

    async fn cancel(&mut self, unfinished: Vec<(String, TaskStatus)>) -> Result<()> {
        let task_ids: Vec<_> =
            unfinished.into_iter().map(|(id, _)| id).filter(|id| self.cancelled.insert(id.clone())).collect();
        if !task_ids.is_empty()
            && let Err(SubmitError::Store(error)) = self.runtime.cancel(self.tenant.clone(), task_ids).await
        {
            return Err(error);
        }
        Ok(())
    }

    async fn start_rows(&self, batch: &Batch, rows: Vec<(OpenRow, Input)>, findings: &mut Findings) -> Result<()> {
        let task = &batch.definition.task;
        let agent = match self.runtime.find(&self.tenant, task.kind(), &task.agent).await {
            Ok(agent) => agent,
            Err(SubmitError::Store(error)) => return Err(error),
            Err(refusal) => {
                findings.ends.extend(rows.into_iter().map(|(row, _)| RowEnd { status: TaskStatus::Queued, ..row.end }));
                findings.pause = Some(Failure::new(ErrorCode::AgentUnusable, refusal.to_string()));
                return Ok(());
            }
        };
        let starts = rows.iter().map(|(row, input)| {
            let (name, agent_version) = (agent.agent_spec.name.clone(), agent.version.clone());
            let spec = TaskSpec { agent: name, agent_version, input: input.clone(), ..task.clone() };
            self.start_row(row, spec, &agent.agent_spec)
        });
        for (outcome, (row, _)) in join_all(starts).await.into_iter().zip(&rows) {
            let error = match outcome {
                // The row stays open, and the next round tries it again.
                Ok(true) | Err(SubmitError::QueueFull(_) | SubmitError::ShuttingDown) => continue,
                Err(SubmitError::Store(error)) if error.is_outage() => return Err(error),
                Ok(false) => None,
                Err(refusal) => Some(Failure::new(ErrorCode::Refused, refusal.to_string())),
            };
            findings.ends.push(RowEnd { status: TaskStatus::Failed, error, ..row.end.clone() });
        }
        Ok(())
    }

    /// A task that has written, or was only held up, goes on from where it stopped. `false` if it cannot.
    async fn start_row(
        &self,
        row: &OpenRow,
        spec: TaskSpec,
        agent_spec: &Arc<AgentSpec>,
    ) -> std::result::Result<bool, SubmitError> {
        let (runtime, tenant) = (&self.runtime, &self.tenant);
        if let Some(task_id) = &row.end.task_id
            && let journal = runtime.store.of(tenant).journal(task_id).await?
            && let Some(Event::TaskFailed(ending)) = journal.last().map(|last| &last.event)
            && let session = runtime.session(tenant, task_id.as_str().into(), &journal).await?
            && (session.has_written()
                || ending.error.as_ref().is_some_and(|it| stops_all(it) || it.code == ErrorCode::Broken))
        {
            let Ok(event) = session.retry(ending) else { return Ok(false) };
            return runtime.retry(tenant.clone(), task_id.clone(), &session, event).await.map(|_| true);
        }
        spec.check(agent_spec)?;
        let idempotency = Some((row.idempotency_key.clone(), String::new()));
        runtime.submit(Submission::new(tenant.clone(), agent_spec.clone(), spec, idempotency)).await.map(|_| true)
    }
}

/// Whether every other row would fail in the same way.
fn stops_all(failure: &Failure) -> bool {
    matches!(failure.code, ErrorCode::SpendLimit | ErrorCode::ModelNoCredit | ErrorCode::ModelUnauthorized)
}
