//! Tasks that a task starts: its sub-agents, and the one that takes notes on it.

use std::{sync::Arc, time::Duration};

use jiff::tz::TimeZone;

use super::{
    Runtime,
    driver::Driver,
    intake::new_id,
    owner::{Halt, persist},
    relay::Hint,
};
use crate::{
    session::{Event, Goal, Handover, Letter, Outcome, Record, Remedy, Snapshot, ToolError},
    store::{Append, Hold, Lane, Lease, NewTask},
};

impl Driver {
    pub(super) async fn start_child(&mut self, handover: &Handover) -> Result<(), Halt> {
        match self.sub_agent(handover) {
            Ok(snapshot) => {
                let child = self.child(handover.goal.clone(), &snapshot).await?;
                let started = self.task.session.child_started(handover, &child.lease.task_id);
                self.runtime.note_own(&child.lease.task_id);
                self.task.children.push(child);
                self.task.commit(started).await?;
            }
            Err(why) => {
                self.task.record(self.task.session.tool_started(&handover.call));
                let error = ToolError::new("agent_unusable", why, Remedy::GiveUp);
                self.conclude(&handover.call.call_id, Outcome::Failed(error));
            }
        }
        Ok(())
    }

    /// As it is now, since it is the child that pins it.
    fn sub_agent(&self, Handover { call, goal }: &Handover) -> Result<Arc<Snapshot>, String> {
        let own = self.task.session.snapshot().tool(&call.tool).and_then(|tool| tool.sub_agent.clone()?.snapshot);
        let defined = || Some(self.runtime.setup.catalog.defined(&self.task.lease.lane.tenant, goal)?.snapshot.clone());
        let snapshot = own.or_else(defined).filter(|snapshot| snapshot.workflow.is_none());
        let snapshot = snapshot.ok_or_else(|| format!("There is no longer an agent `{}`.", goal.agent))?;
        snapshot.check_priced(&goal.budget).map(|()| snapshot)
    }

    /// It comes into being with the next commit.
    pub(super) async fn child(&self, goal: Goal, snapshot: &Arc<Snapshot>) -> Result<NewTask, Halt> {
        let lane = Lane { tenant: self.task.lease.lane.tenant.clone(), agent: goal.agent.as_str().into() };
        let (catalog, store, agent_version) = (&self.runtime.setup.catalog, &self.runtime.store, snapshot.version());
        persist(&self.runtime, || catalog.pin(store, &lane.tenant, &agent_version, snapshot)).await?;
        let (task_id, at) = new_id();
        let event = Event::TaskCreated(Box::new(Goal { agent_version, ..goal }.dated(at, snapshot, TimeZone::system)));
        Ok(NewTask {
            lease: Lease::first(task_id, lane),
            created: Arc::new(Record { seq: 1, at, event }),
            snapshot: snapshot.clone(),
            copied: Vec::new(),
            hold: Hold::Requeue(Duration::ZERO),
            idempotency: None,
        })
    }
}

impl Runtime {
    /// Wakes whatever an append has given work to.
    pub(super) async fn announce(self: &Arc<Self>, append: &Append) {
        append.children.iter().for_each(|child| self.queued(&child.lease.lane));
        if append.turn.is_some() && matches!(append.hold, Hold::End(_)) {
            self.work_is_due();
        }
        if let Some(webhook) = append.deliveries().find_map(|(name, _)| self.setup.webhooks.get(name)) {
            webhook.wake.notify_one();
        }
        if !append.letters.is_empty() {
            Box::pin(self.announce_letters(&append.letters)).await;
        }
    }

    /// Gets the attention of tasks that an append has posted letters to.
    async fn announce_letters(self: &Arc<Self>, letters: &[(String, Letter)]) {
        for (task_id, letter) in letters {
            self.ring(task_id);
            if *letter == Letter::Cancel {
                // If this fails, the dispatcher will find the task.
                _ = self.close_idle(std::slice::from_ref(task_id)).await;
            }
            self.work_is_due();
        }
    }

    pub(super) fn ring(&self, task_id: &str) {
        match self.doorbells.get(task_id) {
            Some(doorbell) => doorbell.ring(),
            None => self.hint(Hint::Mail(task_id.into())),
        }
    }
}
