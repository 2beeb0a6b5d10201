//! What every route needs: who is asking, how a request is read, and how an error is told.

pub mod auth;
pub mod document;
pub mod error;
pub mod extract;
pub mod headers;
pub mod open_requests;
pub mod page;
pub mod request_log;
