//! Work that goes on with no caller attached.

pub mod retention;
pub mod schedules;
pub mod webhooks;
