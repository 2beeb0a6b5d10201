//! Tasks that a task starts: its sub-agents, and the one that takes notes on it.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{
    Advice, AgentSpec, ChildRequest, ErrorCode, Event, EventRecord, Outcome, Signal, TaskSpec, ToolError,
};
use jiff::tz::TimeZone;

use super::{
    driver::Driver,
    leased_task::{WorkerError, retry_db},
};
use crate::{
    runtime::{Runtime, intake::new_id, stream::cluster_bus::Notification},
    store::{Append, Lease, NewTask, QueueKey, Transition},
};

impl Driver {
    pub(in crate::runtime) async fn start_child(&mut self, request: &ChildRequest) -> Result<(), WorkerError> {
        match self.sub_agent(request) {
            Ok(agent_spec) => {
                let child = self.child(request.spec.clone(), &agent_spec).await?;
                let started = self.task.session.child_started(request, &child.lease.task_id);
                self.runtime.note_own(&child.lease.task_id);
                self.task.children.push(child);
                self.task.commit(started).await?;
            }
            Err(why) => {
                self.task.record(self.task.session.tool_started(&request.call));
                let error = ToolError::new(ErrorCode::AgentUnusable, why, Advice::GiveUp);
                self.conclude(&request.call.call_id, Outcome::Failed(error));
            }
        }
        Ok(())
    }

    /// As it is now, since it is the child that pins it.
    fn sub_agent(&self, ChildRequest { call, spec }: &ChildRequest) -> Result<Arc<AgentSpec>, String> {
        let own = self.task.session.agent().tool(&call.tool).and_then(|tool| tool.sub_agent.clone()?.own_spec);
        let defined =
            || Some(self.task.registry.agents.defined(&self.task.lease.queue.tenant, spec)?.agent_spec.clone());
        let agent_spec = own.or_else(defined).filter(|agent_spec| agent_spec.workflow.is_none());
        let agent_spec = agent_spec.ok_or_else(|| format!("There is no longer an agent `{}`.", spec.agent))?;
        agent_spec.check_priced(&spec.budget).map(|()| agent_spec)
    }

    /// It comes into being with the next commit.
    pub(in crate::runtime) async fn child(
        &self,
        spec: TaskSpec,
        agent_spec: &Arc<AgentSpec>,
    ) -> Result<NewTask, WorkerError> {
        let queue = QueueKey { tenant: self.task.lease.queue.tenant.clone(), agent: spec.agent.as_str().into() };
        let (agents, store, agent_version) = (&self.task.registry.agents, &self.runtime.store, agent_spec.version());
        retry_db(&self.runtime, || agents.pin(store, &queue.tenant, &agent_version, agent_spec, None)).await?;
        let (task_id, at) = new_id();
        let event =
            Event::TaskCreated(Box::new(TaskSpec { agent_version, ..spec }.dated(at, agent_spec, TimeZone::system)));
        Ok(NewTask {
            lease: Lease::first(task_id, queue),
            created: Arc::new(EventRecord { seq: 1, at, event }),
            agent_spec: agent_spec.clone(),
            copied: Vec::new(),
            transition: Transition::Requeue(Duration::ZERO),
            idempotency: None,
            secrets: Vec::new(),
        })
    }
}

impl Runtime {
    /// Wakes whatever an append has given work to.
    pub(in crate::runtime) async fn announce(self: &Arc<Self>, append: &Append) {
        append.children.iter().for_each(|child| self.queued(&child.lease.queue));
        if append.turn.is_some() && matches!(append.transition, Transition::Finish(_)) {
            self.work_is_due();
        }
        for record in append.news() {
            let told = append.audience.deliveries(&append.lease.task_id, record.seq, record.event.name());
            told.into_iter()
                .map(|(webhook, _)| webhook)
                .chain(append.audience.pushers.iter().map(String::as_str))
                .for_each(|webhook| self.wake_webhook(webhook));
        }
        for record in &append.records {
            if let Event::ToolCompleted(done) = &record.event
                && !done.envelope.succeeded()
            {
                self.registry().tools.groups.abandon(&done.call_id);
            }
        }
        if !append.signals.is_empty() {
            Box::pin(self.announce_signals(&append.signals)).await;
        }
    }

    /// Gets the attention of tasks that an append has sent signals to.
    async fn announce_signals(self: &Arc<Self>, signals: &[(String, Signal)]) {
        for (task_id, signal) in signals {
            self.notify(task_id);
            if *signal == Signal::Cancel {
                // If this fails, the dispatcher will find the task.
                _ = self.close_idle(std::slice::from_ref(task_id)).await;
            }
            self.work_is_due();
        }
    }

    pub(in crate::runtime) fn notify(&self, task_id: &str) {
        match self.workers.get(task_id) {
            Some(handle) => handle.notify(),
            None => self.broadcast(Notification::Signal(task_id.into())),
        }
    }
}
