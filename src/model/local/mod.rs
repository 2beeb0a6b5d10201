//! A model in this process. It is fetched when it is first needed, and runs on a thread of its own.

mod prepare;
mod request;
mod thought;
mod worker;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dalsegno_core::{FinishReason, LoadingProgress, ModelError, ModelErrorKind, RawCall, Refused, Reply, Tokens};
use dalsegno_inference::{ChatReply, ChatRequest, GeneratedCall, InferenceError};
use dalsegno_llm::{ModelProvider, OnText, Preparation, PreparationStage, ProviderRequest};
use tokio::{sync::watch, time::timeout};
use tokio_util::task::TaskTracker;

use self::worker::{Update, Worker};
use crate::config::{ModelConfig, ModelSource};

pub use self::prepare::prepare;

const SMALLER_OR_HOSTED: &str = "use a smaller model, or a hosted one (see docs/models.md)";

pub struct LocalModel {
    source: Arc<ModelSource>,
    /// The latest attempt to get its file.
    attempt: Mutex<Option<watch::Receiver<PreparationStage>>>,
    worker: Worker,
    timeout: Duration,
    thinking_tokens: usize,
}

impl LocalModel {
    pub fn new(config: &ModelConfig) -> Result<Self, String> {
        let worker = Worker::new(config.local_context_tokens() as usize, config.idle_time());
        let timeout = Duration::from_secs(config.timeout_seconds);
        let (source, thinking_tokens) = (Arc::new(config.source()?), config.thinking_tokens() as usize);
        Ok(Self { source, attempt: Mutex::default(), worker, timeout, thinking_tokens })
    }

    fn attempt(&self, is_spent: impl Fn(&PreparationStage) -> bool) -> Preparation {
        let mut attempt = self.attempt.lock().unwrap_or_else(PoisonError::into_inner);
        attempt.take_if(|stage| is_spent(&stage.borrow()));
        Preparation::new(attempt.get_or_insert_with(|| start(self.source.clone())).clone())
    }

    /// Dropping this stops the model at its next token.
    async fn run(&self, file: PathBuf, request: ChatRequest, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let mut updates = self.worker.submit(file, request);
        loop {
            match updates.recv().await {
                Some(Update::Text(text)) => on_text(&text),
                Some(Update::Done(outcome)) => return outcome.map(reply).map_err(failure),
                None => return Err(not_loaded("it crashed; the server's log has the cause".into())),
            }
        }
    }
}

#[async_trait::async_trait]
impl ModelProvider for LocalModel {
    async fn generate(&self, request: ProviderRequest<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let ProviderRequest { tenant, prompt, body, .. } = request;
        if prompt.has_images() {
            return Err(ModelError::refusing(Refused::Image, "it reads text only, and cannot be shown an image"));
        }
        let request = request::build(prompt, &body, tenant, self.thinking_tokens)
            .map_err(|error| rejected(format!("a setting is not usable: {error}")))?;
        // A failure that the task has just waited for is its answer, and is not tried again here.
        let file = self.attempt(|_| false).finish().await?;
        timeout(self.timeout, self.run(file, request, on_text)).await.unwrap_or_else(|_| {
            Err(ModelError::new(ModelErrorKind::Timeout, format!("took over {} s", self.timeout.as_secs())))
        })
    }

    fn prepare(&self) -> Option<Preparation> {
        Some(self.attempt(|stage| match stage {
            PreparationStage::Working(_) => false,
            PreparationStage::Ready(file) => !file.exists(),
            PreparationStage::Failed(_) => true,
        }))
    }

    fn needs_download(&self) -> bool {
        !prepare::is_downloaded(&self.source)
    }
}

fn start(source: Arc<ModelSource>) -> watch::Receiver<PreparationStage> {
    let (sender, receiver) = watch::channel(PreparationStage::Working(None));
    // Shutdown does not wait for it, since a download goes on from where it stopped.
    TaskTracker::new().spawn(async move {
        let (reporter, model) = (sender.clone(), source.to_string());
        let report = LoadingProgress::thinned(move |progress| {
            tracing::info!("{model}: {progress}");
            reporter.send_replace(PreparationStage::Working(Some(progress)));
        });
        sender.send_replace(
            prepare(&source, report).await.map_or_else(PreparationStage::Failed, PreparationStage::Ready),
        );
    });
    receiver
}

fn reply(reply: ChatReply) -> Reply {
    let ChatReply { content, thinking, calls, finish, .. } = reply;
    let tokens = Tokens {
        prompt_tokens: reply.prompt_tokens as u64,
        cached_tokens: reply.cached_tokens as u64,
        completion_tokens: reply.completion_tokens as u64,
        reasoning_tokens: reply.thinking_tokens as u64,
        ..Tokens::default()
    };
    let calls =
        calls.into_iter().map(|GeneratedCall { name, arguments }| RawCall { name, arguments, ..RawCall::default() });
    let finish =
        if finish == dalsegno_inference::StopCause::Length { FinishReason::Length } else { FinishReason::Complete };
    Reply { content, thinking, calls: calls.collect(), tokens: Some(tokens), finish, native: None }
}

fn rejected(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::Rejected, message)
}

fn failure(error: InferenceError) -> ModelError {
    match error {
        InferenceError::InvalidRequest(message) => rejected(message),
        InferenceError::ContextOverflow { .. } => ModelError::new(ModelErrorKind::ContextOverflow, error.to_string()),
        InferenceError::OutOfMemory { .. } => not_loaded(format!("{error}; {SMALLER_OR_HOSTED}")),
        InferenceError::InvalidModel(_) | InferenceError::Io(_) | InferenceError::Cancelled => {
            not_loaded(format!("cannot be run: {error}"))
        }
    }
}

fn not_loaded(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::NotLoaded, message)
}
