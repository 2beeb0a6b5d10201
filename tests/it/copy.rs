//! From SQLite to PostgreSQL.

use futures_util::future::join_all;

use crate::harness::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_sqlite_store_is_copied_whole_and_its_tasks_go_on() {
    let mock = Mock::start(|ask| {
        if ask.input == "ask" && ask.step == 1 { calls([("refund", json!({ "amount": 1 }))]) } else { errand(ask) }
    })
    .await;
    let on_postgres = Site::on_postgres(&mock, "").await;
    let (on_sqlite, url) = (on_postgres.clone().on_sqlite(), on_postgres.postgres_url().unwrap());
    let server = on_sqlite.serve().await;
    let key = server.site.key("default", &["admin"]).await;
    let keyed = |server: &Server| server.with_key(&key);
    let api = keyed(&server);
    api.post("/v1/agents", json!({ "name": "made", "model": "main" })).await.expect(201);
    let file = api.upload("bytes.bin", *b"\x00\\x\x7f").await;
    let large = format!("完成\u{0}\\ {}", "x".repeat(600_000));
    let request = json!({ "agent": "test", "input": large, "user": "u", "metadata": { "k": "v" }, "files": [file] });
    let done = api.with("idempotency-key", "k").submit_as(request.clone()).await;
    api.ended(&done).await;
    let ((waiting, task), running) = (api.run("ask").await, api.submit("model").await);
    mock.arrived("stuck", 1).await;
    let paths = [&format!("/v1/tasks/{done}/trace"), "/v1/tasks?metadata.k=v", "/v1/agents", "/v1/keys", "/v1/usage"];
    let read_all = async |api: &Api| join_all(paths.map(async |path| api.get(path).await.expect(200))).await;
    let before = read_all(&api).await;

    on_sqlite.run(&["copy", "--to", url]).await.assert_failed("database_in_use", "dalsegno.db");
    server.kill();
    assert_eq!(on_sqlite.run(&["copy", "--json", "--to", url]).await.json()["tasks"], 3);
    on_sqlite.run(&["copy", "--to", url]).await.assert_failed("copy_refused", "not empty");

    let server = on_postgres.serve().await;
    let api = keyed(&server);
    assert!(read_all(&api).await == before);
    assert_eq!(api.get(&format!("/v1/tasks/{done}/files/bytes.bin")).await.expect(200), "\0\\x\x7f");
    assert_eq!(api.with("idempotency-key", "k").submit_as(request).await, done);
    mock.open("stuck");
    api.approve(&waiting, &task["required_actions"][0]).await.expect(200);
    assert_eq!([&api.ended(&running).await["output"], &api.ended(&waiting).await["output"]], ["did model", "did ask"]);
}
