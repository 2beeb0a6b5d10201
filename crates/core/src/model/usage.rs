//! Tokens and money, per step and per task. Money is whole millionths, never a float.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ModelSpec, Price, json::is_default};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    /// All input, whether cached or not.
    pub prompt_tokens: u64,
    /// All output, reasoning included.
    pub completion_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    pub cached_tokens: u64,
    /// The part of the input that was written to the provider's cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// The part of the output that was reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
}

impl Tokens {
    /// No real reply comes near these. Capping a provider's figures keeps every sum from overflowing.
    const MAX_PER_STEP: u64 = 1 << 32;
    const MAX_COST_PER_STEP: u64 = 1 << 40;

    pub(crate) fn capped(self) -> Self {
        let cap = |count: u64| count.min(Self::MAX_PER_STEP);
        Self {
            prompt_tokens: cap(self.prompt_tokens),
            completion_tokens: cap(self.completion_tokens),
            cached_tokens: cap(self.cached_tokens),
            cache_write_tokens: cap(self.cache_write_tokens),
            reasoning_tokens: cap(self.reasoning_tokens),
        }
    }

    pub fn total(&self) -> u64 {
        self.prompt_tokens + self.completion_tokens
    }

    /// Rounded up, so that a budget never sees a paid step as free.
    pub fn cost_micros(&self, price: &Price) -> u64 {
        let fresh = self.prompt_tokens.saturating_sub(self.cached_tokens + self.cache_write_tokens);
        let items = [
            (fresh, price.input),
            (self.cached_tokens, price.cached_input),
            (self.cache_write_tokens, price.cache_write),
            (self.completion_tokens, price.output),
        ];
        let total: u128 = items.into_iter().map(|(tokens, rate)| u128::from(tokens) * u128::from(rate)).sum();
        total.div_ceil(1_000_000).min(Self::MAX_COST_PER_STEP.into()) as u64
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct StepUsage {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Millionths of the currency unit; `null` if a model has no price.
    pub cost_micros: Option<u64>,
    /// Set if a provider reported no usage, so that some of these figures are our estimate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated: bool,
}

impl ModelSpec {
    pub(crate) fn charge(&self, tokens: Tokens, estimated: bool) -> StepUsage {
        StepUsage { tokens, cost_micros: self.price.map(|price| tokens.cost_micros(&price)), estimated }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub steps: u32,
    #[serde(flatten)]
    pub total: StepUsage,
}

impl Usage {
    pub(crate) fn add(&mut self, step: &StepUsage) {
        self.spend(step);
        self.steps += 1;
    }

    /// Counts a model call without counting a step.
    pub fn spend(&mut self, step: &StepUsage) {
        let is_first = *self == Self::default();
        let StepUsage { tokens, cost_micros, estimated } = &mut self.total;
        *estimated |= step.estimated;
        tokens.prompt_tokens += step.tokens.prompt_tokens;
        tokens.completion_tokens += step.tokens.completion_tokens;
        tokens.cached_tokens += step.tokens.cached_tokens;
        tokens.cache_write_tokens += step.tokens.cache_write_tokens;
        tokens.reasoning_tokens += step.tokens.reasoning_tokens;
        let so_far = if is_first { Some(0) } else { *cost_micros };
        *cost_micros = so_far.zip(step.cost_micros).map(|(sum, cost)| sum.saturating_add(cost));
    }
}
