//! The config's models by name, each behind its provider and its limits.

mod breaker;
#[cfg(feature = "local-models")]
mod local;
mod scripted;
#[cfg(test)]
mod tests;
mod throttle;

use std::{collections::HashMap, sync::Arc, time::Duration};

use dalsegno_core::{Api, ModelError, ModelErrorKind, ModelSpec, Prompt, Reply, json};
use dalsegno_llm::{EndpointSettings, ModelProvider, OnText, Preparation, ProviderRequest, RemoteModel};

#[cfg(feature = "local-models")]
pub use self::local::prepare;
pub use self::{
    breaker::{Breaker, BreakerState, Readiness, Ticket},
    throttle::Permit,
};
use self::{scripted::Script, throttle::Throttle};
use crate::config::{Config, ConfigError, Expanded, ModelConfig, Scrubber};

const MAX_ERROR_CHARS: usize = 600;

/// It has the endpoints and credentials, which tasks do not pin.
#[derive(Clone, Default)]
pub struct ModelRegistry {
    models: HashMap<String, Arc<Model>>,
    scrubber: Scrubber,
}

struct Model {
    api: Api,
    provider: Box<dyn ModelProvider>,
    throttle: Option<Throttle>,
    breaker: Arc<Breaker>,
    /// Set if the operator has chosen `max_attempts`, which then holds in an outage too.
    counts_every_failure: bool,
}

fn provider(name: &str, config: &ModelConfig, http: &reqwest::Client) -> Result<Box<dyn ModelProvider>, ConfigError> {
    let invalid = |message| ConfigError::invalid(format!("models.{name}"), message);
    Ok(match config.api {
        Api::OpenaiChat | Api::OpenaiResponses | Api::Anthropic => {
            let settings = EndpointSettings {
                base_url: config.base_url.as_ref().map(Expanded::expose),
                api_key: config.api_key.as_ref().map(Expanded::expose),
                headers: config.headers.iter().map(|(name, value)| (name.as_str(), value.expose())).collect(),
                stall: Duration::from_secs(config.stall_seconds()),
                timeout: Duration::from_secs(config.timeout_seconds),
            };
            Box::new(RemoteModel::new(config.api, &settings, http.clone()).map_err(invalid)?)
        }
        #[cfg(feature = "local-models")]
        Api::Local => Box::new(local::LocalModel::new(config).map_err(invalid)?),
        #[cfg(not(feature = "local-models"))]
        Api::Local => return Err(invalid("a local model needs a build with the feature `local-models`".into())),
        Api::Scripted => Box::new(Script::load(config.script.as_deref())?),
    })
}

impl ModelRegistry {
    /// Loads and checks the scripts. Contacts no provider.
    ///
    /// A model of `self` is kept if its entry is the same in `earlier`, with its breaker, its limits and its weights.
    pub fn next(&self, earlier: &Config, config: &Config, http: &reqwest::Client) -> Result<Self, ConfigError> {
        let model = |(name, model): (&String, &ModelConfig)| {
            if let Some(kept) =
                self.models.get(name).filter(|_| earlier.models.get(name) == Some(model) && model.script.is_none())
            {
                return Ok((name.clone(), kept.clone()));
            }
            let (provider, throttle) = (provider(name, model, http)?, model.limits().map(Throttle::new));
            let (breaker, counts_every_failure) = (Breaker::new(), model.max_attempts.is_some());
            Ok((name.clone(), Arc::new(Model { api: model.api, provider, throttle, breaker, counts_every_failure })))
        };
        Ok(Self {
            models: config.models.iter().map(model).collect::<Result<_, ConfigError>>()?,
            scrubber: config.scrubber(),
        })
    }

    /// `None` if the model has no `limits`.
    pub fn throttle(&self, name: &str) -> Option<&Throttle> {
        self.models.get(name)?.throttle.as_ref()
    }

    /// `None` if the config no longer has the model.
    pub fn breaker(&self, name: &str) -> Option<&Arc<Breaker>> {
        self.models.get(name).map(|model| &model.breaker)
    }

    pub fn breakers(&self) -> impl Iterator<Item = (&str, BreakerState)> {
        self.models.iter().map(|(name, model)| (&**name, model.breaker.state()))
    }

    pub fn counts_every_failure(&self, name: &str) -> bool {
        self.models.get(name).is_some_and(|model| model.counts_every_failure)
    }

    pub fn prepare(&self, spec: &ModelSpec) -> Option<Preparation> {
        self.models.get(&spec.name).filter(|_| !spec.withdrawn)?.provider.prepare()
    }

    pub fn needs_download(&self, name: &str) -> bool {
        self.models.get(name).is_some_and(|model| model.provider.needs_download())
    }

    /// Makes one attempt with `body`, which [`dalsegno_llm::request_body`] made from `spec` and `prompt`.
    pub async fn generate(
        &self,
        tenant: &str,
        spec: &ModelSpec,
        prompt: Prompt<'_>,
        body: String,
        on_text: OnText<'_>,
    ) -> Result<Reply, ModelError> {
        let rejected = |why| Err(ModelError::new(ModelErrorKind::Rejected, why));
        let reply = match self.models.get(&spec.name) {
            _ if spec.withdrawn => rejected("it is no longer given to this tenant"),
            Some(model) if model.api == spec.api => {
                model.provider.generate(ProviderRequest { tenant, spec, prompt, body }, on_text).await
            }
            Some(_) => rejected("its `api` has changed since the task began"),
            None => rejected("it is no longer in the config"),
        };
        reply.map_err(|mut error| {
            // Scrubbed first, because half a secret would no longer be recognised.
            self.scrubber.text(&mut error.message);
            ModelError { message: json::excerpt(&error.message, MAX_ERROR_CHARS), ..error }
        })
    }
}
