//! Text and JSON, with nothing of agents in them.

pub mod json;
pub mod language;
pub mod lazy;
pub mod raw_json;
pub mod template;
