//! `dalsegno init`.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
    process::ExitCode,
};

use dalsegno_core::ErrorCode;

use crate::{
    cli::{CliError, Options, files::unwritable, say},
    config::DEFAULT_FILE,
};

const STARTER: &str = include_str!("starter.toml");

pub fn execute(options: &Options) -> Result<ExitCode, CliError> {
    let path = options.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
    File::create_new(path).and_then(|mut file| file.write_all(STARTER.as_bytes())).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists => {
                CliError::new(ErrorCode::ConfigExists, format!("{} exists, and was left as it is", path.display()))
            }
            _ => unwritable(path, error),
        }
    })?;
    if options.json {
        say!("{}", serde_json::json!({ "path": path.display().to_string() }))?;
    } else {
        say!(
            "Wrote {}. Name your model in it, then run `dalsegno check --live` and `dalsegno serve`.",
            path.display()
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
