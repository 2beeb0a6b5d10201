//! Ends a task that no worker can run: its journal cannot be read, its events cannot be stored, or it causes a panic.
//!
//! There is no session to ask, so the ending is made from the task's row. Its thread and its parent then go on, and it
//! can be erased.

use std::{sync::Arc, time::Duration};

use super::{Runtime, owner::persist};
use crate::{
    clock,
    session::{ChildEnded, Decision, Ending, Event, Failure, Letter, Record, Resolution, Status, StopReason},
    store::{self, Append, BrokenTask, Hold, Lease, StoreError, TaskFilter},
};

const AFTER_FAULT: Duration = Duration::from_secs(30);
const MAX_CHILDREN: usize = 10_000;

impl Runtime {
    /// `cause` is `None` after a panic.
    pub(super) async fn give_up(self: &Arc<Self>, lease: &Lease, cause: Option<StoreError>) {
        // Only a shutdown cuts the wait for the database short, and that is no fault of the task.
        let is_ended = !cause.as_ref().is_some_and(StoreError::is_outage) && {
            let ended = self.end_broken(lease, cause.as_ref()).await;
            ended
                .inspect_err(|error| tracing::error!(%error, "the task cannot be ended, and will be tried again"))
                .is_ok()
        };
        if !is_ended {
            _ = persist(self, || self.store.abandon(lease, AFTER_FAULT)).await;
        }
        self.work_is_due();
    }

    async fn end_broken(self: &Arc<Self>, lease: &Lease, cause: Option<&StoreError>) -> store::Result<()> {
        tracing::error!(
            cause = cause.map_or("its worker panicked".into(), ToString::to_string),
            "the task cannot go on"
        );
        let Some(task) = persist(self, || self.store.broken_task(lease)).await? else { return Ok(()) };
        let (status, ending) = ending(&task, cause);
        let closings = task.actions.iter().map(|action| Box::new(Resolution::by_server(action, Decision::Cancelled)));
        let last = if status == Status::Failed { Event::TaskFailed } else { Event::TaskCancelled }(ending.clone());
        let (at, events) = (clock::now(), closings.clone().map(Event::ActionResolved).chain([last]));
        let records = events.zip(task.seq + 1..).map(|(event, seq)| Arc::new(Record { seq, at, event })).collect();

        let (tenant, parent_id) = (&lease.lane.tenant, Some(lease.task_id.to_string()));
        let unfinished = TaskFilter { parent_id, statuses: Status::UNFINISHED.into(), ..TaskFilter::default() };
        let children = self.store.of(tenant).task_ids(&unfinished, MAX_CHILDREN).await?;
        let mut letters: Vec<_> = children.into_iter().map(|child_id| (child_id, Letter::Cancel)).collect();
        if let Some((parent_id, call_id)) = task.parent_call {
            let ended = ChildEnded::of_broken(call_id, lease.task_id.to_string(), status, ending, &task.tally);
            let reports = closings.map(Letter::ChildDecided).chain([Letter::ChildEnded(Box::new(ended))]);
            letters.extend(reports.map(|letter| (parent_id.clone(), letter)));
        }
        let append = Arc::new(Append {
            lease: lease.clone(),
            after_seq: task.seq,
            records,
            mail_read: i64::MAX,
            clears_inbox: true,
            unless_mail: false,
            drops_reservation: true,
            tally: task.tally,
            user: task.user,
            last_unpaid_seq: 0,
            turn: task.turn,
            hold: Hold::End(status),
            children: Vec::new(),
            letters,
            webhook: task.webhook,
            exchange_key: None,
        });
        if persist(self, || self.store.append(append.clone())).await? {
            self.publish(lease, task.created_at, &self.hub.channel(&lease.task_id), &append.records);
            self.announce(&append).await;
        }
        Ok(())
    }
}

/// The cause goes only to the log, since a database's own words can quote another tenant's data.
fn ending(task: &BrokenTask, cause: Option<&StoreError>) -> (Status, Ending) {
    let ending =
        |stop_reason, error| Ending { stop_reason, output: Default::default(), error, partial_results: Vec::new() };
    if task.is_cancelled {
        return (Status::Cancelled, ending(StopReason::Cancelled, None));
    }
    let why = match cause {
        Some(StoreError::Unreadable(_)) => "what is stored of the task cannot be read",
        Some(_) => "the database refuses the task's events",
        None => "the task caused a fault in the server",
    };
    let message =
        format!("{why}, and a call that it had started may have taken effect; the server's log has the cause");
    (Status::Failed, ending(StopReason::Stalled, Some(Failure::new(Failure::BROKEN, message))))
}
