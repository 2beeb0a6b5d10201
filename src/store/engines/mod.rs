//! What differs between the two databases.

pub mod postgres;
pub mod sqlite;

use std::time::Duration;

use super::Connections;

const REPORTERS: u32 = 2;
const REPORT_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Opened {
    pub read: Connections,
    pub reports: Connections,
    pub write: Connections,
    pub heartbeat: Connections,
}

/// sqlx would only say that a migration is missing.
fn describe_migration_error(error: &sqlx::migrate::MigrateError) -> String {
    match error {
        sqlx::migrate::MigrateError::VersionMissing(number) => {
            format!(
                "a later release of dalsegno has given it migration {number}; run that release, or restore a backup"
            )
        }
        other => other.to_string(),
    }
}
