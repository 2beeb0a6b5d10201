//! Which model a request goes to, and what follows when it fails.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Event, Failure, FailureScope, LeftOut, ModelError, ModelErrorKind, ModelRequest, ModelSpec, StopReason,
    TaskSession, Time, json,
};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// Most rate limits are by the minute. With the default five attempts, the last two waits alone span one.
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(5);
const LONGEST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
/// How often a provider is believed when it says that a shorter wait will do.
const SHORT_WAITS: u32 = 2;
/// With another model to turn to, it is not worth trying or waiting longer than this.
const ATTEMPTS_BEFORE_FALLBACK: u32 = 2;
const WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(10);
/// Compactions for one step, of a context that the provider finds too long.
const MAX_OVERFLOWS: u32 = 4;

/// Why a request went to the model that it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// The first step.
    Planning,
    /// All went well in the step before. Only this goes to the agent's `routine_model`.
    Routine,
    /// A call failed, or a reply was refused.
    Recovery,
    /// The loop guard has demanded an answer.
    ForcedAnswer,
    /// The model that should have had it failed.
    Fallback,
}

impl TaskSession {
    fn occasion(&self) -> Route {
        if self.loop_guard.must_answer() {
            Route::ForcedAnswer
        } else if self.totals.usage.steps == 0 {
            Route::Planning
        } else if self.steps.went_well {
            Route::Routine
        } else {
            Route::Recovery
        }
    }

    /// The models for this step, as the agent ranks them.
    fn ranked(&self) -> impl Iterator<Item = &ModelSpec> {
        let routine = self.agent.routine_model.iter().filter(|_| self.occasion() == Route::Routine);
        routine.chain([&self.agent.model]).chain(&self.agent.fallback_models)
    }

    /// One that failed earlier in the task comes last, so that an outage is paid for only once.
    pub(super) fn best_model(&self, passing_over: Option<&str>) -> Option<&ModelSpec> {
        let is_given_up = |name: &String| self.steps.current.given_up.iter().any(|(model, _)| model == name);
        let is_left = |name: &String| !is_given_up(name) && Some(name.as_str()) != passing_over;
        self.ranked()
            .filter(|model| is_left(&model.name))
            .min_by_key(|model| self.steps.failed_models.contains(&model.name))
    }

    pub(crate) fn route(&self) -> (String, Route) {
        let name = &self.best_model(None).unwrap_or(&self.agent.model).name;
        let is_first_choice = self.ranked().next().is_some_and(|first| first.name == *name);
        (name.clone(), if is_first_choice { self.occasion() } else { Route::Fallback })
    }

    pub fn model_failed(&self, ask: &ModelRequest, error: ModelError, scope: FailureScope, at: Time) -> Event {
        let mut failure = Failure::new(error.kind.code(), format!("model `{}`: {}", ask.model, error.message));
        let next = self.best_model(Some(&ask.model));
        let (attempts, asked_to_wait) = (self.steps.current.failures + 1, error.retry_after.unwrap_or_default());
        let has_attempts_left = self.steps.current.own_failures + 1 < self.agent.model_named(&ask.model).max_attempts;
        let time_left = self.outage_deadline(at).since(at);
        let is_worth_retrying = error.kind.is_transient()
            && (scope == FailureScope::Model || has_attempts_left)
            && asked_to_wait < time_left
            && (next.is_none() || attempts < ATTEMPTS_BEFORE_FALLBACK && asked_to_wait <= WAIT_BEFORE_FALLBACK);
        // Only the operator can mend these, and a fallback would hide them until it ran dry too.
        let needs_operator = matches!(error.kind, ModelErrorKind::Unauthorized | ModelErrorKind::NoCredit);
        let is_overflow = error.kind == ModelErrorKind::ContextOverflow;
        let may_shrink = is_overflow
            && self.steps.current.overflows < MAX_OVERFLOWS
            && self.can_shrink(self.agent.model_named(&ask.model));
        if is_overflow && !may_shrink {
            failure.message += "; compaction cannot make it fit, so shorten the input, the instructions or the tools, \
                                or lower `max_output_tokens`";
        }

        let is_rate_limit = error.kind == ModelErrorKind::RateLimited;
        let (delay, fallback) = match next {
            _ if may_shrink => (Duration::ZERO, None),
            // Nobody chose to send these, so a model that cannot see must not fail the task. Some say so with a 500.
            _ if self.context.has_tool_images()
                && (error.kind == ModelErrorKind::Rejected || failure.message.contains("image")) =>
            {
                failure.left_out = Some(LeftOut::ToolImages);
                (Duration::ZERO, None)
            }
            None if is_worth_retrying => {
                let delay = if is_rate_limit {
                    self.rate_limit_delay(error.retry_after)
                } else {
                    self.retry_delay(asked_to_wait)
                };
                // Any of its models may be the first to come back.
                (delay, self.recovering_models().next().filter(|_| scope == FailureScope::Model).cloned())
            }
            _ if is_worth_retrying => (self.retry_delay(asked_to_wait), None),
            Some(next) if !needs_operator => (Duration::ZERO, Some(next.name.clone())),
            _ if let Some(left_out) = self.context.dispensable(error.refused) => {
                failure.left_out = Some(left_out);
                (Duration::ZERO, None)
            }
            _ => {
                failure.left_out =
                    self.context.suspect(error.refused).filter(|_| error.kind == ModelErrorKind::Rejected);
                return self.failure(StopReason::ModelError, failure);
            }
        };
        let (step, attempt, model, delay_ms) =
            (ask.step, ask.attempt, ask.model.clone(), delay.min(time_left).as_millis() as u64);
        Event::ModelRetrying { step, attempt, model, error: failure, delay_ms, fallback, scope }
    }

    fn rate_limit_delay(&self, asked_to_wait: Option<Duration>) -> Duration {
        let doubled = FIRST_RATE_LIMIT_WAIT.saturating_mul(2u32.saturating_pow(self.steps.current.failures));
        self.retry_delay(match asked_to_wait {
            Some(wait) if self.steps.current.failures < SHORT_WAITS => wait,
            wait => doubled.min(LONGEST_RATE_LIMIT_WAIT).max(wait.unwrap_or_default()),
        })
    }

    /// The jitter comes from the task's id, so tasks spread out and a replay still decides the same.
    fn retry_delay(&self, at_least: Duration) -> Duration {
        let backoff = FIRST_RETRY.saturating_mul(2u32.saturating_pow(self.steps.current.failures)).min(SLOWEST_RETRY);
        let chance =
            u32::from_str_radix(&json::fingerprint(format!("{}{}", self.id, self.seq()))[..2], 16).unwrap_or(0);
        at_least.max(backoff / 2) + backoff / 2 * chance / 256
    }
}
