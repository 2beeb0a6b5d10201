//! How far a model that runs in this process is from being ready.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Progress is told in steps of this size, so that a waiting task's journal stays small.
const STEP_PERCENT: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LoadingProgress {
    pub phase: LoadingPhase,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadingPhase {
    Downloading,
    Quantising,
}

impl LoadingProgress {
    fn percent(self) -> u64 {
        self.done_bytes.saturating_mul(100) / self.total_bytes.max(1)
    }

    pub fn is_news_after(self, earlier: Option<Self>) -> bool {
        earlier.is_none_or(|earlier| earlier.phase != self.phase || self.percent() >= earlier.percent() + STEP_PERCENT)
    }

    /// Passes on only the progress that is news.
    pub fn thinned(mut tell: impl FnMut(Self)) -> impl FnMut(Self) {
        let mut told = None;
        move |progress| {
            if progress.is_news_after(told) {
                tell(*told.insert(progress));
            }
        }
    }
}

impl fmt::Display for LoadingProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} MiB, {}%", crate::json::name(&self.phase), self.total_bytes >> 20, self.percent())
    }
}
