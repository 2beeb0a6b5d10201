//! One connection to a server: the handshake, the list of tools, and whether it still answers.

use std::{
    fmt,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use dalsegno_core::{CallError, ErrorCode, json::excerpt};
use reqwest::header::HeaderMap;
use rmcp::{
    ClientHandler, ErrorData, Peer, RoleClient, ServiceError,
    model::{
        ClientCapabilities, ClientConfig, ClientRequest, ElicitRequestParams, ElicitResult, ElicitationCapability,
        FormElicitationCapability, Implementation, PingRequest, ProtocolVersion,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext,
        RunningService,
    },
};
use tokio::sync::Notify;

use super::{
    Listing,
    elicitation::OpenCalls,
    http::Remote,
    program::{Process, Program},
    verdict::Miss,
};
use crate::config::Scrubber;

/// `npx` may have to download the server first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// So many calls in a row without an answer, and the server is asked whether it is still there.
const SUSPECT_AFTER: u32 = 2;
/// Not every server says when its list changes.
const LISTING_LIFETIME: Duration = Duration::from_secs(55);
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1000;
const MAX_CAUSE_CHARS: usize = 500;

type Service = RunningService<RoleClient, Handler>;

/// How a server is reached.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub name: String,
    pub scrubber: Scrubber,
    pub way: Way,
    /// Notified when a connection has news for whoever maintains it.
    pub attention: Arc<Notify>,
}

#[derive(Clone)]
pub(super) enum Way {
    Stdio(Arc<Program>),
    Http(Remote),
}

/// Takes what the server sends unasked.
#[derive(Clone)]
struct Handler {
    has_new_list: Arc<AtomicBool>,
    attention: Arc<Notify>,
    calls: Arc<OpenCalls>,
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
        let way = if let Way::Http(remote) = &self.way { Way::Http(remote.with(headers)) } else { self.way.clone() };
        Self { name: self.name.clone(), scrubber, way, attention: Arc::default() }
    }

    /// A program is left in `process`, so that it can be asked why it failed.
    async fn open(&self, process: &mut Option<Process>) -> Result<(Service, Listing), Miss> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let either = ClientLifecycleMode::Auto { preferred_versions: preferred_versions.clone(), legacy_version: None };
        let service = match self.greet(either, process).await? {
            Ok(service) => Ok(service),
            // rmcp takes a server that is slow to start for an older one, and so may have sent `initialize` in vain.
            Err(ClientInitializeError::JsonRpcError(_)) => {
                self.greet(ClientLifecycleMode::Discover { preferred_versions }, process).await?
            }
            Err(error @ ClientInitializeError::LegacyFallbackFailed { .. }) => Err(error),
            // Older servers answer any request before `initialize` with a 500 or with nonsense, or exit.
            Err(_) => self.greet(ClientLifecycleMode::Initialize, process).await?,
        };
        let service = service.map_err(greeting_failure)?;
        // On every connection, since rmcp learns from the list which arguments it must repeat in headers.
        let listing = self.list(service.peer()).await?;
        Ok((service, listing))
    }

    async fn greet(
        &self,
        mode: ClientLifecycleMode,
        process: &mut Option<Process>,
    ) -> Result<Result<Service, ClientInitializeError>, Miss> {
        let handler =
            Handler { has_new_list: Arc::default(), attention: self.attention.clone(), calls: Arc::default() };
        Ok(match &self.way {
            Way::Http(remote) => handler.serve_with_lifecycle(remote.transport(), mode).await,
            Way::Stdio(program) => {
                let (started, transport) = program.start().map_err(Miss::NotRun)?;
                *process = Some(started);
                handler.serve_with_lifecycle(transport, mode).await
            }
        })
    }

    async fn list(&self, peer: &Peer<RoleClient>) -> Result<Listing, Miss> {
        let tools = peer.list_all_tools_with_max_pages(MAX_PAGES).await.map_err(|error| match Miss::from(error) {
            refusal @ Miss::Fault(CallError::Unauthorized(_)) => refusal,
            miss => Miss::NotRun(format!("it did not list its tools: {miss}")),
        });
        match tools?.items {
            tools if tools.len() > MAX_TOOLS => {
                Err(Miss::NotRun(format!("it has {} tools, and the limit is {MAX_TOOLS}", tools.len())))
            }
            tools => Ok(Listing::new(&self.name, &tools, &self.scrubber)),
        }
    }
}

fn greeting_failure(error: ClientInitializeError) -> Miss {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => greeting_failure(*fallback),
        ClientInitializeError::TransportError { error, .. } => error.into(),
        ClientInitializeError::ConnectionClosed(_) => Miss::NotRun("it closed the connection".into()),
        error => Miss::NotRun(error.to_string()),
    }
}

#[derive(Clone)]
pub(super) struct NotOpened {
    pub cause: String,
    /// Set if it is up, and will not have us.
    pub refusal: Option<CallError>,
    /// For the operator alone: a program that serves all users may print anything about them.
    stderr: String,
}

