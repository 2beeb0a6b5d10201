//! Runs one read-only statement on a table.

pub mod database;
pub mod dialect;
pub mod query;
pub mod rewrite;
