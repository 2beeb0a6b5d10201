//! The console's pages, which are part of the binary. They hold no data, so they need no key.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use dalsegno_core::json;
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use super::{ApiError, App, Shared, http::extract::Path};

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/console/assets");

/// Pages show text from models and tools, so nothing may run, load or be sent that is not the server's own.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(async |headers| asset("index.html", &headers)))
        .route("/console/settings.json", get(settings))
        .route("/console/{*path}", get(async |Path::<String>(path), headers| asset(&path, &headers)))
}

async fn settings(State(app): Shared) -> Result<Json<Value>, ApiError> {
    let needs_key = app.authenticator.needs_key(&app.runtime.store).await?;
    Ok(Json(json!({ "needs_key": needs_key, "version": env!("CARGO_PKG_VERSION") })))
}

fn asset(path: &str, request: &HeaderMap) -> Result<Response, ApiError> {
    let content = ASSETS.get_file(path).ok_or_else(ApiError::no_route)?.contents();
    let media_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let tag = format!("\"{}\"", json::fingerprint(content));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // A browser asks each time, so an upgrade shows at once.
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    Ok(match request.get(header::IF_NONE_MATCH) {
        Some(known) if *known == tag => (StatusCode::NOT_MODIFIED, headers).into_response(),
        _ => (headers, content).into_response(),
    })
}
