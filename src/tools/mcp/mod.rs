//! The tools of MCP servers. One connection to each server is shared by all tasks, and opened again when needed.

mod connection;
mod http;
mod listing;
mod post;
mod program;
mod verdict;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use dalsegno_core::{Advice, CallError, Effect, ErrorCode, ToolError};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, try_join_all},
};
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::{
    connection::{Connection, McpEndpoint, NotOpened},
    verdict::Miss,
};
use super::{
    invalid,
    tool::{Tool, ToolCall},
};
use crate::config::{Config, ConfigError, ToolKind};

pub(super) use self::listing::Listed;

const MAX_REPLY_BYTES: usize = 4 << 20;
/// Between two attempts to connect, so that a program which crashes is not started in a tight loop.
const RECONNECT_GAP: Duration = Duration::from_secs(1);
/// Under the usual time-out, which would put in doubt a call that never left.
const RECONNECT_WAIT: Duration = Duration::from_secs(15);

pub struct Connected {
    pub(super) name: String,
    pub(super) server: Arc<McpServer>,
    pub(super) listed: Vec<Listed>,
}

/// Connects to every `type = "mcp"` entry.
pub async fn connect(config: &Config) -> Result<Vec<Connected>, ConfigError> {
    let mut endpoints = Vec::new();
    for (name, entry) in &config.tools {
        if let ToolKind::Mcp(server) = entry.kind().map_err(|why| invalid(name, why))? {
            endpoints.push(McpEndpoint::new(name, server, config.scrubber()).map_err(|why| invalid(name, why))?);
        }
    }
    try_join_all(endpoints.into_iter().map(|endpoint| async move {
        let (name, endpoint) = (endpoint.name.clone(), Arc::new(endpoint));
        let first = Attempt::begin(endpoint.clone(), Instant::now());
        let connection = first.outcome.clone().await.map_err(|failure| invalid(&name, failure.to_string()))?;
        let listed = listing::usable(&name, &connection.tools, &endpoint.scrubber);
        Ok(Connected { name, listed, server: Arc::new(McpServer { endpoint, latest: Mutex::new(first) }) })
    }))
    .await
}

pub(super) struct McpServer {
    endpoint: Arc<McpEndpoint>,
    latest: Mutex<Attempt>,
}

pub(super) struct McpTool {
    pub server: Arc<McpServer>,
    /// The server's own name for it.
    pub remote_name: String,
}

#[async_trait]
impl Tool for McpTool {
    /// Sends the call a second time only if it is certain that the first did not run.
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let Self { server, remote_name } = self;
        let send = || async {
            server.connection().await.map_err(Miss::NotConnected)?.call(remote_name, call.invocation).await
        };
        let reply = match send().await {
            Err(Miss::NotRun(_)) => send().await,
            reply => reply,
        };
        reply.map_err(|miss| match miss {
            Miss::NotConnected(cause) | Miss::NotRun(cause) => {
                let message = format!("The MCP server `{}` cannot be reached: {cause}", server.endpoint.name);
                ToolError::new(ErrorCode::ToolUnreachable, message, Advice::Retry).into()
            }
            Miss::TooLarge if call.effect == Effect::Read => {
                ToolError::new(ErrorCode::ReplyTooLarge, format!("{miss} Ask for less."), Advice::ChangeArguments)
                    .into()
            }
            // Whether it was a result or an error is in the part that was not read.
            Miss::TooLarge => CallError::Unknown(miss.to_string()),
            Miss::Fault(fault) => fault,
        })
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(self.server.connection().await.map(drop))
    }
}

impl McpServer {
    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let outcome = {
            let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
            if latest.is_spent() {
                *latest = Attempt::begin(self.endpoint.clone(), Instant::now().max(latest.began + RECONNECT_GAP));
            }
            latest.outcome.clone()
        };
        let outcome = tokio::time::timeout(RECONNECT_WAIT, outcome).await.map_err(|_| "it is still starting")?;
        outcome.map_err(|failure| {
            tracing::warn!(server = self.endpoint.name, "{failure}");
            failure.cause
        })
    }
}

/// One attempt to connect. Every call that needs it waits for the same one, and it goes on if they stop waiting.
struct Attempt {
    began: Instant,
    outcome: Shared<BoxFuture<'static, Result<Arc<Connection>, NotOpened>>>,
}

impl Attempt {
    fn begin(endpoint: Arc<McpEndpoint>, at: Instant) -> Self {
        let opening = AbortOnDropHandle::new(TaskTracker::new().spawn(async move {
            tokio::time::sleep_until(at).await;
            Connection::open(endpoint).await.map(Arc::new)
        }));
        let outcome = opening.map(|joined| joined.unwrap_or_else(|error| Err(NotOpened::because(error))));
        Self { began: at, outcome: outcome.boxed().shared() }
    }

    fn is_spent(&self) -> bool {
        self.outcome.clone().now_or_never().is_some_and(|outcome| !outcome.is_ok_and(|it| it.is_usable()))
    }
}
