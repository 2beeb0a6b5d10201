//! Asks a model for one reply. Wire formats stay inside their adapter, and retries are the caller's.

mod anthropic;
mod body;
mod chat;
mod delay;
mod draft;
mod failure;
mod layout;
#[cfg(feature = "local-models")]
mod local;
mod loose;
mod portable;
mod preparation;
mod responses;
mod schema;
mod scripted;
#[cfg(test)]
mod tests;
mod text;
mod throttle;
mod transport;

use std::collections::HashMap;

#[cfg(feature = "local-models")]
pub use self::local::prepare;
pub use self::{preparation::Preparation, throttle::Permit};
use self::{scripted::Script, throttle::Throttle, transport::Endpoint};
use crate::{
    config::{Config, ConfigError, ModelConfig, Scrubber},
    session::{Api, ModelError, ModelErrorKind, ModelSpec, Prompt, Reply, json},
};

const MAX_ERROR_CHARS: usize = 600;

/// Takes the answer piece by piece, as it arrives.
type OnText<'a> = &'a mut (dyn FnMut(&str) + Send);

/// The exact text to send. It is hashed and later rebuilt from the journal, so it depends on nothing else.
pub fn request_body(spec: &ModelSpec, prompt: Prompt<'_>) -> String {
    match spec.api {
        Api::OpenaiChat | Api::Local | Api::Scripted => chat::request_body(spec, prompt),
        Api::OpenaiResponses => responses::request_body(spec, prompt),
        Api::Anthropic => anthropic::request_body(spec, prompt),
    }
}

#[cfg(any(fuzzing, test))]
pub fn read_as_each_api(body: &str, tools: &[crate::session::ToolSpec]) -> [Result<Reply, ModelError>; 3] {
    [
        draft::read_text(chat::Chunks::new(tools), tools, body),
        draft::read_text(responses::Output::default(), tools, body),
        draft::read_text(anthropic::Blocks::default(), tools, body),
    ]
}

/// The config's models, with the endpoints and credentials that tasks do not pin.
pub struct ModelRegistry {
    by_name: HashMap<String, Model>,
    throttles: HashMap<String, Throttle>,
    scrubber: Scrubber,
}

enum Model {
    Remote(Api, Box<Endpoint>),
    #[cfg(feature = "local-models")]
    Local(Box<local::LocalModel>),
    Scripted(Box<Script>),
}

impl Model {
    fn new(name: &str, config: &ModelConfig, http: &reqwest::Client) -> Result<Self, ConfigError> {
        let invalid = |message| ConfigError::invalid(format!("models.{name}"), message);
        let route = match config.api {
            Api::OpenaiChat => &chat::ROUTE,
            Api::OpenaiResponses => &responses::ROUTE,
            Api::Anthropic => &anthropic::ROUTE,
            #[cfg(feature = "local-models")]
            Api::Local => return Ok(Self::Local(local::LocalModel::new(config).map_err(invalid)?.into())),
            #[cfg(not(feature = "local-models"))]
            Api::Local => return Err(invalid("a local model needs a build with the feature `local-models`".into())),
            Api::Scripted => return Ok(Self::Scripted(Script::load(config.script.as_deref())?.into())),
        };
        Ok(Self::Remote(config.api, Endpoint::new(config, route, http.clone()).map_err(invalid)?.into()))
    }
}

impl ModelRegistry {
    /// Loads and checks the scripts. Contacts no provider.
    pub fn new(config: &Config, http: reqwest::Client) -> Result<Self, ConfigError> {
        let models = config.models.iter().map(|(name, model)| Ok((name.clone(), Model::new(name, model, &http)?)));
        let throttles =
            config.models.iter().filter_map(|(name, model)| Some((name.clone(), Throttle::new(model.limits()?))));
        Ok(Self {
            by_name: models.collect::<Result<_, ConfigError>>()?,
            throttles: throttles.collect(),
            scrubber: config.scrubber(),
        })
    }

    /// `None` if the model has no `limits`.
    pub fn throttle(&self, name: &str) -> Option<&Throttle> {
        self.throttles.get(name)
    }

    /// Starts to fetch a local model, unless that is done or under way. `None` for any other model.
    pub fn prepare(&self, spec: &ModelSpec) -> Option<Preparation> {
        match self.by_name.get(&spec.name).filter(|_| !spec.withdrawn)? {
            #[cfg(feature = "local-models")]
            Model::Local(model) => Some(model.prepare()),
            Model::Remote(..) | Model::Scripted(_) => None,
        }
    }

    /// Whether asking it would first download it.
    pub fn needs_download(&self, name: &str) -> bool {
        match self.by_name.get(name) {
            #[cfg(feature = "local-models")]
            Some(Model::Local(model)) => !model.is_downloaded(),
            _ => false,
        }
    }

    /// Makes one attempt with `body`, which [`request_body`] made from `spec` and `prompt`.
    ///
    /// The pieces given to `on_text` add up to the reply's content, unless a `</think>` that was never
    /// opened shows that earlier pieces were thinking.
    ///
    /// A request that is refused with the provider's structured output goes again without it.
    pub async fn ask(
        &self,
        tenant: &str,
        spec: &ModelSpec,
        prompt: Prompt<'_>,
        body: String,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Reply, ModelError> {
        let mut has_spoken = false;
        let mut noting = |text: &str| {
            has_spoken = true;
            on_text(text);
        };
        let reply = self.send(tenant, spec, prompt, body, &mut noting).await;
        let may_be_format = |error: &ModelError| error.kind == ModelErrorKind::Rejected && error.refused.is_none();
        if has_spoken || !reply.as_ref().is_err_and(may_be_format) || schema::for_output(spec, prompt).is_none() {
            return reply;
        }
        let prompt = Prompt { output_schema: None, ..prompt };
        self.send(tenant, spec, prompt, request_body(spec, prompt), on_text).await
    }

    #[cfg_attr(not(feature = "local-models"), expect(unused_variables, reason = "only a local model has a cache"))]
    async fn send(
        &self,
        tenant: &str,
        spec: &ModelSpec,
        prompt: Prompt<'_>,
        body: String,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Reply, ModelError> {
        let rejected = |why| Err(ModelError::new(ModelErrorKind::Rejected, why));
        let reply = match (self.by_name.get(&spec.name), spec.api) {
            _ if spec.withdrawn => rejected("it is no longer given to this tenant"),
            (Some(Model::Remote(Api::OpenaiChat, endpoint)), Api::OpenaiChat) => {
                draft::ask(chat::Chunks::new(prompt.tools), endpoint, prompt.tools, body, on_text).await
            }
            (Some(Model::Remote(Api::OpenaiResponses, endpoint)), Api::OpenaiResponses) => {
                draft::ask(responses::Output::default(), endpoint, prompt.tools, body, on_text).await
            }
            (Some(Model::Remote(Api::Anthropic, endpoint)), Api::Anthropic) => {
                draft::ask(anthropic::Blocks::default(), endpoint, prompt.tools, body, on_text).await
            }
            #[cfg(feature = "local-models")]
            (Some(Model::Local(model)), Api::Local) => model.ask(tenant, prompt, &body, on_text).await,
            (Some(Model::Scripted(script)), Api::Scripted) => script.play(prompt.messages, on_text).await,
            (Some(_), _) => rejected("its `api` has changed since the task began"),
            (None, _) => rejected("it is no longer in the config"),
        };
        reply.map_err(|mut error| {
            // Scrubbed first, because half a secret would no longer be recognised.
            self.scrubber.text(&mut error.message);
            ModelError { message: json::excerpt(&error.message, MAX_ERROR_CHARS), ..error }
        })
    }
}
