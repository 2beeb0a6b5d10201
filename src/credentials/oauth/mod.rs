//! OAuth 2.1 for each user: the authorisation code flow with PKCE, and refreshing.
//!
//! A sign-in that is under way is kept nowhere but in its link, encrypted, so any node can finish it at any time.

mod discovery;
mod endpoint;

use std::time::Duration;

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, json};
use oauth2::PkceCodeChallenge;
use serde::{Deserialize, Serialize};
use url::Url;

use self::{
    discovery::Provider,
    endpoint::{Grant, TokenError},
};
use super::{Secret, TaskCredentials, Vault, VaultError, need};
use crate::{
    clock,
    config::OAuthConfig,
    store::{Owner, StoredSecret},
};

const CALLBACK_PATH: &str = "/v1/oauth/callback";
/// Longer than a refresh may take, which can be two requests.
const REFRESH_LOCK: Duration = Duration::from_secs(25);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);
const PROVIDER_LIFETIME: Duration = Duration::from_secs(600);

/// How the users of one MCP server or API sign in.
pub struct OAuthClient {
    /// A user's tokens are kept under this name. No caller can give a secret with a dot in its name.
    pub secret_name: String,
    config: OAuthConfig,
    /// The server that the tokens are for. They are sent to no other.
    resource: Url,
    /// Whether requests carry `resource`. MCP demands that parameter, and many other authorisation servers refuse it.
    names_resource: bool,
    provider: moka::future::Cache<(), Provider>,
}

/// What a link's `state` carries to the callback.
#[derive(Serialize, Deserialize)]
pub struct SignIn {
    pub tenant: String,
    pub task_id: String,
    pub user: Option<String>,
    /// The name of the tool's entry in the config.
    pub server: String,
    verifier: String,
    /// A code may go only to the server that the user was sent to.
    token_url: Url,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum OAuthError {
    #[error("the authorisation server cannot be reached: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
}

impl From<VaultError> for OAuthError {
    fn from(error: VaultError) -> Self {
        if let VaultError::Store(_) = error {
            Self::Unreachable(error.to_string())
        } else {
            Self::Refused(error.to_string())
        }
    }
}

impl From<OAuthError> for CallError {
    fn from(error: OAuthError) -> Self {
        let message = format!("The user cannot be signed in: {error}.");
        match error {
            OAuthError::Unreachable(_) => Self::Down(message),
            OAuthError::Refused(_) => ToolError::new(ErrorCode::OauthFailed, message, Advice::GiveUp).into(),
        }
    }
}

impl SignIn {
    pub fn open(vault: Vault<'_>, state: &str) -> Option<Self> {
        vault.open_ticket(state)
    }

    /// A task without a user keeps the tokens for itself.
    pub fn owner(&self) -> Owner {
        self.user.clone().map_or_else(|| Owner::Task(self.task_id.clone()), Owner::User)
    }
}

impl OAuthClient {
    pub fn new(server: &str, config: OAuthConfig, mut resource: Url, names_resource: bool) -> Self {
        // Either may hold a secret, and neither tells one server from another.
        resource.set_query(None);
        _ = resource.set_username("").and(resource.set_password(None));
        let provider = moka::future::Cache::builder().time_to_live(PROVIDER_LIFETIME).build();
        Self { secret_name: format!("{server}.oauth"), config, resource, names_resource, provider }
    }

    /// A good access token. `refused` is the version of one that the server has just refused.
    pub(super) async fn token(&self, task: TaskCredentials<'_>, refused: Option<&str>) -> Result<Secret, CallError> {
        let mut first_version = None;
        loop {
            let stored = task.stored(&self.secret_name).await.map_err(VaultError::from)?.into_iter().next();
            let Some(stored) = stored else { return Err(self.sign_in(task, "is missing", None).await) };
            let version = stored.version.clone();
            let grant = task.vault.open_json::<Grant>(&stored).filter(|grant| grant.resource == self.resource);
            // One that has just been refreshed is used however short its life, or this would never end.
            let is_new = *first_version.get_or_insert_with(|| version.clone()) != version;
            match grant {
                Some(Grant { access_token: Some(value), expires_at, .. })
                    if is_new || refused != Some(&version) && expires_at.is_none_or(|at| at > clock::now()) =>
                {
                    return Ok(Secret { value: value.into(), version });
                }
                Some(grant) if grant.refresh_token.is_some() => self.refresh(task, &stored, grant).await?,
                _ => return Err(self.sign_in(task, "has expired", Some(version)).await),
            }
        }
    }

