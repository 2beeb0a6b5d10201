//! What a batch of accepted writes means for each table.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use dalsegno_core::{Event, EventRecord, Signal, Steering, TaskStatus, TaskTotals, Time, json};
use serde::Serialize;

use super::FORMAT;
use crate::store::{
    Append, BATCH_LABEL, JobKind, Lease, NewTask, ROLLOUT_LABEL, StoredSecret, ThreadTurn, Transition,
    accounting::usage::UsageDelta,
    tasks::threads::{EXCHANGE_LABEL, steering_label},
};

const LARGE_EVENT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(in crate::store) struct Effects {
    pub children: Rows,
    /// The body of each derived agent spec, by tenant and version. Sorted, so that they are locked in one order.
    pub agent_specs: BTreeMap<(Arc<str>, String), String>,
    pub events: Rows,
    /// Each gets a statement of its own, since the database would copy it many times to take it out of an array.
    pub large_events: Vec<EventRow>,
    pub labels: Rows,
    pub files: Rows,
    pub secrets: Rows,
    pub results: Rows,
    pub opened_actions: Rows,
    pub closed_actions: Rows,
    pub read_signals: Rows,
    pub reservations: Rows,
    pub compactions: Rows,
    pub deliveries: Rows,
    /// Events that go to each push config of their task.
    pub pushes: Rows,
    pub jobs: Rows,
    /// The signals to each task, in order.
    pub signals: BTreeMap<String, Vec<String>>,
    pub cancelled: Rows,
    /// Each thread that gains or ends a task, by tenant and id. Sorted, so that they are locked in one order.
    pub threads: BTreeMap<(Arc<str>, String), UserTurnAndTime>,
    pub usage: UsageDelta,
}

/// Its task, tenant, `seq`, time, format and body.
type EventRow = (Arc<str>, Arc<str>, i64, i64, i64, String);
type UserTurnAndTime = (Option<String>, u32, i64);

impl Effects {
    pub fn add_task(&mut self, NewTask { lease, created, copied, agent_spec, secrets, .. }: &NewTask) {
        for StoredSecret { tenant, owner, name, version, key_id, sealed, given_at, .. } in secrets {
            self.secrets.push(&(&lease.task_id, tenant, owner, name, version, key_id, sealed, given_at));
        }
        [created].into_iter().chain(copied).for_each(|record| self.add_record(lease, record));
        let Event::TaskCreated(spec) = &created.event else { return };
        if agent_spec.derived {
            let key = (lease.queue.tenant.clone(), spec.agent_version.clone());
            self.agent_specs.entry(key).or_insert_with(|| json::text(agent_spec));
        }
        if let Some(turn) = ThreadTurn::of(spec) {
            self.touch_thread(lease, &turn, &spec.user, created.at);
        }
    }

    pub fn add_append(&mut self, append: &Append) {
        for record in &append.records {
            self.add_record(&append.lease, record);
            if record.seq > append.last_unpaid_seq {
                self.usage.count(&append.lease.queue, append.user.as_deref(), record, 1);
            }
        }
        if append.drops_reservation {
            self.reservations.push(&[&append.lease.task_id]);
        }
        if append.clears_inbox {
            self.read_signals.push(&(&append.lease.task_id, append.inbox_cursor));
        }
        if let (Transition::Finish(_), Some(turn), Some(last)) =
            (append.transition, &append.turn, append.records.last())
        {
            self.touch_thread(&append.lease, turn, &append.user, last.at);
        }
        if let Some(first_turn) = append.turn.as_ref().and_then(|_| first_turn(&append.records)) {
            self.compactions.push(&(&append.lease.task_id, first_turn));
        }
        let Lease { task_id, queue, .. } = &append.lease;
        append.exchange_key.iter().for_each(|key| self.labels.push(&(task_id, &queue.tenant, EXCHANGE_LABEL, key)));
        if append.is_sampled && append.transition == Transition::Finish(TaskStatus::Completed) {
            self.jobs.push(&(&queue.tenant, JobKind::Review, task_id));
        }
        for EventRecord { seq, at, event } in append.news() {
            for (webhook, id) in append.audience.deliveries(task_id, *seq, event.name()) {
                self.deliveries.push(&(task_id, &queue.tenant, id, seq, event.name(), webhook, at.0));
            }
            if !append.audience.pushers.is_empty() {
                self.pushes.push(&(task_id, seq, event.name(), at.0));
            }
        }
        for (addressee, signal) in &append.signals {
            self.signals.entry(addressee.clone()).or_default().push(json::text(signal));
            if *signal == Signal::Cancel {
                self.cancelled.push(&[addressee]);
            }
        }
        for child in &append.children {
            self.children.push_task(child, None);
            self.add_task(child);
        }
    }

