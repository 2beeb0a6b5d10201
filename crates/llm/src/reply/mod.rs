//! What the adapters share in reading a reply.

pub mod delay;
pub mod draft;
pub mod failure;
pub mod loose;
pub mod text;
