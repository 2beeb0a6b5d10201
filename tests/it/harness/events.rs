//! A task's events, as a client reads them.

use futures_util::{StreamExt, stream::BoxStream};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};

use super::{Api, described, patiently};

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub id: Option<usize>,
    pub kind: String,
    pub data: Value,
}

impl Frame {
    pub fn task_id(&self) -> String {
        self.data["task_id"].as_str().unwrap().to_owned()
    }
}

pub fn kinds(frames: &[Frame]) -> Vec<&str> {
    frames.iter().map(|frame| frame.kind.as_str()).collect()
}

pub struct Events(BoxStream<'static, Result<Sse, sse_stream::Error>>);

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = patiently("a stream", request.send()).await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(SseByteStream::new(response.bytes_stream()).boxed())
    }

    pub async fn next(&mut self) -> Option<Frame> {
        let Sse { id, event, data, .. } = patiently("an event", self.0.next()).await?.unwrap();
        let frame = Frame {
            id: id.map(|id| id.parse().unwrap()),
            kind: event.unwrap(),
            data: serde_json::from_str(&data.unwrap()).unwrap(),
        };
        assert_eq!((&frame.data["type"], &frame.data["seq"]), (&json!(frame.kind), &json!(frame.id)));
        described::assert_event(&frame);
        Some(frame)
    }

    /// Skips to the next event of a kind.
    pub async fn until(&mut self, kind: &str) -> Frame {
        loop {
            let frame = self.next().await.unwrap_or_else(|| panic!("the stream ended before {kind}"));
            if frame.kind == kind {
                return frame;
            }
        }
    }

    /// Everything up to the end of the stream, deltas included.
    pub async fn all(mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(frame) = self.next().await {
            frames.push(frame);
        }
        frames
    }

    /// The stored events up to the end of the stream.
    pub async fn rest(self) -> Vec<Frame> {
        self.all().await.into_iter().filter(|frame| frame.id.is_some()).collect()
    }
}

/// The text that a client shows, following the `replace` rule.
pub fn shown(frames: &[Frame]) -> String {
    frames.iter().filter(|frame| frame.kind == "model.delta").fold(String::new(), |shown, Frame { data, .. }| {
        (if data["replace"] == true { String::new() } else { shown }) + data["text"].as_str().unwrap()
    })
}

/// From every id, by header and by query, exactly the rest arrives.
pub async fn assert_resumable(api: &Api, id: &str) {
    let journal = api.journal(id).await;
    let path = format!("/v1/tasks/{id}/events");
    for seen in 0..journal.len() {
        let by_header = api.with("last-event-id", &seen.to_string()).events(id).await;
        assert_eq!(by_header.all().await, journal[seen..]);
        let by_query = Events::open(api.request(Method::GET, &format!("{path}?after={seen}"))).await;
        assert_eq!(by_query.all().await, journal[seen..]);
    }
    assert_eq!(api.with("last-event-id", &journal.len().to_string()).get(&path).await.status, 204);
}
