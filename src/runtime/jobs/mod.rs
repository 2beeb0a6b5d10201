//! Work that goes on with no caller attached.

pub mod batches;
pub mod embedding;
pub mod erasure;
pub mod housekeeping;
pub mod knowledge;
pub mod retention;
pub mod runner;
pub mod schedules;
pub mod webhooks;
