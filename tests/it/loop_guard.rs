//! Models that go round in circles, and honest work that only looks like it.

use crate::harness::*;

/// Looks these up, one a step, and answers when it runs out or is told to.
async fn looks_up(extra: &str, queries: &'static [&'static str]) -> (Value, Vec<Value>, usize) {
    let (mock, server) = start(extra, move |ask| {
        let is_told = ask.body["messages"].as_array().unwrap().last().unwrap().to_string().contains("Answer now");
        match queries.get(ask.step - 1).filter(|_| !is_told) {
            Some(&"busy") => calls([("look", json!({ "id": "a", "status": 429 }))]),
            Some(query) => calls([("look", json!({ "id": query, "reply": "[]" }))]),
            None => answer("so far"),
        }
    })
    .await;
    let (id, task) = server.run("go").await;
    assert_eq!([&task["status"], &task["output"]], ["completed", "so far"]);
    let guards = server.journal(&id).await.into_iter().filter_map(|event| event.data.get("guard").cloned()).collect();
    (task["stop_reason"].clone(), guards, mock.runs("look").len())
}

#[tokio::test]
async fn spinning_ends_in_an_answer_from_what_was_found() {
    for (queries, guard) in [
        (&["tea"; 6][..], "repeat"),
        (&["tea", "rice", "tea", "rice", "tea", "rice"], "cycle"),
        (
            &[
                "best green tea in town",
                "good green tea in town",
                "fine green tea in town",
                "nice green tea in town",
                "rare green tea in town",
            ],
            "rephrasing",
        ),
    ] {
        assert_eq!(looks_up("", queries).await, (json!("loop"), vec![json!(guard)], 4), "{queries:?}");
    }
}

#[tokio::test]
async fn honest_work_does_not_trip_it() {
    for (extra, queries) in [
        ("", &["A-1001", "A-1002", "A-1003", "A-1004", "A-1005", "A-1006"][..]),
        ("", &["北京", "南京", "东京", "上海", "广州", "深圳"]),
        ("", &["busy", "busy", "busy"]),
        ("tools.look.repeatable = true", &["job"; 6]),
    ] {
        assert_eq!(looks_up(extra, queries).await, (json!("answered"), vec![], queries.len()), "{queries:?}");
    }
}

#[tokio::test]
async fn a_model_that_will_not_stop_fails_and_its_write_ran_once() {
    let (mock, server) = start("", |ask| calls([("pay", json!({ "to": if ask.step < 3 { "a" } else { "b" } }))])).await;
    let (id, task) = server.run("go").await;
    assert_eq!([&task["status"], &task["stop_reason"], &task["partial_results"][0]["tool"]], ["failed", "loop", "pay"]);
    assert_eq!(
        [server.outcomes(&id, 2).await, server.outcomes(&id, 3).await],
        [["error loop"], ["error task_stopped"]]
    );
    assert_eq!((mock.asks().len(), mock.runs("pay").len()), (3, 1));
}

#[tokio::test]
async fn a_poll_runs_for_as_long_as_it_brings_news() {
    let model = |ask: &Ask| {
        if ask.step <= 5 { calls([("run_code", json!({ "code": "Math.random()" }))]) } else { answer("done") }
    };
    let (_mock, server) = start("agents.test.tools = ['run_code']", model).await;
    let (_, task) = server.run("go").await;
    assert_eq!([&task["stop_reason"], &task["usage"]["steps"]], [&json!("answered"), &json!(6)]);
}

#[tokio::test]
async fn a_write_that_stands_twice_in_one_step_runs_once_unless_it_is_repeatable() {
    let step = calls([1, 2, 1].map(|n| ("pay", json!({ "n": n }))));
    for (config, last) in [("", "error loop"), ("tools.pay.repeatable = true", "ok")] {
        let (_mock, server) = start(config, one_step(step.clone())).await;
        assert_eq!(server.outcomes(&server.run("go").await.0, 1).await, ["ok", "ok", last]);
    }
}
