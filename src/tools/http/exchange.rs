//! One request to a tool's server, and what its reply means for the call.
//!
//! A call has failed only if it never left or the server refused it. Anything else may have had an effect.

use std::time::Duration;

use dalsegno_core::{Advice, CallError, Effect, ErrorCode, ToolError};
use dalsegno_sandbox::{html, text};
use reqwest::{
    RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE},
};
use serde_json::{Value, json};
use url::Url;

use super::reply;
use crate::{
    cause::root_cause,
    cost::{self, memory},
    tools::ToolCall,
};

pub const MAX_REPLY_BYTES: usize = 1 << 20;
/// How far into a page its charset is looked for.
const HEAD_BYTES: usize = 8 << 10;
const UNKNOWN_CODINGS: [&str; 3] = ["br", "compress", "zstd"];
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// The text of a 2xx reply to a request that only reads, or `None` if it is over the limit.
pub async fn send(request: RequestBuilder) -> Result<Option<String>, CallError> {
    start(request).await?.text(Effect::Read, MAX_REPLY_BYTES).await
}

/// A 2xx reply whose body has yet to be read.
pub struct Accepted {
    pub response: Response,
    wants_html: bool,
}

pub async fn start(request: RequestBuilder) -> Result<Accepted, CallError> {
    let (client, request) = request.build_split();
    let request = request.map_err(fault)?;
    let accept = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok());
    let wants_html = accept.is_some_and(|accept| accept.to_ascii_lowercase().contains("text/html"));
    Ok(Accepted { response: successful(client.execute(request).await.map_err(fault)?).await?, wants_html })
}

impl Accepted {
    pub async fn result(self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let text = self.text(call.effect, call.max_reply_bytes).await?;
        text.map_or_else(|| too_large(call.effect, call.max_reply_bytes), |text| Ok(reply::read(text)))
    }

    /// `None` if it is over the limit. An HTML page counts only if `accept` asked for one.
    async fn text(self, effect: Effect, limit: usize) -> Result<Option<String>, CallError> {
        let ReplyBody { text, is_whole } = read(self.response, limit, effect).await?;
        if self.wants_html || !html::is_document(&text) {
            return Ok(is_whole.then_some(text));
        }
        let message = format!("The server answered with a web page instead of data. {}", html::summary(&text));
        Err(match effect {
            Effect::Read => ToolError::new(ErrorCode::HtmlPage, message, Advice::GiveUp).into(),
            // The page may come from a gateway before the write, or from the server after it.
            _ => CallError::Unknown(message),
        })
    }

    /// Keeps the body as one of the task's files.
    pub async fn file(self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let (mut response, limit) = (self.response, call.max_file_bytes);
        let bytes = read_bytes(&mut response, limit, call.effect).await?;
        if bytes.len() > limit {
            too_large(call.effect, limit)
        } else {
            Ok(call.keep_file(&media_type(&response), &bytes).await)
        }
    }
}

fn too_large(effect: Effect, limit: usize) -> Result<Value, CallError> {
    if effect == Effect::Read {
        let message = format!("The reply is over {limit} bytes. Ask for less.");
        return Err(ToolError::new(ErrorCode::ReplyTooLarge, message, Advice::ChangeArguments).into());
    }
    // The server said yes. To report a failure would invite a second write.
    Ok(json!({ "note": format!("The call succeeded. Its reply was over {limit} bytes and was dropped.") }))
}

/// Passes a 2xx reply on, and makes a fault of any other.
pub async fn successful(response: Response) -> Result<Response, CallError> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let is_labelled_html = media_type(&response) == "text/html";
    let body = read(response, MAX_REPLY_BYTES, Effect::Write).await.ok().filter(|body| body.is_whole);
    // Written anew, since JSON escapes would hide a secret from the scrubber, and Chinese from a reader.
    let text = match reply::read(body.map(|body| body.text).unwrap_or_default()) {
        Value::String(text) if is_labelled_html || html::is_document(&text) => html::summary(&text),
        Value::String(text) => text,
        json => json.to_string(),
    };
    let message = format!("The server answered {status}. {text}").trim_end().to_owned();
    Err(refused(status, message))
}