    /// How many signals each task gets, and then each signal with how many follow it.
    pub fn inbox_seq(&self) -> (Rows, Rows) {
        let signals = self.signals.iter().flat_map(|(task_id, signals)| {
            signals.iter().rev().enumerate().map(move |(later, signal)| (task_id, later, signal))
        });
        (Rows::of(self.signals.iter().map(|(task_id, signals)| (task_id, signals.len()))), Rows::of(signals))
    }

    fn touch_thread(&mut self, lease: &Lease, turn: &ThreadTurn, user: &Option<String>, at: Time) {
        let key = (lease.queue.tenant.clone(), turn.thread_id.clone());
        let (_, turns, _) = self.threads.entry(key).or_insert((user.clone(), turn.number, at.0));
        *turns = turn.number.max(*turns);
    }

    fn add_record(&mut self, Lease { task_id, queue, .. }: &Lease, EventRecord { seq, at, event }: &EventRecord) {
        let tenant = &queue.tenant;
        let row = (task_id.clone(), tenant.clone(), *seq, at.0, FORMAT, json::text(event));
        if row.5.len() < LARGE_EVENT_BYTES {
            self.events.push(&row)
        } else {
            self.large_events.push(row)
        }
        match event {
            Event::TaskCreated(spec) => {
                for (name, value) in &spec.metadata {
                    self.labels.push(&(task_id, tenant, name, json::plain(value)));
                }
                spec.batch_id.iter().for_each(|id| self.labels.push(&(task_id, tenant, BATCH_LABEL, id)));
                spec.rollout_id.iter().for_each(|id| self.labels.push(&(task_id, tenant, ROLLOUT_LABEL, id)));
                spec.files.iter().for_each(|file| self.files.push(&(task_id, tenant, &file.name, &file.id)));
            }
            Event::MessageAdded(Steering { key: Some(key), .. }) => {
                self.labels.push(&(task_id, tenant, steering_label(key), ""));
            }
            Event::ToolCompleted(done) => {
                if let Some(whole) = &done.whole {
                    self.results.push(&(task_id, tenant, &done.envelope.fingerprint, json::text(whole)));
                }
            }
            Event::ActionRequired { action } => {
                self.opened_actions.push(&(
                    task_id,
                    tenant,
                    &action.id,
                    seq,
                    action.expires_at.0,
                    json::text(action),
                    action.r#type,
                    &action.child_id,
                ));
            }
            Event::ActionResolved(resolution) => self.closed_actions.push(&(task_id, &resolution.action_id)),
            _ => {}
        }
    }
}

fn first_turn(records: &[Arc<EventRecord>]) -> Option<u32> {
    records.iter().rev().find_map(|record| match &record.event {
        Event::ContextCompacted(compacted) => Some(compacted.first_turn),
        _ => None,
    })
}

/// A JSON array of rows, each an array of columns.
#[derive(Clone, Default)]
pub(in crate::store) struct Rows(String);

impl Rows {
    pub fn push(&mut self, row: &impl Serialize) {
        self.0.push(if self.0.is_empty() { '[' } else { ',' });
        self.0.push_str(&json::text(row));
    }

    pub fn of(rows: impl IntoIterator<Item = impl Serialize>) -> Self {
        let mut all = Self::default();
        rows.into_iter().for_each(|row| all.push(&row));
        all
    }

    pub fn push_task(&mut self, task: &NewTask, lease_length: Option<Duration>) {
        let NewTask { lease: Lease { task_id, queue, .. }, created, copied, transition, idempotency, .. } = task;
        let Event::TaskCreated(spec) = &created.event else { return };
        let (key, request_hash) = idempotency.clone().unzip();
        self.push(&(
            task_id,
            &queue.tenant,
            &queue.agent,
            transition.status(),
            json::text(&TaskTotals::default()),
            created.at.0,
            transition.due_in_ms(lease_length),
            key,
            request_hash,
            &spec.parent_id,
            &spec.thread_id,
            spec.thread_id.as_ref().map(|_| spec.turn),
            1 + copied.len(),
            &spec.user,
            &spec.agent_version,
        ));
    }

    /// The statements that have any rows, each with its finished array.
    pub fn filled<const N: usize>(statements: [(&'static str, Self); N]) -> Vec<(&'static str, String)> {
        statements.into_iter().filter(|(_, rows)| !rows.0.is_empty()).map(|(sql, rows)| (sql, rows.0 + "]")).collect()
    }
}
