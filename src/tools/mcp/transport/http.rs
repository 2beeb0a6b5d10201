//! A server behind streamable HTTP.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use reqwest::{
    Client, StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage},
    transport::{
        StreamableHttpClientTransport,
        common::client_side_sse::{BoxedSseResponse, ExponentialBackoff},
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
            StreamableHttpPostResponse as Posted, StreamableHttpResponseLimits,
        },
    },
};

use super::{MAX_REPLY_BYTES, post};
use crate::{
    config::Expanded,
    tools::{
        http::exchange,
        mcp::{CALL_KEY, error::RequestError},
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PARALLEL_POSTS: usize = 256;
/// A broken stream is resumed with a GET, which asks for the rest of the reply and runs nothing.
const MAX_RESUMPTIONS: usize = 3;
const OUR_HEADERS: [&str; 6] =
    ["accept", "content-length", "content-type", "host", "last-event-id", "transfer-encoding"];

type Headers = HashMap<HeaderName, HeaderValue>;
pub type HttpError = StreamableHttpError<RequestError>;

#[derive(Clone)]
pub struct Remote {
    client: Http,
    config: StreamableHttpClientTransportConfig,
}

impl Remote {
    pub fn new(url: &Expanded, headers: &BTreeMap<String, Expanded>) -> Result<Self, String> {
        if url.is_template() {
            return Err("`url`: templates work only in `headers`".into());
        }
        let headers = headers.iter().map(|(name, value)| {
            header(name, value).map_err(|problem| format!("header `{}`: {problem}", name.escape_debug()))
        });
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.expose())
            .custom_headers(headers.collect::<Result<_, _>>()?)
            .max_concurrent_requests(MAX_PARALLEL_POSTS)
            // Only `McpTool::run` decides what is sent again.
            .reinit_on_expired_session(false);
        let mut resumption = ExponentialBackoff::default();
        resumption.max_times = Some(MAX_RESUMPTIONS);
        config.retry_config = Arc::new(resumption);
        let client = Client::builder()
            .user_agent(concat!("dalsegno/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        Ok(Self { client: Http(client.build().map_err(|error| error.to_string())?), config })
    }

    /// With these in place of the headers of the same names.
    pub fn with(&self, headers: HeaderMap) -> Self {
        let mut remote = self.clone();
        remote.config.custom_headers.extend(headers.iter().map(|(name, value)| (name.clone(), value.clone())));
        remote
    }

    pub fn transport(&self) -> StreamableHttpClientTransport<Http> {
        StreamableHttpClientTransport::with_client(self.client.clone(), self.config.clone())
    }
}

fn header(name: &str, value: &Expanded) -> Result<(HeaderName, HeaderValue), &'static str> {
    let name = HeaderName::try_from(name).map_err(|_| "this is not a valid header name")?;
    if OUR_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("mcp-") {
        return Err("dalsegno sets this header itself");
    }
    let mut value = HeaderValue::try_from(value.expose()).map_err(|_| "this is not a valid header value")?;
    value.set_sensitive(true);
    Ok((name, value))
}

#[derive(Clone)]
pub struct Http(Client);

impl StreamableHttpClient for Http {
    type Error = RequestError;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Posted, HttpError> {
        if let JsonRpcMessage::Request(call) = &message
            && let ClientRequest::CallToolRequest(_) = call.request
        {
            let mut request = self.0.post(&*url).headers(headers.into_iter().collect()).json(&message);
            if let Some(session) = &session {
                request = request.header("mcp-session-id", &**session);
            }
            let call_id = serde_json::json!(message)["params"]["_meta"][CALL_KEY].take();
            return post::call(request, call_id, call.id.clone(), session.is_some()).await.map_err(HttpError::Client);
        }
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_json_response_size, limits.max_sse_event_size) = (MAX_REPLY_BYTES, MAX_REPLY_BYTES);
        self.0.post_message_with_response_limits(url, message, session, token, headers, limits).await.map_err(convert)
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        after: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        self.0
            .get_stream_with_max_sse_event_size(url, session, after, token, headers, MAX_REPLY_BYTES)
            .await
            .map_err(convert)
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(url, session, token, headers).await.map_err(convert)
    }
}

/// Keeps the errors that rmcp acts on, and drops the URL, which may hold a secret.
fn convert(error: StreamableHttpError<reqwest::Error>) -> HttpError {
    match error {
        StreamableHttpError::SessionExpired => HttpError::SessionExpired,
        StreamableHttpError::ServerDoesNotSupportSse => HttpError::ServerDoesNotSupportSse,
        StreamableHttpError::Client(error) => HttpError::Client(post::unanswered(error)),
        StreamableHttpError::AuthRequired(_) => refused(StatusCode::UNAUTHORIZED),
        StreamableHttpError::InsufficientScope(_) => refused(StatusCode::FORBIDDEN),
        // Without a challenge, rmcp has the status only in its text.
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => {
            refused(StatusCode::UNAUTHORIZED)
        }
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 403") => {
            refused(StatusCode::FORBIDDEN)
        }
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 30") => {
            let advice = "redirects are not followed, so give the final address as `url`; often it ends with a slash";
            HttpError::Client(RequestError::NotRun(format!("it answered with a redirect; {advice}")))
        }
        error => HttpError::Client(RequestError::unknown(error)),
    }
}

fn refused(status: StatusCode) -> HttpError {
    HttpError::Client(RequestError::Fault(exchange::refused(status, format!("The server answered {status}."))))
}
