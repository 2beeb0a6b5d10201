//! The secrets with which a tool acts for a task or its user: given by a caller, or got through OAuth.
//!
//! A value is decrypted only for the length of one call. A call that lacks one waits on a `credential` action.

mod keys;
mod oauth;
mod vault;

use std::{collections::BTreeMap, sync::Arc};

use dalsegno_core::{ActionDetails, ActionType, Advice, CallError, ErrorCode, Need, ToolError};
use secrecy::{ExposeSecret, SecretString};

pub use self::{
    keys::KeyRing,
    oauth::{OAuthClient, SignIn},
    vault::{MAX_SECRET_BYTES, MAX_SECRETS, Vault, VaultError, checked_secret},
};
use crate::{
    clock,
    store::{StoreError, StoredSecret},
};

/// Where a secret that a tool needs comes from.
#[derive(Clone)]
pub enum Credential {
    /// A caller gives it under this name.
    Given(String),
    OAuth(Arc<OAuthClient>),
}

impl Credential {
    pub fn name(&self) -> &str {
        match self {
            Self::Given(name) => name,
            Self::OAuth(client) => &client.secret_name,
        }
    }
}

/// The secrets of one attempt at a call, by name.
#[derive(Default)]
pub struct Secrets(BTreeMap<String, Secret>);

struct Secret {
    value: SecretString,
    /// The version of the newest secret of its name, by which a later one is recognised.
    version: String,
}

impl Secrets {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|secret| secret.value.expose_secret())
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|secret| secret.value.expose_secret())
    }
}

/// The secrets that one task can use.
#[derive(Clone, Copy)]
pub struct TaskCredentials<'a> {
    pub vault: Vault<'a>,
    pub http: &'a reqwest::Client,
    /// Where OAuth sends the user back to.
    pub public_url: &'a str,
    pub tenant: &'a str,
    pub task_id: &'a str,
    pub user: Option<&'a str>,
    /// Whoever forks a task is not its user, so a fork has only what has been given since it began.
    pub is_in_fork: bool,
}

impl TaskCredentials<'_> {
    pub async fn resolve(self, credentials: &[Credential]) -> Result<Secrets, CallError> {
        let mut secrets = Secrets::default();
        for credential in credentials {
            let secret = match credential {
                Credential::Given(name) => self.given(name).await?,
                Credential::OAuth(client) => client.token(self, None).await?,
            };
            secrets.0.insert(credential.name().into(), secret);
        }
        Ok(secrets)
    }

    /// After a 401: refreshes the token if there is one and `may_refresh`, and otherwise says what the call needs.
    pub async fn replace_refused(
        self,
        credentials: &[Credential],
        secrets: &mut Secrets,
        may_refresh: bool,
    ) -> Result<(), CallError> {
        let Some(credential) = credentials.first() else { return Ok(()) };
        let refused = secrets.0.get(credential.name()).map(|secret| secret.version.clone());
        match credential {
            Credential::Given(name) => Err(need(name, "was refused", refused, None)),
            Credential::OAuth(client) if may_refresh => {
                secrets.0.insert(credential.name().into(), client.token(self, refused.as_deref()).await?);
                Ok(())
            }
            Credential::OAuth(client) => Err(client.sign_in(self, "was refused", refused).await),
        }
    }

    /// Whether the secret that an action asks for has been given since the call went without it.
    pub async fn has_arrived(self, ActionDetails { secret, state, .. }: &ActionDetails) -> Result<bool, StoreError> {
        let stored = self.stored(secret.as_deref().unwrap_or_default()).await?;
        Ok(stored.first().is_some_and(|newest| Some(&newest.version) != state.as_ref()))
    }

    async fn stored(self, name: &str) -> Result<Vec<StoredSecret>, StoreError> {
        self.vault.store.of(self.tenant).secrets_for(self.task_id, self.user, name, self.is_in_fork).await
    }

    async fn given(self, name: &str) -> Result<Secret, CallError> {
        let stored = self.stored(name).await.map_err(VaultError::from)?;
        let Some(version) = stored.first().map(|newest| newest.version.clone()) else {
            return Err(need(name, "is missing", None, None));
        };
        let unexpired = stored.iter().find(|secret| secret.expires_at.is_none_or(|at| at > clock::now().0));
        match unexpired.map(|secret| self.vault.open(secret)) {
            Some(Some(value)) => Ok(Secret { value, version }),
            Some(None) => Err(need(name, "cannot be decrypted", Some(version), None)),
            None => Err(need(name, "has expired", Some(version), None)),
        }
    }
}

fn need(name: &str, problem: &str, version: Option<String>, url: Option<String>) -> CallError {
    let details = ActionDetails { secret: Some(name.into()), state: version, url, ..ActionDetails::default() };
    Need { kind: ActionType::Credential, reason: format!("the secret `{name}` {problem}"), details }.into()
}

/// Nothing has been sent yet, so no write is in doubt.
impl From<VaultError> for CallError {
    fn from(error: VaultError) -> Self {
        tracing::error!(%error, "a tool could not get its credentials");
        match error {
            VaultError::Store(_) => Self::Down("The database did not answer.".into()),
            _ => {
                ToolError::new(ErrorCode::SecretKeyNeeded, format!("Secrets cannot be kept: {error}."), Advice::GiveUp)
                    .into()
            }
        }
    }
}
