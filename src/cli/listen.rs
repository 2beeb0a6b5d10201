//! Puts the API on a socket.

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo, http::Request, serve::Listener};
use dalsegno_core::ErrorCode;
use hyper::{body::Incoming, server::conn::http1};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
    sync::Semaphore,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use super::CliError;
use crate::{
    api::{self, Authenticator},
    runtime::Runtime,
    telemetry::Spans,
};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
const BACKLOG: u32 = 4096;
/// How long open replies may take to go out once every task has stopped.
const LAST_REPLY_GRACE: Duration = Duration::from_secs(2);

pub async fn resolve(address: &str) -> Result<SocketAddr, CliError> {
    let found = tokio::net::lookup_host(address).await.ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| {
        CliError::new(ErrorCode::InvalidAddress, format!("`{address}` is not an address like 127.0.0.1:8080"))
    })
}

/// Where this machine reaches a server that listens there.
pub fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    format!("http://{address}")
}

pub fn bind(address: SocketAddr) -> Result<TcpListener, CliError> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // A restart must not wait for the old process's connections to time out.
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            CliError::new(ErrorCode::AddressInUse, format!("{address} is already in use; choose another with --listen"))
        }
        _ => CliError::new(ErrorCode::InvalidAddress, format!("cannot listen on {address}: {error}")),
    })
}

pub struct Server {
    /// Where this machine reaches it.
    pub url: String,
    runtime: Arc<Runtime>,
    closing: CancellationToken,
    connections: TaskTracker,
}

impl Server {
    pub fn start(
        listener: TcpListener,
        runtime: Arc<Runtime>,
        authenticator: Authenticator,
        max_connections: usize,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?;
        let url = runtime.listening_url.get_or_init(|| local_url(address)).clone();
        let (closing, connections) = (CancellationToken::new(), TaskTracker::new());
        let limits = Limits { max_connections, request_time: runtime.config().server.request_time() };
        connections.spawn(accept(
            listener,
            api::router(runtime.clone(), authenticator, max_connections),
            limits,
            closing.clone(),
            connections.clone(),
        ));
        connections.close();
        Ok(Self { url, runtime, closing, connections })
    }

    /// Tasks stop first, so that readers see their last events and `/readyz` can say why.
    pub async fn stop(self) {
        self.runtime.shut_down().await;
        self.closing.cancel();
        let finish = async {
            self.connections.wait().await;
            self.runtime.store.close().await;
        };
        _ = tokio::time::timeout(LAST_REPLY_GRACE, finish).await;
        _ = tokio::task::spawn_blocking(move || self.runtime.spans.iter().for_each(Spans::shut_down)).await;
    }
}

struct Limits {
    /// Further callers wait to be accepted, so that readers never take the descriptors that tasks need.
    max_connections: usize,
    request_time: Duration,
}

/// In place of `axum::serve`, which would wait for a request's headers for ever.
async fn accept(
    mut listener: TcpListener,
    router: Router,
    limits: Limits,
    closing: CancellationToken,
    connections: TaskTracker,
) {
    let room = Arc::new(Semaphore::new(limits.max_connections.min(Semaphore::MAX_PERMITS)));
    while let Some(place) = closing.run_until_cancelled(room.clone().acquire_owned()).await
        && let Some((stream, peer)) = closing.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        // Without this, each small event waits some 40 ms for the previous one's acknowledgement.
        _ = stream.set_nodelay(true);
        let service = router.clone().map_request(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            request
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(limits.request_time);
        // Near the limit, an idle connection would keep others waiting.
        http.keep_alive(room.available_permits() > limits.max_connections / 2);
        let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
        let closing = closing.clone();
        connections.spawn(async move {
            let mut connection = pin!(connection);
            if closing.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
            }
            drop(place);
        });
    }
}

/// Resolves at Ctrl-C or SIGTERM. It listens from the call, not from the first poll.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
