//! dalsegno runs tool-using LLM agents durably behind an HTTP API.
//!
//! Its interface is that API, the command line and the config file. The library exports only the
//! program's entry point, so that its insides stay free to change.

mod api;
mod cause;
mod cli;
mod clock;
mod config;
mod cost;
mod credentials;
mod download;
mod eval;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
#[cfg(feature = "local-models")]
mod hub;
mod knowledge;
mod memory;
mod model;
mod registry;
mod retrieval;
mod runtime;
mod sandbox;
mod statistics;
mod store;
mod telemetry;
mod tools;

pub use cli::main;
