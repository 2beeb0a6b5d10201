//! How the requests to the model have gone.

use std::{collections::BTreeSet, time::Duration};

use crate::{ErrorCode, Event, EventRecord, FailureScope, FinishReason, Time};

#[derive(Default)]
pub struct Steps {
    pub(super) current: CurrentStep,
    /// The steps that the loop or the user asked for, which are not among the agent's `max_steps`.
    pub(super) extra: u32,
    /// Whether every call of the latest step succeeded.
    pub(super) went_well: bool,
    pub(super) failed_models: BTreeSet<String>,
    has_recalled: bool,
}

#[derive(Default)]
pub(super) struct CurrentStep {
    pub attempts: u32,
    /// The failures of the model that is being tried now.
    pub failures: u32,
    /// Those of them that were put down to the request, and not to an outage.
    pub own_failures: u32,
    /// Each model that was left for another, with the reason.
    pub given_up: Vec<(String, ErrorCode)>,
    /// When a model first failed it in a way that may pass.
    pub troubled_since: Option<Time>,
    /// How many requests were too long, and whether the context has yet to shrink after the last.
    pub overflows: u32,
    has_overflowed: bool,
    /// When the latest attempt began or, after a failure, when the next one may.
    pub due: Time,
    said: Option<(String, FinishReason)>,
    refused_in_a_row: u32,
}

impl Steps {
    pub fn apply(&mut self, EventRecord { at, event, .. }: &EventRecord) {
        let step = &mut self.current;
        match event {
            Event::ModelStarted(started) => (step.attempts, step.due) = (started.attempt, *at),
            Event::ModelWaiting { .. } => _ = step.troubled_since.get_or_insert(*at),
            Event::TaskRetried { extra_steps, .. } => {
                self.extra += extra_steps;
                self.failed_models.clear();
                *step = CurrentStep { attempts: step.attempts, ..CurrentStep::default() };
            }
            Event::ModelRetrying { model, error, delay_ms, fallback, scope, .. } => {
                step.failures += 1;
                step.own_failures += u32::from(*scope == FailureScope::Request);
                step.troubled_since = step.troubled_since.or(error.code.is_from_outage().then_some(*at));
                step.due = *at + Duration::from_millis(*delay_ms);
                if let Some(fallback) = fallback {
                    (step.failures, step.own_failures) = (0, 0);
                    step.given_up.retain(|(given_up, _)| given_up != fallback);
                    step.given_up.push((model.clone(), error.code.clone()));
                    self.failed_models.insert(model.clone());
                } else if error.code == ErrorCode::ContextOverflow {
                    step.overflows += 1;
                    step.has_overflowed = true;
                }
            }
            Event::ModelCompleted(reply) => {
                self.failed_models.remove(&reply.model);
                self.went_well = false;
                let said = reply.tool_calls.is_empty().then(|| (reply.content.clone(), reply.finish));
                let refused_in_a_row = if said.is_some() { step.refused_in_a_row } else { 0 };
                *step = CurrentStep { said, refused_in_a_row, ..CurrentStep::default() };
            }
            Event::GuardTriggered { guard, .. } if guard.withdraws_reply() => {
                self.extra += 1;
                step.said = None;
            }
            Event::GuardTriggered { guard, .. } if guard.asks_again() => {
                step.refused_in_a_row += 1;
                step.said = None;
            }
            // A reply that was written without it is no longer the answer, and must not use up the last step.
            Event::MessageAdded(_) => self.extra += u32::from(step.said.take().is_some()),
            Event::ContextCompacted(_) => step.has_overflowed = false,
            Event::MemoryRecalled(_) => self.has_recalled = true,
            _ => {}
        }
    }

    pub fn set_went_well(&mut self, went_well: bool) {
        self.went_well = went_well;
    }

    /// A reply without calls that has not been judged yet.
    pub fn said(&self) -> Option<&(String, FinishReason)> {
        self.current.said.as_ref()
    }

    pub fn refused_in_a_row(&self) -> u32 {
        self.current.refused_in_a_row
    }

    pub fn has_overflowed(&self) -> bool {
        self.current.has_overflowed
    }

    pub fn has_recalled(&self) -> bool {
        self.has_recalled
    }
}
