//! Documents, knowledge bases and citations. Embeddings are a mock's or there are none, unless a test says otherwise.

mod citations;
mod ingestion;
mod readers;
mod reading;
mod searching;
mod sync;

use crate::harness::*;

const BASE: &str = "/v1/knowledge/shop";
const AGENT: &str = "agents.test = { tools = [], knowledge = ['shop'], tenants = ['*'] }\n";
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/knowledge/documents");

/// One of the example's, or of those beside these tests.
fn file(name: &str) -> Vec<u8> {
    let own = format!("{}/tests/it/knowledge/files/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(own).or_else(|_| std::fs::read(format!("{EXAMPLES}/{name}"))).unwrap()
}

/// A server with an empty base, which its agent may search.
async fn serve(extra: &str, model: impl Fn(&Ask) -> Reply + Send + Sync + 'static) -> (Mock, Server) {
    let (mock, server) = start(&format!("{AGENT}{extra}"), model).await;
    server.put(BASE, json!({})).await.expect(200);
    (mock, server)
}

/// A model that searches for its input.
fn searcher(ask: &Ask) -> Reply {
    if ask.step == 1 { calls([("search_knowledge", json!({ "query": ask.input }))]) } else { answer("done") }
}

/// Returns the document's path.
async fn queue(api: &Api, document: Value) -> String {
    let added = api.post(&format!("{BASE}/documents"), document).await.expect(202);
    format!("{BASE}/documents/{}", added["id"].as_str().unwrap())
}

async fn indexed(api: &Api) {
    eventually("the base to be indexed", async || api.get(BASE).await.expect(200)["indexing"] == false).await;
}

/// The same, once it has been read.
async fn add(api: &Api, document: Value) -> String {
    let path = queue(api, document).await;
    indexed(api).await;
    path
}

async fn add_text(api: &Api, name: &str, text: &str) -> String {
    add(api, json!({ "name": name, "text": text })).await
}

async fn add_file(api: &Api, name: &str) -> String {
    add(api, json!({ "file": api.upload(name, file(name)).await })).await
}

async fn search(api: &Api, query: &str) -> Value {
    api.get(&format!("{BASE}/search?query={query}")).await.expect(200)
}

/// One field of each hit, best first.
async fn found(api: &Api, query: &str, field: &str) -> Vec<String> {
    let hits = search(api, query).await["data"].take();
    hits.as_array().unwrap().iter().map(|hit| hit[field].as_str().unwrap().to_owned()).collect()
}

/// A text with this many chunks, each with its number and `word`.
fn sections(count: usize, word: &str) -> String {
    (0..count).map(|number| format!("# Part\n\n{word} n{number}\n\n")).collect()
}

async fn patch(api: &Api, path: &str, body: Value) -> Response {
    api.send(api.request(reqwest::Method::PATCH, path).json(&body)).await
}
