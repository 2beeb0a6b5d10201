//! An API that takes any request and keeps it.
//!
//! It answers 401 to a token with "stale" in it, 502 to one with "flaky", and otherwise what the test has set for the
//! path, or else the `authorization` header that it was sent.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::IntoResponse,
};

use super::{json, listen};

#[derive(Clone, Debug)]
pub struct Recorded {
    /// Such as `GET /orders?page=2`.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Recorded {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }
}

#[derive(Default)]
struct State {
    requests: Vec<Recorded>,
    replies: HashMap<String, (&'static str, Vec<u8>)>,
}

pub struct Recorder {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Recorder {
    pub async fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let handler = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let (request, mut state) =
                (Recorded { line: format!("{method} {uri}"), headers, body }, shared.lock().unwrap());
            state.requests.push(request.clone());
            match (request.header("authorization"), state.replies.get(uri.path())) {
                (token, _) if token.contains("stale") => StatusCode::UNAUTHORIZED.into_response(),
                (token, _) if token.contains("flaky") => StatusCode::BAD_GATEWAY.into_response(),
                (_, Some((media_type, bytes))) => ([("content-type", *media_type)], bytes.clone()).into_response(),
                (token, None) => Json(json!({ "sent": token })).into_response(),
            }
        };
        Self { url: listen(Router::new().fallback(handler)).await, state }
    }

    pub fn reply(&self, path: &str, media_type: &'static str, body: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().replies.insert(path.into(), (media_type, body.into()));
    }

    /// The config of a webhook that is sent here.
    pub fn as_webhook(&self, name: &str) -> String {
        format!(
            "webhooks.{name} = {{ url = '{}', secret = 'whsec_dGhpcnR5LXR3byBieXRlcyBvZiB0ZXN0IHNlY3JldCE=' }}",
            self.url
        )
    }

    /// The body of a webhook's delivery of this type, once it has come.
    pub async fn until_event(&self, kind: &str) -> serde_json::Value {
        let mut found = None;
        super::eventually(kind, async || {
            let mut bodies = self.take().into_iter().map(|it| it.text().parse::<serde_json::Value>().unwrap());
            found = bodies.find(|body| body["type"] == kind);
            found.is_some()
        })
        .await;
        found.unwrap()
    }

    /// Those since the last call.
    pub fn take(&self) -> Vec<Recorded> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    #[track_caller]
    pub fn take_one(&self) -> Recorded {
        let [request] = self.take().try_into().unwrap();
        request
    }

    pub fn take_tokens(&self) -> Vec<String> {
        self.take().iter().map(|request| request.header("authorization").to_owned()).collect()
    }
}