    /// Only one caller on any node does it, since a server may revoke a grant whose refresh token is used twice.
    async fn refresh(&self, task: TaskCredentials<'_>, stored: &StoredSecret, grant: Grant) -> Result<(), OAuthError> {
        let store = task.vault.store;
        if !store.lock_secret(stored, REFRESH_LOCK).await.map_err(VaultError::from)? {
            tokio::time::sleep(LOCK_POLL_INTERVAL).await;
            return Ok(());
        }
        let next = match grant.refreshed(self, task.http).await {
            Ok(next) => next,
            Err(TokenError::Refused(_)) => grant.revoked(),
            Err(TokenError::Unreachable(cause)) => {
                store.lock_secret(stored, Duration::ZERO).await.map_err(VaultError::from)?;
                return Err(OAuthError::Unreachable(cause));
            }
        };
        let next = task.vault.with_value(stored, &json::text(&next))?;
        Ok(store.replace_secret(stored, &next).await.map_err(VaultError::from)?)
    }

    /// The request that has the user sign in, or why they cannot.
    pub(super) async fn sign_in(&self, task: TaskCredentials<'_>, problem: &str, version: Option<String>) -> CallError {
        match Box::pin(self.link(task)).await {
            Ok(url) => {
                need(&self.secret_name, &format!("{problem}, so the user must sign in"), version, Some(url.into()))
            }
            Err(error) => error.into(),
        }
    }

    async fn link(&self, task: TaskCredentials<'_>) -> Result<Url, OAuthError> {
        let (provider, redirect_url) = (self.provider().await?, redirect_url(task.public_url));
        let client = self.client(task.vault, task.tenant, &provider, &redirect_url).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let state = task.vault.seal_ticket(&SignIn {
            tenant: task.tenant.into(),
            task_id: task.task_id.into(),
            user: task.user.map(String::from),
            server: self.secret_name.trim_end_matches(".oauth").into(),
            verifier: verifier.into_secret(),
            token_url: provider.token_url.clone(),
        })?;
        let mut url = provider.authorization_url;
        url.query_pairs_mut()
            .extend_pairs([("response_type", "code"), ("client_id", &client.id), ("redirect_uri", &redirect_url)])
            .extend_pairs([
                ("code_challenge", challenge.as_str()),
                ("code_challenge_method", "S256"),
                ("state", &state),
            ])
            .extend_pairs((!provider.scopes.is_empty()).then(|| ("scope", provider.scopes.join(" "))))
            // OpenID Connect gives no refresh token without it.
            .extend_pairs(
                provider.scopes.iter().any(|scope| scope == "offline_access").then_some(("prompt", "consent")),
            )
            .extend_pairs(self.named_resource().map(|resource| ("resource", resource)));
        Ok(url)
    }

    /// Exchanges the code for tokens, and stores them. `issuer` is the server that the callback says it comes from.
    pub async fn finish(
        &self,
        vault: Vault<'_>,
        http: &reqwest::Client,
        public_url: &str,
        sign_in: &SignIn,
        (code, issuer): (&str, Option<&str>),
    ) -> Result<(), OAuthError> {
        let (provider, redirect_url) = (self.provider().await?, redirect_url(public_url));
        if provider.token_url != sign_in.token_url || !provider.may_have_answered(issuer) {
            return Err(OAuthError::Refused("the answer is not from the server that the user was sent to".into()));
        }
        let client = self.client(vault, &sign_in.tenant, &provider, &redirect_url).await?;
        let grant = Grant::empty(self.resource.clone(), provider.token_url, client);
        let grant =
            grant.exchanged(self, http, code, &sign_in.verifier, &redirect_url).await.map_err(|error| match error {
                TokenError::Refused(why) => {
                    OAuthError::Refused(format!("the authorisation server refused the code: {why}"))
                }
                TokenError::Unreachable(cause) => OAuthError::Unreachable(cause),
            })?;
        Ok(vault.put(&sign_in.tenant, &sign_in.owner(), &self.secret_name, &json::text(&grant), None).await?)
    }

    fn named_resource(&self) -> Option<&str> {
        self.names_resource.then(|| self.resource.as_str())
    }
}

fn redirect_url(public_url: &str) -> String {
    format!("{}{CALLBACK_PATH}", public_url.trim_end_matches('/'))
}
