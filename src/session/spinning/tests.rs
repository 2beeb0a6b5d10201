use serde_json::{Value, json};

use super::*;
use crate::session::{Outcome, Time, ToolError, arguments};

fn tools() -> [ToolSpec; 4] {
    [("search", "read"), ("read", "read"), ("turn", "write"), ("poll", "read")].map(|(name, effect)| {
        let tool = json!({
            "name": name, "description": "d", "parameters": { "type": "object" },
            "effect": effect, "approval": "never", "trusted": true, "repeatable": name == "poll",
        });
        serde_json::from_value(tool).unwrap()
    })
}

fn call(name: &str, raw: &str) -> Call {
    let reading = arguments::read(raw, None);
    Call {
        id: String::new(),
        model_call_id: String::new(),
        name: name.into(),
        arguments: reading.arguments.into(),
        raw_arguments: reading.problem.is_some().then(|| raw.into()),
        repairs: reading.repairs,
        problem: reading.problem,
        native: None,
    }
}

fn search(query: &str) -> Call {
    call("search", &json!({ "query": query }).to_string())
}

/// The first step that trips the guard, counted from 1.
fn run_with(steps: &[Vec<Call>], outcome: impl Fn(usize) -> Outcome) -> Option<(usize, Spin)> {
    let (mut history, tools) = (History::default(), tools());
    let at = Time(0);
    for (number, calls) in (1..).zip(steps) {
        if let Some(spin) = history.detect(calls, &tools) {
            return Some((number, spin));
        }
        let envelope = Envelope::new("tool", at, outcome(number));
        history.push(&calls.iter().map(|call| (call, &envelope)).collect::<Vec<_>>());
        assert!(history.steps.len() <= MAX_STEPS);
    }
    None
}

fn run(steps: &[Vec<Call>]) -> Option<(usize, Spin)> {
    run_with(steps, |_| Outcome::Done(Value::Null))
}