/// The fault for a status that is no success.
pub fn refused(status: StatusCode, message: String) -> CallError {
    match refusal(status).map(|(code, next)| ToolError::new(code, &message, next)) {
        Some(error) if status == StatusCode::UNAUTHORIZED => CallError::Unauthorized(error),
        Some(error) => error.into(),
        None => CallError::Unknown(message),
    }
}

/// In lower case and without parameters. Empty if the reply names none.
pub fn media_type(response: &Response) -> String {
    let header = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    header.and_then(|value| value.split(';').next()).unwrap_or_default().trim().to_ascii_lowercase()
}

fn refusal(status: StatusCode) -> Option<(ErrorCode, Advice)> {
    Some(match status.as_u16() {
        300..=399 => (ErrorCode::HttpRedirect, Advice::GiveUp),
        401 | 403 | 407 => (ErrorCode::HttpDenied, Advice::GiveUp),
        404 | 410 => (ErrorCode::HttpNotFound, Advice::ChangeArguments),
        408 | 425 | 429 => (ErrorCode::HttpBusy, Advice::Retry),
        402 | 405 | 406 | 415 => (ErrorCode::HttpRejected, Advice::GiveUp),
        400..=499 => (ErrorCode::HttpRejected, Advice::ChangeArguments),
        _ => return None,
    })
}

pub struct ReplyBody {
    pub text: String,
    pub is_whole: bool,
}

/// Stops once it has more than `limit` bytes. Only a read waits for memory, since a time-out would put a write in doubt.
pub async fn read_bytes(response: &mut Response, limit: usize, effect: Effect) -> Result<Vec<u8>, CallError> {
    // The client removes this header from a reply that it has decompressed.
    let coding = response.headers().get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    if let Some(coding) = coding.filter(|coding| UNKNOWN_CODINGS.contains(coding)) {
        return Err(CallError::Unknown(format!("The reply is compressed with `{coding}`, which was not asked for.")));
    }
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(fault)?
    {
        bytes.extend_from_slice(&chunk);
        if bytes.len() >= cost::LARGE_BYTES && effect == Effect::Read {
            memory::wait_for_room().await;
        }
    }
    cost::offload_if_large(bytes.len()).await;
    Ok(bytes)
}

pub async fn read(mut response: Response, limit: usize, effect: Effect) -> Result<ReplyBody, CallError> {
    let mut bytes = read_bytes(&mut response, limit, effect).await?;
    let is_whole = bytes.len() <= limit;
    bytes.truncate(limit);
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]);
    let charset =
        html::charset_of(content_type).or_else(|| html::charset(&head).filter(|_| head.trim_start().starts_with('<')));
    Ok(ReplyBody { text: text::decode(&bytes, charset).into_owned(), is_whole })
}

pub fn fault(error: reqwest::Error) -> CallError {
    let (is_unreachable, is_unsendable, cause) = (error.is_connect(), error.is_builder(), root_cause(error));
    if is_unreachable {
        ToolError::new(ErrorCode::ToolUnreachable, format!("Cannot connect to the server: {cause}"), Advice::Retry)
            .into()
    } else if is_unsendable {
        ToolError::new(ErrorCode::InvalidRequest, format!("The request cannot be sent: {cause}"), Advice::GiveUp).into()
    } else {
        CallError::Unknown(format!("The connection was lost after the request was sent: {cause}"))
    }
}

/// Opens a TCP connection to the URL's server and closes it again.
pub async fn probe(url: &Url) -> Result<(), String> {
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    match tokio::time::timeout(PROBE_TIMEOUT, tokio::net::TcpStream::connect(&address)).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => Err(format!("cannot connect to {address}: {error}")),
        Err(_) => Err(format!("cannot connect to {address} within {} s", PROBE_TIMEOUT.as_secs())),
    }
}
