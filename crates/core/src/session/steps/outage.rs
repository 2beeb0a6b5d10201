//! What a task does when its model is known to be down, and so is not asked at all.

use std::time::Duration;

use crate::{Event, Failure, FailureScope, ModelRequest, StopReason, TaskSession, TaskSpec, Time};

impl TaskSession {
    /// It turns to another model at once, or waits, or has waited for long enough.
    pub fn model_is_down(&self, ask: &ModelRequest, error: Failure, is_down: impl Fn(&str) -> bool, at: Time) -> Event {
        let untried = self.best_model(Some(&ask.model)).map(|model| &model.name);
        if let Some(other) = untried.or_else(|| self.recovering_models().find(|name| !is_down(name))) {
            let (step, attempt, model, fallback) = (ask.step, ask.attempt, ask.model.clone(), Some(other.clone()));
            return Event::ModelRetrying {
                step,
                attempt,
                model,
                error,
                delay_ms: 0,
                fallback,
                scope: FailureScope::Model,
            };
        }
        self.model_waiting(&ask.model, error.clone(), at).unwrap_or_else(|| {
            let message = format!("{}; it was still down after {} s", error.message, self.outage_seconds());
            self.failure(StopReason::ModelError, Failure { message, ..error })
        })
    }

    /// `None` once the task may wait no longer.
    pub fn model_waiting(&self, model: &str, error: Failure, at: Time) -> Option<Event> {
        let (step, until) = (self.totals.usage.steps + 1, self.outage_deadline(at));
        (at < until).then(|| Event::ModelWaiting { step, model: model.into(), error, until })
    }

    /// The models that this step has left behind, and that may answer again. The first was left first.
    pub fn recovering_models(&self) -> impl Iterator<Item = &String> {
        self.steps.current.given_up.iter().filter(|(_, code)| code.is_from_outage()).map(|(model, _)| model)
    }

    pub(super) fn outage_deadline(&self, now: Time) -> Time {
        self.steps.current.troubled_since.unwrap_or(now) + Duration::from_secs(self.outage_seconds().into())
    }

    pub(crate) fn outage_seconds(&self) -> u32 {
        self.spec.outage_seconds.unwrap_or(TaskSpec::OUTAGE_SECONDS)
    }
}
