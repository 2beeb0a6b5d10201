//! A `[models.NAME]` table.

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use serde::Deserialize;

use super::{Expanded, Tenants, check_range, check_url, secrets};
use crate::session::{Api, ModelSpec, Price, json::Object, micros};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub api: Api,
    /// Defaults to the address of the API's maker.
    pub base_url: Option<Expanded>,
    pub model: Option<String>,
    pub api_key: Option<Expanded>,
    #[serde(default)]
    pub headers: BTreeMap<String, Expanded>,
    /// The file that a scripted model plays. Without one it plays the demo.
    pub script: Option<PathBuf>,
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
    /// Added to every request, over our own fields.
    #[serde(default)]
    pub extra_body: Object,
    pub price: Option<PriceConfig>,
    pub limits: Option<ModelLimits>,
    #[serde(default = "ModelConfig::default_max_attempts")]
    pub max_attempts: u32,
    #[serde(default)]
    pub tenants: Tenants,
    /// The longest silence before or within a reply.
    #[serde(default = "ModelConfig::default_stall_timeout_seconds")]
    pub stall_timeout_seconds: u64,
    /// The longest that a whole reply may take.
    #[serde(default = "ModelConfig::default_timeout_seconds")]
    pub timeout_seconds: u64,
}

/// For each node.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelLimits {
    pub concurrent: Option<NonZeroU32>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_minute: Option<NonZeroU64>,
}

/// Currency units per million tokens.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceConfig {
    input: f64,
    cached_input: Option<f64>,
    cache_write: Option<f64>,
    output: f64,
}

impl PriceConfig {
    fn rates(self) -> [f64; 4] {
        [self.input, self.cached_input.unwrap_or(self.input), self.cache_write.unwrap_or(self.input), self.output]
    }
}

impl ModelConfig {
    fn default_max_attempts() -> u32 {
        5
    }

    fn default_stall_timeout_seconds() -> u64 {
        120
    }

    fn default_timeout_seconds() -> u64 {
        900
    }

    /// The part that tasks pin.
    pub fn spec(&self, name: &str) -> ModelSpec {
        let free = (self.api == Api::Scripted).then(PriceConfig::default);
        let price = self.price.or(free).map(|price| {
            let [input, cached_input, cache_write, output] = price.rates().map(micros);
            Price { input, cached_input, cache_write, output }
        });
        ModelSpec {
            name: name.to_owned(),
            api: self.api,
            model: self.model.clone().unwrap_or_else(|| name.to_owned()),
            max_output_tokens: self.max_output_tokens,
            context_tokens: self.context_tokens,
            max_attempts: self.max_attempts,
            extra_body: self.extra_body.clone(),
            price,
            withdrawn: false,
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.api != Api::Scripted && self.script.is_some() {
            return Err("`script` needs `api = \"scripted\"`".into());
        }
        if self.api != Api::Scripted && self.model.as_ref().is_none_or(String::is_empty) {
            return Err("`model` is missing: give the provider's name for the model".into());
        }
        check_url("base_url", self.base_url.as_ref())?;
        check_range("max_attempts", self.max_attempts, 1, 100)?;
        check_range("stall_timeout_seconds", self.stall_timeout_seconds, 1, 86_400)?;
        check_range("timeout_seconds", self.timeout_seconds, 1, 86_400)?;
        self.price.into_iter().flat_map(PriceConfig::rates).try_for_each(|rate| check_range("price", rate, 0.0, 1e6))
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let key = self.api_key.iter().map(|key| key.expose().trim().to_owned());
        key.chain(secrets::in_headers(&self.headers)).chain(self.base_url.iter().flat_map(secrets::in_url)).collect()
    }
}
