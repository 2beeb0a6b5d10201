//! The POST that carries a tool call.
//!
//! rmcp's own client would lose what decides whether the call ran: the status beside a JSON-RPC error, an error
//! without an id, and the reason why a stream ended.

use std::io::{
    self,
    ErrorKind::{ConnectionAborted, FileTooLarge},
};

use dalsegno_core::CallError;
use futures_util::{StreamExt, TryStream};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{
    RequestBuilder, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use rmcp::{
    ErrorData,
    model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{SseError, StreamableHttpPostResponse as Posted},
    },
};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::{MAX_REPLY_BYTES, parsable};
use crate::tools::{
    http::{exchange, reply},
    mcp::{
        CALL_KEY,
        error::{LOST, RequestError, TOO_LARGE},
    },
};

pub fn unanswered(error: reqwest::Error) -> RequestError {
    match exchange::fault(error) {
        CallError::Failed(error) => RequestError::NotRun(error.message),
        fault => RequestError::Fault(fault),
    }
}

/// `call_id` is ours, and `id` that of the JSON-RPC request.
pub async fn call(
    request: RequestBuilder,
    call_id: Value,
    id: RequestId,
    has_session: bool,
) -> Result<Posted, RequestError> {
    let response = request.header(ACCEPT, "application/json, text/event-stream").send().await.map_err(unanswered)?;
    let status = response.status();
    let media_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
    let body = Limited::new(reqwest::Body::from(response), MAX_REPLY_BYTES);
    if status == StatusCode::ACCEPTED {
        return Ok(Posted::Accepted);
    }
    if status.is_success() && media_type.is_some_and(|it| it.starts_with(b"text/event-stream")) {
        return Ok(Posted::Sse(events(body, call_id, id), None));
    }
    let body = match body.collect().await {
        Ok(body) => body.to_bytes(),
        Err(_) if !status.is_success() => Default::default(),
        Err(error) if error.is::<LengthLimitError>() => return Err(RequestError::TooLarge),
        Err(_) => return Err(RequestError::unknown(LOST)),
    };
    match serde_json::from_str::<ServerJsonRpcMessage>(&parsable(&body)) {
        Ok(JsonRpcMessage::Response(reply)) if status.is_success() && reply.id == id => {
            Ok(Posted::Json(JsonRpcMessage::Response(reply), None))
        }
        _ if has_session && status == StatusCode::NOT_FOUND => {
            Err(RequestError::NotRun("its session has ended".into()))
        }
        Ok(JsonRpcMessage::Error(reply))
            if status.is_success() || (status == 400 || status == 404) && reply.id == Some(id) =>
        {
            Err(reply.error.into())
        }
        _ => Err(refused(status, &body, has_session)),
    }
}

/// A stream that outgrows the limit ends with an error for its call.
fn events(body: Limited<reqwest::Body>, call_id: Value, id: RequestId) -> BoxedSseResponse {
    let too_large = ErrorData::new(TOO_LARGE, "too large", None);
    let ending = json!(ServerJsonRpcMessage::error(too_large, Some(id)));
    let body = body.map_err(|error| {
        io::Error::from(if error.is::<LengthLimitError>() { FileTooLarge } else { ConnectionAborted })
    });
    let events = SseStream::new(body).map(move |event| match event {
        Ok(event) => Ok(for_rmcp(Sse { data: event.data.map(|data| with_call(data, &call_id)), ..event })),
        Err(sse_stream::Error::Body(error)) if error.downcast_ref().map(io::Error::kind) == Some(FileTooLarge) => {
            Ok(for_rmcp(Sse::default().data(ending.to_string())))
        }
        Err(error) => Err(SseError::Body(error.into())),
    });
    events.boxed()
}

/// Marks a question with the call on whose stream it came, which rmcp would not pass on.
fn with_call(data: String, call_id: &Value) -> String {
    let message = data.contains("elicitation").then(|| serde_json::from_str::<Value>(&data).ok()).flatten();
    let Some(mut message) = message.filter(|it| it["method"] == "elicitation/create" && it["params"].is_object())
    else {
        return data;
    };
    message["params"]["_meta"] = json!({ CALL_KEY: call_id });
    message.to_string()
}

/// rmcp has its own version of sse-stream, and does not export this type.
type Event = <BoxedSseResponse as TryStream>::Ok;

fn for_rmcp(Sse { event, data, id, retry }: Sse) -> Event {
    let mut theirs = Event::default();
    let data = data.map(|data| parsable(data.as_bytes()));
    (theirs.event, theirs.data, theirs.id, theirs.retry) = (event, data, id, retry);
    theirs
}

fn refused(status: StatusCode, body: &[u8], has_session: bool) -> RequestError {
    let text = reply::read(String::from_utf8_lossy(body).into_owned());
    let message = format!("The server answered {status}. {}", dalsegno_core::json::plain(&text)).trim_end().to_owned();
    // Many servers answer 400, not 404, to a session from before their restart.
    if has_session && status == StatusCode::BAD_REQUEST {
        RequestError::NotRun(message)
    } else {
        RequestError::Fault(exchange::refused(status, message))
    }
}
