//! Latency and memory on a large base. Its chunks are real sentences in a random order, and its vectors are random.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::{Router, routing::post};
use serde_json::Value;
use tokio_util::task::TaskTracker;

use crate::{
    api::percentiles,
    gauges::memory_mib,
    retrieval::TestSet,
    server::{Log, Result, Server},
};

const CHUNKS_PER_DOCUMENT: usize = 200;
const SENTENCES_PER_CHUNK: usize = 3;
const DIMENSIONS: usize = 384;
const QUERIES: usize = 150;

pub async fn measure(set: &TestSet, chunks: usize, database: &str) -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let config = format!("embeddings = {{ base_url = 'http://{}', model = 'mock' }}", listener.local_addr()?);
    TaskTracker::new().spawn(axum::serve(listener, Router::new().route("/embeddings", post(embed))).into_future());
    let folder = tempfile::tempdir()?;
    let server = Server::start(folder.path(), database, &config, Log::Brief)?;

    let sentences = set.corpus.iter().flat_map(|it| it.text.split_inclusive(['.', '。', '\n'])).map(str::trim);
    let sentences: Vec<_> = sentences.filter(|it| (20..600).contains(&it.len())).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut chunk =
        || Vec::from_iter((0..SENTENCES_PER_CHUNK).map(|_| sentences[random.usize(..sentences.len())])).join(" ");
    let mut document = || (0..CHUNKS_PER_DOCUMENT).map(|number| format!("# {number}\n\n{}\n\n", chunk())).collect();
    let took = server.fill((0..chunks / CHUNKS_PER_DOCUMENT).map(|number| (number.to_string(), document()))).await?;
    println!("{chunks} chunks were indexed in {took:.0?}");

    println!("the first search, which loads the vectors, took {:.0?}", server.search("first", 10).await?.1);
    let mut times = Vec::new();
    for query in set.queries.iter().take(QUERIES) {
        times.push(server.search(&query.query, 10).await?.1);
    }
    println!("{}; peak {:.0} MiB", percentiles(times), memory_mib(&server, "VmHWM")?);
    Ok(())
}

async fn embed(axum::Json(request): axum::Json<Value>) -> String {
    let item = |(index, text): (usize, &Value)| {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        format!(r#"{{"index":{index},"embedding":{:?}}}"#, Vec::from_iter((0..DIMENSIONS).map(|_| random.i8(..))))
    };
    let items = request["input"].as_array().into_iter().flatten().enumerate().map(item);
    format!(r#"{{"data":[{}]}}"#, Vec::from_iter(items).join(","))
}
