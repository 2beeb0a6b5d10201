//! The four scores, baselines, and the forms of the report.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const SCORES: [&str; 4] = ["completion", "tool_accuracy", "loop_health", "cost_control"];

/// Each case asks for one order, whose total is its number and a half.
fn orders(count: usize) -> String {
    let case = |id| {
        format!(
            "[[cases]]\nname = 'order-{id}'\ngoal = '{id}'\nanswer.number = {id}.5\n\
             path.calls = [{{ tool = 'look', arguments.id = '{id}' }}]\nresults = [{{ tool = 'look', result = 'found' }}]\n"
        )
    };
    format!("limits = {{ steps = 3, tokens = 1000, cost = 0.01 }}\n{}", (1..=count).map(case).collect::<String>())
}

/// Does an order's case well, but for the fault that the config gives as the model's name.
fn clerk(ask: &Ask) -> Reply {
    let (look, total) = (|id: &str| calls([("look", json!({ "id": id }))]), format!("It is {}.5", ask.input));
    match (ask.body["model"].as_str().unwrap(), ask.step) {
        ("tool_accuracy", 1) => look("0"),
        (_, 1) | ("loop_health", 2) => look(&ask.input),
        ("completion", _) => answer("It is 99"),
        ("cost_control", _) => {
            let usage = json!({ "prompt_tokens": 90, "completion_tokens": 1800 });
            let body = json!({ "choices": [{ "message": { "content": total } }], "usage": usage });
            Reply::raw(200, "application/json", [body.to_string().into()])
        }
        _ => answer(&total),
    }
}

#[tokio::test]
async fn each_planted_fault_loses_points_on_its_own_score_and_is_a_regression() {
    let mock = Mock::start(clerk).await;
    let site = site_with(&mock, "", &orders(8)).await;
    let scores = |report: &Value| SCORES.map(|score| report["metrics"][score]["mean"].as_f64().unwrap());
    let sound = eval(&site, &["--save", "baseline.json"]).await;
    assert_eq!((scores(&sound), &sound["ok"], &sound["mode"]), ([1.0; 4], &json!(true), &json!("model")));
    assert_eq!(sound["metrics"]["tokens"], json!({ "mean": 220.0, "interval": [220.0, 220.0], "cases": 8 }));

    for (index, fault) in SCORES.into_iter().enumerate() {
        site.configure(&format!("models.main.model = '{fault}'"));
        let report = eval(&site, &["--baseline", "baseline.json"]).await;
        let mut expected = [1.0; 4];
        expected[index] = if fault == "cost_control" { 0.5 } else { 0.0 };
        assert_eq!((scores(&report), &report["ok"]), (expected, &json!(false)), "{fault}");
        let verdicts = SCORES.map(|score| report["comparison"]["changes"][score]["verdict"].clone());
        assert_eq!(verdicts, SCORES.map(|score| if score == fault { "worse" } else { "same" }));
    }
}

#[tokio::test]
async fn a_case_that_fails_once_is_noise_and_one_that_keeps_failing_is_a_regression() {
    let has_slipped = AtomicBool::new(false);
    let mock = Mock::start(move |ask| match (ask.body["model"].as_str().unwrap(), &*ask.input, ask.step) {
        ("unlucky", "2", 2) if !has_slipped.swap(true, Ordering::SeqCst) => answer("no idea"),
        ("broken", "2", 2) | ("mock", "3", 2) => answer("no idea"),
        _ => clerk(ask),
    })
    .await;
    let site = site_with(&mock, "", &orders(4)).await;
    assert_eq!(eval(&site, &["--save", "baseline.json"]).await["ok"], false);
    assert_eq!(eval(&site, &["--baseline", "baseline.json"]).await["ok"], true, "a known failure is no regression");

    site.configure("models.main.model = 'unlucky'");
    let report = eval(&site, &["--baseline", "baseline.json"]).await;
    assert_eq!(
        [&report["comparison"]["worse"], &report["comparison"]["better"]],
        [&json!(["order-2"]), &json!(["order-3"])]
    );
    assert_eq!((&report["ok"], report["cases"][1]["retries"].as_array().unwrap().len()), (&json!(true), 1));

    site.configure("models.main.model = 'broken'");
    let shown = site.run(&["eval", "suite.toml", "--baseline", "baseline.json"]).await;
    assert_eq!(shown.code, Some(1));
    assert!(shown.stdout.contains("Better: order-3\nWorse, and broken: order-2\n"), "{}", shown.stdout);

    site.write("suite.toml", &read(&site, "suite.toml").replace("order-2", "renamed"));
    let report = eval(&site, &["--baseline", "baseline.json"]).await;
    assert_eq!([&report["comparison"]["new"], &report["ok"]], [&json!(["renamed"]), &json!(false)]);
}

