//! Runs one task that this node has claimed.

pub mod auxiliary;
pub mod broken;
pub mod children;
pub mod driver;
pub mod heartbeat;
pub mod journal;
pub mod leased_task;
pub mod load;
pub mod model_call;
mod script;
mod session_cache;
