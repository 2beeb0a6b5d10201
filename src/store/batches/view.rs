//! A batch as callers and webhooks see it.

use std::collections::BTreeMap;

use dalsegno_core::{Budget, Failure, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Batch, BatchStatus};

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Batch)]
pub struct BatchView {
    pub id: String,
    /// For a workflow, its name.
    pub agent: String,
    /// The one that was current when the batch was made. Each row runs with the one that is current when it starts.
    pub agent_version: String,
    pub status: BatchStatus,
    /// Why it has paused by itself.
    pub pause_reason: Option<Failure>,
    pub counts: Counts,
    /// Of the rows that have ended.
    pub usage: Amounts,
    /// For the other rows, once some have ended.
    pub estimate: Option<Estimate>,
    budget: Budget,
    sample: Option<u64>,
    concurrency: u64,
    /// Those of its file.
    columns: Vec<String>,
    /// What of its file was left out, or is in doubt.
    pub notes: Vec<String>,
    user: Option<String>,
    metadata: BTreeMap<String, Value>,
    webhook: Option<String>,
    created_at: Time,
    updated_at: Time,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = BatchCounts)]
pub struct Counts {
    pub total: u64,
    pub queued: u64,
    pub running: u64,
    /// For a person.
    pub waiting: u64,
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = BatchAmounts)]
pub struct Amounts {
    pub tokens: u64,
    /// `null` if a model has no price.
    pub cost_micros: Option<u64>,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = BatchEstimate)]
pub struct Estimate {
    pub seconds: u64,
    #[serde(flatten)]
    pub amounts: Amounts,
}

impl Batch {
    pub fn view(&self) -> BatchView {
        let Self { id, definition, state } = self;
        let dropped = if state.status == BatchStatus::Cancelled { state.unstarted_rows() } else { 0 };
        let waiting = state.waiting.min(state.open);
        let amounts = |times: f64| Amounts {
            tokens: (state.tokens as f64 * times) as u64,
            cost_micros: (!state.has_unpriced_tokens).then_some((state.cost_micros as f64 * times) as u64),
        };
        let left = (state.total - state.ended_rows()) as f64 / state.ended_rows() as f64;
        let estimate =
            || Estimate { seconds: (state.running_ms as f64 * left / 1000.0).ceil() as u64, amounts: amounts(left) };
        BatchView {
            id: id.clone(),
            agent: definition.task.agent.clone(),
            agent_version: definition.task.agent_version.clone(),
            status: state.status,
            pause_reason: state.pause.clone(),
            counts: Counts {
                total: state.total,
                queued: state.unstarted_rows() - dropped,
                running: state.open - waiting,
                waiting,
                completed: state.completed,
                failed: state.failed,
                cancelled: state.cancelled + dropped,
            },
            usage: amounts(1.0),
            estimate: (state.ended_rows() > 0 && !state.has_ended()).then(estimate),
            budget: state.budget,
            sample: state.sample,
            concurrency: state.concurrency,
            columns: definition.columns.clone(),
            notes: definition.notes.clone(),
            user: definition.task.user.clone(),
            metadata: definition.task.metadata.clone(),
            webhook: definition.webhook.clone(),
            created_at: definition.created_at,
            updated_at: state.updated_at,
        }
    }
}
