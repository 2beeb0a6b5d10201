//! Who changed what.

use crate::harness::*;

async fn entries(api: &Api, query: &str) -> Vec<Value> {
    api.get(&format!("/v1/audit?limit=100&{query}")).await.expect(200)["data"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .cloned()
        .collect()
}

#[tokio::test]
async fn each_change_is_recorded_with_its_key_and_no_refusal_secret_or_erased_name_is() {
    let (_mock, server) = start("", one_step(calls([("refund", json!({ "amount": 5 }))]))).await;
    let made = server.post("/v1/keys", json!({ "scopes": ["admin"], "name": "运维" })).await.expect(201);
    let (admin, secret) = (server.with_key(made["key"].as_str().unwrap()), made["key"].as_str().unwrap());
    let agent = json!({ "name": "a", "model": "main" });
    admin.post("/v1/agents", agent.clone()).await.expect(201);
    admin.post("/v1/agents", agent.clone()).await.expect(409);
    admin.delete(&format!("/v1/keys/{secret}")).await.expect(404);
    let draft = admin.post("/v1/agents/a/versions", merged(agent, json!({ "instructions": "New." }))).await.expect(201);
    admin.put("/v1/agents/a/rollout", json!({ "version": draft["version"], "share": 0.5 })).await.expect(200);
    admin.post("/v1/agents/a/rollout/promote", json!({})).await.expect(200);
    admin.put("/v1/knowledge/b", json!({})).await.expect(200);
    let document = admin.post("/v1/knowledge/b/documents", json!({ "name": "a.md", "text": "x" })).await.expect(202);
    admin.delete(&format!("/v1/knowledge/b/documents/{}", document["id"].as_str().unwrap())).await.expect(204);
    let (id, task) = admin.run_with(json!({ "user": "wang-xiaoming" })).await;
    let decision = json!({ "decision": "approve", "arguments": { "amount": 4 }, "by": "Li" });
    admin.decide(&id, &task["required_actions"][0], decision).await.expect(200);
    admin.ended(&id).await;
    admin.delete("/v1/users/wang-xiaoming").await.expect(204);
    server.signal("HUP");
    eventually("the reload", async || !entries(&admin, "action=config_reloaded").await.is_empty()).await;

    let server = server.kill().serve().await;
    let admin = server.with_key(secret);
    let all = entries(&admin, "").await;
    let actions = "key_created agent_created agent_drafted rollout_set rollout_promoted base_set document_added \
        document_deleted actions_decided user_erased config_reloaded";
    assert_eq!(Vec::from_iter(all.iter().map(|it| it["action"].as_str().unwrap())).join(" "), actions);
    assert!(
        all[1..10].iter().all(|it| it["key_id"] == made["id"] && it["key_name"] == "运维" && it["confirmed"] == true)
    );
    assert_eq!(
        [&all[0]["key_id"], &all[10]["key_id"], &all[6]["subject"]],
        [&json!("local"), &Value::Null, &document["id"]]
    );
    let decided = &all[8]["details"]["decisions"][0];
    assert_eq!([&decided["tool"], &decided["by"], &decided["edited"]], [&json!("refund"), &json!("Li"), &json!(true)]);
    assert_eq!(entries(&admin, "erased=wang-xiaoming").await, [all[9].clone()]);
    assert!(!json!(all).to_string().contains("xiaoming") && !server.site.holds(secret).await);

    assert_eq!(entries(&server.keyed("acme", &["admin"]).await, "").await.len(), 1);
    server.keyed("default", &["read"]).await.get("/v1/audit").await.assert_error(403, "forbidden", "admin");
}

#[tokio::test]
async fn a_change_that_a_crash_cuts_short_stays_in_the_log_unconfirmed() {
    let (mock, server) = start("", errand).await;
    server.submit_as(json!({ "agent": "test", "input": "write", "user": "u" })).await;
    mock.arrived("stuck", 1).await;
    let erasure = tokio::spawn(server.request(reqwest::Method::DELETE, "/v1/users/u?cancel=true").send());
    eventually("the entry", async || !entries(&server, "").await.is_empty()).await;
    let server = server.kill().serve().await;
    assert!(erasure.await.unwrap().is_err());
    assert_eq!(entries(&server, "erased=u").await[0]["confirmed"], false);
}
