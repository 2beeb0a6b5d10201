//! Naming, reading, comparing and going back to versions.

use super::*;

#[tokio::test]
async fn a_version_can_be_run_read_compared_and_made_current() {
    let (_mock, server) = start("", parrot).await;
    let [old, new] = agent_with_draft(&server, "New.").await;
    assert_eq!([reply_of(&server, "own").await, reply_of(&server, &format!("own@{new}")).await], ["Old.", "New."]);
    let read = server.get(&format!("/v1/agents/own?version={new}")).await.expect(200);
    assert_eq!([&read["instructions"], &read["version"]], ["New.", &new]);
    let changes = server.get(&format!("/v1/agents/own/diff?from={new}")).await.expect(200);
    assert_eq!(changes["data"], json!([{ "field": "instructions", "from": "New.", "to": "Old." }]));

    // What was read back is a definition.
    assert_eq!(server.put("/v1/agents/own", read).await.expect(200)["version"], new);
    assert_eq!(server.post("/v1/agents/own/rollback", json!({ "version": old })).await.expect(200)["version"], old);
    let server = server.kill().serve().await;
    assert_eq!(reply_of(&server, "own").await, "Old.");
}

#[tokio::test]
async fn a_version_that_is_unknown_or_another_agents_is_refused() {
    let (_mock, server) = start("", parrot).await;
    let [version, _] = agent_with_draft(&server, "New.").await;
    for version in [&*version, "00ff", "x'y"] {
        server.get(&format!("/v1/agents/test?version={version}")).await.assert_error(404, "not_found", "version");
        let rollback = server.post("/v1/agents/test/rollback", json!({ "version": version })).await;
        rollback.assert_error(404, "not_found", "version");
        let task = server.post("/v1/tasks", json!({ "agent": format!("test@{version}"), "input": "go" })).await;
        assert!((400..500).contains(&task.status) && task.body.to_string().contains("version"), "{task:?}");
    }
}

#[tokio::test]
async fn a_configured_agent_stays_rolled_back_until_its_config_changes_and_regains_no_tool() {
    let model =
        |ask: &Ask| if (&*ask.input, ask.step) == ("pay", 1) { calls([("pay", json!({}))]) } else { parrot(ask) };
    let (mock, server) = start("agents.test.instructions = 'First.'", model).await;
    let first = server.run("go").await.1["agent_version"].clone();
    let with = async |server: Server, instructions: &str| {
        server.site.configure(&format!("agents.test = {{ instructions = '{instructions}', tools = ['look'] }}"));
        server.kill().serve().await
    };
    let server = with(server, "Second.").await;
    assert_eq!(reply_of(&server, "test").await, "Second.");
    server.post("/v1/agents/test/rollback", json!({ "version": first })).await.expect(200);

    let server = with(server, "Second.").await;
    assert_eq!((server.run("pay").await.1["output"].clone(), mock.tools_run()), (json!("First."), vec![]));
    assert_eq!(server.get("/v1/agents/test").await.expect(200)["version"], first);
    let server = with(server, "Third.").await;
    assert_eq!(reply_of(&server, "test").await, "Third.");
}
