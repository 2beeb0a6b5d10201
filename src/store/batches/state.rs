//! A batch's limits and counts, and the rules by which they change. Nothing here does I/O.

use dalsegno_core::{Budget, ErrorCode, Failure, TaskStatus, Time, micros};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::Amount;

/// Rows that wait for a person count too.
const MAX_OPEN_ROWS: u64 = 1000;
/// A longer gap between two changes is taken for a time when no server ran.
const MAX_GAP_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BatchStatus {
    #[default]
    Running,
    Paused,
    Completed,
    Cancelled,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchState {
    pub status: BatchStatus,
    /// Why it has paused by itself.
    pub pause: Option<Failure>,
    pub budget: Budget,
    pub sample: Option<u64>,
    pub concurrency: u64,
    pub total: u64,
    /// The rows that have started and not ended, of which some wait for a person.
    pub open: u64,
    pub waiting: u64,
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// Of the tasks that have ended.
    pub tokens: u64,
    pub cost_micros: u64,
    pub has_unpriced_tokens: bool,
    /// The time in which some row ran.
    pub running_ms: u64,
    /// How often its webhook has been told of it.
    pub notices: u64,
    pub updated_at: Time,
}

/// How a row's attempt has ended.
#[derive(Clone)]
pub struct RowEnd {
    pub position: i64,
    pub attempts: i64,
    /// `Queued` if it is to go on later.
    pub status: TaskStatus,
    pub task_id: Option<String>,
    pub seq: i64,
    /// What that task has spent.
    pub spent: Amount,
    /// The part of that which the batch has counted already.
    pub counted: Amount,
    pub is_unpriced: bool,
    pub error: Option<Failure>,
}

impl BatchState {
    pub fn has_ended(&self) -> bool {
        matches!(self.status, BatchStatus::Completed | BatchStatus::Cancelled)
    }

    /// Whether it has nothing to do until someone changes it.
    pub fn is_at_rest(&self) -> bool {
        self.status != BatchStatus::Running && self.open == 0
    }

    pub fn ended_rows(&self) -> u64 {
        self.completed + self.failed + self.cancelled
    }

    pub fn unstarted_rows(&self) -> u64 {
        self.total.saturating_sub(self.ended_rows() + self.open)
    }

    pub fn count(&mut self, RowEnd { status, spent, counted, is_unpriced, .. }: &RowEnd) {
        self.open = self.open.saturating_sub(1);
        self.completed += u64::from(*status == TaskStatus::Completed);
        self.failed += u64::from(*status == TaskStatus::Failed);
        self.cancelled += u64::from(*status == TaskStatus::Cancelled);
        self.tokens += spent.tokens.saturating_sub(counted.tokens);
        self.cost_micros += spent.cost_micros.saturating_sub(counted.cost_micros);
        self.has_unpriced_tokens |= is_unpriced;
    }

    pub fn pause(&mut self, reason: Option<Failure>) {
        if self.status == BatchStatus::Running {
            (self.status, self.pause) = (BatchStatus::Paused, reason);
        }
    }

    pub fn resume(&mut self) {
        self.sample.take_if(|_| self.pause.as_ref().is_some_and(|it| it.code == ErrorCode::SampleDone));
        (self.status, self.pause) = (BatchStatus::Running, None);
    }

    /// Resumes it if a limit has paused it and no longer applies. One that a person has paused stays so.
    pub fn resume_within_limits(&mut self) {
        let is_at_limit =
            self.pause.as_ref().is_some_and(|it| matches!(it.code, ErrorCode::Budget | ErrorCode::SampleDone));
        if self.status == BatchStatus::Paused && is_at_limit {
            self.pause = self.limit_reached();
            self.status = if self.pause.is_some() { BatchStatus::Paused } else { BatchStatus::Running };
        }
    }

    /// Ends or pauses it if that is due, and returns how many rows may start now.
    pub fn settle(&mut self) -> u64 {
        if !self.has_ended() && self.ended_rows() >= self.total {
            (self.status, self.pause) = (BatchStatus::Completed, None);
        } else if let Some(reason) = self.limit_reached().filter(|_| self.unstarted_rows() > 0) {
            self.pause(Some(reason));
        }
        let running = self.open.saturating_sub(self.waiting);
        let room = [
            if self.status == BatchStatus::Running { self.unstarted_rows() } else { 0 },
            self.concurrency.saturating_sub(running),
            MAX_OPEN_ROWS.saturating_sub(self.open),
            self.sample.map_or(u64::MAX, |sample| sample.saturating_sub(self.ended_rows() + self.open)),
        ];
        room.into_iter()
            .chain(self.limits().map(|(limit, spent)| self.affordable(limit, spent, running)))
            .min()
            .unwrap_or(0)
    }

    /// Each limit of the budget, with what has been spent of it.
    fn limits(&self) -> impl Iterator<Item = (u64, u64)> {
        let cost = self.budget.cost.map(|cost| (micros(cost), self.cost_micros));
        self.budget.tokens.map(|tokens| (tokens, self.tokens)).into_iter().chain(cost)
    }

    /// A row is never stopped half-way, so only as many start as the rest is likely to pay for.
    fn affordable(&self, limit: u64, spent: u64, running: u64) -> u64 {
        match spent.checked_div(self.completed) {
            None => 1_u64.saturating_sub(running),
            Some(each) => limit.saturating_sub(spent).div_ceil(each.max(1)).saturating_sub(self.open),
        }
    }

    fn limit_reached(&self) -> Option<Failure> {
        if self.limits().any(|(limit, spent)| spent >= limit) {
            return Some(Failure::new(ErrorCode::Budget, "the batch has used its budget; raise it to go on"));
        }
        let sample = self.sample.filter(|sample| self.ended_rows() >= *sample)?;
        Some(Failure::new(
            ErrorCode::SampleDone,
            format!("its sample of {sample} rows is done; resume it to run the rest"),
        ))
    }

    /// Counts the time since the last change, and so must come before the next.
    pub fn pass_time(&mut self, now: Time) {
        if self.open > self.waiting {
            self.running_ms += now.millis_since(self.updated_at).min(MAX_GAP_MS);
        }
        self.updated_at = now;
    }
}
