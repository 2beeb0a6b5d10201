//! Changing the config of a running server, and configs that are in several files.

use crate::harness::*;

async fn reload(server: &Server, config: &str, verdict: &str) {
    let verdicts = || server.site.log().matches(verdict).count();
    let before = verdicts();
    server.site.configure(config);
    server.signal("HUP");
    eventually("the reload", async || verdicts() > before).await;
}

#[tokio::test]
async fn a_running_task_comes_under_the_new_rules_before_its_next_call() {
    let mock = Mock::start(one_step(calls([("pay", json!({ "id": "a" }))]).held("reply"))).await;
    let server = Site::new(&mock, "").await.serve().await;
    let id = server.submit("go").await;
    mock.arrived("reply", 1).await;
    reload(&server, "tools.pay.approval = 'always'", "was reloaded").await;
    mock.open("reply");
    let path = format!("/v1/tasks/{id}");
    eventually("the task to ask", async || server.get(&path).await.expect(200)["status"] == "waiting").await;
    assert_eq!((mock.tools_run().len(), mock.asks().len()), (0, 1));
}

#[tokio::test]
async fn a_config_is_taken_whole_or_not_at_all() {
    let mock = Mock::start(|_: &Ask| answer("done")).await;
    let server = Site::new(&mock, "").await.serve().await;
    let new_agent = "agents.fresh.model = 'main'";
    for (mistake, cause) in [
        ("agents.test.tools = ['calculater']", "there is no tool"),
        ("server.lease_seconds = 9", "server.lease_seconds: a change here needs a restart"),
    ] {
        reload(&server, &format!("{new_agent}\n{mistake}"), cause).await;
        server.get("/v1/agents/fresh").await.expect(404);
    }
    reload(&server, new_agent, "was reloaded").await;
    let task = server.post("/v1/tasks", json!({ "agent": "fresh", "input": "go" })).await.expect(202);
    assert_eq!(server.ended(task["id"].as_str().unwrap()).await["output"], "done");
}

#[tokio::test]
async fn the_operator_alone_reloads_through_the_api_and_limits_and_keys_change_too() {
    let (mock, api) = (Mock::start(one_step(calls([("orders", json!({}))]))).await, Recorder::start().await);
    let config = format!(
        "agents.test.tools = ['orders']
         [tools.orders]
         type = 'http'
         description = 'Reads.'
         effect = 'read'
         url = '{}'
         headers.authorization = 'Bearer ${{file:token}}'",
        api.url
    );
    let site = Site::new(&mock, &config).await.with("DALSEGNO_ADMIN_KEY", "the-operators-own-key");
    site.write("token", "hush-one\n");
    let server = site.serve().await;
    let operator = server.with_key("the-operators-own-key");
    operator.run("go").await;
    site.write("token", "\u{feff}hush-two\r\n");
    server.keyed("shop", &["admin"]).await.post("/v1/reload", json!({})).await.expect(403);
    operator.post("/v1/reload", json!({})).await.expect(200);
    operator.run("go").await;
    assert_eq!(api.take_tokens(), ["Bearer hush-one", "Bearer hush-two"]);
    assert!(!site.holds("hush").await);

    site.configure("agents.test.model = 'absent'");
    operator.post("/v1/reload", json!({})).await.assert_error(400, "invalid_config", "absent");
    site.configure("server.requests_per_minute = 1");
    operator.post("/v1/reload", json!({})).await.expect(200);
    eventually("a refusal", async || operator.get("/v1/me").await.status == 429).await;
}

#[tokio::test]
async fn included_files_bring_their_own_instructions_and_check_needs_no_secret() {
    let mock = Mock::start(|ask| answer(ask.instructions())).await;
    let site = Site::new(&mock, "include = ['teams/*.toml']").await;
    std::fs::create_dir(site.path("teams")).unwrap();
    site.write("teams/sales.toml", "agents.seller = { model = 'main', instructions_file = 'seller.md' }");
    site.write("teams/seller.md", "\u{feff}热情地\r\n推销。");
    let output = site.serve().await.run_with(json!({ "agent": "seller" })).await.1["output"].take();
    assert!(output.as_str().unwrap().starts_with("热情地\n推销。"), "{output}");

    let model =
        "models.other = { api = 'openai-chat', model = 'm', base_url = '${OTHER_URL}', api_key = '${file:absent}' }";
    site.write("teams/more.toml", model);
    assert_eq!(site.run(&["check"]).await.code, Some(0));
    site.run(&["serve", "--listen", "127.0.0.1:0"]).await.assert_failed("invalid_config", "OTHER_URL");
    for (text, cause) in [("agents.seller.model = 'main'", "a second time"), ("server.max_depth = 2", "main file")] {
        site.write("teams/more.toml", text);
        site.run(&["check"]).await.assert_failed("invalid_config", cause);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn in_a_rolling_deploy_a_task_runs_only_where_its_tools_are() {
    let mock = Mock::start(one_step(calls([("extra", json!({}))]))).await;
    let site = Site::on_postgres(&mock, "").await;
    let old = site.nodes::<2>().await;
    site.configure(
        "agents.test.tools = ['extra']
         tools.extra = { type = 'http', description = 'Is new.', url = '${MOCK}/tools/extra', approval = 'always' }",
    );
    let new = site.serve().await;
    let ids = futures_util::future::join_all((0..40).map(|_| new.submit("go"))).await;
    for id in &ids {
        old[0].approve(id, &new.action(id).await).await.expect(200);
    }
    for id in &ids {
        new.ended(id).await;
        assert_eq!(new.outcomes(id, 1).await, ["ok"]);
    }
    assert_eq!(mock.runs("extra").len(), 40);
}
