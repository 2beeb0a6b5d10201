//! Batches. The model is a mock, so these test the feeding and the files, and no model's labels.

mod command;
mod files;
mod steering;

use futures_util::StreamExt;
use reqwest::Method;

use crate::harness::*;

/// What one request to the mock costs.
const TOKENS: u64 = 110;

fn echo(ask: &Ask) -> Reply {
    answer(&format!("re {}", ask.input))
}

fn numbered(count: usize) -> Value {
    json!({ "agent": "test", "items": Vec::from_iter((0..count).map(|index| json!({ "input": index.to_string() }))) })
}

/// Returns its path.
async fn create(api: &Api, request: Value) -> String {
    format!("/v1/batches/{}", api.post("/v1/batches", request).await.expect(202)["id"].as_str().unwrap())
}

/// The batch, once it has this status and no row runs.
async fn rests(api: &Api, path: &str, status: &str) -> Value {
    let mut batch = Value::Null;
    eventually(status, async || {
        batch = api.get(path).await.expect(200);
        batch["status"] == status && batch["counts"]["running"] == 0
    })
    .await;
    batch
}

async fn steer(api: &Api, path: &str, verb: &str) -> Value {
    api.post(&format!("{path}/{verb}"), json!({})).await.expect(200)
}

async fn download(api: &Api, path: &str, format: &str) -> Vec<u8> {
    let request = api.request(Method::GET, &format!("{path}/results?format={format}"));
    patiently("results", request.send()).await.unwrap().error_for_status().unwrap().bytes().await.unwrap().into()
}

