//! What one caller makes costly falls on that caller. How long things take is for the soak benchmark to say.

use futures_util::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn another_tenants_script_runs_while_one_tenants_spin() {
    let config = "agents.test = { tools = ['run_code'], tenants = ['*'] }\ntools.run_code.timeout_seconds = 600";
    let spin = |n: usize| ("run_code", json!({ "code": format!("while (true) {{}} // {n}") }));
    let (_mock, server) = start(config, move |ask| match (&*ask.input, ask.step) {
        ("spin", _) => calls(std::array::from_fn::<_, 12, _>(spin)),
        (_, 1) => calls([("run_code", json!({ "code": "1 + 1" }))]),
        _ => answer(&ask.last()["value"].to_string()),
    })
    .await;
    let (noisy, other) = (server.with("dalsegno-tenant", "noisy"), server.with("dalsegno-tenant", "other"));
    let id = noisy.submit("spin").await;
    noisy.events(&id).await.until("tool.started").await;
    assert_eq!(other.run("add").await.1["output"], "2");
    noisy.cancel(&id).await;
    assert_eq!(noisy.ended(&id).await["status"], "cancelled");
}

#[tokio::test]
async fn tenants_take_turns_at_a_model_however_many_agents_one_has() {
    let agent = |n| format!("agents.a{n} = {{ model = 'main', tenants = ['*'] }}\n");
    let config = "models.main.limits.concurrent = 1\n".to_owned() + &String::from_iter((0..6).map(agent));
    let (mock, server) = start(&config, |_| answer("done").held("first")).await;
    let mut tasks = Vec::new();
    for (tenant, agent) in (0..6).map(|n| ("noisy", n)).chain([("other", 0)]) {
        let api = server.with("dalsegno-tenant", tenant);
        let id = api.submit_as(json!({ "agent": format!("a{agent}"), "input": tenant })).await;
        api.events(&id).await.until("task.started").await;
        tasks.push((api, id));
    }
    mock.open("first");
    join_all(tasks.iter().map(|(api, id)| api.ended(id))).await;
    assert!(mock.asks().iter().position(|ask| ask.input == "other").unwrap() <= 2);
}

#[tokio::test]
async fn one_tenants_streams_leave_connections_for_another() {
    let mock = Mock::start(|ask| if ask.input == "long" { answer("done").held("never") } else { answer("done") }).await;
    // That leaves 36 connections.
    let site = Site::new(&mock, "agents.test.tenants = ['*']").await;
    let server = site.serve_through(r#"ulimit -n 200 && exec "$@""#).await;
    let (noisy, other) = (server.with("dalsegno-tenant", "noisy"), server.with("dalsegno-tenant", "other"));
    let (id, mut streams) = (noisy.submit("long").await, Vec::new());
    for _ in 0..33 {
        streams.push(noisy.events(&id).await);
    }
    noisy.get(&format!("/v1/tasks/{id}")).await.assert_error(429, "rate_limited", "open requests");
    assert_eq!(other.run("short").await.1["output"], "done");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn near_the_memory_limit_large_requests_are_refused_and_small_ones_go_on() {
    let (mock, server) = start("server.max_memory_mib = 96", |ask| match ask.input.len() {
        ..100 => answer("done"),
        _ => answer("done").held("large"),
    })
    .await;
    let (large, mut ids) = (json!({ "agent": "test", "input": "word ".repeat(600_000) }), Vec::new());
    let refusal = loop {
        let response = server.post("/v1/tasks", large.clone()).await;
        if response.status != 202 {
            break response;
        }
        ids.push(response.body["id"].as_str().unwrap().to_owned());
        assert!(ids.len() < 30, "nothing was refused");
    };
    refusal.assert_error(429, "memory_short", "max_memory_mib");
    assert_eq!(
        server
            .with("dalsegno-tenant", "other")
            .post("/v1/tasks", json!({ "agent": "demo", "input": "1", "wait": true }))
            .await
            .status,
        200
    );
    mock.open("large");
    join_all(ids.iter().map(|id| server.journal(id))).await;
    eventually("memory to come back", async || server.post("/v1/tasks", large.clone()).await.status == 202).await;
}

#[tokio::test]
async fn a_task_that_keeps_killing_its_worker_is_set_aside_and_one_that_was_only_caught_goes_on() {
    let (mock, server) = start("", |_| answer("done").held("stuck")).await;
    let ids = [server.submit("caught").await, server.submit("killer").await];
    mock.arrived("stuck", 2).await;
    let site = server.kill();
    for (id, crashes) in ids.iter().zip([4, 5]) {
        site.execute(&format!("UPDATE tasks SET crashes = {crashes}, status = 'queued', due_at = 0 WHERE id = '{id}'"))
            .await;
    }
    mock.open("stuck");
    let server = site.serve().await;
    assert_eq!(server.ended(&ids[0]).await["output"], "done");
    assert_eq!(server.ended(&ids[1]).await["error"]["code"], "broken");
}

#[tokio::test]
async fn a_pattern_that_reads_to_the_end_for_each_match_is_refused() {
    let (_mock, server) = start("", |_| answer("done")).await;
    let (id, _) = server.run(&"A".repeat(200_000)).await;
    let export = async |pattern: &str| server.get(&format!("/v1/tasks/{id}/export?redact={pattern}")).await;
    export(".*%5B%5EA-Z%5D%7C%5BA-Z%5D").await.assert_error(400, "invalid_request", "takes too long");
    assert!(!export("A%2B").await.expect(200).to_string().contains("AAA"));
}

#[tokio::test]
async fn a_parent_that_wakes_for_each_child_does_not_read_its_journal_again() {
    let config = flow(&["id = 'each', for_each = 'input', concurrency = 1, model = 'main', input = '{{ item }}'"]);
    let (mock, server) = start(&config, |ask| answer(&ask.input).held(&ask.input)).await;
    let items = Vec::from_iter((0..30).map(|n| n.to_string()));
    items[..28].iter().for_each(|item| mock.open(item));
    let id = server.submit_as(json!({ "workflow": "flow", "input": items })).await;
    mock.arrived("28", 1).await;
    let status = format!("SELECT status FROM tasks WHERE id = '{id}'");
    eventually("the parent to park", async || server.site.sql(&status).await == ["waiting"]).await;
    // A worker that read this event would find the task broken.
    let set_format = |format| format!("UPDATE events SET format = {format} WHERE task_id = '{id}' AND seq = 2");
    server.site.execute(&set_format(99)).await;
    mock.open("28");
    mock.arrived("29", 1).await;
    server.site.execute(&set_format(1)).await;
    mock.open("29");
    assert_eq!(server.ended(&id).await["output"], json!(items));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_agent_has_a_queue_of_its_own_which_goes_with_its_last_task() {
    let mock = Mock::start(|_| answer("done").held("both")).await;
    let server =
        Site::on_postgres(&mock, "server.retention_days = 0.00001\nagents.other.model = 'main'").await.serve().await;
    for agent in ["test", "other"] {
        server.submit_as(json!({ "agent": agent, "input": "go" })).await;
    }
    let queues = async || server.site.sql("SELECT queue_name FROM pgmq.meta").await.len();
    assert_eq!(queues().await, 2);
    mock.open("both");
    eventually("the queues to go", async || queues().await == 0).await;
    assert_eq!(server.stream("again").await.until("task.completed").await.data["output"], "done");
}
