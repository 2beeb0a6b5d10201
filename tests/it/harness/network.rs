//! Addresses on loopback for a test's own servers.

use std::{cell::Cell, net::SocketAddr};

use axum::{Router, http::StatusCode, response::IntoResponse, serve::ListenerExt};
use tokio::net::{TcpListener, TcpSocket};
use tower_http::catch_panic::CatchPanicLayer;

thread_local! {
    /// A test's servers run on its thread.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Serves until the test ends, and returns the URL.
pub async fn listen(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), watched(routes)).into_future());
    url
}

/// Makes a failed assertion in a handler fail the test, where it would only drop a connection.
pub fn watched(routes: Router) -> Router {
    routes.layer(CatchPanicLayer::custom(|_| {
        HAS_PANICKED.set(true);
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }))
}

pub(super) fn assert_no_handler_panicked() {
    assert!(!HAS_PANICKED.take(), "one of the test's own servers panicked");
}

/// Bound but not listening, so that it refuses and, while the socket lives, nobody else can take the port.
pub fn refusing_address() -> (SocketAddr, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    (socket.local_addr().unwrap(), socket)
}