fn json_lines(file: &[u8]) -> Vec<Value> {
    str::from_utf8(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

async fn column(api: &Api, path: &str, field: &str) -> Vec<Value> {
    json_lines(&download(api, path, "jsonl").await).iter().map(|line| line[field].clone()).collect()
}

fn echoes(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("re {index}")).collect()
}

#[tokio::test]
async fn each_row_is_a_task_and_the_results_keep_the_order_of_the_rows() {
    let (mock, server) = start("", |ask| if ask.input == "0" { echo(ask).held("first") } else { echo(ask) }).await;
    let path = create(&server, merged(numbered(40), json!({ "user": "ann", "metadata": { "job": "labels" } }))).await;
    let stream = server.request(Method::GET, &format!("{path}/events")).send().await.unwrap();
    let mut events = sse_stream::SseByteStream::new(stream.bytes_stream()).map(|event| {
        let event = event.unwrap();
        (event.event.unwrap(), event.data.unwrap().parse::<Value>().unwrap())
    });
    let mut batch = Value::Null;
    while batch["counts"]["completed"] != 39 {
        batch = patiently("progress", events.next()).await.unwrap().1;
    }
    assert_eq!([&batch["usage"]["tokens"], &batch["estimate"]["tokens"]], [39 * TOKENS, TOKENS]);
    assert_eq!(column(&server, &path, "status").await[..2], ["running", "completed"]);

    mock.open("first");
    let (kind, last) = patiently("the end", events.collect::<Vec<_>>()).await.pop().unwrap();
    assert_eq!((&*kind, &last["usage"]["cost_micros"]), ("batch.completed", &json!(40 * 260)));
    assert_eq!(column(&server, &path, "output").await, echoes(40));
    let task = server.task(column(&server, &path, "task_id").await[7].as_str().unwrap()).await;
    assert_eq!([&task["input"], &task["user"], &task["metadata"]["job"]], ["7", "ann", "labels"]);
    assert_eq!(task["batch_id"], batch["id"]);
    assert_eq!(server.listed(&format!("limit=100&batch={}", batch["id"].as_str().unwrap())).await.len(), 40);
}

#[tokio::test]
async fn no_row_is_lost_or_repeated_when_the_server_is_killed() {
    let model = |ask: &Ask| match ask.step {
        1 => calls([("put", json!({ "row": ask.input }))]),
        _ => echo(ask),
    };
    let (mock, mut server) = start("server.lease_seconds = 1", model).await;
    let path = create(&server, merged(numbered(150), json!({ "concurrency": 8 }))).await;
    for asked in [0, 30, 90, 170] {
        eventually("some rows", async || mock.asks().len() >= asked).await;
        server = server.kill().serve().await;
    }
    // On PostgreSQL a second node takes part.
    let _second = if server.site.postgres_url().is_some() { Some(server.site.serve().await) } else { None };
    let batch = rests(&server, &path, "completed").await;
    assert_eq!([&batch["counts"]["completed"], &batch["counts"]["failed"]], [150, 0]);
    assert_eq!(column(&server, &path, "output").await, echoes(150));
    assert_eq!(server.listed("limit=1000").await.len(), 150);
}

#[tokio::test]
async fn a_request_that_is_sent_twice_makes_one_batch() {
    let (mock, server) = start("", echo).await;
    let once = server.with("idempotency-key", "labels");
    let (first, second) = tokio::join!(create(&once, numbered(3)), create(&once, numbered(3)));
    rests(&server, &first, "completed").await;
    assert_eq!((first, mock.asks().len()), (second, 3));
    once.post("/v1/batches", numbered(4)).await.assert_error(409, "idempotency_conflict", "different");
}

#[tokio::test]
async fn a_wrong_request_is_refused_before_any_row_runs() {
    let (mock, server) = start("", echo).await;
    let file = server.upload("a.csv", "id,text\n1,hello\n").await;
    let of_file = |input: &str| json!({ "items": null, "file": file, "input": input });
    for (fields, cause) in [
        (json!({ "items": [] }), "1 to 500000"),
        (json!({ "file": file }), "either"),
        (json!({ "concurrency": 0 }), "1 to 1000"),
        (json!({ "budget": { "seconds": 5 } }), "only"),
        (of_file("{{ txet }}"), "The columns are: id, text"),
        (of_file("{{ text"), "The columns are"),
    ] {
        server.post("/v1/batches", merged(numbered(1), fields)).await.assert_error(400, "invalid_request", cause);
    }
    assert_eq!((mock.asks().len(), &server.get("/v1/batches").await.expect(200)["data"]), (0, &json!([])));
}

#[tokio::test]
async fn a_batch_is_erased_by_itself_or_with_its_user() {
    let (_mock, server) = start("", |ask| if ask.input == "wait" { echo(ask).held("never") } else { echo(ask) }).await;
    let items = |text: &str| json!([{ "input": text }, { "input": "wait" }, { "input": format!("{text} unstarted") }]);
    let request = |user, text| json!({ "agent": "test", "user": user, "concurrency": 1, "items": items(text) });
    let (anns, bobs) =
        tokio::join!(create(&server, request("ann", "ann-row")), create(&server, request("bob", "bob-row")));
    for path in [&anns, &bobs] {
        eventually("a row", async || server.get(path).await.expect(200)["counts"]["completed"] == 1).await;
    }
    server.delete(&bobs).await.assert_error(409, "batch_unfinished", "cancel");
    eventually("erasure", async || server.delete("/v1/users/ann?cancel=true").await.status == 204).await;
    eventually("the text to go", async || !server.site.holds("ann-row").await).await;
    assert_eq!([server.get(&anns).await.status, server.get(&bobs).await.status], [404, 200]);

    steer(&server, &bobs, "cancel").await;
    rests(&server, &bobs, "cancelled").await;
    server.delete(&bobs).await.expect(204);
    let entries = server.get("/v1/audit?action=batch_erased").await.expect(200);
    let erased = entries["data"].as_array().unwrap().iter().map(|entry| entry["subject"].as_str());
    assert_eq!(Vec::from_iter(erased), [bobs.rsplit('/').next()]);
    eventually("the text to go", async || !server.site.holds("bob-row").await).await;
}
