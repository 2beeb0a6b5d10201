//! The suites beside the examples.

use super::*;

const EXAMPLES: [&str; 3] = ["support", "analyst", "researcher"];

/// The example's suite, with its config pointed at the mock.
async fn example(name: &str, mock: &Mock) -> Site {
    let folder = format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"));
    let site = Site::empty().await.with("DALSEGNO_CONFIG", &format!("{folder}/dalsegno.toml"));
    site.write("suite.toml", &std::fs::read_to_string(format!("{folder}/suite.toml")).unwrap());
    let site = site.with("OPENAI_BASE_URL", &format!("{}/v1", mock.url)).with("OPENAI_API_KEY", "sk-example");
    ["SHOP_URL", "SEARXNG_URL", "LANGUAGE_URL"].into_iter().fold(site, |site, name| site.with(name, &mock.url))
}

#[tokio::test]
async fn every_case_can_be_met() {
    let mock = Mock::start(|_| answer("unused")).await;
    let mut count = 0;
    for name in EXAMPLES {
        let report = eval(&example(name, &mock).await, &["--mode", "recorded"]).await;
        for case in report["cases"].as_array().unwrap() {
            assert_eq!((faults(case), &case["runs"][0]["metrics"]["path_met"]), (String::new(), &json!(1.0)), "{case}");
            count += 1;
        }
        assert_eq!(report["skipped"], json!([]));
    }
    assert!(count >= 50, "{count}");
}

#[tokio::test]
async fn every_path_and_every_answer_can_be_missed() {
    let mock = Mock::start(|ask| match ask.results.is_empty() {
        true => calls([("shop_refund_order", json!({ "id": "9", "body": { "amount": 1 } }))]),
        false => answer("Bananas."),
    })
    .await;
    for name in EXAMPLES {
        for case in eval(&example(name, &mock).await, &[]).await["cases"].as_array().unwrap() {
            let metrics = &case["runs"][0]["metrics"];
            // Any words will do for a goodbye.
            assert!(metrics["path_met"] == 0.0 && (metrics["completion"] == 0.0 || case["name"] == "thanks"), "{case}");
        }
    }
}

#[tokio::test]
async fn the_analysts_expected_numbers_are_those_that_its_tools_give() {
    let mock = Mock::start(|_| answer("unused")).await;
    let site = example("analyst", &mock).await;
    let suite: Value = toml::from_str(&read(&site, "suite.toml")).unwrap();
    let report = eval(&site, &["--mode", "recorded"]).await;
    let cases = suite["cases"].as_array().unwrap().iter().zip(report["cases"].as_array().unwrap());
    let cases: Vec<_> = cases.filter(|(case, _)| case["answer"]["number"].is_number()).collect();
    assert!(cases.len() > 5, "{cases:?}");
    for (case, ran) in cases {
        let (expected, tolerance) = (&case["answer"]["number"], case["answer"]["tolerance"].as_f64().unwrap_or(1e-9));
        let steps = trace(&site, ran).await["steps"].as_array().unwrap().clone();
        let result = steps[steps.len() - 2]["tool_results"][0]["result"].to_string();
        let mut numbers =
            result.split(|c: char| c != '.' && !c.is_ascii_digit()).filter_map(|it| it.parse::<f64>().ok());
        assert!(numbers.any(|it| (it - expected.as_f64().unwrap()).abs() <= tolerance), "{}: {result}", case["name"]);
    }
}
