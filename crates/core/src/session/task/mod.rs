//! What a task is asked, and what it takes over from other tasks.

pub mod files;
pub mod fork;
pub mod handoff;
pub mod recorded;
pub mod request;
mod retry;
pub mod spec;
pub mod thread;
pub mod today;
