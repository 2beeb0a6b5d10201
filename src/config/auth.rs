//! The `[auth]` table: how end users are known, what each may use, and the keys that encrypt their secrets.

use std::num::NonZeroU32;

use dalsegno_core::check_name;
use serde::Deserialize;

use super::{DEFAULT_TENANT, Expanded, SpendLimit, check_range, check_url};

pub const SECRET_KEY_VARIABLE: &str = "DALSEGNO_SECRET_KEY";
const MIN_SECRET_KEY_CHARS: usize = 32;
const REQUESTS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(300).unwrap();

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthConfig {
    pub jwt: Option<JwtConfig>,
    pub users: UserLimits,
    /// The first encrypts, and each of them decrypts.
    pub(super) secret_keys: Vec<Expanded>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JwtConfig {
    pub jwks_url: Expanded,
    pub issuer: Expanded,
    pub audience: Expanded,
    /// The agents and workflows that its users may start.
    pub agents: Vec<String>,
    #[serde(default = "JwtConfig::default_tenant")]
    pub tenant: String,
    #[serde(default = "JwtConfig::default_user_claim")]
    pub user_claim: String,
    /// The claim that lists the groups by which documents are read.
    pub groups_claim: Option<String>,
}

/// For each end user who comes with a token of their own.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserLimits {
    /// On each node.
    pub requests_per_minute: NonZeroU32,
    pub max_unfinished_tasks: usize,
    tokens_per_day: u64,
    cost_per_day: Option<f64>,
}

impl Default for UserLimits {
    fn default() -> Self {
        Self {
            requests_per_minute: REQUESTS_PER_MINUTE,
            max_unfinished_tasks: 20,
            tokens_per_day: 2_000_000,
            cost_per_day: None,
        }
    }
}

impl UserLimits {
    pub fn spend_limit(&self) -> SpendLimit {
        SpendLimit::daily_per_user(self.tokens_per_day, self.cost_per_day)
    }
}

impl JwtConfig {
    fn default_tenant() -> String {
        DEFAULT_TENANT.into()
    }

    fn default_user_claim() -> String {
        "sub".into()
    }

    fn validate(&self) -> Result<(), String> {
        check_url("jwt.jwks_url", Some(&self.jwks_url))?;
        if self.issuer.expose().is_empty() || self.audience.expose().is_empty() || self.agents.is_empty() {
            return Err("`jwt` needs an `issuer`, an `audience` and at least one of `agents`".into());
        }
        self.agents.iter().chain([&self.tenant]).try_for_each(|name| check_name(name))
    }
}

impl AuthConfig {
    /// One entry may hold several, with commas between, as the variable does.
    pub fn secret_keys(&self) -> impl Iterator<Item = &str> {
        self.secret_keys.iter().filter(|keys| !keys.is_unset()).flat_map(|keys| keys.expose().split(',')).map(str::trim)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.secret_keys().any(|key| key.len() < MIN_SECRET_KEY_CHARS) {
            return Err(format!(
                "each of `secret_keys`, or of {SECRET_KEY_VARIABLE}, must have {MIN_SECRET_KEY_CHARS} characters or more; \
                 `openssl rand -hex 32` makes one"
            ));
        }
        check_range("users.max_unfinished_tasks", self.users.max_unfinished_tasks, 1, 10_000)?;
        self.users.spend_limit().validate()?;
        self.jwt.iter().try_for_each(JwtConfig::validate)
    }

    pub(super) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        let jwt = self.jwt.iter_mut().flat_map(|jwt| [&mut jwt.jwks_url, &mut jwt.issuer, &mut jwt.audience]);
        jwt.chain(&mut self.secret_keys)
    }
}
