//! What is said to a model and what comes back, in no provider's format.

pub mod auxiliary;
pub mod estimate;
pub mod loading;
pub mod message;
pub mod reply;
pub mod shown_text;
pub mod usage;
