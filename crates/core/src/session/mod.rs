//! A task's state, and the rules that decide what it does next.

pub mod budget;
pub mod calls;
pub mod checks;
pub mod citations;
pub mod context;
pub mod discovery;
pub mod guard;
pub mod journal;
pub mod lifecycle;
pub mod links;
pub mod loop_detection;
pub mod memory;
pub mod origins;
pub mod plan;
#[cfg(test)]
mod simulation;
pub mod state;
pub mod steps;
pub mod summary;
pub mod task;
pub mod trust;
pub mod workflow;
