//! `dalsegno copy`.

use std::process::ExitCode;

use clap::Args;

use crate::{
    cli::{CliError, Options, say},
    config::ServerConfig,
    store::{Purpose, Store},
};

#[derive(Args)]
pub struct CopyStore {
    /// An empty PostgreSQL database
    #[arg(long, value_name = "URL")]
    to: String,
}

impl CopyStore {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let lease = ServerConfig::default().lease();
        let source = Store::open(options.database(), Purpose::MoveOut, lease).await?;
        let target = Store::open(&self.to, Purpose::Inspect, lease).await?;
        let copied = source.copy_to(&target).await?;
        if options.json {
            say!("{}", copied.into_iter().collect::<serde_json::Value>())?;
        } else {
            copied.iter().try_for_each(|(table, rows)| say!("{rows:>10}  {table}"))?;
            say!("Copied. Do not serve from the SQLite file again, or its unfinished tasks will run twice.")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
