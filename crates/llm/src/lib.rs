//! Asks a model for one reply. Wire formats stay inside their adapter, and retries are the caller's.

#![forbid(unsafe_code)]

mod anthropic;
mod chat;
mod preparation;
mod remote;
mod reply;
mod request;
mod responses;
mod transport;

use async_trait::async_trait;
use dalsegno_core::{Api, ModelError, ModelSpec, Prompt, Reply};

pub use self::{
    preparation::{Preparation, PreparationStage},
    remote::{RemoteModel, read_as_each_api},
    reply::delay::in_headers as retry_after,
    transport::EndpointSettings,
};

/// Takes the answer piece by piece, as it arrives.
pub type OnText<'a> = &'a mut (dyn for<'t> FnMut(&'t str) + Send);

/// One attempt at one reply.
pub struct ProviderRequest<'a> {
    pub tenant: &'a str,
    pub spec: &'a ModelSpec,
    pub prompt: Prompt<'a>,
    /// What [`request_body`] made of `spec` and `prompt`.
    pub body: String,
}

/// Something that can answer a prompt.
#[async_trait]
pub trait ModelProvider: Send + Sync {
    /// The pieces given to `on_text` add up to the reply's content, unless a `</think>` that was never opened shows
    /// that earlier pieces were thinking.
    async fn generate(&self, request: ProviderRequest<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError>;

    /// Starts to fetch the model, unless that is done or under way. `None` if there is nothing to fetch.
    fn prepare(&self) -> Option<Preparation> {
        None
    }

    /// Whether asking it would first download it.
    fn needs_download(&self) -> bool {
        false
    }
}

/// The exact text to send. It is hashed and later rebuilt from the journal, so it depends on nothing else.
pub fn request_body(spec: &ModelSpec, prompt: Prompt<'_>) -> String {
    match spec.api {
        Api::OpenaiChat | Api::Local | Api::Scripted => chat::request_body(spec, prompt),
        Api::OpenaiResponses => responses::request_body(spec, prompt),
        Api::Anthropic => anthropic::request_body(spec, prompt),
    }
}