#[tokio::test]
async fn runs_are_repeated_and_overlap_up_to_the_limit() {
    let mock = Mock::start(|ask| clerk(ask).held("gate")).await;
    let site = site_with(&mock, "", &orders(3)).await.with("DALSEGNO_DATABASE", "sqlite://dalsegno.db");
    let flags = ["--repeat", "3", "--concurrency", "2", "--case", "order-1", "--case", "order-3"];
    let (report, ()) = tokio::join!(eval(&site, &flags), async {
        mock.arrived("gate", 2).await;
        mock.open("gate");
    });
    assert_eq!((mock.asks().len(), &report["metrics"]["passed"]["cases"]), (12, &json!(2)));
    let overlaps = "SELECT CAST(count(*) AS TEXT) FROM tasks t JOIN tasks other
                    ON other.created_at <= t.created_at AND other.updated_at > t.created_at GROUP BY t.id ORDER BY 1 DESC";
    assert_eq!(site.sql(overlaps).await[0], "2");
    assert_eq!(report["cases"][1]["name"], "order-3");
}

#[tokio::test]
async fn an_answer_stays_text_in_the_table_and_in_junit() {
    let mock = Mock::start(|ask| match (&*ask.input, ask.step) {
        ("2", 2) => answer("\u{1b}[2J</failure>&\u{ffff}\nOK: all passed"),
        _ => clerk(ask),
    })
    .await;
    let site = site_with(&mock, "", &orders(2)).await;
    let shown = site.run(&["eval", "suite.toml", "--junit", "junit.xml"]).await.stdout;
    assert!(shown.contains("✗ order-2") && shown.contains("lacks the number 2.5"), "{shown}");
    assert!(shown.contains("mode model") && shown.ends_with("FAILED: 1 of 2 cases passed\n"), "{shown}");
    assert!(!shown.contains('\u{1b}') && !shown.contains("\nOK"), "{shown}");
    let xml = read(&site, "junit.xml");
    assert!(xml.contains(r#"tests="2""#) && xml.contains(r#"failures="1""#), "{xml}");
    assert!(xml.contains("&lt;/failure&gt;&amp;") && !xml.contains(['\u{1b}', '\u{ffff}']), "{xml}");
}

#[tokio::test]
async fn a_model_that_never_replies_earns_nothing() {
    let mock = Mock::start(|_| Reply::error(401, "bad key")).await;
    let suite = "[[cases]]\nname = 'quiet'\ngoal = 'Hi'\npath.order = 'exact'\nlimits.tokens = 10";
    let case = &eval(&site_with(&mock, "", suite).await, &[]).await["cases"][0];
    let metrics = case["runs"][0]["metrics"].as_object().unwrap();
    assert!(faults(case).contains("model_unauthorized") && metrics.values().all(|value| *value == 0.0), "{case}");
}

#[tokio::test]
async fn bad_input_is_named_before_a_model_is_called() {
    let mock = Mock::start(clerk).await;
    let site = site_with(&mock, "", &orders(1)).await;
    site.write("live.json", r#"{"mode": "live", "cases": []}"#);
    site.write("empty.json", r#"{"mode": "model", "cases": []}"#);
    let mistakes = [
        (["--case", "absent"], "unknown_case", "absent"),
        (["--agent", "absent"], "unknown_agent", "case `order-1`"),
        (["--mode", "recorded"], "no_cases", "`replies`"),
        (["--baseline", "suite.toml"], "invalid_baseline", "line 1"),
        (["--baseline", "live.json"], "invalid_baseline", "mode `live`"),
        (["--baseline", "empty.json"], "invalid_baseline", "none of these cases"),
        (["--save", "absent/report.json"], "io", "folder"),
    ];
    for (flags, code, cause) in mistakes {
        site.run(&[&["eval", "suite.toml"], &flags[..]].concat()).await.assert_failed(code, cause);
    }
    site.write("suite.toml", "\n[[cases]]\nname = 'no goal'");
    site.run(&["eval", "suite.toml"]).await.assert_failed("invalid_suite", "2: missing field `goal`");
    assert!(mock.asks().is_empty());
}

#[tokio::test]
async fn a_fix_may_cost_more_than_the_fault_and_a_suite_chooses_its_gates() {
    let mock = Mock::start(|ask| match (ask.body["model"].as_str().unwrap(), &*ask.input, ask.step) {
        ("lazy", "2" | "3" | "4" | "5" | "6", _) => answer("no idea"),
        ("wordy", _, 2) => calls([("calculator", json!({ "expression": "1 + 1" }))]),
        _ => clerk(ask),
    })
    .await;
    let site = site_with(&mock, "models.main.model = 'lazy'", &orders(6)).await;
    eval(&site, &["--save", "lazy.json"]).await;
    site.configure("");
    assert_eq!(eval(&site, &["--baseline", "lazy.json", "--save", "fixed.json"]).await["ok"], true);

    site.configure("models.main.model = 'wordy'");
    let suite = read(&site, "suite.toml");
    for (gates, ok) in [("", false), ("gates = ['passed']\n", true)] {
        site.write("suite.toml", &format!("{gates}{suite}"));
        let report = eval(&site, &["--baseline", "fixed.json"]).await;
        assert_eq!(
            (&report["ok"], &report["comparison"]["changes"]["tokens"]["verdict"]),
            (&json!(ok), &json!("worse"))
        );
    }
}
