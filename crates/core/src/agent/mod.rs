//! What an agent or a workflow is made of. A task pins this, so it is part of the stored format.

pub mod code_mode;
mod declaration;
pub mod limits;
pub mod permission;
pub mod prompt;
pub mod provider;
pub mod rules;
pub mod schema;
pub mod spec;
mod upgrade;
pub mod workflow;