impl NotOpened {
    pub fn because(cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string(), refusal: None, stderr: String::new() }
    }
}

impl fmt::Display for NotOpened {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot connect to the MCP server: {}", self.cause)?;
        if self.stderr.is_empty() { Ok(()) } else { write!(out, "; its stderr ends with: {}", self.stderr) }
    }
}

pub(super) struct Connection {
    endpoint: Arc<Endpoint>,
    service: Service,
    process: Option<Process>,
    /// With the time at which it was read.
    listing: Mutex<(Arc<Listing>, Instant)>,
    is_broken: AtomicBool,
    /// How many calls have been given up since it last answered one.
    unanswered: AtomicU32,
}

impl Connection {
    pub async fn open(endpoint: Arc<Endpoint>) -> Result<Self, NotOpened> {
        let mut process = None;
        let miss = match tokio::time::timeout(OPEN_TIMEOUT, endpoint.open(&mut process)).await {
            Ok(Ok((service, listing))) => {
                listing
                    .left_out
                    .iter()
                    .for_each(|remark| tracing::warn!(server = endpoint.name, "a tool of an MCP server: {remark}"));
                endpoint.attention.notify_one();
                let listing = Mutex::new((Arc::new(listing), Instant::now()));
                return Ok(Self { endpoint, service, process, listing, is_broken: false.into(), unanswered: 0.into() });
            }
            Ok(Err(miss)) => miss,
            Err(_) => Miss::NotRun(format!("it was not ready within {} s", OPEN_TIMEOUT.as_secs())),
        };
        let (mut cause, mut stderr) = (miss.to_string(), String::new());
        if let Some(process) = process {
            stderr = process.last_words(&endpoint.scrubber).await;
            cause = process.complaint().unwrap_or(cause);
        }
        endpoint.scrubber.text(&mut cause);
        let refusal = match miss {
            Miss::Fault(fault @ CallError::Unauthorized(_)) => Some(fault),
            Miss::Fault(CallError::Failed(error)) if error.code == ErrorCode::HttpDenied => Some(error.into()),
            _ => None,
        };
        Err(NotOpened { cause: excerpt(&cause, MAX_CAUSE_CHARS), refusal, stderr })
    }

    pub fn is_usable(&self) -> bool {
        !self.is_broken.load(Relaxed) && !self.service.is_transport_closed()
    }

    pub fn listing(&self) -> Arc<Listing> {
        self.listing.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub fn open_calls(&self) -> &OpenCalls {
        &self.service.service().calls
    }

    /// Returns whether it is still usable. One that is not goes, with its program, when its last call has ended.
    pub async fn maintain(&self) -> bool {
        if self.unanswered.load(Relaxed) >= SUSPECT_AFTER {
            // Even a refusal shows that it is there.
            let ping = self.peer().send_request(ClientRequest::PingRequest(PingRequest::default()));
            if tokio::time::timeout(PROBE_TIMEOUT, ping).await.is_err() {
                tracing::warn!(server = self.endpoint.name, "an MCP server has stopped answering, and is replaced");
                self.is_broken.store(true, Relaxed);
            }
            self.unanswered.store(0, Relaxed);
        }
        if self.is_usable() {
            self.refresh_listing().await;
        }
        self.is_usable()
    }

    pub async fn refresh_listing(&self) {
        let is_old = self.listing.lock().unwrap_or_else(PoisonError::into_inner).1.elapsed() > LISTING_LIFETIME;
        if self.service.service().has_new_list.swap(false, Relaxed) || is_old {
            match tokio::time::timeout(PROBE_TIMEOUT, self.endpoint.list(self.peer())).await {
                Ok(Ok(listing)) => {
                    *self.listing.lock().unwrap_or_else(PoisonError::into_inner) = (Arc::new(listing), Instant::now())
                }
                Ok(Err(_)) => _ = self.is_broken.fetch_or(self.process.is_none(), Relaxed),
                // A program that does one thing at a time may simply be busy.
                Err(_) => {}
            }
        }
    }

    pub fn note_answer(&self) {
        self.unanswered.store(0, Relaxed);
    }

    pub fn note_silence(&self) {
        if self.unanswered.fetch_add(1, Relaxed) + 1 >= SUSPECT_AFTER {
            self.endpoint.attention.notify_one();
        }
    }

    pub async fn miss(&self, error: ServiceError) -> Miss {
        let (ServiceError::TransportClosed, Some(process)) = (&error, &self.process) else {
            let miss = Miss::from(error);
            self.is_broken.fetch_or(matches!(miss, Miss::NotRun(_)), Relaxed);
            return miss;
        };
        if !self.is_broken.swap(true, Relaxed) {
            let stderr = process.last_words(&self.endpoint.scrubber).await;
            tracing::warn!(server = self.endpoint.name, stderr, "an MCP server ended during a call");
        }
        let cause = process.complaint().unwrap_or_else(|| "it closed the connection".into());
        Miss::Fault(CallError::Unknown(format!("The server gave no answer: {cause}.")))
    }
}
