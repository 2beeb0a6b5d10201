//! Forks: a new task that begins with a copy of another's first steps.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Event, EventRecord, Guard, Input, Steering, TaskSession, TaskSpec};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fork {
    pub task_id: String,
    pub after_step: u32,
    /// The last event that is a copy.
    pub copied_seq: i64,
    /// The version that made the copied steps.
    pub agent_version: String,
}

impl TaskSession {
    /// The spec and the further events of a fork. `self` is the origin as it was created, and `journal` the rest of
    /// its events. `None` if it has not finished that step.
    pub fn fork(
        mut self,
        journal: &[EventRecord],
        after_step: u32,
        input: Option<Input>,
    ) -> Option<(TaskSpec, Vec<EventRecord>)> {
        let (history, untrusted) = (self.context.inherited().cloned().collect(), self.trust.is_tainted());
        let (mut events, mut rest) = (Vec::new(), journal.iter());
        while self.totals.usage.steps < after_step || !self.calls.is_empty() {
            let record = rest.next()?;
            self.apply(record);
            // What stopped or restrained the origin is not the fork's affair.
            let stays_behind = matches!(
                record.event,
                Event::CancelRequested
                    | Event::TaskRestored
                    | Event::TaskFailed(_)
                    | Event::PermissionsTightened { .. }
                    | Event::GuardTriggered { guard: Guard::Budget | Guard::SpendLimit, .. }
            );
            events.extend((!stays_behind).then(|| (record.at, record.event.clone())));
        }
        let fork = Fork {
            task_id: self.id.to_string(),
            after_step,
            copied_seq: events.len() as i64 + 1,
            agent_version: self.spec.agent_version.clone(),
        };
        events
            .extend(input.map(|input| (self.lifecycle.now(), Event::MessageAdded(Steering::new(input, false, None)))));
        let spec = TaskSpec {
            by_user: false,
            thread_id: None,
            turn: 0,
            parent_id: None,
            parent_call: None,
            webhook: None,
            batch_id: None,
            rollout_id: None,
            is_sampled: false,
            trace_context: Default::default(),
            history,
            untrusted,
            forked_from: Some(fork),
            ..self.spec
        };
        Some((spec, events.into_iter().zip(2..).map(|((at, event), seq)| EventRecord { seq, at, event }).collect()))
    }

    /// After the last copied event.
    pub(crate) fn leave_origin(&mut self) {
        let Some(fork) = self.spec.forked_from.as_ref().filter(|fork| fork.copied_seq == self.seq()) else { return };
        self.totals.others_cost_micros = self.totals.usage.total.cost_micros.unwrap_or(0);
        if fork.agent_version != self.spec.agent_version {
            self.context.disown_replies();
        }
    }
}
