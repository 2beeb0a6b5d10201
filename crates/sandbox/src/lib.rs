//! Work that a model or an upload chose, done where it can spin, swell or crash without harm to the server.
//!
//! A job goes into a confined child process as bytes, and comes back as JSON.

#![forbid(unsafe_code)]

pub mod document;
pub mod html;
pub mod numerals;
pub mod process;
pub mod table;
pub mod text;
