//! `dalsegno backup` and `dalsegno restore`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use dalsegno_core::ErrorCode;
use serde_json::json;

use crate::{
    cli::{CliError, Options, say},
    config::ServerConfig,
    store,
};

#[derive(Args)]
pub struct Backup {
    /// A file that does not exist yet
    file: PathBuf,
}

impl Backup {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        store::back_up(database(options)?, &self.file).await?;
        let (file, bytes) = (self.file.display(), self.file.metadata()?.len());
        if options.json {
            say!("{}", json!({ "file": file.to_string(), "bytes": bytes }))?;
        } else {
            say!("Wrote {bytes} bytes to {file}.")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct Restore {
    /// What `dalsegno backup` wrote
    file: PathBuf,
}

impl Restore {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let restored = store::restore(&self.file, database(options)?, ServerConfig::default().lease()).await?;
        let (unfinished, replaced) =
            (restored.unfinished_tasks, restored.replaced.map(|path| path.display().to_string()));
        if options.json {
            say!("{}", json!({ "unfinished_tasks": unfinished, "replaced": replaced }))?;
            return Ok(ExitCode::SUCCESS);
        }
        say!(
            "Restored. Unfinished tasks: {unfinished}. Each will ask before its next write, which may have been made since."
        )?;
        say!("Revoke again the keys, and erase again the users, that went after the backup was made.")?;
        replaced.iter().try_for_each(|path| say!("The database that stood there is now {path}."))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// With a server's address alone, the user would take a local database for that server's.
fn database(options: &Options) -> Result<&str, CliError> {
    if options.url.is_some() && options.database.is_none() {
        return Err(CliError::new(
            ErrorCode::Usage,
            "this command works on a database and not through a server; pass --database",
        ));
    }
    Ok(options.database())
}
