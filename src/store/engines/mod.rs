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
