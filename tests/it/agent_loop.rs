//! Model, tools, results, model.

use futures_util::future::join_all;

use crate::harness::*;

const UMBRELLA: &str = "北京现在多少摄氏度？换算成华氏度是多少？要带伞吗？";

fn umbrella(ask: &Ask) -> Reply {
    let weather = ask.results.first().map(|envelope| &envelope["result"]);
    match (ask.step, weather) {
        (1, _) => calls([("get_weather", json!({ "city": "北京" }))]),
        (2, Some(weather)) => {
            calls([("calculator", json!({ "expression": format!("{} * 9/5 + 32", weather["temperature_c"]) }))])
        }
        (_, weather) => {
            let (fahrenheit, rain) =
                (ask.last().as_str().unwrap(), &weather.unwrap()["precipitation_probability_percent"]);
            answer(&format!("北京 {fahrenheit}°F， 降水概率 {rain}%， 要带伞。"))
        }
    }
}

#[tokio::test]
async fn weather_then_calculator_then_answer() {
    let (mock, server) = start("", umbrella).await;
    let events = server.stream(UMBRELLA).await.rest().await;
    let (id, output) = (events[0].task_id(), "北京 78.8°F， 降水概率 85%， 要带伞。");

    let step = ["model.started", "model.completed", "tool.started", "tool.completed"];
    let expected = [&["task.created", "task.started"][..], &step, &step, &step[..2], &["task.completed"]].concat();
    assert_eq!(kinds(&events), expected);
    assert!(events.iter().map(|event| event.id.unwrap()).eq(1..=13));
    assert_eq!(events[12].data["output"], output);

    let trace = server.trace(&id).await;
    let task = &trace["task"];
    assert_eq!(
        [&task["status"], &task["stop_reason"], &task["input"], &task["output"]],
        ["completed", "answered", UMBRELLA, output]
    );
    // Each step costs 60 × 2 + 40 × 1 + 10 × 10 millionths.
    let usage =
        json!({"steps": 3, "prompt_tokens": 300, "completion_tokens": 30, "cached_tokens": 120, "cost_micros": 780});
    assert_eq!(task["usage"], usage);
    let column = |name| trace["steps"].as_array().unwrap().iter().map(|step| step[name].clone()).collect::<Vec<_>>();
    assert_eq!(column("step"), [1, 2, 3]);
    assert_eq!(column("input_messages_count"), [2, 4, 6]);
    assert_eq!(column("prompt_tokens"), [100; 3]);
    assert_eq!(column("cost_micros"), [260; 3]);
    assert_eq!(column("tool_result_summary")[1], r#"calculator: ok "78.8""#);
    let call = &trace["steps"][0]["model_response"]["tool_calls"][0];
    assert_eq!([&call["name"], &call["arguments"]["city"]], ["get_weather", "北京"]);
    assert_eq!(trace["steps"][0]["tool_results"][0]["call_id"], call["id"]);
    let roles: Vec<_> = trace["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "tool", "assistant"]);

    let sent: Vec<_> = mock.asks().into_iter().map(|ask| ask.body["messages"].as_array().unwrap().clone()).collect();
    assert!(sent[2].starts_with(&sent[1]) && sent[1].starts_with(&sent[0]), "the prompt only grows");
    assert!(sent[0][0]["content"].as_str().unwrap().contains("Serve the test."));
    assert!(sent[1][3]["content"].as_str().unwrap().contains("北京"), "Chinese reaches the model unescaped");
    assert_eq!(trace["messages"][3]["content"], sent[1][3]["content"]);
}

#[tokio::test]
async fn the_views_show_the_journal_to_sql() {
    let (_mock, server) = start("", umbrella).await;
    server.run(UMBRELLA).await;
    let sql = async |query| server.site.sql(query).await;
    assert_eq!(
        sql("SELECT role FROM messages ORDER BY seq").await,
        ["user", "assistant", "tool", "assistant", "tool", "assistant"]
    );
    assert_eq!(sql("SELECT content FROM messages WHERE seq = 1").await, [UMBRELLA]);
    assert_eq!(
        sql("SELECT tool || ' ' || status FROM tool_calls ORDER BY step").await,
        ["get_weather ok", "calculator ok"]
    );
    assert_eq!(sql("SELECT result FROM tool_calls WHERE step = 2").await, ["78.8"]);
    let steps = "SELECT tenant || ' ' || input_messages_count || ' ' || prompt_tokens FROM step_logs ORDER BY step";
    assert_eq!(sql(steps).await, ["default 2 100", "default 4 100", "default 6 100"]);
}

#[tokio::test]
async fn calculator_then_formatter() {
    let (_mock, server) = start("", |ask| match ask.step {
        1 => calls([("calculator", json!({ "expression": "1234.5 * 1000 + 0.1 + 0.2" }))]),
        2 => calls([("format_value", json!({ "value": ask.last(), "decimals": 2 }))]),
        _ => answer(ask.last().as_str().unwrap()),
    })
    .await;
    let (_, task) = server.run("work it out").await;
    assert_eq!((&task["output"], &task["usage"]["steps"]), (&json!("1,234,500.30"), &json!(3)));
}

#[tokio::test]
async fn each_of_five_steps_builds_on_the_last() {
    let (_mock, server) = start("", |ask| match ask.step {
        1 => calls([("calculator", json!({ "expression": "2^64" }))]),
        2..=4 => {
            calls([("calculator", json!({ "expression": format!("{} + {}", ask.last().as_str().unwrap(), ask.step) }))])
        }
        _ => answer(ask.last().as_str().unwrap()),
    })
    .await;
    let (id, task) = server.run("chain").await;
    assert_eq!(task["output"], "18446744073709551625");
    assert_eq!(server.trace(&id).await["steps"][4]["input_messages_count"], 10);
}

#[tokio::test]
async fn two_hundred_tasks_at_once_never_mix() {
    let (mock, server) = start("", |ask| match ask.step {
        1 => calls([("look", json!({ "id": ask.input }))]).held("all"),
        _ => answer(&format!("found {}", ask.last()["id"].as_str().unwrap())),
    })
    .await;
    let markers: Vec<_> = (0..200).map(|number| format!("marker-{number}-")).collect();
    let streams = join_all(markers.iter().map(|marker| server.stream(marker))).await;
    mock.arrived("all", 200).await;
    mock.open("all");

    for (marker, stream) in markers.iter().zip(streams) {
        let frames = stream.all().await;
        assert_eq!(frames.last().unwrap().data["output"], format!("found {marker}"));
        let seen = format!("{frames:?} {}", server.trace(&frames[0].task_id()).await);
        assert_eq!(seen.matches("marker-").count(), seen.matches(marker).count());
    }
    assert_eq!(mock.runs("look").len(), 200);
}

#[tokio::test]
async fn bad_calls_go_back_to_the_model_as_errors() {
    let first = calls([
        ("launch", json!({})),
        ("look", json!(r#"{"id": "cut o"#)),
        ("look", json!({ "name": "no id" })),
        ("look", json!({ "id": "x", "status": 404 })),
        ("calculator", json!({ "expression": "1/0" })),
        ("get_weather", json!({ "city": "Nowhere" })),
    ]);
    let (mock, server) = start("", one_step(first)).await;
    let (id, task) = server.run("try").await;
    assert_eq!(task["output"], "done");
    let outcomes = server.outcomes(&id, 1).await;
    assert_eq!(outcomes[..3], ["error unknown_tool", "error invalid_arguments", "error invalid_arguments"]);
    assert!(outcomes.iter().all(|outcome| outcome.starts_with("error")), "{outcomes:?}");
    assert_eq!(mock.runs("look").len(), 1);
    assert_eq!(mock.asks()[1].results[2]["next"], "change_arguments");
    let trace = server.trace(&id).await;
    assert_eq!(trace["steps"][0]["model_response"]["tool_calls"][1]["raw_arguments"], r#"{"id": "cut o"#);
}

#[tokio::test]
async fn a_tool_outside_the_allow_list_does_not_run() {
    let (mock, server) = start("agents.test.tools = ['look']", one_step(calls([("pay", json!({}))]))).await;
    let (id, _) = server.run("pay").await;
    assert_eq!(server.outcomes(&id, 1).await, ["error unknown_tool"]);
    assert_eq!(mock.tools_run(), [""; 0]);
}

#[tokio::test]
async fn max_steps_fails_the_task_and_keeps_its_partial_results() {
    let (mock, server) =
        start("", |ask| calls([("calculator", json!({ "expression": format!("{} * 11", ask.step) }))])).await;
    let (_, task) = server.run("never stop").await;
    assert_eq!([&task["status"], &task["stop_reason"], &task["error"]["code"]], ["failed", "max_steps", "max_steps"]);
    assert_eq!(mock.asks().len(), 8);
    let found: Vec<_> = task["partial_results"].as_array().unwrap().iter().map(|finding| &finding["result"]).collect();
    assert_eq!(found, ["11", "22", "33", "44", "55", "66", "77", "88"]);
}

#[tokio::test]
async fn reads_run_together_and_writes_alone_in_order() {
    let first = calls([
        ("look", json!({ "id": "slow", "hold": "slow" })),
        ("look", json!({ "id": "quick" })),
        ("pay", json!({ "hold": "pay" })),
        ("put", json!({})),
    ]);
    let (mock, server) = start("", one_step(first)).await;
    let mut events = server.stream("go").await;
    let quick = events.until("tool.completed").await;
    assert_eq!(quick.data["envelope"]["result"]["id"], "quick");
    mock.arrived("slow", 1).await;
    assert_eq!(mock.tools_run(), ["look", "look"]);
    mock.open("slow");
    mock.arrived("pay", 1).await;
    assert_eq!(mock.tools_run(), ["look", "look", "pay"]);
    mock.open("pay");
    events.until("task.completed").await;

    let results = &mock.asks()[1].results;
    assert_eq!([&results[0]["result"]["id"], &results[1]["result"]["id"]], ["slow", "quick"]);
    assert_eq!(mock.runs("pay")[0].key, format!("{}-1-3", quick.task_id()));
}

#[tokio::test]
async fn only_repeatable_calls_are_retried_after_a_5xx() {
    let failing = json!({ "id": "x", "status": 503 });
    let (mock, server) = start("", one_step(calls([("look", failing.clone()), ("put", failing)]))).await;
    let (id, task) = server.run("go").await;
    assert_eq!(server.outcomes(&id, 1).await, ["error tool_unavailable", "unknown outcome_unknown"]);
    assert_eq!(mock.tools_run(), ["look", "look", "look", "put", "put", "put"]);
    assert_eq!(task["unknown_calls"], json!([{ "call_id": mock.runs("put")[2].key, "tool": "put" }]));
}

#[tokio::test]
async fn awkward_results_are_stored_and_read_back() {
    let deep = (0..60).fold(json!(1), |inner, _| json!([inner]));
    let first = calls([
        ("look", json!({ "id": "long", "reply": "雨".repeat(20_000) })),
        ("look", json!({ "id": "nul", "reply": "a\u{0}b" })),
        ("look", json!({ "id": "deep", "reply": deep })),
        ("look", json!({ "id": "secret", "reply": "the key is sk-test-model-secret" })),
    ]);
    let (mock, server) = start("", one_step(first)).await;
    let (id, _) = server.run("a\u{0}b").await;
    assert_eq!(server.outcomes(&id, 1).await, ["partial", "ok", "ok", "ok"]);
    let results = &mock.asks()[1].results;
    assert_eq!(results[0]["result"].as_str().unwrap().matches('雨').count(), 7967);
    assert_eq!([&results[1]["result"], &results[2]["result"]], [&json!("a\u{0}b"), &deep]);
    assert_eq!([&results[3]["result"], &results[3]["untrusted"]], [&json!("the key is [redacted]"), &json!(true)]);
    assert_eq!(server.site.sql("SELECT status FROM tool_calls").await.len(), 4);
}

#[tokio::test]
async fn an_empty_reply_is_asked_for_again() {
    let (mock, server) = start("", |ask| if ask.serial == 0 { answer("") } else { answer("here it is") }).await;
    let (id, task) = server.run("hello").await;
    assert_eq!(task["output"], "here it is");
    assert!(kinds(&server.journal(&id).await).contains(&"guard.triggered"));
    assert_eq!(mock.asks().len(), 2);
}
