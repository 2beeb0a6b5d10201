//! Runs one read-only statement on a table.

pub mod database;
mod description;
mod dialect;
pub mod file_name;
pub mod query;
mod rewrite;
