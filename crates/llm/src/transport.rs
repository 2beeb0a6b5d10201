//! Posts a request and hands on what comes back, within limits of time and size. Knows no wire format.

use std::{
    ops::ControlFlow,
    pin::{Pin, pin},
    time::Duration,
};

use bytes::Bytes;
use dalsegno_core::{ModelError, ModelErrorKind};
use futures_util::{StreamExt, stream};
use reqwest::{
    Client, Response,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use sse_stream::SseByteStream;
use tokio::time::{Instant, Sleep};
use url::Url;

use crate::reply::failure;

/// A stream spends some 300 bytes on each token.
const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// How long to wait, after the last event, for the end of the body that frees the connection for reuse.
const LINGER: Duration = Duration::from_millis(100);

pub enum Frame<'a> {
    /// The data of one server-sent event.
    Event(&'a str),
    /// The whole body, from a server that did not stream.
    Document(&'a str),
}

/// `Break` once the reply is whole.
pub type ReadFlow = Result<ControlFlow<()>, ModelError>;

/// What an API expects of a request, apart from its body.
pub struct ApiRoute {
    pub default_base_url: &'static str,
    /// Added to a base URL that does not end with it.
    pub version: &'static str,
    pub path: &'static str,
    pub key_header: &'static str,
    pub key_prefix: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
}

impl ApiRoute {
    pub const fn openai(path: &'static str) -> Self {
        let default_base_url = "https://api.openai.com/v1";
        Self { default_base_url, version: "", path, key_header: "authorization", key_prefix: "Bearer ", headers: &[] }
    }
}

/// Where a model is served. It holds credentials.
pub struct EndpointSettings<'a> {
    /// The default is that of the API's maker.
    pub base_url: Option<&'a str>,
    pub api_key: Option<&'a str>,
    pub headers: Vec<(&'a str, &'a str)>,
    /// The longest silence, and the longest that a whole reply may take.
    pub stall: Duration,
    pub timeout: Duration,
}

pub struct Endpoint {
    http: Client,
    url: Url,
    headers: HeaderMap,
    stall: Duration,
    timeout: Duration,
}

impl Endpoint {
    pub fn new(settings: &EndpointSettings<'_>, route: &ApiRoute, http: Client) -> Result<Self, String> {
        let base_url = settings.base_url.unwrap_or(route.default_base_url);
        let mut url = Url::parse(base_url).map_err(|error| format!("`base_url` is not a URL: {error}"))?;
        let base_path = url.path().trim_end_matches('/').trim_end_matches(route.path);
        let base_path = base_path.strip_suffix(route.version).unwrap_or(base_path);
        url.set_path(&format!("{base_path}{}{}", route.version, route.path));

        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        for &(name, value) in route.headers {
            headers.insert(name, HeaderValue::from_static(value));
        }
        if let Some(key) = settings.api_key.map(str::trim).filter(|key| !key.is_empty()) {
            headers.insert(route.key_header, secret_header("api_key", &format!("{}{key}", route.key_prefix))?);
        }
        for &(name, value) in &settings.headers {
            let header = HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
            headers.insert(header, secret_header(name, value.trim())?);
        }
        Ok(Self { http, url, headers, stall: settings.stall, timeout: settings.timeout })
    }

    /// Names the server in an error. The rest of the URL may hold a credential.
    pub fn blame(&self, error: ModelError) -> ModelError {
        let (host, port) = (self.url.host_str().unwrap_or_default(), self.url.port_or_known_default().unwrap_or(0));
        ModelError { message: format!("{host}:{port} {}", error.message), ..error }
    }

    /// Feeds `on_frame` until it has had enough or the body ends.
    pub async fn post(&self, body: String, mut on_frame: impl FnMut(Frame<'_>) -> ReadFlow) -> Result<(), ModelError> {
        let mut watch = Watch::new(self.stall, self.timeout);
        let sending = self.http.post(self.url.clone()).headers(self.headers.clone()).body(body).send();
        let response = watch.over(pin!(sending)).await?;
        let mut body = Body { response, watch, bytes_read: 0 };

        if !body.response.status().is_success() {
            // The status says enough if the explanation breaks off.
            let text = body.rest(Bytes::new(), MAX_ERROR_BYTES).await.unwrap_or_default();
            return Err(failure::of_response(body.response.status(), body.response.headers(), &text));
        }
        // Relays mislabel both kinds of reply, so the first byte decides and the content type does not.
        let start = body.start().await?;
        match start.first() {
            Some(b'{' | b'[') => on_frame(Frame::Document(&body.rest(start, MAX_BODY_BYTES).await?)).map(drop),
            Some(b'<') => Err(failure::unavailable("sent a web page instead of a reply; check `base_url`")),
            _ => body.events(start, on_frame).await,
        }
    }
}

fn secret_header(key: &str, text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(text).map_err(|_| format!("`{key}` holds a character that no header may"))?;
    value.set_sensitive(true);
    Ok(value)
}

struct Body {
    response: Response,
    watch: Watch,
    bytes_read: usize,
}

impl Body {
    async fn chunk(&mut self) -> Result<Option<Bytes>, TransportError> {
        let chunk = self.watch.over(pin!(self.response.chunk())).await?;
        self.bytes_read += chunk.as_ref().map_or(0, Bytes::len);
        if self.bytes_read > MAX_BODY_BYTES { Err(TransportError::TooLarge) } else { Ok(chunk) }
    }

    /// The first bytes after any blank keep-alive lines.
    async fn start(&mut self) -> Result<Bytes, TransportError> {
        while let Some(chunk) = self.chunk().await? {
            if let Some(first) = chunk.iter().position(|byte| !byte.is_ascii_whitespace()) {
                return Ok(chunk.slice(first..));
            }
        }
        Ok(Bytes::new())
    }

    /// Stops reading once it holds more than `enough` bytes.
    async fn rest(&mut self, start: Bytes, enough: usize) -> Result<String, TransportError> {
        let mut bytes = Vec::from(start);
        while bytes.len() <= enough
            && let Some(chunk) = self.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    async fn events(self, start: Bytes, mut on_frame: impl FnMut(Frame<'_>) -> ReadFlow) -> Result<(), ModelError> {
        let rest = stream::try_unfold(self, |mut body| async move {
            Ok::<_, TransportError>(body.chunk().await?.map(|chunk| (chunk, body)))
        });
        // The parser would drop a last event that lacks its blank line.
        let chunks = stream::iter([Ok(start)]).chain(rest).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
        let mut events = pin!(SseByteStream::new(chunks));
        while let Some(event) = events.next().await {
            let event = event.map_err(TransportError::from)?;
            let data = event.data.as_deref().unwrap_or_default().trim();
            if event.event.as_deref() == Some("error") {
                return Err(failure::in_reply(data));
            }
            if !data.is_empty() && on_frame(Frame::Event(data))?.is_break() {
                break;
            }
        }
        // The reply is whole by now, however the connection ends.
        let _ = tokio::time::timeout(LINGER, events.count()).await;
        Ok(())
    }
}

/// Both time limits on one timer, which is moved only when it rings and not for each chunk.
struct Watch {
    timer: Pin<Box<Sleep>>,
    began: Instant,
    stall: Duration,
    timeout: Duration,
}

impl Watch {
    fn new(stall: Duration, timeout: Duration) -> Self {
        Self { timer: Box::pin(tokio::time::sleep(stall.min(timeout))), began: Instant::now(), stall, timeout }
    }

    async fn over<T>(
        &mut self,
        mut work: Pin<&mut impl Future<Output = reqwest::Result<T>>>,
    ) -> Result<T, TransportError> {
        let mut now = Instant::now();
        let (overdue_at, stalled_at) = (self.began + self.timeout, now + self.stall);
        loop {
            if now >= overdue_at {
                return Err(TransportError::Overdue(self.timeout.as_secs()));
            } else if now >= stalled_at {
                return Err(TransportError::Stalled(self.stall.as_secs()));
            } else if self.timer.is_elapsed() {
                self.timer.as_mut().reset(overdue_at.min(stalled_at));
            }
            tokio::select! {
                biased;
                output = &mut work => return Ok(output?),
                () = &mut self.timer => now = Instant::now(),
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum TransportError {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("broke off its reply: {0}")]
    Broken(String),
    #[error("sent nothing for {0} s (`stall_timeout_seconds`)")]
    Stalled(u64),
    #[error("had not finished after {0} s (`timeout_seconds`)")]
    Overdue(u64),
    #[error("sent a body of over {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a credential.
        let kind = if error.is_connect() { Self::Unreachable } else { Self::Broken };
        kind(dalsegno_core::innermost(&error.without_url()))
    }
}

impl From<sse_stream::Error> for TransportError {
    fn from(error: sse_stream::Error) -> Self {
        match error {
            sse_stream::Error::Body(cause) => {
                cause.downcast().map_or_else(|cause| Self::Broken(cause.to_string()), |fault| *fault)
            }
            other => Self::Broken(other.to_string()),
        }
    }
}

impl From<TransportError> for ModelError {
    fn from(fault: TransportError) -> Self {
        let kind = match fault {
            TransportError::Unreachable(_) => ModelErrorKind::Unreachable,
            TransportError::Broken(_) => ModelErrorKind::Unavailable,
            TransportError::Stalled(_) | TransportError::Overdue(_) => ModelErrorKind::Timeout,
            TransportError::TooLarge => ModelErrorKind::Rejected,
        };
        Self::new(kind, fault.to_string())
    }
}
