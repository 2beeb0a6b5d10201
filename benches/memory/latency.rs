//! How long a search among one user's 10,000 memories takes over HTTP, with an embedder that answers at once.

use std::time::{Duration, Instant};

use axum::{Json, Router, routing::post};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use crate::{
    Result,
    server::{Log, SQLITE, Server},
};

const USER: &str = "memory-benchmark";
const MEMORIES: u64 = 10_000;
const SEARCHES: u64 = 200;
/// As for the default model.
const DIMENSIONS: usize = 384;

pub async fn measure(postgres: &[String]) -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let embeddings = format!("base_url = 'http://{}'\nmodel = 'mock'", listener.local_addr()?);
    #[expect(clippy::disallowed_methods, reason = "it ends with the benchmark")]
    tokio::spawn(axum::serve(listener, Router::new().route("/embeddings", post(embed))).into_future());

    measure_on("SQLite", SQLITE, &embeddings).await?;
    for url in postgres {
        const NAME: &str = "SELECT 'PostgreSQL ' || current_setting('server_version')
            || coalesce((SELECT ' with pgvector ' || extversion FROM pg_extension WHERE extname = 'vector'), '')";
        let name: String = sqlx::query_scalar(NAME).fetch_one(&mut PgConnection::connect(url).await?).await?;
        measure_on(&name, url, &embeddings).await?;
    }
    Ok(())
}

async fn measure_on(name: &str, database: &str, embeddings: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = &Server::start(folder.path(), database, &format!("[embeddings]\n{embeddings}"), Log::Brief)?;
    server.erase(USER).await?;
    let adding = stream::iter(0..MEMORIES).map(async |seed| server.add(USER, &sentence(seed, 15), None).await);
    let stored: Vec<_> = adding.buffer_unordered(4).try_collect().await?;

    println!("{name}\n  first search, which builds the index: {:.1?}", search(server, 0).await?);
    for (what, replaces) in [("later searches", false), ("each after a memory was replaced", true)] {
        let mut times = Vec::new();
        for (seed, old) in (MEMORIES..MEMORIES + SEARCHES).zip(&stored) {
            if replaces {
                server.add(USER, &sentence(seed, 15), Some(&old.id)).await?;
            }
            times.push(search(server, seed).await?);
        }
        times.sort();
        let percentile = |percent: usize| times[times.len() * percent / 100];
        println!("  {what}: median {:.1?}, 99th percentile {:.1?}", percentile(50), percentile(99));
    }
    server.erase(USER).await.map(drop)
}

async fn search(server: &Server, seed: u64) -> Result<Duration> {
    let (query, started) = (sentence(!seed, 8), Instant::now());
    let found = server.search(USER, &query).await?;
    match found.warning {
        Some(warning) => Err(warning.into()),
        None if found.data.is_empty() => Err("a search found nothing".into()),
        None => Ok(started.elapsed()),
    }
}

/// From 5,000 words, of which a few are common and most are rare.
fn sentence(seed: u64, words: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..words).map(|_| format!("word{}", 5000_f64.powf(random.f64()) as u32)).collect::<Vec<_>>().join(" ")
}

async fn embed(Json(request): Json<Value>) -> Json<Value> {
    let vector = || (0..DIMENSIONS).map(|_| fastrand::f32() - 0.5).collect::<Vec<_>>();
    let texts = 0..request["input"].as_array().map_or(0, Vec::len);
    Json(json!({ "data": texts.map(|index| json!({ "index": index, "embedding": vector() })).collect::<Value>() }))
}
