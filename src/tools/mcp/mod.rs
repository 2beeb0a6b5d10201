//! The tools of MCP servers. All tasks share one connection to a server, unless it must know the user.

mod calls;
mod connection;
mod elicitation;
mod endpoint;
mod error;
mod listing;
mod reconnect;
mod result;
mod server;
mod tool;
mod transport;
mod unlisted;

pub(super) use self::{listing::Listing, server::McpServer};

/// Names the call in its `_meta`, and in that of a question that came on the call's own stream.
const CALL_KEY: &str = "dalsegno/idempotency-key";