/// One step for each letter: `p` polls, `t` turns a page, and any other reads the file of that name.
fn steps(letters: &str) -> Vec<Vec<Call>> {
    let step = |letter| match letter {
        'p' => call("poll", "{}"),
        't' => call("turn", "{}"),
        _ => call("read", &format!(r#"{{"path": "{letter}"}}"#)),
    };
    letters.chars().map(|letter| vec![step(letter)]).collect()
}

#[test]
fn a_repeat_ignores_the_order_of_keys_and_calls() {
    let first = vec![call("read", r#"{"a": 1, "b": {"c": 2, "d": 3}}"#), search("tea")];
    let second = vec![search("tea"), call("read", r#"{"b": {"d": 3, "c": 2}, "a": 1}"#)];
    assert_eq!(run(&[first.clone(), second]), Some((2, Spin::Repeat)));
    assert_eq!(run(&[first, vec![search("tea")]]), None);
}

#[test]
fn refused_calls_compare_by_what_was_written() {
    let refused = |raw| vec![call("read", raw)];
    assert_eq!(run(&[refused(r#"{"a": "x"#), refused(r#"{"a": "y"#), refused("{}")]), None);
    assert_eq!(run(&[refused(r#"{"a": "x"#), refused(r#"{"a": "x"#)]), Some((2, Spin::Repeat)));
}

#[test]
fn a_cycle_trips_as_its_second_round_closes() {
    for letters in ["abab", "xyabab", "abcabc", "abcdabcd", "abacabac"] {
        assert_eq!(run(&steps(letters)), Some((letters.len(), Spin::Cycle)), "{letters}");
    }
    for letters in ["aba", "abacadae", "abcab", "abcdeabcde", "pppppp", "papapa", "apbapbapb"] {
        assert_eq!(run(&steps(letters)), None, "{letters}");
    }
}

#[test]
fn a_cycle_that_acts_and_gets_new_results_is_progress() {
    let fresh = |number: usize| Outcome::Done(number.into());
    assert_eq!(run_with(&steps("tatatata"), fresh), None);
    for (letters, turns) in [("tatatata", 1), ("atatatat", 0)] {
        let only_pages_differ =
            |number: usize| if number % 2 == turns { Outcome::Done("ok".into()) } else { fresh(number) };
        assert_eq!(run_with(&steps(letters), only_pages_differ), None, "{letters}");
    }
    assert_eq!(run(&steps("tatata")), Some((5, Spin::Cycle)));
    assert_eq!(run_with(&steps("abab"), fresh), Some((4, Spin::Cycle)));
}

#[test]
fn only_a_transient_error_excuses_a_retry() {
    let failing = |until: usize, next: Remedy| {
        move |number| match number <= until {
            true => Outcome::Failed(ToolError::new("failed", "no", next)),
            false => Outcome::Done(Value::Null),
        }
    };
    assert_eq!(run_with(&steps("aaaaa"), failing(3, Remedy::Retry)), Some((5, Spin::Repeat)));
    assert_eq!(run_with(&steps("abab"), failing(1, Remedy::Retry)), None);
    assert_eq!(run_with(&steps("aa"), failing(1, Remedy::GiveUp)), Some((2, Spin::Repeat)));
}

#[test]
fn the_third_rewording_trips() {
    for queries in [
        ["best green tea in Hangzhou", "Hangzhou best green tea", "what is the top green tea in hangzhou?"],
        ["rust async runtime comparison", "comparison of Rust async runtimes", "compare async runtimes for rust"],
        ["green tea benefits", "health benefits of green tea", "green tea health benefits"],
        ["iPhone 15 price", "price of the iPhone 15", "iphone 15 cost"],
        ["refund policy", "the refund policy", "refund policy details"],
        ["北京今天天气", "北京今天的天气怎么样", "查一下今日北京天气"],
        ["北京天气", "北京天气预报", "北京 天气 情况"],
        ["如何申请退款", "怎么申请退款？", "退款申请流程"],
        ["2024年特斯拉销量", "特斯拉 2024 年的销量", "特斯拉2024年销量数据"],
    ] {
        assert_eq!(run(&queries.map(|query| vec![search(query)])), Some((3, Spin::Rephrasing)), "{queries:?}");
        assert_eq!(run(&[queries.map(search).into()]), None, "in parallel: {queries:?}");
        for tool in ["poll", "turn"] {
            assert_eq!(run(&queries.map(|query| vec![call(tool, &json!({ "query": query }).to_string())])), None);
        }
        let [first, second, third] = queries.map(|query| vec![search(query)]);
        assert_eq!(run(&[first, second, vec![call("read", "{}")], third]), None, "not in a row: {queries:?}");
    }
}

#[test]
fn calls_that_ask_different_things_do_not_trip() {
    let long = "Our shop is closed on public holidays, and orders placed then ship on the next working day";
    let templates: &[(&str, [&str; 3])] = &[
        ("@", ["北京", "南京", "东京"]),
        ("请查询@今天下午的天气预报和空气质量", ["北京", "南京", "东京"]),
        ("@录取分数线", ["北京大学", "北京师范大学", "北京理工大学"]),
        ("红楼梦第@回的主要内容", ["十", "十二", "二十"]),
        ("公司第@季度财务报告", ["一", "二", "三"]),
        ("hourly weather forecast for tomorrow in @", ["paris", "london", "tokyo"]),
        ("hourly weather forecast for tomorrow in @", ["York", "New York", "West New York"]),
        ("flights from @", ["Paris to Rome", "Rome to Paris", "Paris to Rome, cheap"]),
        ("@的航班", ["北京到广州", "广州到北京", "北京到广州特价"]),
        ("population of @ by age group", ["Guinea", "Equatorial Guinea", "Papua New Guinea"]),
        ("status of customer order @", ["A-1001", "A-1002", "A-1003"]),
        ("annual report revenue summary @", ["", "2023", "2023 2024"]),
        ("summary of the novel chapter @", ["twenty", "twenty one", "twenty two"]),
        ("health effects of vitamin @", ["A", "B", "C"]),
        ("@ founded the Ford Motor Company", ["who", "when was", "where was"]),
        ("@", ["python", "python asyncio", "python asyncio cancel timeout"]),
        ("@", ["src/session/mod.rs", "src/session/state.rs", "src/model/mod.rs"]),
        ("@", ["aBcD", "AbCd", "abcd"]),
        ("@", ["(1 + 2) * 3", "1 + (2 * 3)", "1 + 2 * 3"]),
        ("@", ["how are you", "what is it", "please tell me"]),
        ("git log main @", ["", "--stat", "--stat -p"]),
        (&format!("Translate into @: {long}"), ["French", "German", "Japanese"]),
    ];
    for (template, fillings) in templates {
        assert_eq!(run(&fillings.map(|filling| vec![search(&template.replace('@', filling))])), None, "{fillings:?}");
    }
    for (key, values) in [("to", json!(["fr", "de", "it"])), ("page", json!([1, 2, 3])), ("id", json!(["1", "2", "3"]))]
    {
        let step = |value| vec![call("search", &json!({ "text": long, key: value }).to_string())];
        assert_eq!(run(&values.as_array().unwrap().iter().map(step).collect::<Vec<_>>()), None, "{key}");
    }
}
