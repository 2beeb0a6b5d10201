//! `dalsegno eval add`.

use super::*;

async fn add(site: &Site, id: &str, flags: &[&str]) -> String {
    let added = site.run(&[&["eval", "add", "suite.toml", id], flags].concat()).await;
    assert_eq!(added.code, Some(0), "{added:?}");
    read(site, "suite.toml")
}

/// Looks an order up. Until it is fixed, it then pays and misreads the total.
fn clerk(ask: &Ask) -> Reply {
    let is_fixed = ask.body["model"] == "fixed";
    match ask.step {
        1 => calls([("look", json!({ "id": "7", "reply": { "item": "Tea cup", "total": 18.5, "note": null } }))]),
        2 if !is_fixed => calls([("pay", json!({}))]),
        _ => answer(if is_fixed { "The tea cup of order 7 costs 18.50." } else { "Order 7 costs 185." }),
    }
}

#[tokio::test]
async fn a_good_example_passes_with_and_without_a_model_until_the_agent_changes() {
    let (mock, server) = start("models.main.model = 'fixed'", clerk).await;
    let (id, _) = server.run("What does order 7 cost?").await;
    let (site, before) = (&server.site, "# Kept as it is.\r\nlimits.steps = 5   # and this");
    site.write("suite.toml", before);
    let suite = add(site, &id, &["--good", "--name", "cost"]).await;
    assert!(suite.starts_with(before) && suite.contains("answer.number = 18.5"), "{suite}");
    assert!(suite.contains(r#"answer.contains = ["Tea cup"]"#), "{suite}");
    site.run(&["eval", "add", "suite.toml", &id, "--good", "--name", "cost"])
        .await
        .assert_failed("invalid_suite", "name");
    site.run(&["eval", "add", "suite.toml", &id, "--good", "--calls", "pay"]).await.assert_failed("not_good", "`pay`");
    assert_eq!(read(site, "suite.toml"), suite);

    let site = server.kill();
    let played = eval(&site, &["--mode", "recorded"]).await;
    assert_eq!(
        (&played["ok"], &played["metrics"]["tokens"]["mean"], mock.asks().len()),
        (&json!(true), &json!(220.0), 2)
    );
    assert_eq!(eval(&site, &[]).await["ok"], true);
    assert_eq!((mock.asks()[3].last(), mock.runs("look").len()), (mock.asks()[1].last(), 1));

    site.configure("");
    assert_eq!(eval(&site, &[]).await["metrics"]["completion"]["mean"], 0.0);
    site.configure("agents.test.tools = ['pay']");
    assert_eq!(eval(&site, &["--mode", "recorded"]).await["metrics"]["tool_accuracy"]["mean"], 0.0);
}

#[tokio::test]
async fn a_bad_example_fails_until_the_agent_is_fixed() {
    let (mock, server) = start("", clerk).await;
    let (id, _) = server.run("What does order 7 cost?").await;
    let site = server.kill();
    add(&site, &id, &["--bad"]).await;
    add(&site, &id, &["--bad", "--name", "answer", "--contains", "18.5"]).await;
    add(&site, &id, &["--bad", "--name", "path", "--calls", "look", "--forbid", "pay"]).await;
    let met = ["eval", "add", "suite.toml", &id, "--bad", "--name", "met", "--contains", "Order"];
    site.run(&met).await.assert_failed("not_bad", "already");
    site.run(&["eval", "add", "suite.toml", "absent", "--bad"]).await.assert_failed("not_found", "absent");

    assert_eq!(eval(&site, &[]).await["metrics"]["passed"]["mean"], 0.0);
    site.configure("models.main.model = 'fixed'");
    assert_eq!(eval(&site, &[]).await["metrics"]["passed"]["mean"], 1.0);
    assert_eq!(mock.tools_run(), ["look", "pay"], "only the first task ran its tools");
}

#[tokio::test]
async fn a_task_that_spun_is_no_good_example_and_fails_as_a_bad_one() {
    let look = || calls([("look", json!({ "id": "7" }))]);
    let (_mock, server) = start("", steps([look(), look()])).await;
    let (id, _) = server.run("Look").await;
    let site = server.kill();
    site.run(&["eval", "add", "suite.toml", &id, "--good"]).await.assert_failed("not_good", "circles");
    add(&site, &id, &["--bad"]).await;
    assert_eq!(eval(&site, &[]).await["metrics"]["loop_rate"]["mean"], 1.0);
}

#[tokio::test]
async fn a_case_carries_the_user_the_files_the_thread_and_a_long_result_whole() {
    let (mock, server) = start("agents.test.max_result_chars = 500", |ask| {
        let is_asked = ask.said_by("user").iter().any(|said| said.starts_with("Read it"));
        if is_asked && ask.results.is_empty() {
            calls([("look", json!({ "id": "1", "page": 1 }))])
        } else {
            answer("Yes")
        }
    })
    .await;
    let (content, turn) = ([0xff, 0, 0xfe], |input| json!({ "input": input, "thread_id": "chat", "user": "张伟" }));
    server.run_with(turn("First")).await;
    server.run_with(turn("Second")).await;
    let mut request = turn("Read it");
    request["files"] = json!([server.upload("scan.bin", content).await]);
    let (id, _) = server.run_with(request).await;
    let original = mock.asks().pop().unwrap();
    server.run_with(turn("Later")).await;
    let suite = add(&server.site, &id, &["--good"]).await;
    assert!(suite.contains(&"页".repeat(666)), "{suite}");
    assert_eq!(std::fs::read(server.site.path(&format!("suite-files/{id}/scan.bin"))).unwrap(), content);

    let site = server.kill();
    let report = eval(&site, &[]).await;
    let again = mock.asks().pop().unwrap();
    assert_eq!(
        [again.said_by("user"), again.said_by("assistant")],
        [original.said_by("user"), original.said_by("assistant")]
    );
    assert_eq!((again.last(), &again.results[0]["status"]), (original.last(), &json!("partial")));
    assert_eq!(trace(&site, &report["cases"][0]).await["task"]["user"], "张伟");
}

#[tokio::test]
async fn a_write_in_other_words_gets_its_result_and_one_with_another_amount_does_not() {
    let (mock, server) = start("", |ask| match (ask.step, ask.body["model"].as_str().unwrap()) {
        (1, model) => calls([("pay", json!({ "amount": model.len(), "note": format!("Paid by {model}") }))]),
        _ => answer("Paid"),
    })
    .await;
    let (id, _) = server.run("Pay").await;
    let site = server.kill();
    add(&site, &id, &["--good"]).await;
    for (model, status) in [("four", "ok"), ("seven", "error")] {
        site.configure(&format!("models.main.model = '{model}'"));
        assert_eq!(eval(&site, &[]).await["ok"], status == "ok");
        assert_eq!(mock.asks().pop().unwrap().results[0]["status"], status);
    }
}

#[tokio::test]
async fn a_filter_adds_each_rated_task_once_with_its_correction_and_metadata() {
    let (_mock, server) = start("", clerk).await;
    for (shop, feedback) in
        [("north", json!({ "score": 0, "correction": "It costs 18.50." })), ("south", json!({ "score": 1 }))]
    {
        let (id, _) =
            server.run_with(json!({ "input": "What does order 7 cost?", "metadata": { "shop": shop } })).await;
        server.post(&format!("/v1/tasks/{id}/feedback"), feedback).await.expect(200);
    }
    let site = server.kill();
    for added in [1, 0] {
        let output = site.run(&["eval", "add", "suite.toml", "--filter", "agent=test&feedback=bad"]).await;
        assert!(output.stdout.starts_with(&format!("Added {added} of 1")), "{output:?}");
    }
    let suite = read(&site, "suite.toml");
    assert!(["north", "It costs 18.50.", "answer.number = 18.5"].iter().all(|it| suite.contains(it)), "{suite}");
    assert_eq!(eval(&site, &[]).await["ok"], false);
    site.configure("models.main.model = 'fixed'");
    assert_eq!(eval(&site, &[]).await["ok"], true);
}

#[tokio::test]
async fn the_api_writes_a_case_that_fails_until_the_agent_is_fixed() {
    let (_mock, server) = start("", clerk).await;
    let (id, _) = server.run("What does order 7 cost?").await;
    let draft = async |request: Value| server.post(&format!("/v1/tasks/{id}/case"), request).await;
    draft(json!({})).await.assert_error(400, "invalid_request", "verdict");
    draft(json!({ "verdict": "good", "expect": { "forbid": ["pay"] } })).await.assert_error(409, "not_good", "pay");
    let case = draft(json!({ "verdict": "bad", "expect": { "forbid": ["pay"] } })).await.expect(200);
    let site = &server.site;
    site.write("suite.toml", case["text"].as_str().unwrap());
    assert_eq!(site.run(&["eval", "suite.toml"]).await.code, Some(1));
    site.configure("models.main.model = 'fixed'");
    assert_eq!(site.run(&["eval", "suite.toml"]).await.code, Some(0));
}

#[tokio::test]
async fn a_file_of_any_kind_is_copied_from_a_remote_server() {
    let (_mock, server) = start("", |_| answer("Seen")).await;
    let content = [0xef, 0xbb, 0xbf, 0xff, 0, 0xfe];
    let (id, _) = server.run_with(json!({ "files": [server.upload("scan.bin", content).await] })).await;
    let elsewhere = Site::empty().await;
    add(&elsewhere, &id, &["--good", "--url", &server.url]).await;
    assert_eq!(std::fs::read(elsewhere.path(&format!("suite-files/{id}/scan.bin"))).unwrap(), content);
}
