//! An agent's card.

use axum::{
    Json,
    http::{
        StatusCode,
        header::{CACHE_CONTROL, ETAG, HOST, IF_NONE_MATCH, VARY},
    },
    response::{IntoResponse, Response},
};
use dalsegno_core::json;
use serde_json::json;

use crate::api::{ApiError, http::extract::Path, protocols::client::ProtocolClient};

/// Where the caller reached this server.
pub(super) fn origin(client: &ProtocolClient) -> String {
    let header = |name: &str| client.headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim);
    let host = header("x-forwarded-host").or(header(HOST.as_str())).unwrap_or("localhost");
    format!("{}://{host}", header("x-forwarded-proto").unwrap_or("http"))
}

pub async fn card(client: ProtocolClient, Path(name): Path<String>) -> Result<Response, ApiError> {
    let (agent, url) = (client.find(&name).await?, format!("{}/a2a/{name}", origin(&client)));
    let description = Some(&agent.definition.description).filter(|text| !text.is_empty()).unwrap_or(&name);
    let inputs = if agent.agent_spec.workflow.is_some() {
        ["application/json", "text/plain"]
    } else {
        ["text/plain", "image/*"]
    };
    let card = json!({
        "name": name, "description": description, "version": agent.version,
        "supportedInterfaces": [{ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "capabilities": { "streaming": true, "pushNotifications": super::push::is_offered(&client) },
        "defaultInputModes": inputs, "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [{ "id": name, "name": name, "description": description, "tags": [agent.agent_spec.kind()] }],
        "securitySchemes": { "key": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "key": { "list": [] } } }],
    });
    let tag = format!("\"{}\"", json::fingerprint(card.to_string()));
    let is_known = client.headers.get(IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let headers = [(ETAG, &*tag), (CACHE_CONTROL, "private, max-age=60"), (VARY, "authorization, dalsegno-tenant")];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, Json(card)).into_response()
    })
}
