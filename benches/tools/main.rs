//! Measures OpenAPI import and tool search through the real binary. docs/tool-search.md has the commands and figures.

#[path = "../gauges.rs"]
#[expect(dead_code, reason = "only memory is measured here")]
mod gauges;
mod import;
mod model;
mod ranking;
#[path = "../retrieval.rs"]
#[expect(dead_code, reason = "a tool has no title")]
mod retrieval;
#[path = "../server.rs"]
mod server;

use std::path::PathBuf;

use clap::Parser;
use server::Result;

#[derive(Parser)]
struct Options {
    /// An OpenAPI document to import, or a folder with the `corpus.jsonl` and `queries.jsonl` to rank.
    path: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let path = Options::parse().path.canonicalize()?;
    if path.is_dir() { ranking::measure(&path).await } else { import::measure(&path).await }
}
