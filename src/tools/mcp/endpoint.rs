//! The handshake with a server of either revision, and the reading of its list of tools.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use dalsegno_core::CallError;
use reqwest::header::HeaderMap;
use rmcp::{
    ClientHandler, ErrorData, Peer, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationCapability,
        FormElicitationCapability, Implementation, ProtocolVersion,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext,
        RunningService,
    },
};
use tokio::sync::Notify;

use super::{
    Listing,
    calls::OpenCalls,
    error::RequestError,
    transport::{Process, Transport},
};
use crate::config::Scrubber;

const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1000;

pub(super) type Service = RunningService<RoleClient, Handler>;

/// How a server is reached.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub name: String,
    pub scrubber: Scrubber,
    pub transport: Transport,
    /// Notified when a connection has news for whoever maintains it.
    pub attention: Arc<Notify>,
}

/// Takes what the server sends unasked.
#[derive(Clone)]
pub(super) struct Handler {
    pub has_new_list: Arc<AtomicBool>,
    attention: Arc<Notify>,
    pub calls: Arc<OpenCalls>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("dalsegno", env!("CARGO_PKG_VERSION")),
        );
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.capabilities.elicitation = Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
        info
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.has_new_list.store(true, Relaxed);
        self.attention.notify_one();
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        self.calls.ask(request, context).await
    }
}

impl Endpoint {
    /// Nobody maintains a user's connection, since it is dropped once it is idle.
    pub fn of_user(&self, headers: HeaderMap, scrubber: Scrubber) -> Self {
        let transport = if let Transport::Http(remote) = &self.transport {
            Transport::Http(remote.with(headers))
        } else {
            self.transport.clone()
        };
        Self { name: self.name.clone(), scrubber, transport, attention: Arc::default() }
    }

    /// A program is left in `process`, so that it can be asked why it failed.
    pub async fn open(&self, process: &mut Option<Process>) -> Result<(Service, Listing), RequestError> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let either = ClientLifecycleMode::Auto { preferred_versions: preferred_versions.clone(), legacy_version: None };
        let service = match self.handshake(either, process).await? {
            Ok(service) => Ok(service),
            // rmcp takes a server that is slow to start for an older one, and so may have sent `initialize` in vain.
            Err(ClientInitializeError::JsonRpcError(_)) => {
                self.handshake(ClientLifecycleMode::Discover { preferred_versions }, process).await?
            }
            Err(error @ ClientInitializeError::LegacyFallbackFailed { .. }) => Err(error),
            // Older servers answer any request before `initialize` with a 500 or with nonsense, or exit.
            Err(_) => self.handshake(ClientLifecycleMode::Initialize, process).await?,
        };
        let service = service.map_err(handshake_error)?;
        // On every connection, since rmcp learns from the list which arguments it must repeat in headers.
        let listing = self.list(service.peer()).await?;
        Ok((service, listing))
    }

    async fn handshake(
        &self,
        mode: ClientLifecycleMode,
        process: &mut Option<Process>,
    ) -> Result<Result<Service, ClientInitializeError>, RequestError> {
        let handler =
            Handler { has_new_list: Arc::default(), attention: self.attention.clone(), calls: Arc::default() };
        Ok(match &self.transport {
            Transport::Http(remote) => handler.serve_with_lifecycle(remote.transport(), mode).await,
            Transport::Stdio(program) => {
                let (started, pipes) = program.start().map_err(RequestError::NotRun)?;
                *process = Some(started);
                handler.serve_with_lifecycle(pipes, mode).await
            }
        })
    }

    pub async fn list(&self, peer: &Peer<RoleClient>) -> Result<Listing, RequestError> {
        let tools =
            peer.list_all_tools_with_max_pages(MAX_PAGES).await.map_err(|error| match RequestError::from(error) {
                refusal @ RequestError::Fault(CallError::Unauthorized(_)) => refusal,
                failure => RequestError::NotRun(format!("it did not list its tools: {failure}")),
            });
        match tools?.items {
            tools if tools.len() > MAX_TOOLS => {
                Err(RequestError::NotRun(format!("it has {} tools, and the limit is {MAX_TOOLS}", tools.len())))
            }
            tools => Ok(Listing::new(&self.name, &tools, &self.scrubber)),
        }
    }
}

fn handshake_error(error: ClientInitializeError) -> RequestError {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => handshake_error(*fallback),
        ClientInitializeError::TransportError { error, .. } => error.into(),
        ClientInitializeError::ConnectionClosed(_) => RequestError::NotRun("it closed the connection".into()),
        error => RequestError::NotRun(error.to_string()),
    }
}
