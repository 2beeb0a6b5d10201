//! What the adapters share in writing a request.

pub mod body;
pub mod layout;
pub mod portable;
pub mod schema;
