//! How the requests to the model have gone.

use std::time::Duration;

use crate::{ErrorCode, Event, EventRecord, FinishReason, Time};

#[derive(Default)]
pub struct Steps {
    pub(super) current: CurrentStep,
    /// Those that the loop or the user asked for, which are not among the agent's `max_steps`.
    pub(super) extra: u32,
    /// Whether every call of the latest step succeeded.
    pub(super) went_well: bool,
    pub(super) failed_models: Vec<String>,
    has_recalled: bool,
}

#[derive(Default)]
pub(super) struct CurrentStep {
    pub attempts: u32,
    /// Of the model that is being tried now.
    pub failures: u32,
    pub given_up: Vec<String>,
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
            Event::ModelRetrying { model, error, delay_ms, fallback, .. } => {
                step.failures += 1;
                step.due = *at + Duration::from_millis(*delay_ms);
                if fallback.is_some() {
                    step.failures = 0;
                    step.given_up.push(model.clone());
                    self.failed_models.push(model.clone());
                } else if error.code == ErrorCode::ContextOverflow {
                    step.overflows += 1;
                    step.has_overflowed = true;
                }
            }
            Event::ModelCompleted(reply) => {
                self.failed_models.retain(|model| *model != reply.model);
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
