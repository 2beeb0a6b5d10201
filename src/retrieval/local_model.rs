//! A model in this process. It is fetched and loaded on first use, in the background, and then kept.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dalsegno_core::{LoadingPhase, LoadingProgress};
use dalsegno_inference::InferenceError;
use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};
use tokio_util::task::TaskTracker;

use crate::{
    config::Expanded,
    hub::{self, Hub, Repository},
};

/// A download takes minutes, and a retry may well fail again, so only the very first callers wait for it.
const FIRST_WAIT: Duration = Duration::from_secs(8);
/// From the start of an attempt that failed to the next one.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum ModelKind {
    Embedder,
    Reranker,
}

pub struct LocalModel<T> {
    kind: ModelKind,
    /// `None` for the default model.
    folder: Option<PathBuf>,
    mirror: Option<Expanded>,
    open: fn(&Path) -> Result<T, InferenceError>,
    attempt: Mutex<Option<(Instant, Loading<T>)>>,
    first_wait: std::sync::OnceLock<Instant>,
}

type Loading<T> = Shared<BoxFuture<'static, Result<Arc<T>, String>>>;

impl<T: Send + Sync + 'static> LocalModel<T> {
    pub fn new(
        kind: ModelKind,
        folder: Option<PathBuf>,
        mirror: Option<Expanded>,
        open: fn(&Path) -> Result<T, InferenceError>,
    ) -> Self {
        Self { kind, folder, mirror, open, attempt: Mutex::default(), first_wait: Default::default() }
    }

    /// For a caller who can do without it. The error names no path or address.
    pub async fn if_ready(&self) -> Result<Arc<T>, String> {
        let (loading, name) = (self.load(), self.kind.name());
        let deadline = self.first_wait.get().copied().unwrap_or_else(Instant::now);
        let loaded =
            timeout_at(deadline, loading).await.map_err(|_| format!("{name} is still being downloaded or loaded"))?;
        loaded.map_err(|_| self.kind.unavailable())
    }

    /// The attempt that is under way or has ended, or else a new one. It goes on if this is dropped.
    pub fn load(&self) -> Loading<T> {
        let mut attempt = self.attempt.lock().unwrap_or_else(PoisonError::into_inner);
        attempt.take_if(|(started, loading)| matches!(loading.peek(), Some(Err(_))) && started.elapsed() > RETRY_AFTER);
        self.first_wait.get_or_init(|| Instant::now() + FIRST_WAIT);
        attempt.get_or_insert_with(|| (Instant::now(), self.begin())).1.clone()
    }

    fn begin(&self) -> Loading<T> {
        let (kind, folder, mirror, open, name) =
            (self.kind, self.folder.clone(), self.mirror.clone(), self.open, self.kind.name());
        let loading = async move {
            let report = LoadingProgress::thinned(|progress| tracing::info!("{name}: {progress}"));
            let folder = if let Some(folder) = folder { folder } else { kind.pull(mirror.as_ref(), report).await? };
            let opening = move || open(&folder).map_err(|error| format!("cannot load {}: {error}", folder.display()));
            spawn_blocking(opening).await.map_err(|error| error.to_string())?.map(Arc::new)
        };
        let loading = loading.inspect(move |outcome| match outcome {
            Ok(_) => tracing::info!("{name} is loaded"),
            Err(cause) => tracing::warn!(cause, "{name} cannot be had, so searches go without it"),
        });
        let loading = loading.boxed().shared();
        // Shutdown does not wait for it, since a download goes on from where it stopped.
        TaskTracker::new().spawn(loading.clone());
        loading
    }
}

impl ModelKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Embedder => "the embedding model",
            Self::Reranker => "the reranking model",
        }
    }

    pub fn unavailable(self) -> String {
        format!("{} cannot be had; the server's log has the cause", self.name())
    }

    /// Downloads the default model unless it is there, and returns its folder.
    pub async fn pull(
        self,
        mirror: Option<&Expanded>,
        mut on_progress: impl FnMut(LoadingProgress),
    ) -> Result<PathBuf, String> {
        let (repository, table) = match self {
            Self::Embedder => (Repository::embedding_model(), "embeddings"),
            Self::Reranker => (Repository::reranking_model(), "reranker"),
        };
        let folder = hub::cache_folder().map_err(|error| error.to_string())?.join(&repository.commit);
        let hub = Hub::new(mirror.map(Expanded::expose)).map_err(|error| error.to_string())?;
        let (phase, total_bytes, mut done) = (LoadingPhase::Downloading, repository.bytes(), 0);
        for file in &repository.files {
            let report = |bytes| on_progress(LoadingProgress { phase, done_bytes: done + bytes, total_bytes });
            hub.download(&repository, file, &folder, report).await.map_err(|cause| {
                let remedy = format!("set HF_ENDPOINT to a mirror, or `folder` under [{table}]");
                format!("cannot download {} into {}: {cause}; {remedy}", file.name, folder.display())
            })?;
            done += file.bytes;
        }
        Ok(folder)
    }
}
