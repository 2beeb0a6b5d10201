//! Replacing nodes, and meeting a later release.

use crate::harness::*;

fn later_migration(checksum: &str) -> String {
    format!(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, 'later', true, {checksum}, 0)"
    )
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_are_replaced_one_by_one_while_tasks_run_and_no_write_is_repeated() {
    let mock = Mock::start(errand).await;
    let site = Site::on_postgres(&mock, "").await;
    let ([mut first, mut second], mut ids) = (site.nodes().await, Vec::new());
    for (round, node) in [&mut first, &mut second].into_iter().enumerate() {
        for number in 0..5 {
            ids.push(node.submit(&format!("model {round} {number}")).await);
        }
        mock.arrived("stuck", ids.len()).await;
        node.signal("TERM");
        assert!(node.exited().await.success());
        *node = site.serve().await;
    }
    mock.open("stuck");
    for id in &ids {
        assert_eq!(first.ended(id).await["status"], "completed");
    }
    assert_eq!(mock.runs("pay").len(), ids.len());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_a_later_release_has_left_behind_says_so_and_leaves_the_tasks_to_others() {
    let mock = Mock::start(one_step(calls([("refund", json!({ "amount": 5 }))]))).await;
    let old = Site::on_postgres(&mock, "").await.serve().await;
    let (id, task) = old.run("go").await;
    let ready = async || old.site.run(&["ready", "--url", &old.url]).await;
    assert_eq!(ready().await.code, Some(0));

    old.site.execute(&later_migration("''")).await;
    eventually("the node to notice", async || old.get("/readyz").await.status == 503).await;
    assert!(ready().await.stderr.contains("a later release"));
    old.post("/v1/tasks", json!({ "agent": "test", "input": "go" })).await.assert_error(
        503,
        "shutting_down",
        "upgrade it",
    );
    old.approve(&id, &task["required_actions"][0]).await.expect(200);
    assert_eq!((&old.task(&id).await["status"], mock.runs("refund").len()), (&json!("queued"), 0));
    assert!(old.site.run(&["keys", "list"]).await.stderr.contains("migration 9999"));

    old.site.execute("DELETE FROM _sqlx_migrations WHERE version = 9999").await;
    assert_eq!(old.site.serve().await.ended(&id).await["status"], "completed");
}

#[tokio::test]
async fn a_file_from_a_later_release_is_refused_by_name() {
    let site = Site::empty().await.on_sqlite().serve().await.kill();
    site.excuse_from_replay();
    site.execute(&later_migration("x''")).await;
    assert!(
        site.run(&["serve", "--listen", "127.0.0.1:0"])
            .await
            .stderr
            .contains("a later release of dalsegno has given it migration 9999")
    );
}
