//! A tool's `oauth` table. Whatever it leaves out is discovered from the server.

use serde::Deserialize;

use crate::config::{Expanded, check_url};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthConfig {
    /// Without one, dalsegno registers itself.
    pub client_id: Option<Expanded>,
    pub client_secret: Option<Expanded>,
    pub scopes: Option<Vec<String>>,
    /// The authorisation server, if the tool's own server does not name it.
    pub issuer: Option<Expanded>,
    /// For an authorisation server that publishes no metadata.
    pub authorization_url: Option<Expanded>,
    pub token_url: Option<Expanded>,
}

impl OAuthConfig {
    pub(super) fn validate(&self) -> Result<(), String> {
        if self.authorization_url.is_some() != self.token_url.is_some()
            || self.token_url.is_some() && self.issuer.is_some()
        {
            return Err("`oauth` takes either `issuer`, or both `authorization_url` and `token_url`".into());
        }
        if self.client_id.is_none() && (self.client_secret.is_some() || self.token_url.is_some()) {
            return Err("`oauth` needs a `client_id` beside `client_secret` or `token_url`".into());
        }
        check_url("oauth.issuer", self.issuer.as_ref())?;
        check_url("oauth.authorization_url", self.authorization_url.as_ref())?;
        check_url("oauth.token_url", self.token_url.as_ref())
    }

    pub(super) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        let Self { client_id, client_secret, issuer, authorization_url, token_url, .. } = self;
        [client_id, client_secret, issuer, authorization_url, token_url].into_iter().flatten()
    }
}
