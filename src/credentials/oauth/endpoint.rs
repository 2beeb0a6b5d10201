//! Requests to the token endpoint, and what is kept of their answers.

use std::time::Duration;

use dalsegno_core::{Time, json::excerpt};
use reqwest::{StatusCode, header::ACCEPT};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{OAuthClient, discovery::Client};
use crate::{cause::root_cause, clock};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 256 << 10;
/// A token counts as expired this long before it is, or half-way through a shorter life.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);

/// A user's tokens, with all that refreshing them takes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub resource: Url,
    token_url: Url,
    client: Client,
    pub access_token: Option<String>,
    pub refresh_token: Option<String>,
    pub expires_at: Option<Time>,
}

pub(super) enum TokenError {
    Refused(String),
    Unreachable(String),
}

impl Grant {
    pub fn empty(resource: Url, token_url: Url, client: Client) -> Self {
        Self { resource, token_url, client, access_token: None, refresh_token: None, expires_at: None }
    }

    pub fn revoked(self) -> Self {
        Self::empty(self.resource, self.token_url, self.client)
    }

    pub async fn exchanged(
        &self,
        oauth: &OAuthClient,
        http: &reqwest::Client,
        code: &str,
        verifier: &str,
        redirect_url: &str,
    ) -> Result<Self, TokenError> {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_url),
        ];
        self.request(oauth, http, &fields).await
    }

    pub async fn refreshed(&self, oauth: &OAuthClient, http: &reqwest::Client) -> Result<Self, TokenError> {
        let token = self.refresh_token.as_deref().unwrap_or_default();
        self.request(oauth, http, &[("grant_type", "refresh_token"), ("refresh_token", token)]).await
    }

    async fn request(
        &self,
        oauth: &OAuthClient,
        http: &reqwest::Client,
        fields: &[(&str, &str)],
    ) -> Result<Self, TokenError> {
        let secret =
            oauth.config.client_secret.as_ref().map(|secret| secret.expose().trim()).or(self.client.secret.as_deref());
        let mut fields = fields.to_vec();
        fields.extend(oauth.named_resource().map(|resource| ("resource", resource)));
        fields.push(("client_id", &self.client.id));
        let post = || http.post(self.token_url.clone()).timeout(TIMEOUT).header(ACCEPT, "application/json");
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let Some(secret) = secret else { return self.send(post().form(&fields)).await };
        match self.send(post().basic_auth(encode(&self.client.id), Some(encode(secret))).form(&fields)).await {
            // Every server should take the secret in that way, but many take it only in the form.
            Err(TokenError::Refused(error)) if error != "invalid_grant" => {
                fields.push(("client_secret", secret));
                self.send(post().form(&fields)).await
            }
            answer => answer,
        }
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Self, TokenError> {
        let response = request.send().await.map_err(|error| TokenError::Unreachable(root_cause(error)))?;
        let status = response.status();
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(TokenError::Unreachable(format!("it answered {status}")));
        }
        let body = crate::download::bytes(response, MAX_REPLY_BYTES).await.map_err(TokenError::Unreachable)?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = |name: &str| reply[name].as_str().filter(|text| !text.is_empty()).map(String::from);
        let Some(access_token) = text("access_token").filter(|_| status.is_success()) else {
            // Only the code is passed on, since a description may quote what was sent.
            return Err(TokenError::Refused(
                text("error").map_or_else(|| status.to_string(), |code| excerpt(&code, 64)),
            ));
        };
        let seconds =
            reply["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok()).filter(|seconds| *seconds > 0);
        let life = seconds.map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())));
        Ok(Self {
            access_token: Some(access_token),
            refresh_token: text("refresh_token").or_else(|| self.refresh_token.clone()),
            expires_at: life.map(|life| clock::now() + (life - EXPIRY_MARGIN.min(life / 2))),
            ..self.clone()
        })
    }
}
