//! A `[webhooks.NAME]` table.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use secrecy::SecretSlice;
use serde::Deserialize;

use super::{Expanded, Tenants, check_url, secrets};

const MIN_KEY_BYTES: usize = 16;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    pub url: Expanded,
    secret: Expanded,
    #[serde(default)]
    pub tenants: Tenants,
}

impl WebhookConfig {
    /// What signs its deliveries.
    pub fn key(&self) -> Result<SecretSlice<u8>, String> {
        let key = BASE64.decode(self.encoded_key()).ok().filter(|key| key.len() >= MIN_KEY_BYTES);
        key.map(SecretSlice::from).ok_or_else(|| {
            format!(
                "`secret` must be `whsec_` and then {MIN_KEY_BYTES} or more bytes in base64; \
                 `echo whsec_$(openssl rand -base64 32)` makes one"
            )
        })
    }

    fn encoded_key(&self) -> &str {
        self.secret.expose().trim().trim_start_matches("whsec_")
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        check_url("url", Some(&self.url))?;
        if self.secret.is_unset() { Ok(()) } else { self.key().map(drop) }
    }

    pub(super) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        [&mut self.url, &mut self.secret].into_iter()
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        secrets::in_url(&self.url).into_iter().chain([self.encoded_key().to_owned()]).collect()
    }
}
