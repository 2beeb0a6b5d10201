//! One connection to a server: the handshake, the list of tools, and calls.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use dalsegno_core::{CallError, Invocation, json::excerpt};
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
        RequestMetaObject, Tool,
    },
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
};
use serde_json::Value;

use super::{
    http::Remote,
    program::{Process, Program},
    verdict::{self, Miss},
};
use crate::config::{McpConfig, Scrubber};

/// `npx` may have to download the server first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1000;
const MAX_CAUSE_CHARS: usize = 500;
const IDEMPOTENCY_KEY: &str = "dalsegno/idempotency-key";

type Service = RunningService<RoleClient, ClientConfig>;

/// A server's entry in the config.
pub(super) struct McpEndpoint {
    pub name: String,
    pub scrubber: Scrubber,
    way: Way,
}

enum Way {
    Stdio(Program),
    Http(Remote),
}

impl McpEndpoint {
    pub fn new(name: &str, server: McpConfig<'_>, scrubber: Scrubber) -> Result<Self, String> {
        let way = match server {
            McpConfig::Program { program, arguments, env, directory } => {
                Way::Stdio(Program::new(program, arguments, env, directory)?)
            }
            McpConfig::Remote { url, headers } => Way::Http(Remote::new(url, headers)?),
        };
        Ok(Self { name: name.to_owned(), scrubber, way })
    }

    /// A program is left in `process`, so that it can be asked why it failed.
    async fn open(&self, process: &mut Option<Process>) -> Result<(Service, Vec<Tool>), String> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let either = ClientLifecycleMode::Auto { preferred_versions: preferred_versions.clone(), legacy_version: None };
        let service = match (self.greet(either, process).await?, &self.way) {
            // Some older programs exit on any request before `initialize`.
            (Err(ClientInitializeError::ConnectionClosed(_)), Way::Stdio(_)) => {
                self.greet(ClientLifecycleMode::Initialize, process).await?
            }
            // rmcp takes a server that is slow to start for an older one, and so may have sent `initialize` in vain.
            (Err(ClientInitializeError::JsonRpcError(_)), _) => {
                self.greet(ClientLifecycleMode::Discover { preferred_versions }, process).await?
            }
            (service, _) => service,
        };
        let service = service.map_err(greeting_failure)?;
        // On every connection, since rmcp learns from the list which arguments it must repeat in headers.
        let tools = service.list_all_tools_with_max_pages(MAX_PAGES).await;
        let tools = tools.map_err(|error| format!("it did not list its tools: {}", Miss::from(error)))?.items;
        if tools.len() > MAX_TOOLS {
            return Err(format!("it has {} tools, and the limit is {MAX_TOOLS}", tools.len()));
        }
        Ok((service, tools))
    }

    async fn greet(
        &self,
        mode: ClientLifecycleMode,
        process: &mut Option<Process>,
    ) -> Result<Result<Service, ClientInitializeError>, String> {
        let us = Implementation::new("dalsegno", env!("CARGO_PKG_VERSION"));
        let mut client = ClientConfig::new(ClientCapabilities::default(), us);
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        Ok(match &self.way {
            Way::Http(remote) => client.serve_with_lifecycle(remote.transport(), mode).await,
            Way::Stdio(program) => {
                let (started, transport) = program.start()?;
                *process = Some(started);
                client.serve_with_lifecycle(transport, mode).await
            }
        })
    }
}

fn greeting_failure(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => greeting_failure(*fallback),
        ClientInitializeError::TransportError { error, .. } => Miss::from(error).to_string(),
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection".into(),
        error => error.to_string(),
    }
}

#[derive(Clone)]
pub(super) struct NotOpened {
    pub cause: String,
    /// For the operator alone: a program that serves all users may print anything about them.
    stderr: String,
}

impl NotOpened {
    pub fn because(cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string(), stderr: String::new() }
    }
}

impl fmt::Display for NotOpened {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot connect to the MCP server: {}", self.cause)?;
        if self.stderr.is_empty() { Ok(()) } else { write!(out, "; its stderr ends with: {}", self.stderr) }
    }
}

pub(super) struct Connection {
    pub tools: Vec<Tool>,
    endpoint: Arc<McpEndpoint>,
    service: Service,
    process: Option<Process>,
    is_broken: AtomicBool,
}

impl Connection {
    pub async fn open(endpoint: Arc<McpEndpoint>) -> Result<Self, NotOpened> {
        let mut process = None;
        let mut cause = match tokio::time::timeout(OPEN_TIMEOUT, endpoint.open(&mut process)).await {
            Ok(Ok((service, tools))) => {
                return Ok(Self { tools, endpoint, service, process, is_broken: AtomicBool::new(false) });
            }
            Ok(Err(cause)) => cause,
            Err(_) => format!("it was not ready within {} s", OPEN_TIMEOUT.as_secs()),
        };
        let mut stderr = String::new();
        if let Some(process) = process {
            stderr = process.last_words(&endpoint.scrubber).await;
            cause = process.complaint().unwrap_or(cause);
        }
        endpoint.scrubber.text(&mut cause);
        Err(NotOpened { cause: excerpt(&cause, MAX_CAUSE_CHARS), stderr })
    }

    pub fn is_usable(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed) && !self.service.is_transport_closed()
    }

    /// If this future is dropped, rmcp tells the server that the call is cancelled.
    pub async fn call(&self, remote_name: &str, call: &Invocation) -> Result<Value, Miss> {
        if !self.is_usable() {
            return Err(Miss::NotRun("it closed the connection".into()));
        }
        let mut meta = RequestMetaObject::new();
        meta.insert(IDEMPOTENCY_KEY.into(), call.call_id.as_str().into());
        let mut request = CallToolRequestParams::new(remote_name.to_owned());
        request.arguments = call.arguments.as_object().cloned();
        request.meta = Some(meta);
        match (self.service.call_tool_once(request).await, &self.process) {
            (Ok(CallToolResponse::Complete(result)), _) => {
                verdict::of_result(result).map_err(CallError::from).map_err(Miss::Fault)
            }
            (Ok(response), _) => Err(Miss::Fault(verdict::unfinished(&response))),
            (Err(ServiceError::TransportClosed), Some(process)) => Err(self.ended(process).await),
            (Err(error), _) => {
                let miss = Miss::from(error);
                self.is_broken.fetch_or(matches!(miss, Miss::NotRun(_)), Ordering::Relaxed);
                Err(miss)
            }
        }
    }

    async fn ended(&self, process: &Process) -> Miss {
        if !self.is_broken.swap(true, Ordering::Relaxed) {
            let stderr = process.last_words(&self.endpoint.scrubber).await;
            tracing::warn!(server = self.endpoint.name, stderr, "an MCP server ended during a call");
        }
        let cause = process.complaint().unwrap_or_else(|| "it closed the connection".into());
        Miss::Fault(CallError::Unknown(format!("The server gave no answer: {cause}.")))
    }
}
