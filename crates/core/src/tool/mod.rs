//! A call's way in and out: its arguments are repaired, and its result is cut to size.

pub mod arguments;
pub mod envelope;
pub mod truncate;
