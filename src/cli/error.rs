//! How a command fails: with a code, and a message that names the cause.

use std::process::ExitCode;

use dalsegno_core::{ErrorCode, Failure};

use crate::{config::ConfigError, store::StoreError};

#[derive(Debug)]
pub struct CliError(pub Failure);

impl CliError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Failure::new(code, message))
    }

    pub fn report(&self, as_json: bool) -> ExitCode {
        if as_json {
            eprintln!("{}", serde_json::json!({ "error": self.0 }));
        } else {
            eprintln!("error[{}]: {}", self.0.code, super::render::plain(&self.0.message));
        }
        ExitCode::FAILURE
    }
}

impl From<Failure> for CliError {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<ConfigError> for CliError {
    fn from(error: ConfigError) -> Self {
        Self::new(ErrorCode::InvalidConfig, error.to_string())
    }
}

impl From<StoreError> for CliError {
    fn from(error: StoreError) -> Self {
        let code = match error {
            StoreError::Locked { .. } => ErrorCode::DatabaseInUse,
            StoreError::CopyRefused(_) => ErrorCode::CopyRefused,
            StoreError::Backup { .. } => ErrorCode::BackupFailed,
            StoreError::Database(_)
            | StoreError::TooManyReports
            | StoreError::Unopenable { .. }
            | StoreError::Unreadable(_) => ErrorCode::DatabaseUnavailable,
        };
        Self::new(code, error.to_string())
    }
}

impl From<std::io::Error> for CliError {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorCode::Io, error.to_string())
    }
}
