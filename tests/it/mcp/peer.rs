//! A strict MCP server over HTTP, of either revision. A call's arguments say how it is answered.

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::{StreamExt, stream};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

use crate::harness::*;

pub const OLD: &str = "2025-11-25";
pub const NEW: &str = "2026-07-28";

#[derive(Default)]
pub struct Seen {
    /// The `params` of each call that ran.
    pub calls: Vec<Value>,
    pub sessions: usize,
    pub cancelled: usize,
    pub fails_probe: bool,
    /// The status for a session that is not the latest.
    stale_status: u16,
}

#[derive(Clone)]
pub struct Peer {
    revision: &'static str,
    address: SocketAddr,
    pub seen: Arc<watch::Sender<Seen>>,
}

impl Peer {
    /// It listens until the handle is aborted.
    pub async fn start(revision: &'static str) -> (Self, JoinHandle<()>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer = Self { revision, address: listener.local_addr().unwrap(), seen: Arc::default() };
        (peer.clone(), peer.serve(listener))
    }

    pub async fn restart(&self) -> JoinHandle<()> {
        self.clone().serve(TcpListener::bind(self.address).await.unwrap())
    }

    fn serve(self, listener: TcpListener) -> JoinHandle<()> {
        // No connection is kept, so that none outlives the listener.
        let closing =
            async |state, headers, message| ([("connection", "close")], handle(state, headers, message).await);
        let routes =
            Router::new().route("/mcp", post(closing).get((StatusCode::METHOD_NOT_ALLOWED, [("connection", "close")])));
        tokio::spawn(async { axum::serve(listener, watched(routes.with_state(self))).await.unwrap() })
    }

    pub fn entry(&self) -> String {
        format!(
            "[tools.shop]\ntype = 'mcp'\nurl = 'http://{}/mcp'\nheaders.authorization = 'Bearer shop-secret'",
            self.address
        )
    }

    pub fn forget_session(&self, stale_status: u16) {
        self.seen.send_modify(|seen| (seen.sessions, seen.stale_status) = (seen.sessions + 1, stale_status));
    }

    pub fn calls(&self) -> Vec<Value> {
        self.seen.borrow().calls.clone()
    }

    pub async fn until(&self, condition: impl FnMut(&Seen) -> bool) {
        patiently("the MCP server", self.seen.subscribe().wait_for(condition)).await.unwrap();
    }
}

async fn handle(State(peer): State<Peer>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    assert_eq!(headers["authorization"], "Bearer shop-secret");
    let (id, params, method) = (&message["id"], &message["params"], message["method"].as_str().unwrap());
    if peer.revision == NEW {
        assert_eq!(params["_meta"]["io.modelcontextprotocol/protocolVersion"], NEW);
        assert_eq!([&headers["mcp-protocol-version"], &headers["mcp-method"]], [NEW, method]);
    } else if method == "server/discover" && peer.seen.borrow().fails_probe {
        return (StatusCode::INTERNAL_SERVER_ERROR, "java.lang.NullPointerException").into_response();
    } else if method == "initialize" {
        peer.seen.send_modify(|seen| seen.sessions += 1);
        let info = json!({ "name": "shop", "version": "1" });
        let result = json!({ "protocolVersion": OLD, "capabilities": { "tools": {} }, "serverInfo": info });
        let session = peer.seen.borrow().sessions.to_string();
        return ([("mcp-session-id", session)], Json(reply(id, "result", result))).into_response();
    } else if headers.get("mcp-session-id").is_none_or(|session| *session != peer.seen.borrow().sessions.to_string()) {
        let status = if method == "server/discover" { 400 } else { peer.seen.borrow().stale_status };
        let error = reply(&Value::Null, "error", json!({ "code": -32000, "message": "No such session" }));
        return (StatusCode::from_u16(status).unwrap(), Json(error)).into_response();
    }
    let mut result = match method {
        "server/discover" => json!({ "supportedVersions": [NEW], "capabilities": { "tools": {} } }),
        "tools/list" => page(&params["cursor"]),
        "tools/call" => return call(&peer, id, params).await,
        "notifications/initialized" | "notifications/cancelled" => {
            peer.seen.send_modify(|seen| seen.cancelled += usize::from(method.ends_with("cancelled")));
            return StatusCode::ACCEPTED.into_response();
        }
        _ => panic!("unexpected {message}"),
    };
    if peer.revision == NEW {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) = ("complete".into(), 0.into(), "private".into());
    }
    Json(reply(id, "result", result)).into_response()
}

fn reply(id: &Value, kind: &str, content: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, kind: content })
}

fn page(cursor: &Value) -> Value {
    let tool = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } });
    if cursor.is_null() {
        return json!({ "tools": [tool("find"), tool("buy")], "nextCursor": "more" });
    }
    let broken = json!({ "name": "broken", "inputSchema": { "type": "string" } });
    json!({ "tools": [broken, tool("cart.add"), tool("a.b"), tool("a_b"), tool(&"long".repeat(20)), tool("find")] })
}

async fn call(peer: &Peer, id: &Value, params: &Value) -> Response {
    peer.seen.send_modify(|seen| seen.calls.push(params.clone()));
    let asked = &params["arguments"];
    if let Some(count) = asked["await_calls"].as_u64() {
        peer.until(|seen| seen.calls.len() as u64 >= count).await;
    }
    let text = |text: String| json!({ "content": [{ "type": "text", "text": text }] });
    let body = match (asked.get("error"), asked.get("result"), asked["bytes"].as_u64()) {
        (Some(error), ..) => reply(id, "error", error.clone()),
        (_, Some(result), _) => reply(id, "result", result.clone()),
        (.., Some(bytes)) => reply(id, "result", text("x".repeat(bytes as usize))),
        _ => reply(id, "result", text(format!("ran {}", params["name"].as_str().unwrap()))),
    };
    let events = match asked["stream"].as_str() {
        Some("whole") => stream::iter([format!("data: {body}\n\n")]).boxed(),
        Some("cut") => stream::iter([": working\n\n".to_owned()]).boxed(),
        Some(_) => stream::iter(["data: ".to_owned()]).chain(stream::repeat("x".repeat(1 << 16))).boxed(),
        None => {
            let status = StatusCode::from_u16(asked["status"].as_u64().unwrap_or(200) as u16).unwrap();
            return (status, [("location", "/mcp")], Json(body)).into_response();
        }
    };
    ([("content-type", "text/event-stream")], Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}
