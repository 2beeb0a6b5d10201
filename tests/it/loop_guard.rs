//! Models that go round in circles, and honest work that only looks like it.

use crate::harness::*;

/// Looks these up, one a step, and answers when it runs out or is told to.
async fn looks_up(extra: &str, queries: &'static [&'static str]) -> (Value, Vec<Value>, usize) {
    let (mock, server) = start(extra, move |ask| {
        let is_told = ask.body["messages"].as_array().unwrap().last().unwrap().to_string().contains("Answer now");
        match queries.get(ask.step - 1).filter(|_| !is_told) {
            Some(&"busy") => calls([("look", json!({ "id": "a", "status": 429 }))]),
            Some(query) => calls([("look", json!({ "id": query }))]),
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
    for (queries, guard, runs) in [
        (&["tea", "tea", "tea"][..], "repeat", 1),
        (&["tea", "rice", "tea", "rice", "tea"], "cycle", 3),
        (&["green tea price today", "today green tea price", "the price of green tea today", "x"], "rephrasing", 2),
        (&["北京今天的天气", "今天北京天气", "北京今天天气怎么样", "x"], "rephrasing", 2),
    ] {
        assert_eq!(looks_up("", queries).await, (json!("loop"), vec![json!(guard)], runs), "{queries:?}");
    }
}

#[tokio::test]
async fn honest_work_does_not_trip_it() {
    for (extra, queries) in [
        ("", &["order 1001 status", "order 1002 status", "order 1003 status", "order 1004 status"][..]),
        ("", &["北京的天气", "南京的天气", "东京的天气"]),
        ("", &["busy", "busy", "busy"]),
        ("tools.look.repeatable = true", &["job", "job", "job", "job"]),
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
