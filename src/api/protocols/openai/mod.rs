//! OpenAI's API, with an agent's name as the `model`.

mod chat;
mod handoff;
mod params;
mod references;
mod responses;
mod responses_stream;
mod retries;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderValue, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use dalsegno_core::ErrorCode;
use serde_json::{Value, json};

use crate::api::{
    ApiError, App, Shared,
    http::{
        auth::{Any, Auth},
        extract::Path,
    },
};

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/v1/models", get(list_models))
        .route("/v1/models/{name}", get(get_model))
        .route("/v1/chat/completions", post(chat::create))
        .route("/v1/responses", post(responses::create))
        .route("/v1/responses/{id}", get(responses::retrieve))
        .route("/v1/responses/{id}/cancel", post(responses::cancel))
        .layer(axum::middleware::map_response(reshape_error))
}

fn model(name: &str) -> Value {
    json!({ "id": name, "object": "model", "created": 0, "owned_by": "dalsegno" })
}

async fn list_models(State(app): Shared, principal: Auth<Any>) -> Result<Json<Value>, ApiError> {
    let agents = app.runtime.registry().agents.definitions(&app.runtime.store, &principal.tenant).await?;
    Ok(Json(json!({ "object": "list", "data": Vec::from_iter(agents.keys().map(|name| model(name))) })))
}

async fn get_model(
    State(app): Shared,
    principal: Auth<Any>,
    Path(name): Path<String>,
) -> Result<Json<Value>, ApiError> {
    let agents = app.runtime.registry().agents.definitions(&app.runtime.store, &principal.tenant).await?;
    agents.contains_key(&name).then(|| Json(model(&name))).ok_or_else(|| ApiError::not_found("agent", &name))
}

fn error_body(error: &ApiError) -> Value {
    let kind = match error.status {
        StatusCode::UNAUTHORIZED => "authentication_error",
        StatusCode::FORBIDDEN => "permission_error",
        StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
        status if status.is_server_error() || status == StatusCode::FAILED_DEPENDENCY => "server_error",
        _ => "invalid_request_error",
    };
    let (problem, param) = (&error.problem, error.problem.details.as_ref().map(|details| &details["field"]));
    json!({ "error": { "message": problem.message, "type": kind, "param": param, "code": problem.code } })
}

/// A stream has no status, so Vercel's SDK guesses one from these words, and on most guesses runs the task again.
fn final_error(error: &ApiError) -> Value {
    let (code, message) = (error.problem.code.to_string(), &error.problem.message);
    let (code, message) = if code.contains("rate_limit") {
        (error.status.as_str(), format!("{code}: {message}"))
    } else {
        (&*code, message.clone())
    };
    json!({ "message": message, "type": "invalid_request_error", "param": null, "code": code })
}

async fn reshape_error(response: Response) -> Response {
    let Some(error) = response.extensions().get::<ApiError>().cloned() else { return response };
    let (mut head, _) = response.into_parts();
    // The SDKs send no idempotency key, so they may try again only where it is certain that no task was made.
    if error.status != StatusCode::TOO_MANY_REQUESTS && error.problem.code != ErrorCode::ShuttingDown {
        head.headers.insert("x-should-retry", HeaderValue::from_static("false"));
    }
    (head, Json(error_body(&error))).into_response()
}
