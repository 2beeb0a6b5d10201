//! How messages reach a server: over HTTP, or through the pipes of a child process.

mod http;
mod post;
mod program;

use std::sync::Arc;

use dalsegno_core::json;

pub use self::{
    http::{HttpError, Remote},
    program::{Process, Program},
};

pub const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub enum Transport {
    Stdio(Arc<Program>),
    Http(Remote),
}

/// A message as rmcp can parse it without loss. Only a result's numbers are quoted, since a schema needs its own.
pub fn parsable(message: &[u8]) -> String {
    let text = String::from_utf8_lossy(&json::with_whole_characters(message)).into_owned();
    if text.contains(r#""structuredContent""#) { json::with_exact_numbers(&text).into_owned() } else { text }
}
