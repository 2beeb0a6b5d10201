//! One connection to a server, its list of tools, and whether it still answers.

use std::{
    fmt,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use dalsegno_core::{CallError, ErrorCode, json::excerpt};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, PingRequest},
};

use super::{
    Listing,
    calls::OpenCalls,
    endpoint::{Endpoint, Service},
    error::RequestError,
    transport::Process,
};

/// `npx` may have to download the server first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// After this many calls in a row without an answer, the server is pinged.
const MAX_UNANSWERED: u32 = 2;
/// Not every server says when its list changes.
const LISTING_LIFETIME: Duration = Duration::from_secs(55);
const MAX_CAUSE_CHARS: usize = 500;

#[derive(Clone)]
pub(super) struct ConnectError {
    pub cause: String,
    /// Set if the server is up, and has refused the credentials.
    pub refusal: Option<CallError>,
    /// For the operator alone: a program that serves all users may print anything about them.
    stderr: String,
}

impl ConnectError {
    pub fn because(cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string(), refusal: None, stderr: String::new() }
    }
}

impl fmt::Display for ConnectError {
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
    pub async fn open(endpoint: Arc<Endpoint>) -> Result<Self, ConnectError> {
        let mut process = None;
        let failure = match tokio::time::timeout(OPEN_TIMEOUT, endpoint.open(&mut process)).await {
            Ok(Ok((service, listing))) => {
                for remark in &listing.left_out {
                    tracing::warn!(server = endpoint.name, "a tool of an MCP server: {remark}");
                }
                endpoint.attention.notify_one();
                let listing = Mutex::new((Arc::new(listing), Instant::now()));
                return Ok(Self { endpoint, service, process, listing, is_broken: false.into(), unanswered: 0.into() });
            }
            Ok(Err(failure)) => failure,
            Err(_) => RequestError::NotRun(format!("it was not ready within {} s", OPEN_TIMEOUT.as_secs())),
        };
        let (mut cause, mut stderr) = (failure.to_string(), String::new());
        if let Some(process) = process {
            stderr = process.stderr_end(&endpoint.scrubber).await;
            cause = process.protocol_violation().unwrap_or(cause);
        }
        endpoint.scrubber.text(&mut cause);
        let refusal = match failure {
            RequestError::Fault(fault @ CallError::Unauthorized(_)) => Some(fault),
            RequestError::Fault(CallError::Failed(error)) if error.code == ErrorCode::HttpDenied => Some(error.into()),
            _ => None,
        };
        Err(ConnectError { cause: excerpt(&cause, MAX_CAUSE_CHARS), refusal, stderr })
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
        if self.unanswered.load(Relaxed) >= MAX_UNANSWERED {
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

    pub fn note_no_answer(&self) {
        if self.unanswered.fetch_add(1, Relaxed) + 1 >= MAX_UNANSWERED {
            self.endpoint.attention.notify_one();
        }
    }

    /// Also marks the connection as broken if the error shows that it is.
    pub async fn explain(&self, error: ServiceError) -> RequestError {
        let (ServiceError::TransportClosed, Some(process)) = (&error, &self.process) else {
            let failure = RequestError::from(error);
            self.is_broken.fetch_or(matches!(failure, RequestError::NotRun(_)), Relaxed);
            return failure;
        };
        if !self.is_broken.swap(true, Relaxed) {
            let stderr = process.stderr_end(&self.endpoint.scrubber).await;
            tracing::warn!(server = self.endpoint.name, stderr, "an MCP server ended during a call");
        }
        let cause = process.protocol_violation().unwrap_or_else(|| "it closed the connection".into());
        RequestError::Fault(CallError::Unknown(format!("The server gave no answer: {cause}.")))
    }
}
