//! Finds a tool's authorisation server, and registers with it, as the MCP specification describes.

use std::sync::Arc;

use dalsegno_core::json;
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{OAuthClient, OAuthError, Vault, VaultError};
use crate::store::Owner;

#[derive(Clone)]
pub(super) struct Provider {
    pub authorization_url: Url,
    pub token_url: Url,
    pub scopes: Vec<String>,
    /// Empty if the config gives the addresses.
    metadata: AuthorizationMetadata,
}

/// What the authorisation server knows us as.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub id: String,
    /// That of a registration. The config's own is not stored, so that it can be changed.
    pub secret: Option<String>,
}

impl Provider {
    /// RFC 9207: a server that says that it names itself in its answers must do so.
    pub fn may_have_answered(&self, issuer: Option<&str>) -> bool {
        let promise = self.metadata.additional_fields.get("authorization_response_iss_parameter_supported");
        match (issuer, &self.metadata.issuer) {
            (Some(given), Some(expected)) => given == expected,
            (None, _) => promise.is_none_or(|promise| promise != true),
            (Some(_), None) => true,
        }
    }
}

impl From<AuthError> for OAuthError {
    fn from(error: AuthError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl OAuthClient {
    /// Whether the tool's server says how its users sign in.
    pub async fn is_offered(&self) -> bool {
        self.provider().await.is_ok()
    }

    pub(super) async fn provider(&self) -> Result<Provider, OAuthError> {
        self.provider.try_get_with((), Box::pin(self.discover())).await.map_err(Arc::unwrap_or_clone)
    }

    async fn manager(&self) -> Result<AuthorizationManager, OAuthError> {
        let start = self.config.issuer.as_ref().map_or(self.resource.as_str(), |issuer| issuer.expose());
        // Operators run their own authorisation servers. Link-local addresses are still refused.
        Ok(AuthorizationManager::new_allowing_private_addresses(start).await?)
    }

    async fn discover(&self) -> Result<Provider, OAuthError> {
        let scopes = self.config.scopes.clone();
        if let Some((authorization, token)) = self.config.authorization_url.as_ref().zip(self.config.token_url.as_ref())
        {
            let (authorization_url, token_url) = (web_url(authorization.expose())?, web_url(token.expose())?);
            return Ok(Provider {
                authorization_url,
                token_url,
                scopes: scopes.unwrap_or_default(),
                metadata: Default::default(),
            });
        }
        let mut manager = self.manager().await?;
        let found = manager.resolve_metadata().await.map_err(|error| OAuthError::Unreachable(error.to_string()))?;
        if !found.source.is_discovered() {
            let advice = "give `issuer`, or `authorization_url` and `token_url`, under `oauth`";
            return Err(OAuthError::Refused(format!("the server publishes no OAuth metadata; {advice}")));
        }
        let metadata = found.metadata;
        if metadata.code_challenge_methods_supported.as_ref().is_some_and(|methods| !methods.contains(&"S256".into())) {
            return Err(AuthError::PkceUnsupported.into());
        }
        manager.set_metadata(metadata.clone());
        let mut scopes = match scopes {
            Some(scopes) => scopes,
            None => manager.select_initial_scopes(&[]).await,
        };
        let offline = "offline_access".to_owned();
        if metadata.scopes_supported.as_ref().is_some_and(|known| known.contains(&offline))
            && !scopes.contains(&offline)
        {
            scopes.push(offline);
        }
        let (authorization_url, token_url) =
            (web_url(&metadata.authorization_endpoint)?, web_url(&metadata.token_endpoint)?);
        Ok(Provider { authorization_url, token_url, scopes, metadata })
    }

    /// The config's, or else the tenant's registration, which is made on first use.
    pub(super) async fn client(
        &self,
        vault: Vault<'_>,
        tenant: &str,
        provider: &Provider,
        redirect_url: &str,
    ) -> Result<Client, OAuthError> {
        if let Some(id) = &self.config.client_id {
            return Ok(Client { id: id.expose().trim().into(), secret: None });
        }
        let name = format!("oauth.{}", json::request_hash(&(&provider.token_url, &provider.scopes, redirect_url)));
        let stored = async || {
            let secrets = vault.store.of(tenant).secrets_of(&Owner::Tenant).await.map_err(VaultError::from)?;
            // Two nodes may register at once, and both must then go on with the same registration.
            let own = secrets.iter().filter(|secret| secret.name.starts_with(&name));
            Ok::<_, OAuthError>(own.filter_map(|secret| vault.open_json::<Client>(secret)).next())
        };
        if let Some(client) = stored().await? {
            return Ok(client);
        }
        let mut manager = self.manager().await?;
        manager.set_metadata(provider.metadata.clone());
        let scopes: Vec<_> = provider.scopes.iter().map(String::as_str).collect();
        let registered = manager.register_client("dalsegno", redirect_url, &scopes).await.map_err(|error| {
            OAuthError::Refused(format!("{error}; register {redirect_url} by hand, and give `client_id` under `oauth`"))
        })?;
        let client = Client { id: registered.client_id, secret: registered.client_secret };
        vault
            .put(tenant, &Owner::Tenant, &format!("{name}.{}", uuid::Uuid::now_v7()), &json::text(&client), None)
            .await?;
        Ok(stored().await?.unwrap_or(client))
    }
}

/// A link goes into users' pages, where one of another scheme could run a script.
fn web_url(text: &str) -> Result<Url, OAuthError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        OAuthError::Refused("the authorisation server has an address that is no http or https URL".into())
    })
}
