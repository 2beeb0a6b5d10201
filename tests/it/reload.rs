//! SIGHUP gives a running server the config's new models, tools and agents.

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
        ("server.max_depth = 2", "server: a change here needs a restart"),
    ] {
        reload(&server, &format!("{new_agent}\n{mistake}"), cause).await;
        server.get("/v1/agents/fresh").await.expect(404);
    }
    reload(&server, new_agent, "was reloaded").await;
    let task = server.post("/v1/tasks", json!({ "agent": "fresh", "input": "go" })).await.expect(202);
    assert_eq!(server.ended(task["id"].as_str().unwrap()).await["output"], "done");
}
