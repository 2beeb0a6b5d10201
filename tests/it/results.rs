//! Results that are too long to show.

use crate::harness::*;

const CONFIG: &str = "[agents.test]\ntools = ['look', 'read_result', 'refund']\nmax_result_chars = 1000";

fn look(id: &str, reply: impl Into<Value>) -> (&'static str, Value) {
    ("look", json!({ "id": id, "reply": reply.into() }))
}

fn long_text() -> String {
    format!("start {} Needle {} end", "雨".repeat(1000), "\"晴\"\n".repeat(200))
}

#[tokio::test]
async fn each_kind_of_result_is_shaped_and_can_be_downloaded_whole() {
    let orders: Value = (1..=200).map(|n| json!({ "id": n, "city": "北京" })).collect();
    let wholes = [json!(long_text()), json!({ "body": long_text(), "id": 7 }), json!({ "data": orders, "next": "b" })];
    let first = calls([0, 1, 2].map(|n| look(&n.to_string(), wholes[n].clone())));
    let (mock, server) = start(CONFIG, one_step(first)).await;
    let (id, _) = server.run("go").await;
    assert_eq!(server.outcomes(&id, 1).await, ["partial"; 3]);

    let envelopes = &mock.asks()[1].results;
    let [text, object, table] = [0, 1, 2].map(|n| &envelopes[n]["result"]);
    let text = text.as_str().unwrap();
    assert!(text.starts_with("start 雨") && text.ends_with(" end") && text.chars().count() <= 1000, "{text}");
    assert!(object["id"] == 7 && object["body"].as_str().unwrap().contains("characters left out"), "{object}");
    assert_eq!([&table["data"]["row_count"], &table["data"]["statistics"]["id"]["sum"]], [200, 20100]);
    assert_eq!([&table["data"]["rows"][4], &table["next"]], [&json!([5, "北京"]), &json!("b")]);
    for (envelope, whole) in envelopes.iter().zip(&wholes) {
        assert!(envelope["note"].as_str().unwrap().contains("`read_result`"));
        let path = format!("/v1/tasks/{id}/results/{}", envelope["fingerprint"].as_str().unwrap());
        assert_eq!(server.get(&path).await.expect(200), *whole);
    }
    server.get(&format!("/v1/tasks/{id}/results/absent")).await.assert_error(404, "not_found", "absent");
}

#[tokio::test]
async fn a_result_is_searched_and_paged_after_a_restart() {
    let (mock, server) = start(CONFIG, |ask| {
        let read = |key: &str, value: &Value| {
            calls([("read_result", json!({ "fingerprint": ask.results[0]["fingerprint"], key: value }))])
        };
        match ask.step {
            1 => calls([look("a", long_text()), ("refund", json!({ "amount": 1 }))]),
            2 => read("search", &json!("NEEDLE")),
            3 => read("offset", &json!(0)),
            _ => ask.last().get("next_offset").map_or_else(|| answer("done"), |next| read("offset", next)),
        }
    })
    .await;
    let (id, task) = server.run("go").await;
    let server = server.kill().serve().await;
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    assert_eq!(server.ended(&id).await["output"], "done");

    let reads = mock.asks().pop().unwrap().results.split_off(2);
    assert!(reads.iter().all(|read| read["status"] == "ok"), "{reads:?}");
    let found = &reads[0]["result"];
    assert_eq!([&found["total_matches"], &found["matches"][0]["offset"]], [1, 1007]);
    assert_eq!(reads[1..].iter().map(|page| page["result"]["text"].as_str().unwrap()).collect::<String>(), long_text());
}

#[tokio::test]
async fn a_result_is_stored_once_and_only_for_its_own_task() {
    let (mock, server) = start(CONFIG, |ask| match (ask.step, ask.input.as_str()) {
        (1, "fetch") => calls([look("a", long_text()), look("b", long_text())]),
        (1, fingerprint) => calls([("read_result", json!({ "fingerprint": fingerprint }))]),
        _ => answer("done"),
    })
    .await;
    let (id, _) = server.run("fetch").await;
    assert_eq!(server.outcomes(&id, 1).await, ["partial"; 2]);
    let fingerprint = mock.asks()[1].results[1]["fingerprint"].as_str().unwrap().to_owned();
    assert_eq!(server.site.sql("SELECT fingerprint FROM results").await, [fingerprint.as_str()]);

    let (other, _) = server.run(&fingerprint).await;
    assert_eq!(server.outcomes(&other, 1).await, ["error result_not_found"]);
    server.get(&format!("/v1/tasks/{other}/results/{fingerprint}")).await.expect(404);
}
