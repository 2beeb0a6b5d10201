//! A `[webhooks.NAME]` table.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use secrecy::SecretSlice;
use serde::Deserialize;
use url::Url;

use super::{Expanded, Tenants, check_url, secrets};

pub const WEBHOOK_EVENTS: [&str; 9] = [
    "action.required",
    "task.completed",
    "task.failed",
    "task.cancelled",
    "batch.paused",
    "batch.completed",
    "batch.cancelled",
    "rollout.promoted",
    "rollout.rolled_back",
];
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
    /// What it hears of all its tenants' work, whether or not that names it.
    pub events: Option<Subscription>,
    /// Whether A2A callers may have push notifications sent to its URL, or to one below that.
    #[serde(default)]
    pub a2a: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Subscription(Vec<&'static str>);

impl Subscription {
    pub fn includes(&self, event: &str) -> bool {
        self.0.contains(&event)
    }
}

impl TryFrom<Vec<String>> for Subscription {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let mut events = Vec::new();
        for pattern in &patterns {
            let matches = |event: &&str| glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(event));
            if !WEBHOOK_EVENTS.iter().any(matches) {
                return Err(format!("`{pattern}` matches no event; the events are: {}", WEBHOOK_EVENTS.join(", ")));
            }
            events.extend(WEBHOOK_EVENTS.into_iter().filter(matches));
        }
        Ok(Self(events))
    }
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

    pub fn takes_pushes_to(&self, url: &Url) -> bool {
        let is_below = |own: Url| {
            let rest = url.path().strip_prefix(own.path().trim_end_matches('/'));
            // A proxy may decode an escape into a way out of the folder.
            let is_inside =
                rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !rest.contains(['%', ';']));
            url.origin() == own.origin() && is_inside && url.username().is_empty() && url.password().is_none()
        };
        self.a2a && Url::parse(self.url.expose()).is_ok_and(is_below)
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
