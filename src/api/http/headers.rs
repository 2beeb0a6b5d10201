//! Request headers that every way of starting work reads alike.

use std::collections::HashMap;

use axum::http::HeaderMap;
use dalsegno_core::request::{MAX_LABEL_CHARS, check_label};

use crate::{
    api::{ApiError, App},
    telemetry::Spans,
};

/// A key, and a hash of what was asked under it.
pub type Idempotency = (String, String);

pub fn trace_context(app: &App, headers: &HeaderMap) -> HashMap<String, String> {
    if app.runtime.spans.is_none() {
        return HashMap::new();
    }
    let header = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    Spans::context_of(&["traceparent", "tracestate"].into_iter().filter_map(header).collect())
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, ApiError> {
    let Some(key) = headers.get("idempotency-key") else { return Ok(None) };
    let key = str::from_utf8(key.as_bytes()).map_err(|_| ApiError::invalid("Idempotency-Key", "must be UTF-8"))?;
    check_label("Idempotency-Key", key, MAX_LABEL_CHARS)?;
    Ok(Some(key.to_owned()))
}
