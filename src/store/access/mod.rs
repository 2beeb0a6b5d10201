//! Who may act, with which credentials, and what they have changed.

pub mod audit;
pub mod keys;
pub mod secrets;
