//! Tells readers, on this node and others, what a task has done.

pub mod cluster_bus;
pub mod live;
pub mod observe;
pub mod subscription;
