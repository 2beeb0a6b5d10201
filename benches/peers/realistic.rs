//! The realistic task: one turn of a long thread, with 20 tools, two results of 20 kB and an answer in 500 chunks.

use axum::{Json, extract::Query};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    load::Task,
    model::{Reply, Turn},
};

/// These leave over 30,000 tokens of history, at four bytes a token.
pub const EARLIER_TURNS: usize = 3;
const TOOLS: usize = 20;
const ROWS: usize = 100;
const ANSWER_WORDS: usize = 500;
const WORDS: [&str; 8] = ["order", "was", "sent", "to", "the", "buyer", "on", "time"];

/// The limit on results is raised, so that the model is shown all of each, as it is by LangGraph.
pub fn config(url: &str) -> String {
    let tool = |number| {
        format!(
            r#"
[tools.search_{number}]
type = "http"
description = "Use to search the records of department {number}. Returns the newest that match, each with its status and a note."
method = "GET"
url = "{url}/tools/search_{number}"
effect = "read"
parameters.type = "object"
parameters.required = ["query"]
parameters.properties.query = {{ type = "string", description = "The words to look for" }}
parameters.properties.status = {{ type = "string", enum = ["open", "closed"], description = "Keeps only these" }}
parameters.properties.limit = {{ type = "integer", description = "The most records to return" }}
"#
        )
    };
    let names = json!(Vec::from_iter((0..TOOLS).map(|number| format!("search_{number}"))));
    let agent = format!(
        r#"
[agents.bench]
model = "mock"
instructions = "Answer from the records."
max_result_chars = 32000
tools = {names}
"#
    );
    (0..TOOLS).map(tool).chain([agent]).collect()
}

pub fn task(thread: usize, turn: usize) -> Task {
    let subject = format!("case-{thread}-{turn}");
    let input = format!("Thread {thread}: sum up the records on {subject}");
    Task { input, thread_id: Some(format!("thread-{thread}")), answer: answer(&format!("{subject}-end-end")) }
}

pub fn thread_of(question: &str) -> Option<usize> {
    question.strip_prefix("Thread ")?.split(':').next()?.parse().ok()
}

/// It goes on from the last field of each result, so one that was cut short or crossed reaches the answer.
pub fn reply(turn: &Turn) -> Reply {
    let search = |query: &str| {
        let tool = format!("search_{}", query.bytes().map(usize::from).sum::<usize>() % TOOLS);
        Reply::Call { tool, arguments: json!({ "query": query }) }
    };
    match turn.results[..] {
        [] => search(turn.question.rsplit(' ').next().unwrap_or_default()),
        [first] => search(cursor_in(first)),
        [.., last] => Reply::Answer(answer(cursor_in(last))),
    }
}

fn cursor_in(result: &str) -> &str {
    let is_whole = result.matches("\"note\"").count() == ROWS;
    let cursor = result.split_once("\"rows_end_at\"").and_then(|(_, rest)| rest.split('"').nth(1));
    cursor.filter(|_| is_whole).unwrap_or("nothing")
}

fn answer(cursor: &str) -> String {
    WORDS.iter().cycle().take(ANSWER_WORDS - 1).flat_map(|word| [word, " "]).chain([cursor]).collect()
}

#[derive(Deserialize)]
pub struct Search {
    query: String,
}

pub async fn search(Query(Search { query }): Query<Search>) -> Json<Value> {
    let row = |number: usize| {
        let note = Vec::from_iter(WORDS.into_iter().cycle().skip(number).take(26)).join(" ");
        let (id, amount) = (format!("{query}/{number}"), (number * 7919 % 100_000) as f64 / 100.0);
        json!({ "id": id, "amount": amount, "status": "open", "customer": format!("客户{number}"), "note": note })
    };
    Json(json!({ "rows": Vec::from_iter((0..ROWS).map(row)), "rows_end_at": format!("{query}-end") }))
}
