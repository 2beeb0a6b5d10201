//! A `[models.NAME]` table. The tables of the embedder and the reranker are beside it.

mod embeddings;
mod reranker;
mod source;

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
    time::Duration,
};

use dalsegno_core::{Api, ModelSpec, Price, Provider, json::Object, micros};
use serde::Deserialize;
use url::Url;

#[cfg(feature = "local-models")]
pub use self::source::HubModel;
pub use self::{
    embeddings::EmbeddingsConfig,
    reranker::RerankerConfig,
    source::{BUILT_IN_MODEL, ModelSource},
};
use super::{Expanded, Tenants, check_range, check_url, secrets};

const MAX_ATTEMPTS: u32 = 5;
const STALL_SECONDS: u64 = 120;
/// For a model that sends nothing while it thinks or loads.
const SILENT_MODEL_STALL_SECONDS: u64 = 600;
/// With the built-in model, this much keeps the server under 3 GiB.
const LOCAL_CONTEXT_TOKENS: u32 = 8192;
/// A small model can repeat itself without end, and a CPU takes minutes over this many.
const LOCAL_OUTPUT_TOKENS: u32 = 1536;
/// Enough to go through about ten rows of a table.
const THINKING_TOKENS: u32 = 256;
const IDLE_SECONDS: u64 = 900;
const OLLAMA_PORT: u16 = 11434;
/// Azure's earlier versions know neither `max_completion_tokens` nor the models that demand it.
const FIRST_AZURE_VERSION: &str = "2024-09";

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub api: Api,
    /// Defaults to the address of the API's maker.
    pub base_url: Option<Expanded>,
    /// Defaults to the one that `base_url` shows.
    pub provider: Option<Provider>,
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
    limits: Option<ModelLimits>,
    pub max_attempts: Option<u32>,
    #[serde(default)]
    pub tenants: Tenants,
    /// The longest silence before or within a reply.
    stall_timeout_seconds: Option<u64>,
    /// The longest that a whole reply may take.
    #[serde(default = "ModelConfig::default_timeout_seconds")]
    pub timeout_seconds: u64,
    /// How long a local model stays in memory after its last reply.
    idle_seconds: Option<u64>,
    /// The longest that a local model thinks before a step that may call a tool.
    thinking_tokens: Option<u32>,
    /// The folder of its config file, from which a local model's path is read.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

/// Each node counts these for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelLimits {
    pub concurrent: Option<NonZeroU32>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_minute: Option<NonZeroU64>,
}

