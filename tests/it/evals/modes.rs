//! What is real in each mode, and the judge.

use super::*;

const PAYMENT: &str = r#"
[[cases]]
name = "pay"
goal = "Pay"
path.calls = ["look", "pay"]
results = [{ tool = "look", arguments.id = "1", result = "recorded" }]
replies = [
    { tool_calls = [{ name = "look", arguments.id = "1" }, { name = "pay", arguments = {} }] },
    { content = "Played" },
]

[[cases]]
name = "no replies"
goal = "Pay"
"#;

#[tokio::test]
async fn only_the_live_mode_writes_and_the_recorded_one_calls_no_model() {
    let mock = Mock::start(one_step(calls([("look", json!({ "id": "1" })), ("pay", json!({}))]))).await;
    let site = site_with(&mock, "", PAYMENT).await;

    let report = eval(&site, &["--mode", "recorded"]).await;
    assert_eq!(
        [&report["ok"], &report["skipped"], &report["models"]],
        [&json!(true), &json!(["no replies"]), &json!([])]
    );
    assert_eq!((mock.asks().len(), &trace(&site, &report["cases"][0]).await["task"]["output"]), (0, &json!("Played")));
    let shown = site.run(&["eval", "suite.toml", "--mode", "recorded"]).await.stdout;
    assert!(shown.contains("says nothing of a model's quality"), "{shown}");

    assert_eq!(eval(&site, &["--case", "pay"]).await["models"], json!(["main"]));
    let results = &mock.asks()[1].results;
    assert_eq!([&results[0]["result"], &results[1]["error"]["code"]], ["recorded", "not_recorded"]);
    assert!(mock.tools_run().is_empty());

    eval(&site, &["--case", "pay", "--mode", "live"]).await;
    assert_eq!(mock.tools_run(), ["look", "pay"]);
}

#[tokio::test]
async fn a_live_task_that_asks_for_approval_is_cancelled_and_fails() {
    let mock = Mock::start(one_step(calls([("refund", json!({ "amount": 5 }))]))).await;
    let site = site_with(&mock, "", "[[cases]]\nname = 'refund'\ngoal = 'Refund'").await;
    let case = &eval(&site, &["--mode", "live"]).await["cases"][0];
    assert!(faults(case).contains("waited for a person (approval of `refund`)"), "{case}");
    assert_eq!(trace(&site, case).await["task"]["status"], "cancelled");
    assert!(mock.tools_run().is_empty());
}

#[tokio::test]
async fn the_config_on_disk_applies_beside_a_server_unless_the_server_is_named() {
    let mock = Mock::start(|ask| answer(ask.body["model"].as_str().unwrap())).await;
    let server = Site::new(&mock, "").await.on_sqlite().serve().await;
    server.site.configure("models.main.model = 'edited'");
    server
        .site
        .write("suite.toml", "[[cases]]\nname = 'who'\nagent = 'test'\ngoal = 'Who?'\nanswer.contains = 'edited'");
    assert_eq!(eval(&server.site, &[]).await["ok"], true);
    let case = &eval(&server.site, &["--url", &server.url]).await["cases"][0];
    assert_eq!(server.task(case["runs"][0]["task_id"].as_str().unwrap()).await["output"], "mock");
}

#[tokio::test]
async fn a_judge_decides_a_rubric_and_no_verdict_is_no_pass() {
    let mock = Mock::start(|ask| match &*ask.input {
        input if !input.contains("Is it polite?") => answer(&format!("Said {input}")),
        input if input.contains("Said please") => answer(r#"{"reason": "It is.", "passed": true}"#),
        input if input.contains("Said no") => answer(r#"{"reason": "Too curt.", "passed": false}"#),
        _ => answer("Hard to say."),
    })
    .await;
    let case = |goal| format!("[[cases]]\nname = '{goal}'\ngoal = '{goal}'\nanswer.rubric = 'Is it polite?'\n");
    let site = site_with(&mock, "agents.judge.model = 'main'", &["please", "no", "hm"].map(case).concat()).await;
    site.run(&["eval", "suite.toml"]).await.assert_failed("judge_needed", "`please`");
    let report = eval(&site, &["--judge", "judge"]).await;
    let [polite, curt, odd] = [0, 1, 2].map(|index| faults(&report["cases"][index]));
    assert!(polite.is_empty() && curt.ends_with("says: Too curt.") && odd.contains("gave no verdict"), "{report}");
    assert_eq!(report["metrics"]["tokens"]["mean"], 110.0, "the judge's tokens are not the agent's");
}

#[tokio::test]
async fn a_task_has_its_cases_metadata_beside_the_labels_of_the_run() {
    let mock = Mock::start(|_| answer("Open")).await;
    let site = site_with(&mock, "", "[[cases]]\nname = 'hours'\ngoal = 'Is it open?'\nmetadata.shop = 'north'").await;
    let trace = trace(&site, &eval(&site, &[]).await["cases"][0]).await;
    let metadata = &trace["task"]["metadata"];
    assert_eq!([&metadata["shop"], &metadata["case"]], ["north", "hours"]);
    assert!(metadata["eval"].is_string(), "{metadata}");
}
