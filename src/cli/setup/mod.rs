//! The commands that prepare a server: writing its config, checking that, and fetching its models.

pub mod check;
pub mod init;
#[cfg(feature = "local-models")]
pub mod models;
