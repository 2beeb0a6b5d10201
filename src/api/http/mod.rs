//! What every route needs: who is asking, how a request is read, and how an error is told.

pub mod auth;
pub mod document;
pub mod end_user;
pub mod error;
pub mod extract;
mod jwt;
pub mod local;
pub mod open_requests;
pub mod page;
mod rate;
pub mod request_log;
pub mod revocations;
