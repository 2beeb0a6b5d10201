//! A model behind an HTTP API.

use async_trait::async_trait;
use dalsegno_core::{Api, ModelError, ModelErrorKind, Prompt, Reply, ToolSpec};

use crate::{
    EndpointSettings, ModelProvider, OnText, ProviderRequest, anthropic, chat, reply::draft, request::schema,
    request_body, responses, transport::Endpoint,
};

pub struct RemoteModel {
    api: Api,
    endpoint: Endpoint,
}

impl RemoteModel {
    /// Any `api` that has no wire format of its own is spoken as OpenAI's chat API.
    pub fn new(api: Api, settings: &EndpointSettings<'_>, http: reqwest::Client) -> Result<Self, String> {
        let route = match api {
            Api::OpenaiChat | Api::Local | Api::Scripted => &chat::ROUTE,
            Api::OpenaiResponses => &responses::ROUTE,
            Api::Anthropic => &anthropic::ROUTE,
        };
        Ok(Self { api, endpoint: Endpoint::new(settings, route, http)? })
    }

    async fn send(&self, tools: &[ToolSpec], body: String, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let endpoint = &self.endpoint;
        match self.api {
            Api::OpenaiChat | Api::Local | Api::Scripted => {
                draft::ask(chat::Chunks::new(tools), endpoint, tools, body, on_text).await
            }
            Api::OpenaiResponses => draft::ask(responses::Output::default(), endpoint, tools, body, on_text).await,
            Api::Anthropic => draft::ask(anthropic::Blocks::default(), endpoint, tools, body, on_text).await,
        }
    }
}

#[async_trait]
impl ModelProvider for RemoteModel {
    /// A request that is refused with the provider's structured output goes again without it.
    async fn generate(&self, request: ProviderRequest<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let ProviderRequest { spec, prompt, body, .. } = request;
        let mut has_spoken = false;
        let mut noting = |text: &str| {
            has_spoken = true;
            on_text(text);
        };
        let reply = self.send(prompt.tools, body, &mut noting).await;
        let may_be_format = |error: &ModelError| error.kind == ModelErrorKind::Rejected && error.refused.is_none();
        if has_spoken || !reply.as_ref().is_err_and(may_be_format) || schema::for_output(spec, prompt).is_none() {
            return reply;
        }
        let prompt = Prompt { output_schema: None, ..prompt };
        self.send(prompt.tools, request_body(spec, prompt), on_text).await
    }
}

/// For the fuzzer.
#[doc(hidden)]
pub fn read_as_each_api(body: &str, tools: &[ToolSpec]) -> [Result<Reply, ModelError>; 3] {
    [
        draft::read_text(chat::Chunks::new(tools), tools, body),
        draft::read_text(responses::Output::default(), tools, body),
        draft::read_text(anthropic::Blocks::default(), tools, body),
    ]
}
