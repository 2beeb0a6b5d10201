//! What a task may spend. It is checked before each call, so the call that crosses a limit is the last.

use std::time::Duration;

use super::calls::Calls;
use crate::{Budget, ErrorCode, Event, EventRecord, Failure, Guard, TaskSession, Time, micros};

#[derive(Default)]
pub struct BudgetState {
    /// It leaves out the time spent waiting.
    running_time: Duration,
    /// A wait for a model that is down counts, as the pauses between attempts do.
    waits_for_model: bool,
    overspent: Option<Failure>,
}

impl BudgetState {
    /// `previous` is the time of the event before.
    pub fn apply(&mut self, EventRecord { at, event, .. }: &EventRecord, previous: Time, calls: &Calls) {
        if self.waits_for_model || !ends_a_wait(event) {
            self.running_time += at.since(previous);
        }
        self.waits_for_model = matches!(event, Event::ModelWaiting { .. });
        match event {
            Event::TaskRetried { .. } => self.overspent = None,
            Event::GuardTriggered { guard: Guard::Budget, notice, .. } => {
                self.overspent = Some(Failure::new(ErrorCode::Budget, notice))
            }
            Event::GuardTriggered { guard: Guard::SpendLimit, notice, .. } => {
                self.overspent = Some(Failure::new(ErrorCode::SpendLimit, notice))
            }
            // Children run side by side, so their times overlap.
            Event::ChildEnded(ended) if let Some(start) = calls.running_time_at_start(&ended.call_id) => {
                self.running_time = self.running_time.max(start + Duration::from_millis(ended.running_ms));
            }
            _ => {}
        }
    }

    pub fn running_time(&self) -> Duration {
        self.running_time
    }

    pub fn overspent(&self) -> Option<&Failure> {
        self.overspent.as_ref()
    }
}

fn ends_a_wait(event: &Event) -> bool {
    match event {
        Event::TaskStarted | Event::TaskResumed | Event::ActionResolved(_) | Event::CancelRequested => true,
        Event::MessageAdded(_) | Event::PermissionsTightened { .. } | Event::ChildEnded(_) => true,
        Event::TaskRetried { .. } => true,
        Event::ModelStarted(started) => started.attempt == 1,
        Event::ActionRequired { action } => action.child_id.is_some(),
        _ => false,
    }
}

impl TaskSession {
    fn allowance(&self) -> Budget {
        self.spec.budget.within(self.agent.budget)
    }

    /// As of the latest event. `None` if time is not limited.
    pub fn time_left(&self) -> Option<Duration> {
        let allowed = Duration::try_from_secs_f64(self.allowance().seconds?).ok()?;
        Some(allowed.saturating_sub(self.budget.running_time))
    }

    /// One of `sharers` equal parts of what is neither spent nor `held` by children, so that together they keep to the
    /// budget. Time is not divided, since they run side by side. `None` if nothing is free.
    pub(crate) fn share_of_budget(&self, held: impl Iterator<Item = Budget>, sharers: u64) -> Option<Budget> {
        let (budget, spent) = (self.allowance(), &self.totals.usage.total);
        let (mut tokens, mut cost) = (spent.tokens.total(), spent.cost_micros.unwrap_or(0));
        for child in held {
            tokens = tokens.saturating_add(child.tokens.unwrap_or(0));
            cost = cost.saturating_add(child.cost.map_or(0, micros));
        }
        let share = |limit: u64, taken: u64| limit.saturating_sub(taken).div_ceil(sharers.max(1));
        let tokens = budget.tokens.map(|limit| share(limit, tokens));
        let cost = budget.cost.map(|limit| share(micros(limit), cost));
        (tokens != Some(0) && cost != Some(0)).then(|| Budget {
            tokens,
            cost: cost.map(|micros| micros as f64 / 1e6),
            seconds: self.time_left().map(|left| left.as_secs_f64()),
        })
    }

    pub(crate) fn check_budget(&self) -> Option<Event> {
        let (budget, spent) = (self.allowance(), &self.totals.usage.total);
        if let Some(tokens) = budget.tokens.filter(|&tokens| spent.tokens.total() >= tokens) {
            Some(self.guard(Guard::Budget, format!("the task has used its budget of {tokens} tokens")))
        } else if let Some(cost) =
            budget.cost.filter(|&cost| spent.cost_micros.is_some_and(|spent| spent >= micros(cost)))
        {
            Some(self.guard(Guard::Budget, format!("the task has used its budget of {cost} in cost")))
        } else {
            self.time_left().filter(Duration::is_zero).map(|_| self.out_of_time())
        }
    }

    pub fn out_of_time(&self) -> Event {
        let seconds = self.allowance().seconds.unwrap_or_default();
        self.guard(Guard::Budget, format!("the task has used its budget of {seconds} seconds"))
    }
}
