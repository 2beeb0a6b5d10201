//! The commands that run a task, or look into stored ones.

pub mod backtest;
mod decide;
mod follow;
pub mod replay;
pub mod run;
pub mod trace;
