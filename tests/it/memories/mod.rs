//! Long-term memories through the API.

mod embedders;
mod keeping;
#[cfg(feature = "local-embeddings")]
mod model;
mod searching;

use reqwest::Method;

use crate::harness::embedder::Embedder;
use crate::harness::*;

const USER: &str = "ann-4711";

async fn start_with_embedder() -> (Embedder, Server) {
    let embedder = Embedder::start().await;
    let site = Site::empty().await;
    embedder.configure(&site, "first");
    (embedder, site.serve().await)
}

/// Returns the memory's id.
async fn add(api: &Api, text: &str) -> String {
    id(&add_with(api, text, json!({})).await.expect(201))
}

async fn add_with(api: &Api, text: &str, fields: Value) -> Response {
    let request = merged(json!({ "user": USER, "text": text }), fields);
    api.post("/v1/memories", request).await
}

async fn edit(api: &Api, id: &str, fields: Value) -> Response {
    api.send(api.request(Method::PATCH, &format!("/v1/memories/{id}")).json(&fields)).await
}

async fn ask(api: &Api, parameters: &[(&str, &str)]) -> Response {
    api.send(api.request(Method::GET, "/v1/memories").query(&[("user", USER)]).query(parameters)).await
}

async fn list(api: &Api) -> Vec<String> {
    texts(&ask(api, &[]).await.expect(200))
}

async fn search(api: &Api, query: &str) -> Value {
    ask(api, &[("query", query)]).await.expect(200)
}

/// The first result of a search that had every vector.
async fn best(api: &Api, query: &str) -> String {
    let found = search(api, query).await;
    assert_eq!(found.get("warning"), None);
    texts(&found).remove(0)
}

fn id(memory: &Value) -> String {
    memory["id"].as_str().unwrap().to_owned()
}

fn texts(page: &Value) -> Vec<String> {
    page["data"].as_array().unwrap().iter().map(|memory| memory["text"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_warns(found: &Value, cause: &str) {
    assert!(found["warning"].as_str().is_some_and(|warning| warning.contains(cause)), "no `{cause}` in {found}");
}
