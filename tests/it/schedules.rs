//! Schedules: one task a tick, whatever happens to the servers.

use crate::harness::*;

const EACH_SECOND: &str = "schedules.beat = { cron = '* * * * * *', agent = 'test', input = 'tick', missed = 'all' }";

/// The second of each task's tick, oldest first, once there are `count` of them.
async fn ticks(api: &Api, schedule: &str, count: usize) -> Vec<i64> {
    let mut seconds = Vec::new();
    eventually("ticks", async || {
        let page = api.get(&format!("/v1/tasks?limit=1000&metadata.schedule={schedule}")).await.expect(200);
        let second = |task: &Value| task["metadata"]["scheduled_at"].as_str()?.parse::<jiff::Timestamp>().ok();
        seconds = page["data"].as_array().unwrap().iter().rev().map(|task| second(task).unwrap().as_second()).collect();
        seconds.len() >= count
    })
    .await;
    seconds
}

fn assert_unbroken(mut seconds: Vec<i64>) {
    seconds.sort();
    assert_eq!(seconds, Vec::from_iter(seconds[0]..seconds[0] + seconds.len() as i64));
}

#[tokio::test]
async fn each_tick_makes_one_task_even_if_the_server_dies_before_it_moves_the_schedule_on() {
    let (_mock, server) = start(EACH_SECOND, |_| answer("tock")).await;
    let before = ticks(&server, "beat", 2).await;
    let site = server.kill();
    site.sql(&format!("UPDATE schedules SET next_run_at = {}000 RETURNING id", before[0])).await;
    let server = site.serve().await;
    assert_unbroken(ticks(&server, "beat", before.len() + 2).await);

    server.delete("/v1/schedules/beat").await.assert_error(409, "schedule_in_config", "config");
    let site = server.kill();
    site.configure("");
    assert_eq!(site.serve().await.get("/v1/schedules").await.expect(200)["data"], json!([]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_nodes_on_one_schedule_make_one_task_a_tick() {
    let mock = Mock::start(|_| answer("tock")).await;
    let [a, b] = Site::on_postgres(&mock, EACH_SECOND).await.nodes().await;
    let count = ticks(&a, "beat", 4).await.len();
    a.kill();
    assert_unbroken(ticks(&b, "beat", count + 2).await);
}

#[tokio::test]
async fn of_the_ticks_that_an_outage_missed_the_latest_runs_unless_it_is_to_be_skipped() {
    // Of last month, since a tick of a moment ago would not count as missed.
    let tick = jiff::Timestamp::now().in_tz("UTC").unwrap().date().first_of_month() - jiff::Span::new().months(1);
    let schedule = format!("cron = '0 0 1 {} *', agent = 'test', input = 'a'", tick.month());
    let config = format!("schedules.late = {{ {schedule} }}\nschedules.gone = {{ {schedule}, missed = 'skip' }}");
    let (_mock, server) = start(&config, |_| answer("tock")).await;
    let next_run_at = server.get("/v1/schedules/late").await.expect(200)["next_run_at"].clone();
    let site = server.kill();
    site.sql("UPDATE schedules SET next_run_at = 0 RETURNING id").await;
    let server = site.serve().await;
    let read = async |id: &str| server.get(&format!("/v1/schedules/{id}")).await.expect(200);
    eventually("both to move on", async || {
        read("late").await["next_run_at"] == next_run_at && read("gone").await["next_run_at"] == next_run_at
    })
    .await;

    let task = server.ended(read("late").await["last_task_id"].as_str().unwrap()).await;
    assert_eq!(task["metadata"]["scheduled_at"], format!("{tick}T00:00:00.000Z"));
    assert_eq!(read("gone").await["last_error"]["code"], "missed");
    assert_eq!(server.site.sql("SELECT id FROM tasks").await.len(), 1);
}

#[tokio::test]
async fn a_schedule_from_the_api_can_skip_overlaps_be_paused_and_run_once() {
    let config = flow(&["id = 'a', tool = 'put', arguments.by = '{{ task.metadata.schedule }}'"]);
    let (mock, server) = start(&config, |_| answer("tock").held("busy")).await;
    let busy = json!({ "id": "busy", "cron": "* * * * * *", "agent": "test", "input": "a", "overlap": "skip" });
    server.post("/v1/schedules", busy.clone()).await.expect(201);
    server.post("/v1/schedules", busy.clone()).await.assert_error(409, "schedule_exists", "PUT");
    let skipped = async || server.get("/v1/schedules/busy").await.expect(200)["last_error"]["code"] == "overlap";
    eventually("a tick to be skipped", skipped).await;
    assert_eq!(ticks(&server, "busy", 1).await.len(), 1);
    mock.open("busy");
    ticks(&server, "busy", 2).await;
    let mut busy = server.get("/v1/schedules/busy").await.expect(200);
    busy["paused"] = true.into();
    assert_eq!(server.put("/v1/schedules/busy", busy).await.expect(200)["next_run_at"], Value::Null);

    let at = jiff::Timestamp::now() + std::time::Duration::from_secs(2);
    let once = server.post("/v1/schedules", json!({ "at": at, "workflow": "flow" })).await.expect(201);
    let path = format!("/v1/schedules/{}", once["id"].as_str().unwrap());
    eventually("its tick", async || server.get(&path).await.expect(200)["next_run_at"].is_null()).await;
    let task = server.ended(server.get(&path).await.expect(200)["last_task_id"].as_str().unwrap()).await;
    assert_eq!(task["output"]["by"], once["id"]);
    assert!(task["created_at"].as_str() >= once["next_run_at"].as_str());
    server.delete(&path).await.expect(204);
    server.get(&path).await.assert_error(404, "not_found", "schedule");
}

#[tokio::test]
async fn a_schedule_that_cannot_work_is_refused() {
    let (_mock, server) = start("", |_| answer("tock")).await;
    for (fields, cause) in [
        (json!({ "cron": "every day" }), "cron"),
        (json!({ "cron": "0 0 30 2 *" }), "no time in the future"),
        (json!({ "at": "2020-01-01T00:00:00Z" }), "no time in the future"),
        (json!({ "at": "soon" }), "at: `soon`"),
        (json!({ "cron": "@daily", "time_zone": "Beijing" }), "Asia/Shanghai"),
        (json!({ "cron": "@daily", "at": "2099-01-01" }), "either"),
        (json!({ "cron": "@daily", "webhook": "nope" }), "webhook"),
        (json!({ "cron": "@daily", "tenant": "acme" }), "config"),
        (json!({ "cron": "@daily", "input": "" }), "empty"),
        (json!({ "cron": "@daily", "metadata": { "schedule": "mine" } }), "metadata.schedule"),
        (json!({ "cron": "@daily", "zone": "UTC" }), "zone"),
    ] {
        let request = merged(json!({ "agent": "test", "input": "a" }), fields);
        server.post("/v1/schedules", request).await.assert_error(400, "invalid_request", cause);
    }
    server.site.configure("schedules.daily = { cron = '@daily', agent = 'nope', input = 'a' }");
    server.site.run(&["check"]).await.assert_failed("invalid_config", "schedules.daily.agent");
}

#[tokio::test]
async fn a_schedule_that_cannot_be_read_stops_no_other() {
    let (_mock, server) = start(EACH_SECOND, |_| answer("tock")).await;
    let site = server.kill();
    site.sql(
        "INSERT INTO schedules (tenant, id, definition, next_run_at, source, created_at)
         VALUES ('other', 'odd', '{\"later\": 1}', 1, 'api', 1) RETURNING id",
    )
    .await;
    let server = site.serve().await;
    let before = ticks(&server, "beat", 0).await.len();
    assert_unbroken(ticks(&server, "beat", before + 2).await);
}

#[tokio::test]
async fn a_schedule_whose_agent_is_gone_can_be_paused_but_not_resumed() {
    let (_mock, server) = start("", |_| answer("done")).await;
    server.post("/v1/agents", json!({ "name": "seasonal", "model": "main" })).await.expect(201);
    let schedule = json!({ "id": "yearly", "cron": "0 0 1 1 *", "agent": "seasonal", "input": "go" });
    let stored = server.post("/v1/schedules", schedule).await.expect(201);
    server.delete("/v1/agents/seasonal").await.expect(204);
    let set = async |paused: bool| {
        server.put("/v1/schedules/yearly", merged(stored.clone(), json!({ "paused": paused }))).await
    };
    assert_eq!(set(true).await.expect(200)["next_run_at"], Value::Null);
    assert!(set(false).await.status >= 400);
}
