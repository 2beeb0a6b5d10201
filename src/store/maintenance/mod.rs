//! Moving data in and out as a whole, and erasing it.

pub mod backup;
pub mod copy;
pub mod erase;
pub mod retention;
pub mod scrub;
