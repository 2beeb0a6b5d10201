//! `dalsegno ready`, for an image that has no shell and no curl.

use std::{process::ExitCode, time::Duration};

use clap::Args;
use dalsegno_core::ErrorCode;

use super::{CliError, Options, listen, say};
use crate::{api::ErrorBody, cause::root_cause};

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Args)]
pub struct Ready {
    /// The address that the server listens on
    #[arg(long, env = "DALSEGNO_LISTEN", default_value = listen::DEFAULT_ADDRESS, value_name = "ADDR")]
    listen: String,
}

impl Ready {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let base = match &options.url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => listen::local_url(listen::resolve(&self.listen).await?),
        };
        let unreachable = |error| CliError::new(ErrorCode::ServerUnreachable, format!("{base}: {}", root_cause(error)));
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build().map_err(unreachable)?;
        let response = http.get(format!("{base}/readyz")).send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            let ErrorBody { error } = response.json().await.map_err(unreachable)?;
            return Err(CliError::new(error.code, error.message));
        }
        say!("{}", if options.json { r#"{"status":"ok"}"# } else { "ready" })?;
        Ok(ExitCode::SUCCESS)
    }
}
