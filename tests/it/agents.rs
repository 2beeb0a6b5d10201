//! Agents made through the API.

use crate::harness::*;

const GRANTS: &str = "models.main.tenants = ['acme']\ntools.look.tenants = ['acme']\ntools.get_weather.tenants = []";

async fn names(api: &Api, path: &str) -> Vec<Value> {
    api.get(path).await.expect(200)["data"].as_array().unwrap().iter().map(|item| item["name"].clone()).collect()
}

#[tokio::test]
async fn a_task_keeps_its_version_through_an_update_a_delete_and_a_crash() {
    let (mock, server) = start("", |ask| match ask.step {
        1 => calls([("look", json!({ "id": "a", "hold": "look" }))]),
        _ => answer(if ask.body["messages"][0].to_string().contains("第一版") { "first" } else { "second" }),
    })
    .await;
    let first = json!({ "name": "helper", "model": "main", "instructions": "第一版", "tools": ["look"] });
    let first = server.post("/v1/agents", first).await.expect(201);
    let request = json!({ "agent": "helper", "input": "go" });
    let old = server.submit_as(request.clone()).await;
    let second = server
        .put("/v1/agents/helper", json!({ "model": "main", "instructions": "第二版", "tools": ["look"] }))
        .await
        .expect(200);
    assert_eq!(server.put("/v1/agents/helper", second.clone()).await.expect(200), second);
    let new = server.submit_as(request.clone()).await;
    assert_eq!(names(&server, "/v1/agents").await, ["demo", "helper", "test"]);
    assert_eq!(names(&server, "/v1/agents?after=demo&limit=1").await, ["helper"]);

    server.delete("/v1/agents/helper").await.expect(204);
    server.post("/v1/tasks", request).await.assert_error(404, "unknown_agent", "helper");
    mock.arrived("look", 2).await;
    let site = server.kill();
    mock.open("look");
    let server = site.serve().await;
    for (id, agent, output) in [(old, first, "first"), (new, second, "second")] {
        let task = server.ended(&id).await;
        assert_eq!((&task["agent_version"], &task["output"]), (&agent["version"], &json!(output)));
        assert_eq!(server.outcomes(&id, 1).await, ["ok"]);
    }
}

#[tokio::test]
async fn an_agent_can_name_only_what_its_tenant_was_given() {
    let (_mock, server) = start(GRANTS, |_| answer("done")).await;
    let (acme, rival) = (server.keyed("acme", &["admin"]).await, server.keyed("rival", &["admin"]).await);
    let tools = names(&acme, "/v1/tools").await;
    let is_given = |name: &str| tools.iter().any(|tool| tool == name);
    assert_eq!(
        ["calculator", "run_code", "look", "pay", "get_weather", "fetch_url"].map(is_given),
        [true, true, true, false, false, false]
    );
    assert_eq!(names(&acme, "/v1/agents").await, ["demo"]);
    acme.post("/v1/tasks", json!({ "agent": "test", "input": "go" })).await.assert_error(404, "unknown_agent", "test");

    let valid = json!({ "name": "helper", "model": "main", "tools": ["look", "calculator"] });
    rival.post("/v1/agents", valid.clone()).await.assert_error(400, "invalid_request", "there is no tool `look`");
    for (field, value, cause) in [
        ("tools", json!(["pay"]), "there is no tool `pay`"),
        ("model", json!("other"), "there is no model `other`"),
        ("tenants", json!(["*"]), "only in the config"),
        ("base_url", json!("http://127.0.0.1:1"), "base_url"),
        ("max_steps", json!(0), "max_steps"),
        ("name", json!("a/b"), "name"),
    ] {
        let mut invalid = valid.clone();
        invalid[field] = value;
        acme.post("/v1/agents", invalid).await.assert_error(400, "invalid_request", cause);
    }
    acme.post("/v1/agents", valid.clone()).await.expect(201);
    acme.post("/v1/agents", valid).await.assert_error(409, "agent_exists", "helper");
    acme.put("/v1/agents/demo", json!({ "model": "main" })).await.assert_error(409, "agent_in_config", "demo");
    acme.delete("/v1/agents/demo").await.assert_error(409, "agent_in_config", "demo");
}

#[tokio::test]
async fn what_the_operator_takes_away_is_gone_for_running_tasks_too() {
    let (mock, server) = start(GRANTS, |_| answer("never").held("never")).await;
    let acme = server.with("dalsegno-tenant", "acme");
    acme.post("/v1/agents", json!({ "name": "helper", "model": "main" })).await.expect(201);
    let request = json!({ "agent": "helper", "input": "go" });
    let id = acme.submit_as(request.clone()).await;
    mock.arrived("never", 1).await;

    let site = server.kill();
    site.configure("");
    let server = site.serve().await;
    let acme = server.with("dalsegno-tenant", "acme");
    assert_eq!(acme.ended(&id).await["error"]["code"], "model_rejected");
    acme.post("/v1/tasks", request).await.assert_error(409, "agent_unusable", "there is no model `main`");
    assert_eq!(acme.get("/v1/agents/helper").await.expect(200)["version"], Value::Null);
    assert_eq!(mock.asks().len(), 1);
}

#[tokio::test]
async fn an_agent_lists_the_versions_that_tasks_have_used() {
    let (_mock, server) = start("", |_| answer("done")).await;
    let (_, old) = server.run("a").await;
    server.site.configure("agents.test.instructions = 'Changed.'");
    let server = server.kill().serve().await;
    let (_, new) = server.run("b").await;
    server.run_with(json!({ "recorded": { "max_steps": 1 } })).await;
    let versions = server.get("/v1/agents/test/versions").await.expect(200)["data"].clone();
    assert_eq!([&versions[0]["version"], &versions[1]["version"]], [&new["agent_version"], &old["agent_version"]]);
    assert_eq!(versions.as_array().unwrap().len(), 2);
    assert!(versions[0]["system_prompt"].as_str().unwrap().contains("Changed."));
    server.site.configure("agents.test = { instructions = 'Changed.', max_steps = 1 }");
    let server = server.kill().serve().await;
    let (_, like_the_dry_run) = server.run("c").await;
    let latest = server.get("/v1/agents/test/versions").await.expect(200)["data"][0].take();
    assert_eq!(latest["version"], like_the_dry_run["agent_version"]);
    assert_eq!(server.get("/v1/agents/demo/versions").await.expect(200)["data"], json!([]));
}

#[tokio::test]
async fn a_tool_that_is_taken_from_an_agent_is_taken_from_its_waiting_tasks() {
    let model = |ask: &Ask| if ask.step == 1 { calls([("refund", json!({ "amount": 1 }))]) } else { answer("done") };
    let (mock, server) = start("", model).await;
    server.post("/v1/agents", json!({ "name": "helper", "model": "main", "tools": ["refund"] })).await.expect(201);
    let (id, task) = server.run_with(json!({ "agent": "helper" })).await;
    server.put("/v1/agents/helper", json!({ "model": "main", "tools": ["look"] })).await.expect(200);
    server.approve(&id, &task["required_actions"][0]).await.expect(200);
    server.ended(&id).await;
    assert_eq!((server.outcomes(&id, 1).await, mock.runs("refund").len()), (vec!["error unknown_tool".to_owned()], 0));
}
