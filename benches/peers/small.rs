//! The small task: three model calls, two calls of a calculator, and an answer in 40 chunks.

use serde_json::{Value, json};

use crate::{
    load::Task,
    model::{Reply, Turn},
};

pub const CONFIG: &str = r#"
[agents.bench]
model = "mock"
instructions = "Use the calculator for arithmetic."
tools = ["calculator"]
"#;

pub fn task(number: usize) -> Task {
    let input = format!("Task {number}: convert {number} Celsius to Fahrenheit, then double it.");
    Task { input, thread_id: None, answer: answer((number as f64 * 9.0 / 5.0 + 32.0) * 2.0) }
}

/// It goes on from the results that it is sent, so a wrong or crossed one reaches the answer.
pub fn reply(turn: &Turn) -> Reply {
    let calculate =
        |expression| Reply::Call { tool: "calculator".into(), arguments: json!({ "expression": expression }) };
    match turn.results[..] {
        [] => calculate(format!("({}*9/5)+32", turn.question.split([' ', ':']).nth(1).unwrap_or_default())),
        [first] => calculate(format!("{}*2", number_in(first))),
        [.., last] => Reply::Answer(answer(number_in(last))),
    }
}

fn number_in(result: &str) -> f64 {
    let result = serde_json::from_str::<Value>(result).unwrap_or_default()["result"].take();
    result.as_f64().or_else(|| result.as_str()?.parse().ok()).unwrap_or(f64::NAN)
}

fn answer(value: f64) -> String {
    (0..39).map(|word| format!("word{word} ")).chain([format!("answer={value:.1}")]).collect()
}
