//! Gives every cost an owner and a bound, so that one tenant's load falls on that tenant.
//!
//! Each request, task and job runs under a [`Meter`], which knows its tenant. Whatever is shared stands behind a
//! [`FairSemaphore`], work that keeps a thread busy leaves the async workers, and [`memory`] holds back what is large.

mod cpu;
mod fair;
pub mod memory;
mod meter;

#[cfg(feature = "local-embeddings")]
pub use self::cpu::give_way;
pub use self::{
    cpu::{cores, offload, offload_if_large, process, spawn_blocking},
    fair::{FairSemaphore, Turn},
    meter::{Meter, Urgency},
};

/// From this size, parsing or copying a payload takes long enough for others to notice.
pub const LARGE_BYTES: usize = 64 << 10;
/// The same for a session. It is higher, since most turns of a long conversation pass that size and take a millisecond.
pub const LARGE_SESSION_BYTES: usize = 8 * LARGE_BYTES;
