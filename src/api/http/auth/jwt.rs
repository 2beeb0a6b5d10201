//! Checks the application's own JWTs against the keys that it publishes.

use std::{
    sync::{Arc, PoisonError},
    time::{Duration, Instant},
};

use dalsegno_core::{
    ErrorCode, Time, json,
    request::{MAX_LABEL_CHARS, check_label},
};
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation,
    errors::ErrorKind,
    jwk::{Jwk, PublicKeyUse},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::end_user::EndUser;
use crate::{api::ApiError, config::JwtConfig, download};

const LEEWAY_SECONDS: u64 = 10;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_JWKS_BYTES: usize = 1 << 20;
/// A key that its issuer withdraws is refused after this long.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// While the issuer cannot be reached, its last keys hold for this long.
const STALE_KEYS_LIFETIME: Duration = Duration::from_secs(3600);
/// Anyone can send a token with an unknown key, and must not thereby flood the issuer.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct JwtVerifier {
    keys: std::sync::Mutex<Option<Arc<KeySet>>>,
    /// With the time of the latest attempt.
    fetching: Mutex<Option<Instant>>,
}

struct KeySet {
    url: String,
    fetched: Instant,
    /// Each with its id.
    keys: Vec<(Option<String>, DecodingKey)>,
}

impl KeySet {
    fn matching<'a>(&'a self, id: Option<&'a str>) -> impl Iterator<Item = &'a DecodingKey> {
        self.keys
            .iter()
            .filter(move |(own, _)| id.is_none() || own.is_none() || own.as_deref() == id)
            .map(|(_, key)| key)
    }
}

impl JwtVerifier {
    pub async fn verify(&self, token: &str, config: &JwtConfig, http: &reqwest::Client) -> Result<EndUser, ApiError> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| ApiError::unauthorized("the token is not a signed JWT"))?;
        let keys = self.keys_for(header.kid.as_deref(), config.jwks_url.expose(), http).await?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[config.issuer.expose()]);
        validation.set_audience(&[config.audience.expose()]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.leeway, validation.validate_nbf) = (LEEWAY_SECONDS, true);

        let mut why = "its signature is not that of any of the issuer's keys";
        for key in keys.matching(header.kid.as_deref()).filter(|key| key.family().algorithms().contains(&header.alg)) {
            match jsonwebtoken::decode::<Value>(token, key, &validation) {
                Ok(checked) => return end_user(&checked.claims, config),
                Err(error) => why = reason(error.kind()).unwrap_or(why),
            }
        }
        Err(ApiError::unauthorized(&format!("the token is refused: {why}")))
    }

    async fn keys_for(&self, id: Option<&str>, url: &str, http: &reqwest::Client) -> Result<Arc<KeySet>, ApiError> {
        let known = |lifetime| {
            let keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner).clone();
            keys.filter(|keys| keys.url == url && keys.fetched.elapsed() < lifetime)
        };
        let has_key = |keys: &Arc<KeySet>| keys.matching(id).next().is_some();
        if let Some(keys) = known(KEYS_LIFETIME).filter(has_key) {
            return Ok(keys);
        }
        let mut attempted = match (self.fetching.try_lock(), known(STALE_KEYS_LIFETIME).filter(has_key)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(stale)) => return Ok(stale),
            (Err(_), None) => self.fetching.lock().await,
        };
        if attempted.is_none_or(|at| at.elapsed() > BETWEEN_FETCHES) {
            match fetch(url, http).await {
                Ok(keys) => *self.keys.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(keys)),
                Err(cause) => tracing::error!(cause, "cannot fetch the keys that `auth.jwt.jwks_url` names"),
            }
            *attempted = Some(Instant::now());
        }
        known(STALE_KEYS_LIFETIME).ok_or_else(|| {
            ApiError::unavailable(ErrorCode::SigningKeysUnavailable, "the keys that sign tokens cannot be fetched")
        })
    }
}

async fn fetch(url: &str, http: &reqwest::Client) -> Result<KeySet, String> {
    let body = download::fetch(http.get(url).timeout(FETCH_TIMEOUT), MAX_JWKS_BYTES).await?;
    let document: Value = serde_json::from_slice(&body).map_err(|_| "the reply is not JSON")?;
    // A key of an unknown kind does not spoil the others. One that is shared and not public would let anyone sign.
    let listed = document["keys"]
        .as_array()
        .ok_or("the reply has no `keys`")?
        .iter()
        .filter_map(|key| Jwk::deserialize(key).ok());
    let signing = listed.filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption));
    let keys = signing.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)));
    Ok(KeySet {
        url: url.into(),
        fetched: Instant::now(),
        keys: keys.filter(|(_, key)| key.family() != AlgorithmFamily::Hmac).collect(),
    })
}

fn reason(error: &ErrorKind) -> Option<&'static str> {
    Some(match error {
        ErrorKind::ExpiredSignature => "it has expired",
        ErrorKind::ImmatureSignature => "it is not valid yet",
        ErrorKind::InvalidIssuer => "it is from another issuer",
        ErrorKind::InvalidAudience => "it is for another audience",
        ErrorKind::MissingRequiredClaim(_) => "it lacks `exp`, `iss` or `aud`",
        _ => return None,
    })
}

fn end_user(claims: &Value, config: &JwtConfig) -> Result<EndUser, ApiError> {
    let claim = &claims[&config.user_claim];
    let id = claim.as_str().map(String::from).or_else(|| claim.as_u64().map(|number| number.to_string()));
    let id = id.filter(|id| check_label("user", id, MAX_LABEL_CHARS).is_ok());
    let id = id.ok_or_else(|| ApiError::unauthorized(&format!("the token's `{}` names no user", config.user_claim)))?;
    let seconds = claims["exp"].as_f64().unwrap_or_default().min(u32::MAX.into()) as i64 + LEEWAY_SECONDS as i64;
    let groups = match config.groups_claim.as_ref().map_or(&Value::Null, |claim| &claims[claim]) {
        Value::Array(groups) => groups.iter().map(|group| json::plain(group).into_owned()).collect(),
        single => Vec::from_iter(single.as_str().map(String::from)),
    };
    Ok(EndUser { id, groups, agents: config.agents.clone(), expires_at: Time(seconds * 1000) })
}
