//! The tools of MCP servers. All tasks share one connection to a server, unless it must know the user.

mod connection;
mod elicitation;
mod http;
mod link;
mod listing;
mod post;
mod program;
mod server;
mod tool;
mod unlisted;
mod verdict;

pub(super) use self::{listing::Listing, server::McpServer};

const MAX_REPLY_BYTES: usize = 4 << 20;
