//! What is to be sent to webhooks, and where a task's own notifications go.

pub mod deliveries;
pub mod pushes;
