//! The commands that work on a whole database.

pub mod backup;
pub mod copy;
