//! The model in this process. It is fetched and loaded on first use, in the background, and then kept.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dalsegno_core::{LoadingPhase, LoadingProgress};
use dalsegno_inference::Bert;
use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};
use tokio_util::task::TaskTracker;

use super::{PATIENCE, embedding};
use crate::{
    config::{EmbeddingsConfig, Expanded},
    cost::{self, FairSemaphore},
    hub::{self, Hub, Repository},
    store::Embedding,
};

/// From the start of an attempt that failed to the next one.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const NOT_TO_BE_HAD: &str = "the embedding model cannot be had; the server's log has the cause";

pub struct Local {
    folder: Option<PathBuf>,
    mirror: Option<Expanded>,
    attempt: Mutex<Option<Attempt>>,
    turns: FairSemaphore,
    /// Each uses every core.
    batches: FairSemaphore,
}

#[derive(Clone)]
pub struct Attempt {
    started: Instant,
    /// A download takes minutes, and a retry may well fail again, so only the very first callers wait.
    worth_waiting: Duration,
    pub model: Shared<BoxFuture<'static, Result<Arc<Bert>, String>>>,
}

impl Local {
    pub fn new(config: &EmbeddingsConfig) -> Self {
        let (turns, batches) = (FairSemaphore::new(cost::cores(), cost::cores()), FairSemaphore::new(1, 1));
        Self { folder: config.folder.clone(), mirror: config.mirror.clone(), attempt: Mutex::default(), turns, batches }
    }

    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Option<Embedding>>, String> {
        let deadline = Instant::now() + PATIENCE;
        let Attempt { started, worth_waiting, model } = self.loading();
        let model = timeout_at(started + worth_waiting, model).await;
        let model = model.map_err(|_| "the embedding model is still being downloaded or loaded")?;
        let model = model.map_err(|_| NOT_TO_BE_HAD)?;
        let mut embeddings = Vec::new();
        for text in texts {
            let embedding = timeout_at(deadline, self.run(model.clone(), (*text).to_owned())).await;
            embeddings.push(embedding.map_err(|_| "the embedding model is too busy")?);
        }
        Ok(embeddings)
    }

    pub async fn embed_in_background(&self, texts: Vec<String>) -> Result<Vec<Option<Embedding>>, String> {
        let model = self.loading().model.await.map_err(|_| NOT_TO_BE_HAD)?;
        let turn = self.batches.acquire().await;
        let work = spawn_blocking(move || {
            let _held_even_if_the_caller_leaves = turn;
            let vectors = model.embed_all(&texts, cost::give_way)?.into_iter();
            Ok::<_, dalsegno_inference::InferenceError>(
                vectors.map(|it| embedding(&model.name, it.ok()?).ok()).collect(),
            )
        });
        work.await.ok().and_then(Result::ok).ok_or_else(|| "the embedding model failed".into())
    }

    /// One text a turn, so that a query never queues behind a whole batch.
    async fn run(&self, model: Arc<Bert>, text: String) -> Option<Embedding> {
        let turn = self.turns.acquire().await;
        let work = spawn_blocking(move || {
            let _held_even_if_the_caller_leaves = turn;
            embedding(&model.name, model.embed(&text).ok()?).ok()
        });
        work.await.ok()?
    }

    /// The attempt that is under way or has ended, or else a new one.
    pub fn loading(&self) -> Attempt {
        let mut attempt = self.attempt.lock().unwrap_or_else(PoisonError::into_inner);
        let worth_waiting = if attempt.is_none() { PATIENCE } else { Duration::ZERO };
        attempt
            .take_if(|attempt| matches!(attempt.model.peek(), Some(Err(_))) && attempt.started.elapsed() > RETRY_AFTER);
        let begin = || {
            let model = load(self.folder.clone(), self.mirror.clone()).inspect(|outcome| match outcome {
                Ok(model) => tracing::info!(model = model.name, "the embedding model is loaded"),
                Err(cause) => tracing::warn!(cause, "the embedding model cannot be had, so searches go by keywords"),
            });
            let model = model.boxed().shared();
            // Shutdown does not wait for it, since a download goes on from where it stopped.
            TaskTracker::new().spawn(model.clone());
            Attempt { started: Instant::now(), worth_waiting, model }
        };
        attempt.get_or_insert_with(begin).clone()
    }
}

async fn load(folder: Option<PathBuf>, mirror: Option<Expanded>) -> Result<Arc<Bert>, String> {
    let folder = match folder {
        Some(folder) => folder,
        None => {
            pull_embedder(
                mirror.as_ref(),
                LoadingProgress::thinned(|progress| tracing::info!("the embedding model: {progress}")),
            )
            .await?
        }
    };
    let loading = spawn_blocking(move || {
        Bert::load(&folder).map(Arc::new).map_err(|error| format!("cannot load {}: {error}", folder.display()))
    });
    loading.await.map_err(|error| error.to_string())?
}

/// Downloads the default model unless it is there, and returns its folder.
pub async fn pull_embedder(
    mirror: Option<&Expanded>,
    mut on_progress: impl FnMut(LoadingProgress),
) -> Result<PathBuf, String> {
    let repository = Repository::embedding_model();
    let folder = hub::cache_folder().map_err(|error| error.to_string())?.join(&repository.commit);
    let hub = Hub::new(mirror.map(Expanded::expose)).map_err(|error| error.to_string())?;
    let (phase, total_bytes, mut done) = (LoadingPhase::Downloading, repository.bytes(), 0);
    for file in &repository.files {
        let report = |bytes| on_progress(LoadingProgress { phase, done_bytes: done + bytes, total_bytes });
        hub.download(&repository, file, &folder, report).await.map_err(|cause| {
            let remedy = "set HF_ENDPOINT to a mirror, or `folder` under [embeddings]";
            format!("cannot download {} into {}: {cause}; {remedy}", file.name, folder.display())
        })?;
        done += file.bytes;
    }
    Ok(folder)
}
