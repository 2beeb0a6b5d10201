//! The events of a task, and what is read from them.

pub mod action;
pub mod event;
pub mod totals;
pub mod trace;
