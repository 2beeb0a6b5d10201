//! Measures knowledge bases through the real binary. docs/knowledge.md has the commands and the figures.

mod api;
#[path = "../gauges.rs"]
#[expect(dead_code, reason = "only memory is measured here")]
mod gauges;
mod quality;
#[path = "../retrieval.rs"]
mod retrieval;
mod scale;
#[path = "../server.rs"]
mod server;

use std::path::PathBuf;

use clap::Parser;
use server::Result;

#[derive(Parser)]
struct Options {
    /// A folder with `corpus.jsonl` and `queries.jsonl`, which may be gzipped.
    folder: PathBuf,
    /// Measure latency and memory with this many chunks made of the corpus's sentences, and a mock embedder.
    #[arg(long)]
    chunks: Option<usize>,
    #[arg(long, default_value = server::SQLITE)]
    database: String,
    /// Added to the config, such as a `[reranker]` table.
    #[arg(long, default_value = "")]
    config: String,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { folder, chunks, database, config, .. } = Options::parse();
    let set = retrieval::TestSet::read(&folder)?;
    match chunks {
        Some(chunks) => scale::measure(&set, chunks, &database).await,
        None => quality::measure(&set, &database, &config).await,
    }
}
