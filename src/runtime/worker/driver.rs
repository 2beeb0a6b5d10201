//! The loop: ask the session what to do, do it, and record what came of it.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Command, Decision, Event, FIND_TOOLS, Invocation, Outcome, Resolution, Signal, TaskSession, Time};
use futures_util::{StreamExt, stream::FuturesUnordered};

use super::leased_task::{LeasedTask, WorkerError, retry_db};
use crate::{
    clock, cost,
    registry::Registry,
    runtime::{Runtime, Settings},
    sandbox::IdleScript,
    store::{Lease, Transition},
    tools::{CallIdentity, ToolContext},
};

/// Reads that take less than this share the next commit instead of causing their own.
const READ_AHEAD: Duration = Duration::from_millis(5);

pub(in crate::runtime) struct Driver {
    pub runtime: Arc<Runtime>,
    pub task: LeasedTask,
    caller: Arc<CallIdentity>,
    /// The latest that it ran, with the id of its call.
    pub(super) script: Option<(String, IdleScript)>,
}

impl Driver {
    /// `fresh` is the session of a task that was just created. Any other is rebuilt from its journal.
    pub async fn resume(
        runtime: Arc<Runtime>,
        lease: Lease,
        fresh: Option<Box<TaskSession>>,
    ) -> Result<Self, WorkerError> {
        let (task_id, tenant) = (lease.task_id.clone(), lease.queue.tenant.clone());
        let task = LeasedTask::new(runtime.clone(), lease, fresh).await?;
        let spec = task.session.spec();
        let configured = task.registry.agents.defined(&tenant, spec);
        let agent = task.session.agent();
        let today = || task.registry.agents.today(&runtime.store, &tenant, spec);
        let finds_tools = agent.tool(FIND_TOOLS).is_some() || !agent.unlisted_servers.is_empty();
        let today =
            if finds_tools || !agent.knowledge.is_empty() { Box::pin(retry_db(&runtime, today)).await? } else { None };
        let is_kept = |base: &&String| today.as_ref().is_none_or(|today| today.definition.knowledge.contains(base));
        let caller = CallIdentity {
            knowledge: agent.knowledge.iter().filter(is_kept).cloned().collect(),
            groups: spec.groups.clone(),
            catalog: today.map(|agent| agent.catalog),
            is_in_fork: task.session.is_in_fork(),
            workspace: configured.and_then(|agent| agent.definition.workspace.clone()),
            max_result_chars: task.session.agent().max_result_chars,
            task_id,
            tenant,
            agent: spec.agent.clone(),
            user: spec.user.clone(),
            time_zone: spec.time_zone.clone(),
            metadata: spec.metadata.clone(),
        };
        Ok(Self { runtime, task, caller: Arc::new(caller), script: None })
    }

    pub async fn run(&mut self) -> Result<(), WorkerError> {
        while self.task.is_held() {
            self.task.read_inbox().await?;
            self.offload_if_costly(0).await;
            match self.task.session.next() {
                Command::Record(event) => self.task.record(event),
                Command::Commit(event) => self.commit(event).await?,
                Command::Wait(until) => Box::pin(self.wait(until)).await?,
                Command::Stop => break,
                _ if self.task.must_leave() => self.task.release(Transition::Requeue(Duration::ZERO)).await?,
                Command::CallModel(ask) => self.call_model(ask).await?,
                Command::Summarise { fingerprint } => Box::pin(self.summarise(&fingerprint)).await?,
                Command::Compact(compaction) => Box::pin(self.compact(compaction)).await?,
                Command::AnswerMessages => Box::pin(self.answer_messages()).await?,
                Command::Recall(recall) => Box::pin(self.recall(recall)).await?,
                Command::SpawnChild(request) => Box::pin(self.start_child(&request)).await?,
                Command::RunScript(request) => Box::pin(self.run_script(&request)).await?,
                Command::RunReads(calls) => self.run_reads(calls).await?,
                Command::RunWrite(call) => self.run_write(call).await?,
            }
        }
        Ok(())
    }

    /// Deciding, building a request and reading a reply all take time in proportion to the session.
    pub(super) async fn offload_if_costly(&self, more_bytes: usize) {
        let is_large = self.task.session.size() >= cost::LARGE_SESSION_BYTES || more_bytes >= cost::LARGE_BYTES;
        if is_large || self.task.session.may_decide_slowly() {
            cost::offload().await;
        }
    }

    async fn commit(&mut self, event: Event) -> Result<(), WorkerError> {
        // Taking notes is a task of its own, so it delays no answer and is as durable, traced and limited as any.
        if let Some(spec) = self.task.session.extraction(&event) {
            let extractor = Arc::new(self.task.session.agent().extractor());
            self.task.children.push(Box::pin(self.child(spec, &extractor)).await?);
        }
        self.task.commit(event).await.map(drop)
    }

