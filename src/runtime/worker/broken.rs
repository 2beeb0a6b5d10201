//! Ends a task that no worker can run: its journal cannot be read, its events cannot be stored, or it causes a panic.
//!
//! There is no session to ask, so the ending is made from the task's row. Its thread and its parent then go on, and it
//! can be erased.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{
    ChildEnded, Decision, Ending, ErrorCode, Event, EventRecord, Failure, Resolution, Signal, StopReason, TaskStatus,
};

use super::leased_task::retry_db;
use crate::{
    clock,
    runtime::Runtime,
    store::{self, Append, Audience, BrokenTask, Lease, StoreError, TaskFilter, Transition},
};

const AFTER_FAULT: Duration = Duration::from_secs(30);
const MAX_CHILDREN: usize = 10_000;

impl Runtime {
    /// `cause` is `None` after a panic, and for a task that kills its workers.
    pub(in crate::runtime) async fn give_up(self: &Arc<Self>, lease: &Lease, cause: Option<StoreError>) {
        // Only a shutdown cuts the wait for the database short, and that is no fault of the task.
        // Nor is it a fault that a later release wrote what this one cannot read.
        let is_ended = !cause.as_ref().is_some_and(StoreError::is_outage) && !self.stop_if_outdated().await && {
            let ended = self.end_broken(lease, cause.as_ref()).await;
            ended
                .inspect_err(|error| tracing::error!(%error, "the task cannot be ended, and will be tried again"))
                .is_ok()
        };
        if !is_ended {
            _ = retry_db(self, || self.store.abandon(lease, AFTER_FAULT)).await;
        }
        self.work_is_due();
    }

    async fn end_broken(self: &Arc<Self>, lease: &Lease, cause: Option<&StoreError>) -> store::Result<()> {
        tracing::error!(
            cause = cause.map_or("its worker panicked or died".into(), ToString::to_string),
            "the task cannot go on"
        );
        let Some(task) = retry_db(self, || self.store.broken_task(lease)).await? else { return Ok(()) };
        let (status, ending) = ending(&task, cause);
        let closings = task.actions.iter().map(|action| Box::new(Resolution::by_server(action, Decision::Cancelled)));
        let last = if status == TaskStatus::Failed { Event::TaskFailed } else { Event::TaskCancelled }(ending.clone());
        let (at, events) = (clock::now(), closings.clone().map(Event::ActionResolved).chain([last]));
        let records = events.zip(task.seq + 1..).map(|(event, seq)| Arc::new(EventRecord { seq, at, event })).collect();

        let (tenant, parent_id) = (&lease.queue.tenant, Some(lease.task_id.to_string()));
        let unfinished = TaskFilter { parent_id, statuses: TaskStatus::UNFINISHED.into(), ..TaskFilter::default() };
        let children = self.store.of(tenant).task_ids(&unfinished, MAX_CHILDREN).await?;
        let audience = match task.parent_call {
            Some(_) => Audience::only(task.webhook),
            None => self.store.of(tenant).audience(task.webhook),
        };
        let mut signals: Vec<_> = children.into_iter().map(|child_id| (child_id, Signal::Cancel)).collect();
        if let Some((parent_id, call_id)) = task.parent_call {
            let ended = ChildEnded::of_broken(call_id, lease.task_id.to_string(), status, ending, &task.totals);
            let reports = closings.map(Signal::ChildDecided).chain([Signal::ChildEnded(Box::new(ended))]);
            signals.extend(reports.map(|signal| (parent_id.clone(), signal)));
        }
        let append = Arc::new(Append {
            is_sampled: false,
            lease: lease.clone(),
            after_seq: task.seq,
            records,
            inbox_cursor: i64::MAX,
            clears_inbox: true,
            requires_empty_inbox: false,
            drops_reservation: true,
            totals: task.totals,
            user: task.user,
            last_unpaid_seq: 0,
            turn: task.turn,
            transition: Transition::Finish(status),
            awaited: None,
            children: Vec::new(),
            signals,
            audience,
            exchange_key: None,
        });
        if retry_db(self, || self.store.append(append.clone())).await? {
            self.publish(lease, task.created_at, &self.events.channel(&lease.task_id), &append.records);
            self.announce(&append).await;
        }
        Ok(())
    }
}

/// The cause goes only to the log, since a database's own words can quote another tenant's data.
fn ending(task: &BrokenTask, cause: Option<&StoreError>) -> (TaskStatus, Ending) {
    let ending = |stop_reason, error| Ending { error, ..Ending::new(stop_reason) };
    if task.is_cancelled {
        return (TaskStatus::Cancelled, ending(StopReason::Cancelled, None));
    }
    let why = match cause {
        Some(StoreError::Unreadable(_)) => "what is stored of the task cannot be read",
        Some(_) => "the database refuses the task's events",
        None => "the task caused a fault in the server",
    };
    let message =
        format!("{why}, and a call that it had started may have taken effect; the server's log has the cause");
    (TaskStatus::Failed, ending(StopReason::Stalled, Some(Failure::new(ErrorCode::Broken, message))))
}
