//! Ingestion, batches and rollouts. A request that the crash refused is sent again, as a caller would.

use super::*;
use crate::harness::embedder::Embedder;

const DOCUMENTS: &str = "/v1/knowledge/shop/documents";
const ROLLOUT: &str = "/v1/agents/own/rollout";

/// The body of a request that the fuse has let through. After any other, the work stands still until the crash.
async fn unless_blown(response: Response) -> Value {
    if response.status >= 500 {
        std::future::pending::<()>().await;
    }
    assert!(response.status < 300, "{response:?}");
    response.body
}

async fn passages(api: &Api) -> Vec<String> {
    let hits = api.get("/v1/knowledge/shop/search?query=old+new").await.expect(200)["data"].take();
    let mut texts = Vec::from_iter(hits.as_array().unwrap().iter().map(|hit| hit["text"].as_str().unwrap().to_owned()));
    texts.sort();
    texts
}

/// Ends once the version has been indexed, and no other has left a chunk or a vector behind.
async fn ingest(server: &Server, version: &str) {
    let text = format!("# A\n\n{version} a\n\n# B\n\n{version} b");
    unless_blown(server.post(DOCUMENTS, json!({ "name": "a.md", "text": text })).await).await;
    let counts =
        ["chunks", "vectors", "sources"].map(|table| format!("SELECT CAST(count(*) AS TEXT) FROM knowledge_{table}"));
    eventually("the document to be indexed", async || {
        server.get("/v1/knowledge/shop").await.expect(200)["indexing"] == false
            && server.site.sql(&counts.join(" UNION ALL ")).await == ["2", "2", "0"]
    })
    .await;
}

#[tokio::test]
async fn a_document_is_searched_whole_in_one_version_and_ends_in_the_new_one() {
    let changes = [
        "UPDATE ON knowledge_documents FOR EACH ROW",
        "UPDATE ON knowledge_bases FOR EACH ROW",
        "DELETE ON knowledge_chunks FOR EACH ROW",
    ];
    let (embedder, [old, new]) = (Embedder::start().await, [["old a", "old b"], ["new a", "new b"]]);
    sweep(4, async |commits| {
        let (_mock, server) = start(&embedder.config("first"), |_| answer("done")).await;
        server.put("/v1/knowledge/shop", json!({})).await.expect(200);
        ingest(&server, "old").await;
        fit_fuse(&server.site, commits, &changes).await;
        if !blows(&server.site, ingest(&server, "new")).await {
            return false;
        }
        let found = passages(&server).await;
        assert!(found == old || found == new, "{found:?} after {commits} changes");
        let server = crash(server).await;
        ingest(&server, "new").await;
        assert_eq!(passages(&server).await, new, "after {commits} changes");
        true
    })
    .await;
}

/// Returns the batch once it has completed.
async fn run_batch(api: &Api) -> Value {
    let request = json!({ "agent": "test", "concurrency": 1, "items": [{ "input": "a" }, { "input": "b" }] });
    let mut batch = unless_blown(api.with("idempotency-key", "once").post("/v1/batches", request).await).await;
    let path = format!("/v1/batches/{}", batch["id"].as_str().unwrap());
    eventually("the batch to complete", async || {
        batch = api.get(&path).await.expect(200);
        batch["status"] == "completed"
    })
    .await;
    batch
}

#[tokio::test]
async fn each_row_of_a_batch_becomes_one_task_and_is_counted_once() {
    let changes =
        ["INSERT ON batches FOR EACH ROW", "UPDATE ON batch_rows FOR EACH ROW", "INSERT ON tasks FOR EACH ROW"];
    sweep(5, async |commits| {
        let (_mock, server) = start("server.lease_seconds = 1", |_| answer("done")).await;
        fit_fuse(&server.site, commits, &changes).await;
        if !blows(&server.site, async { _ = run_batch(&server).await }).await {
            return false;
        }
        let server = crash(server).await;
        let batch = run_batch(&server).await;
        assert_eq!([&batch["counts"]["completed"], &batch["counts"]["failed"]], [2, 0], "after {commits} changes");
        assert_eq!(server.listed("").await, ["b", "a"], "after {commits} changes");
        true
    })
    .await;
}

async fn roll_out(api: &Api, version: &Value) {
    unless_blown(api.put(ROLLOUT, json!({ "version": version, "share": 0 })).await).await;
    unless_blown(api.post(&format!("{ROLLOUT}/promote"), json!({})).await).await;
}

#[tokio::test]
async fn a_rollout_is_promoted_together_with_its_agent_or_not_at_all() {
    let changes = [
        "INSERT ON releases FOR EACH ROW",
        "UPDATE ON releases FOR EACH ROW",
        "INSERT ON jobs FOR EACH ROW",
        "UPDATE ON agents FOR EACH ROW",
    ];
    let is_promoted = async |api: &Api| {
        let is_new = api.get("/v1/agents/own").await.expect(200)["instructions"] == "New.";
        assert_eq!(api.get(ROLLOUT).await.body["status"] == "promoted", is_new);
        is_new
    };
    sweep(3, async |commits| {
        let (_mock, server) = start("", |_| answer("done")).await;
        server.post("/v1/agents", json!({ "name": "own", "model": "main" })).await.expect(201);
        let draft = json!({ "model": "main", "instructions": "New." });
        let version = server.post("/v1/agents/own/versions", draft).await.expect(201)["version"].take();
        fit_fuse(&server.site, commits, &changes).await;
        if !blows(&server.site, roll_out(&server, &version)).await {
            return false;
        }
        let server = crash(server).await;
        if !is_promoted(&server).await {
            roll_out(&server, &version).await;
        }
        assert!(is_promoted(&server).await, "after {commits} changes");
        true
    })
    .await;
}
