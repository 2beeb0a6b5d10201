//! The limits that an agent sets on its tasks: what they may spend, keep in view and recall.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Input and output together, over all steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// In the currency of the models' prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Running time. Waiting for a worker, a model's limits or a person does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Budget {
    pub const MAX: f64 = 1e9;

    pub fn validate(&self) -> Result<(), String> {
        let is_in_range = |amount: Option<f64>| amount.is_none_or(|amount| amount > 0.0 && amount <= Self::MAX);
        if self.tokens != Some(0) && is_in_range(self.cost) && is_in_range(self.seconds) {
            Ok(())
        } else {
            Err(format!("a budget's amounts must be above 0, and its `cost` and `seconds` at most {}", Self::MAX))
        }
    }

    /// The lower of each amount, so that a request can never raise its agent's budget.
    pub(crate) fn within(self, other: Self) -> Self {
        let lower = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::min);
        Self {
            tokens: self.tokens.into_iter().chain(other.tokens).min(),
            cost: lower(self.cost, other.cost),
            seconds: lower(self.seconds, other.seconds),
        }
    }
}

/// An amount in millionths.
pub fn micros(amount: f64) -> u64 {
    (amount * 1e6).round() as u64
}

/// When old messages give way to a summary, and how many stay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ContextPolicy {
    /// Of a request. The model's `context_tokens` applies as well.
    pub max_tokens: Option<u32>,
    pub max_messages: usize,
    /// The latest steps, which stay word for word as far as they fit.
    pub keep_steps: usize,
    /// Whether a model summarises what is dropped.
    pub summarise: bool,
}

impl Default for ContextPolicy {
    fn default() -> Self {
        Self { max_tokens: None, max_messages: 200, keep_steps: 6, summarise: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryPolicy {
    pub recall_count: usize,
    pub recall_tokens: u64,
    pub extract: bool,
}
