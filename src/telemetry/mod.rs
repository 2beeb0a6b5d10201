//! Logs, metrics and spans. All are drawn from durable events, and none holds a task's content.

pub mod logs;
mod metrics;
mod spans;

pub use self::{
    metrics::{Gauges, Labels, Metrics},
    spans::Spans,
};
