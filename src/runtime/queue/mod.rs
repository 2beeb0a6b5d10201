//! Decides which task gets a worker, and when it may call a model.

pub mod admission;
pub mod dispatch;
pub mod model_waits;
mod placement;
pub mod pool;
pub mod queue_limit;