/// Currency units per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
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
    fn default_timeout_seconds() -> u64 {
        900
    }

    fn provider(&self) -> Provider {
        self.provider.unwrap_or_else(|| match (&self.base_url, self.api) {
            (Some(url), _) => provider_at(url.expose()),
            (None, Api::OpenaiChat | Api::OpenaiResponses) => Provider::Openai,
            (None, Api::Anthropic) => Provider::Anthropic,
            (None, _) => Provider::Other,
        })
    }

    pub fn stall_seconds(&self) -> u64 {
        // An Azure deployment's name need not say which model it is.
        let is_silent = matches!(self.provider(), Provider::Azure | Provider::Gemini | Provider::Ollama)
            || self.spec("").is_openai_reasoning_model()
            || self.extra_body.get("stream").is_some_and(|stream| stream != true);
        self.stall_timeout_seconds.unwrap_or(if is_silent { SILENT_MODEL_STALL_SECONDS } else { STALL_SECONDS })
    }

    /// A local model writes one reply at a time, so tasks take turns here and not in its own queue.
    pub fn limits(&self) -> Option<ModelLimits> {
        let one_at_a_time = ModelLimits { concurrent: Some(NonZeroU32::MIN), ..self.limits.unwrap_or_default() };
        if self.api == Api::Local { Some(one_at_a_time) } else { self.limits }
    }

    /// Where a local model comes from.
    pub fn source(&self) -> Result<ModelSource, String> {
        ModelSource::parse(self.model.as_deref().unwrap_or(BUILT_IN_MODEL), &self.folder)
    }

    pub fn local_context_tokens(&self) -> u32 {
        self.context_tokens.unwrap_or(LOCAL_CONTEXT_TOKENS)
    }

    pub fn thinking_tokens(&self) -> u32 {
        self.thinking_tokens.unwrap_or(THINKING_TOKENS)
    }

    pub fn idle_time(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.unwrap_or(IDLE_SECONDS))
    }

    /// The part that tasks pin.
    pub fn spec(&self, name: &str) -> ModelSpec {
        let is_local = self.api == Api::Local;
        let free = (is_local || self.api == Api::Scripted).then(PriceConfig::default);
        let price = self.price.or(free).map(|price| {
            let [input, cached_input, cache_write, output] = price.rates().map(micros);
            Price { input, cached_input, cache_write, output }
        });
        ModelSpec {
            name: name.to_owned(),
            api: self.api,
            provider: self.provider(),
            model: self.model.clone().unwrap_or_else(|| if is_local { BUILT_IN_MODEL } else { name }.to_owned()),
            max_output_tokens: self
                .max_output_tokens
                .or_else(|| is_local.then(|| LOCAL_OUTPUT_TOKENS.min(self.local_context_tokens() / 4))),
            context_tokens: if is_local { Some(self.local_context_tokens()) } else { self.context_tokens },
            max_attempts: self.max_attempts.unwrap_or(MAX_ATTEMPTS),
            extra_body: self.extra_body.clone(),
            price,
            withdrawn: false,
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.api != Api::Scripted && self.script.is_some() {
            return Err("`script` needs `api = \"scripted\"`".into());
        }
        if self.api == Api::Local {
            self.validate_local()?;
        } else if self.idle_seconds.is_some() || self.thinking_tokens.is_some() {
            return Err("`idle_seconds` and `thinking_tokens` need `api = \"local\"`".into());
        } else if self.api != Api::Scripted && self.model.as_ref().is_none_or(String::is_empty) {
            return Err("`model` is missing: give the provider's name for the model".into());
        }
        check_url("base_url", self.base_url.as_ref())?;
        check_range("max_attempts", self.max_attempts.unwrap_or(MAX_ATTEMPTS), 1, 100)?;
        check_range("stall_timeout_seconds", self.stall_seconds(), 1, 86_400)?;
        check_range("timeout_seconds", self.timeout_seconds, 1, 86_400)?;
        self.price.into_iter().flat_map(PriceConfig::rates).try_for_each(|rate| check_range("price", rate, 0.0, 1e6))
    }

    fn validate_local(&self) -> Result<(), String> {
        if self.base_url.is_some() || self.api_key.is_some() || self.provider.is_some() || !self.headers.is_empty() {
            return Err(
                "a local model runs in this process, and has no `base_url`, `provider`, `api_key` or `headers`; \
                        for a server on this machine, use `api = \"openai-chat\"`"
                    .into(),
            );
        }
        self.source()?;
        check_range("context_tokens", self.local_context_tokens(), 256, 1 << 20)?;
        check_range("thinking_tokens", self.thinking_tokens(), 0, 1 << 20)?;
        check_range("idle_seconds", self.idle_time().as_secs(), 1, 365 * 86_400)
    }

    pub(super) fn connection_fields(&mut self) -> impl Iterator<Item = &mut Expanded> {
        [&mut self.base_url, &mut self.api_key].into_iter().flatten().chain(self.headers.values_mut())
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let key = self.api_key.iter().map(|key| key.expose().trim().to_owned());
        key.chain(secrets::in_headers(&self.headers)).chain(self.base_url.iter().flat_map(secrets::in_url)).collect()
    }
}

pub(super) fn provider_at(base_url: &str) -> Provider {
    let Ok(url) = Url::parse(base_url) else { return Provider::Other };
    let host = url.host_str().unwrap_or_default();
    let is_in = |domain: &str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_old_azure = url.query_pairs().any(|(name, value)| name == "api-version" && *value < *FIRST_AZURE_VERSION);
    match host {
        "api.anthropic.com" => Provider::Anthropic,
        "generativelanguage.googleapis.com" => Provider::Gemini,
        _ if is_in("api.openai.com") => Provider::Openai,
        _ if is_in("openrouter.ai") => Provider::Openrouter,
        _ if (is_in("openai.azure.com") || is_in("cognitiveservices.azure.com")) && !is_old_azure => Provider::Azure,
        _ if is_in("ollama.com") || url.port() == Some(OLLAMA_PORT) => Provider::Ollama,
        _ => Provider::Other,
    }
}
