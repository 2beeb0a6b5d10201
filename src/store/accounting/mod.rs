//! What has been spent, and what may still be.

pub mod spending;
pub mod usage;
