use serde_json::{Value, json};

use super::*;
use crate::{Outcome, Time, ToolError, arguments};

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
fn run_with(steps: &[Vec<Call>], outcome: impl Fn(usize) -> Outcome) -> Option<(usize, LoopKind)> {
    let (mut history, tools) = (LoopDetector::default(), tools());
    let at = Time(0);
    for (number, calls) in (1..).zip(steps) {
        if let Some(kind) = history.detect(calls, &tools) {
            return Some((number, kind));
        }
        let envelope = Envelope::new("tool", at, outcome(number));
        history.push(&calls.iter().map(|call| (call, &envelope)).collect::<Vec<_>>(), &tools);
        assert!(history.steps.len() <= MAX_STEPS);
    }
    None
}

fn run(steps: &[Vec<Call>]) -> Option<(usize, LoopKind)> {
    run_with(steps, |_| Outcome::from(Value::Null))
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

fn searches(template: &str, fillings: &str) -> Vec<Vec<Call>> {
    fillings.split(',').map(|filling| vec![search(&template.replace('@', filling))]).collect()
}

fn fresh(number: usize) -> Outcome {
    Outcome::from(json!(number))
}

#[test]
fn a_read_may_be_repeated_until_four_calls_have_brought_the_same() {
    assert_eq!(run(&steps("aaaaa")), Some((5, LoopKind::Repeat)));
    assert_eq!(run(&steps("ababa")), Some((5, LoopKind::Cycle)));
    assert_eq!(run(&steps("xyabcabc")), Some((8, LoopKind::Cycle)));
    for letters in ["aaaa", "aaaab", "abacadae", "aaabaaa", "pppppppp", "papapapa"] {
        assert_eq!(run(&steps(letters)), None, "{letters}");
    }
    assert_eq!(run_with(&steps(&"a".repeat(30)), fresh), None);
    assert_eq!(run_with(&steps("aaaaaaaaa"), |number| fresh(number / 3)), None);
}

#[test]
fn a_repeat_ignores_the_order_of_keys_and_calls() {
    let first = vec![call("read", r#"{"a": 1, "b": {"c": 2, "d": 3}}"#), search("tea")];
    let second = vec![search("tea"), call("read", r#"{"b": {"d": 3, "c": 2}, "a": 1}"#)];
    assert_eq!(run(&[first.clone(), second, first]), Some((3, LoopKind::Repeat)));
}

#[test]
fn a_repeated_write_never_runs_whatever_stands_beside_it() {
    assert_eq!(run_with(&steps("tt"), fresh), Some((2, LoopKind::Repeat)));
    for beside in ["ab", "pp"] {
        let pairs: Vec<_> = steps(beside).into_iter().map(|step| [step, steps("t").concat()].concat()).collect();
        assert_eq!(run_with(&pairs, fresh), Some((2, LoopKind::Repeat)), "{beside}");
    }
}

#[test]
fn a_cycle_that_acts_and_gets_new_results_is_progress() {
    for (letters, turns) in [("tatatata", 1), ("atatatat", 0)] {
        let only_pages_differ =
            |number: usize| if number % 2 == turns { Outcome::from(json!("ok")) } else { fresh(number) };
        assert_eq!(run_with(&steps(letters), only_pages_differ), None, "{letters}");
    }
    assert_eq!(run(&steps("tatata")), Some((5, LoopKind::Cycle)));
}

#[test]
fn a_transient_error_excuses_a_retry_but_not_for_ever() {
    let failing = |next: Advice| move |_| Outcome::Failed(ToolError::new(crate::ErrorCode::ToolFailed, "no", next));
    for letters in ["aaaaa", "ttttt"] {
        assert_eq!(run_with(&steps(letters), failing(Advice::Retry)), Some((5, LoopKind::Repeat)), "{letters}");
    }
    assert_eq!(run_with(&steps("tt"), failing(Advice::GiveUp)), Some((2, LoopKind::Repeat)));
}

#[test]
fn refused_calls_compare_by_what_was_written() {
    let refused = |raw: &str| vec![call("read", &format!(r#"{{"a": "{raw}"#))];
    assert_eq!(run(&["v", "w", "x", "y", "z"].map(refused)), None);
    assert_eq!(run(&["x"; 5].map(refused)), Some((5, LoopKind::Repeat)));
}

#[test]
fn a_search_that_brings_nothing_new_is_a_spin_in_any_words() {
    for (template, fillings) in [
        ("@ green tea in Hangzhou", "best,finest,top,nicest,greatest"),
        ("@", "refund,reimbursement,repayment,money back,how do I return this"),
        ("@", "如何退款,退货流程,怎样拿回货款,售后政策,退钱"),
        ("refund policy @", "2022,2023,2024,v2,v3"),
    ] {
        let queries: Vec<_> = fillings.split(',').map(|filling| template.replace('@', filling)).collect();
        let hit = |title: &str, number: usize| json!({ "title": title, "score": number });
        let results: [&dyn Fn(usize) -> Value; 3] = [
            &|_| json!([]),
            &|number| json!({ "query": queries[number - 1], "took_ms": number, "search_id": number, "hits": [], "total": 0 }),
            &|number| match number {
                1 => json!({ "hits": [hit("a", 1), hit("b", 1), hit("c", 1)] }),
                _ => json!({ "hits": [hit("c", number), hit("a", number)] }),
            },
        ];
        for result in results {
            let kind = run_with(&searches(template, fillings), |number| Outcome::from(result(number)));
            assert_eq!(kind, Some((5, LoopKind::Rephrasing)), "{fillings}: {}", result(2));
        }
        let new_hit = |number: usize| Outcome::from(json!({ "hits": ["a", number] }));
        assert_eq!(run_with(&searches(template, fillings), new_hit), None, "{fillings}");
    }
}

#[test]
fn the_same_answer_about_another_subject_is_news() {
    let shipped = |_| Outcome::from(json!({ "status": "shipped", "problems": [] }));
    for template in ["A-100@", "status of order 100@", "订单100@的状态", "select count(*) from t where a = @"] {
        assert_eq!(run_with(&searches(template, "1,2,3,4,5,6"), shipped), None, "{template}");
    }
    for values in [json!([1, 2, 3, 4, 5, 6]), json!(["Paris", "New York", "北京", "南京", "呼和浩特市新城区", "Oslo"])]
    {
        let step = |value| vec![call("read", &json!({ "city": value }).to_string())];
        let steps: Vec<_> = values.as_array().unwrap().iter().map(step).collect();
        assert_eq!(run_with(&steps, |_| Outcome::from(json!([]))), None, "{values}");
    }
}

#[test]
fn a_repeat_waits_longer_each_time_and_not_after_a_write() {
    let pauses = |letters: &str, outcome: fn(usize) -> Outcome| {
        let mut history = LoopDetector::default();
        let pause = |(number, calls): (usize, Vec<Call>)| {
            let pause = history.pause(&calls[0]).as_millis();
            history.push(&[(&calls[0], &Envelope::new("tool", Time(0), outcome(number)))], &tools());
            pause
        };
        steps(letters).into_iter().enumerate().map(pause).collect::<Vec<_>>()
    };
    assert_eq!(pauses("aaaa", fresh), [0, 250, 500, 750]);
    assert_eq!(pauses("aaaa", |_| fresh(0)), [0, 250, 1500, 6750]);
    assert_eq!(pauses("abta", fresh), [0, 0, 0, 0]);
}
