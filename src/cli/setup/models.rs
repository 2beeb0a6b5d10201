//! `dalsegno models`: fetches local models before a task needs them.

use std::{io::IsTerminal, path::Path, process::ExitCode};

use clap::Subcommand;
use dalsegno_core::{Api, ErrorCode, LoadingProgress, json};
use serde_json::json;

#[cfg(feature = "local-embeddings")]
use crate::retrieval::local_model::ModelKind;
use crate::{
    cli::{CliError, Options, render, say},
    config::{BUILT_IN_MODEL, Config, ModelSource},
    model,
};

#[derive(Subcommand)]
pub enum Models {
    /// Download and prepare a local model, and print where its file is
    Pull {
        /// A model of the config, a hub name or a folder [default: the built-in model, the embedder and the reranker]
        name: Option<String>,
    },
}

impl Models {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let (Self::Pull { name }, config) = (self, options.config()?);
        let source = source_named(name.as_deref().unwrap_or(BUILT_IN_MODEL), &config)?;
        let file = model::prepare(&source, reporter(source.to_string())).await;
        let file = file.map_err(|error| CliError::new(error.kind.code(), format!("{source}: {}", error.message)))?;
        let mut pulled = vec![(source.to_string(), file)];
        #[cfg(feature = "local-embeddings")]
        for (label, kind, is_used) in [
            ("embedder", ModelKind::Embedder, config.embeddings.uses_default_model()),
            ("reranker", ModelKind::Reranker, config.uses_default_reranker()),
        ] {
            if name.is_none() && is_used {
                let folder = kind.pull(config.embeddings.mirror.as_ref(), reporter(format!("the {label}"))).await;
                pulled.push((label.into(), folder.map_err(|why| CliError::new(ErrorCode::ModelNotLoaded, why))?));
            }
        }
        if options.json {
            let models: Vec<_> = pulled.iter().map(|(name, path)| json!({ "name": name, "path": path })).collect();
            say!("{}", json!({ "data": models }))?;
        } else {
            pulled.iter().try_for_each(|(_, path)| say!("{}", path.display()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn source_named(name: &str, config: &Config) -> Result<ModelSource, CliError> {
    let source = match config.models.get(name) {
        Some(model) if model.api == Api::Local => model.source(),
        Some(_) => Err(format!("the model `{name}` is not a local one")),
        None => ModelSource::parse(name, Path::new("")),
    };
    source.map_err(|why| CliError::new(ErrorCode::UnknownModel, why))
}

/// A bar at a terminal, and else a line now and then.
fn reporter(name: String) -> impl FnMut(LoadingProgress) + Send + 'static {
    let bar = render::progress_bar("{msg} {bar:30} {bytes}/{total_bytes}, {eta} left", false);
    let (label, is_terminal) = (name.clone(), std::io::stderr().is_terminal());
    let mut print = LoadingProgress::thinned(move |progress| eprintln!("{label}: {progress}"));
    move |progress| {
        if !is_terminal {
            return print(progress);
        }
        bar.set_message(format!("{name}: {}", json::name(&progress.phase)));
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.done_bytes);
    }
}
