//! From a model's name to a GGUF file: download it, quantise it once, and keep only the result.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use dalsegno_core::{LoadingPhase, LoadingProgress, ModelError, ModelErrorKind, json};
use dalsegno_inference::{InferenceError, check_memory, check_supported, quantise, quantised_size};
use tokio::task::spawn_blocking;

use super::{SMALLER_OR_HOSTED, failure, not_loaded};
use crate::{
    config::{BUILT_IN_MODEL, HubModel, ModelSource},
    hub::{self, Hub, HubError, Repository},
};

const PREPARED: &str = "model.gguf";
const SMALL_FILES: [&str; 4] = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];

pub fn is_downloaded(source: &ModelSource) -> bool {
    !matches!(source, ModelSource::Hub(_)) || home_of(source).is_ok_and(|home| home.join(PREPARED).exists())
}

pub async fn prepare(
    source: &ModelSource,
    mut on_progress: impl FnMut(LoadingProgress) + Send + 'static,
) -> Result<PathBuf, ModelError> {
    if let ModelSource::File(file) = source {
        return Ok(file.clone());
    }
    let home = home_of(source).map_err(|error| not_loaded(format!("cannot be prepared: {error}")))?;
    let (prepared, downloads) = (home.join(PREPARED), home.join("downloads"));
    if prepared.exists() && !downloads.exists() {
        return Ok(prepared);
    }
    // Another process may be at it, or may have finished while this one waited.
    let _lock = blocking(move || Ok(lock(&home)?)).await?;
    if !prepared.exists() {
        let original = match source {
            ModelSource::Hub(model) => download(model, &downloads, &mut on_progress).await?,
            ModelSource::File(path) | ModelSource::Folder(path) => path.clone(),
        };
        let prepared = prepared.clone();
        blocking(move || convert(&original, &prepared, on_progress)).await?;
    }
    if downloads.exists() {
        blocking(move || Ok(fs::remove_dir_all(downloads)?)).await?;
    }
    Ok(prepared)
}

/// The model's own folder in the cache. That of a model on disk changes when any of its files does.
fn home_of(source: &ModelSource) -> Result<PathBuf, HubError> {
    let name = match source {
        ModelSource::Hub(model) => model.to_string().replace('/', "--"),
        ModelSource::File(folder) | ModelSource::Folder(folder) => {
            let mut files = Vec::new();
            for entry in fs::read_dir(folder.canonicalize()?)? {
                let path = entry?.path();
                files.extend(
                    path.metadata().ok().filter(|it| it.is_file()).map(|it| (path, it.len(), it.modified().ok())),
                );
            }
            files.sort();
            format!("folder-{}", json::fingerprint(format!("{files:?}")))
        }
    };
    Ok(hub::cache_folder()?.join("models").join(name))
}

fn lock(home: &Path) -> io::Result<File> {
    fs::create_dir_all(home)?;
    let file = File::create(home.join("lock"))?;
    file.lock().map(|()| file)
}

/// Returns the GGUF file that the model names, or else the folder that holds its files.
async fn download(
    model: &HubModel,
    downloads: &Path,
    on_progress: &mut impl FnMut(LoadingProgress),
) -> Result<PathBuf, ModelError> {
    let (hub, repository) = find(model).await.map_err(download_failure)?;
    let (folder, total_bytes) = (downloads.join(&repository.commit), repository.bytes());
    let final_bytes = if model.file.is_some() { total_bytes } else { quantised_size(total_bytes) };
    check_memory(final_bytes).map_err(failure)?;
    let missing = repository.files.iter().map(|file| file.bytes.saturating_sub(file.bytes_in(&folder))).sum::<u64>();
    check_disk(&folder, missing.saturating_add(if model.file.is_some() { 0 } else { final_bytes }))?;

    let mut report =
        |done_bytes| on_progress(LoadingProgress { phase: LoadingPhase::Downloading, done_bytes, total_bytes });
    report(total_bytes - missing);
    let mut done = 0;
    let (small, weights): (Vec<_>, Vec<_>) = repository.files.iter().partition(|it| SMALL_FILES.contains(&&*it.name));
    for (position, file) in small.iter().chain(&weights).enumerate() {
        if position == small.len() && model.file.is_none() {
            check_supported(&folder).map_err(failure)?;
        }
        hub.download(&repository, file, &folder, |bytes| report(done + bytes)).await.map_err(download_failure)?;
        done += file.bytes;
    }
    Ok(model.file.iter().fold(folder, |folder, file| folder.join(file)))
}

async fn find(model: &HubModel) -> Result<(Hub, Repository), HubError> {
    let hub = Hub::new(None)?;
    if model.to_string() == BUILT_IN_MODEL {
        return Ok((hub, Repository::chat_model()));
    }
    let is_weights = |name: &str| match &model.file {
        Some(file) => name == file,
        None => name.starts_with("model") && name.ends_with(".safetensors"),
    };
    let is_wanted = |name: &str| is_weights(name) || model.file.is_none() && SMALL_FILES.contains(&name);
    let hub = hub.signed_in();
    let repository = hub.resolve(&model.repository, model.revision.as_deref().unwrap_or("main"), is_wanted).await?;
    if !repository.files.iter().any(|file| is_weights(&file.name)) {
        let missing = model.file.as_deref().unwrap_or("safetensors; name a GGUF file as OWNER/NAME/FILE.gguf");
        return Err(HubError::Refused(format!("{} has no {missing}", model.repository)));
    }
    Ok((hub, repository))
}

fn download_failure(error: HubError) -> ModelError {
    match error {
        HubError::Network(cause) => ModelError::new(
            ModelErrorKind::Unreachable,
            format!(
                "cannot be downloaded: {cause}; set HF_ENDPOINT to a mirror, or use a hosted model (see docs/models.md)"
            ),
        ),
        HubError::Refused(_) | HubError::Io(_) => not_loaded(format!("cannot be downloaded: {error}")),
    }
}

fn check_disk(folder: &Path, needed: u64) -> Result<(), ModelError> {
    let free = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    match free.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
        Some(free) if free < needed => Err(not_loaded(format!(
            "it needs {} MiB of disk, and {} MiB are free; set XDG_CACHE_HOME to a larger disk, {SMALLER_OR_HOSTED}",
            needed >> 20,
            free >> 20
        ))),
        _ => Ok(()),
    }
}

/// The file gets its name only once it is whole and on disk.
fn convert(
    original: &Path,
    prepared: &Path,
    mut on_progress: impl FnMut(LoadingProgress),
) -> Result<(), InferenceError> {
    if original.is_file() {
        return Ok(fs::rename(original, prepared)?);
    }
    let part = prepared.with_extension("part");
    let output = File::create(&part)?;
    let report = |done_bytes, total_bytes| {
        on_progress(LoadingProgress { phase: LoadingPhase::Quantising, done_bytes, total_bytes })
    };
    quantise(original, &output, report).inspect_err(|_| _ = fs::remove_file(&part))?;
    output.sync_all()?;
    Ok(fs::rename(part, prepared)?)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, InferenceError> + Send + 'static,
) -> Result<T, ModelError> {
    spawn_blocking(work).await.map_err(|_| not_loaded("it crashed while it was prepared".into()))?.map_err(failure)
}
