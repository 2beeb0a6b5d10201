//! A backup does not know what happened after it, and must not make it happen again.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const TEAM: &str = "tools.helper = { type = 'agent', agent = 'test', description = 'Helps.' }
agents.test.tools = ['look', 'pay', 'helper']";

/// "lead" hands the work to a child. The first reply of any task but "done" waits at a gate.
fn payer(ask: &Ask) -> Reply {
    match (ask.input.as_str(), ask.step) {
        ("done", _) | (_, 4..) | ("lead", 2..) => answer("done"),
        ("lead", _) => calls([("helper", json!({ "input": "child" }))]).held("backup"),
        (input, 1) => calls([("look", json!({ "id": "a" })), ("pay", json!({ "for": input, "n": 1 }))]).held("backup"),
        (input, step) => calls([("pay", json!({ "for": input, "n": step }))]),
    }
}

/// Backs up while two tasks wait for their first reply, and then lets them end.
async fn overtaken_backup() -> (Mock, Site, [String; 3], Value) {
    let (mock, server) = start(TEAM, payer).await;
    let file = server.upload("bytes.bin", *b"\x00\\x\x7f").await;
    server.post("/v1/memories", json!({ "user": "u", "text": "完成", "untrusted": true })).await.expect(201);
    let (done, _) = server.run_with(json!({ "input": "done", "files": [file] })).await;
    let (trace, ids) = (server.trace(&done).await, [server.submit("own").await, server.submit("lead").await, done]);
    mock.arrived("backup", 2).await;
    assert_eq!(server.site.run(&["backup", "backup.db"]).await.code, Some(0));
    mock.open("backup");
    for id in &ids {
        server.ended(id).await;
    }
    assert_eq!(mock.runs("pay").len(), 6);
    (mock, server.kill(), ids, trace)
}

#[tokio::test]
async fn a_restored_task_asks_before_each_write_until_one_is_known_not_to_have_run() {
    let (mock, old, [own, lead, done], trace) = overtaken_backup().await;
    let (site, backup) = (Site::new(&mock, TEAM).await, old.path("backup.db"));
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(site.run(&["restore", "--json", backup.to_str().unwrap()]).await.json()["unfinished_tasks"], 2);

    let server = site.serve().await;
    assert_eq!(server.trace(&done).await, trace);
    assert_eq!(server.get(&format!("/v1/tasks/{done}/files/bytes.bin")).await.expect(200), "\0\\x\x7f");
    assert_eq!(server.get("/v1/memories?user=u").await.expect(200)["data"][0]["untrusted"], true);
    assert_eq!(server.action(&lead).await["type"], "in_doubt");
    let mut events = server.events(&own).await;
    for decision in [json!({ "decision": "result", "result": "paid" }), json!({ "decision": "retry" })] {
        let action = events.until("action.required").await.data["action"].take();
        assert_eq!((&action["type"], mock.runs("pay").len()), (&json!("in_doubt"), 6));
        server.decide(&own, &action, decision).await.expect(200);
    }
    assert_eq!((server.ended(&own).await["output"].clone(), mock.runs("pay").len()), (json!("done"), 8));
}

#[tokio::test]
async fn a_file_that_is_put_back_by_hand_sends_the_same_keys() {
    let (mock, old, ids, _) = overtaken_backup().await;
    let site = Site::new(&mock, TEAM).await.on_sqlite();
    std::fs::copy(old.path("backup.db"), site.path("dalsegno.db")).unwrap();
    let server = site.serve().await;
    for id in &ids {
        server.ended(id).await;
    }
    let mut sent: Vec<_> = mock.runs("pay").into_iter().map(|run| (run.key, run.arguments.to_string())).collect();
    let mut again = sent.split_off(6);
    sent.sort();
    again.sort();
    assert_eq!(again, sent);
}

#[tokio::test]
async fn neither_command_loses_a_file() {
    let site = Site::new(&Mock::start(payer).await, "").await.on_sqlite();
    site.run(&["backup", "a.db"]).await.assert_failed("database_unavailable", "unable to open");
    let server = site.serve().await;
    site.run(&["backup", "dalsegno.db"]).await.assert_failed("backup_failed", "exists already");
    assert_eq!(site.run(&["backup", "a.db"]).await.code, Some(0));
    let (later, _) = server.run("done").await;
    site.run(&["restore", "a.db"]).await.assert_failed("database_in_use", "dalsegno.db");
    server.kill();

    let whole = std::fs::read(site.path("a.db")).unwrap();
    for content in [&b""[..], b"not a database", &whole[..whole.len() / 2]] {
        std::fs::write(site.path("bad.bak"), content).unwrap();
        site.run(&["restore", "bad.bak"]).await.assert_failed("backup_failed", "not a whole backup");
    }
    let replaced =
        format!("sqlite://{}", site.run(&["restore", "--json", "a.db"]).await.json()["replaced"].as_str().unwrap());
    assert_eq!(site.run(&["trace", &later, "--database", &replaced]).await.code, Some(0));
    assert_eq!((site.sql("SELECT id FROM tasks").await, std::fs::read(site.path("a.db")).unwrap()), (vec![], whole));
}