    /// Whoever gives a secret wakes only the tasks whose action is stored. So one that came sooner is looked for here.
    async fn wait(&mut self, until: Option<Time>) -> Result<(), WorkerError> {
        let actions: Vec<_> = self.task.session.credential_actions().cloned().collect();
        for action in actions {
            self.task.flush().await?;
            let (runtime, lease) = (&self.runtime, &self.task.lease);
            if retry_db(runtime, || runtime.credentials(&self.task.registry, &self.caller).has_arrived(&action.details))
                .await?
            {
                let (task_ids, retry) = (
                    [lease.task_id.to_string()],
                    Signal::Decision(Box::new(Resolution::by_server(&action, Decision::Retry))),
                );
                retry_db(runtime, || runtime.store.of(&lease.queue.tenant).send_signal(&task_ids, &retry)).await?;
            }
        }
        self.task.release(Transition::Suspend(until.map(|at| at.since(clock::now())))).await
    }

    async fn run_reads(&mut self, calls: Vec<Invocation>) -> Result<(), WorkerError> {
        self.task.flush_results().await?;
        self.task.confirm_lease().await?;
        let (runtime, registry, caller) = (self.runtime.clone(), self.task.registry.clone(), self.caller.clone());
        let mut running = FuturesUnordered::new();
        for call in &calls {
            self.task.record(self.task.session.tool_started(call));
            running.push(async {
                if !call.pause.is_zero() {
                    tokio::time::sleep(call.pause).await;
                }
                (&call.call_id, runtime.run_tool(&registry, call, &caller).await)
            });
        }
        loop {
            let next = match tokio::time::timeout(READ_AHEAD, running.next()).await {
                Ok(next) => next,
                Err(_) => {
                    // A read such as `recall` may hold the one write connection, so the reads must go on meanwhile.
                    let mut ended = Vec::new();
                    let reading = async {
                        while let Some(next) = running.next().await {
                            ended.push(next);
                        }
                        std::future::pending().await
                    };
                    tokio::select! { biased; flushed = self.task.flush() => flushed?, () = reading => {} }
                    if !ended.is_empty() {
                        ended.into_iter().for_each(|(call_id, outcome)| self.conclude(call_id, outcome));
                        continue;
                    }
                    self.in_time(running.next()).await.map_err(|cause| self.on_aborted(cause)).ok().flatten()
                }
            };
            let Some((call_id, outcome)) = next else { return Ok(()) };
            self.conclude(call_id, outcome);
        }
    }

    async fn run_write(&mut self, call: Invocation) -> Result<(), WorkerError> {
        // Intent before effect: after a crash, a start without a result means "may have run".
        if !self.pause(call.pause).await? || !self.task.commit(self.task.session.tool_started(&call)).await? {
            return Ok(());
        }
        self.task.confirm_lease().await?;
        // A cancel waits for this, since breaking off would only make the outcome unknown.
        let write = Box::pin(self.runtime.run_tool(&self.task.registry, &call, &self.caller));
        if let Some(outcome) = self.runtime.stop_writes.run_until_cancelled(write).await {
            self.conclude(&call.call_id, outcome);
        }
        Ok(())
    }

    pub(in crate::runtime) fn conclude(&mut self, call_id: &str, outcome: Outcome) {
        if let Some(event) = self.task.session.tool_returned(call_id, outcome, clock::now()) {
            self.task.record(event);
        }
    }

    /// `false` if the task was interrupted meanwhile.
    pub(super) async fn pause(&mut self, duration: Duration) -> Result<bool, WorkerError> {
        if duration.is_zero() {
            return Ok(true);
        }
        self.task.flush().await?;
        Ok(self.in_time(tokio::time::sleep(duration)).await.map_err(|cause| self.on_aborted(cause)).is_ok())
    }

    /// Awaits work that is safe to drop, for as long as the task's budget allows.
    pub(in crate::runtime) async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, AbortCause> {
        let work = self.task.unless_interrupted(work);
        let done = match self.task.session.time_left() {
            Some(left) => tokio::time::timeout(left, work).await.map_err(|_| AbortCause::OutOfTime)?,
            None => work.await,
        };
        done.ok_or(AbortCause::Interrupted)
    }

    pub(in crate::runtime) fn on_aborted(&mut self, cause: AbortCause) {
        match cause {
            AbortCause::OutOfTime => self.task.record(self.task.session.out_of_time()),
            // The loop learns why from the inbox or the handle.
            AbortCause::Interrupted => {}
        }
    }
}

impl Runtime {
    async fn run_tool(&self, registry: &Registry, call: &Invocation, caller: &CallIdentity) -> Outcome {
        let (Settings { memories, knowledge, sandbox, search, .. }, credentials) =
            (&self.settings, self.credentials(registry, caller));
        registry.tools.run(call, &ToolContext { caller, credentials, memories, knowledge, sandbox, search }).await
    }
}

pub(in crate::runtime) enum AbortCause {
    Interrupted,
    OutOfTime,
}
