//! Looking back at tasks: replaying them, explaining them, and scoring them against a suite.

mod backtest;
mod diagnosis;
mod export;
pub mod live;
mod redact;
mod replay;
pub mod suite;

pub use self::{
    backtest::{Against, Backtest, BacktestOutcome},
    diagnosis::{Diagnosis, diagnose},
    export::TaskExport,
    redact::Redactor,
    replay::{Divergence, Replay},
};
