//! What the targets in `.ci/fuzz` hold true of any text. It exists only under `cargo fuzz`, and in tests.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use dalsegno_core::{
    AgentSpec, Command, Ending, Event, EventRecord, Input, RawCall, Reply, SEARCH_KNOWLEDGE, Schema, TaskSession,
    TaskSpec, Time, ToolSpec, arguments, json,
};
use dalsegno_sandbox::{document, html, table};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::{
    config::{ToolConfig, ToolKind},
    tools::{Api, calculate},
};

static TOOL: LazyLock<ToolSpec> = LazyLock::new(|| {
    let properties = json!({
        "query": { "type": "string" }, "limit": { "type": "integer" }, "exact": { "type": "boolean" },
        "tags": { "type": "array", "items": { "type": "string" } }, "order": { "enum": ["new", "old"] },
        "within": { "anyOf": [{ "type": "null" }, { "$ref": "#" }] },
    });
    let parameters = json!({ "type": "object", "properties": properties, "required": ["query"] });
    ToolSpec::harmless("search".into(), String::new(), Schema::new(parameters))
});

/// No API's reader panics, and a reply that it accepts can be stored.
pub fn replies(body: &str) {
    for reply in dalsegno_llm::read_as_each_api(body, std::slice::from_ref(&TOOL)).into_iter().flatten() {
        let native = reply.native.filter(|native| !json::too_deep(native));
        assert!(serde_json::from_str::<Value>(&json::text(&native)).is_ok());
        reply.calls.iter().for_each(|call| arguments(&call.arguments));
    }
}

/// Arguments that are accepted match the schema, and need no second repair.
pub fn arguments(raw: &str) {
    let reading = arguments::read(raw, Some(&TOOL));
    let read = Value::from(reading.arguments);
    assert!(!json::too_deep(&read));
    if reading.problem.is_none() {
        assert_eq!(TOOL.parameters.validate(&read), Ok(()));
        let again = arguments::read(&read.to_string(), Some(&TOOL));
        assert_eq!((Value::from(again.arguments), again.repairs, again.problem), (read, Vec::new(), None));
    }
    let output = arguments::read_output(raw, &TOOL.parameters);
    assert!(output.iter().all(|output| TOOL.parameters.validate(output).is_ok()));
}

/// A file that is taken for a table can be queried.
pub fn tables(file: &str) {
    if let Ok(table) = table::load(file.as_bytes(), None) {
        assert!(table::query(&table, "SELECT 1").is_ok());
        _ = table::query(&table, "SELECT * FROM data");
    }
}

/// Any text may be given as a query, since a model writes it.
pub fn queries(sql: &str) {
    const FILE: &str = "order id,地区,amount,date\n1,华北,1.2万,2026/3/1\n2,南,\"9,500\",3 March 2026\n3,,n/a,";
    let Ok(table) = table::load(FILE.as_bytes(), None) else { unreachable!() };
    _ = table::query(&table, &table::with_table_name(sql, "orders.csv"));
}

/// A text or a page that can be read gives no empty chunk.
pub fn pages(file: &str) {
    _ = (html::title(file), html::summary(file), html::charset(file));
    // PDF and Office files are a library's to read.
    let read = (!document::is_packed(file.as_bytes())).then(|| document::read(file.into()).ok()).flatten();
    assert!(read.iter().flat_map(|it| document::split(&it.pages)).all(|chunk| !chunk.text.trim().is_empty()));
}

/// An OpenAPI document is imported or refused.
pub fn apis(text: &str) {
    let entry = toml::from_str::<ToolConfig>("type = 'openapi'\nspec = 'api.yaml'\nbase_url = 'http://127.0.0.1'");
    let Ok(Ok(ToolKind::OpenApi(config))) = entry.as_ref().map(ToolConfig::kind) else { unreachable!() };
    let imported = config.base_url.expose().parse().map(|url| Api::import("api", &config, url, text.as_bytes()));
    assert!(imported.is_ok());
}

/// A task ends, and its events can be read back, whatever its input, its result and its answer say. That takes the
/// text through the readers of dates, links, numbers and tables, and through the checks.
pub fn words(text: &str) {
    assert!(calculate(text, Duration::from_millis(20)).iter().all(|number| number.parse::<f64>().is_ok()));
    let [input, result, answer] = parts(text);
    run_task(&TOOL, input, &serde_json::from_str(result).unwrap_or_else(|_| Value::from(result)), answer);
}

/// A citation quotes only what stands in its passage.
pub fn citations(text: &str) {
    let [first, second, answer] = parts(text);
    let passages = [first, second].map(|text| json!({ "document": "terms.pdf", "text": text }));
    let tool = ToolSpec { name: SEARCH_KNOWLEDGE.into(), ..TOOL.clone() };
    for citation in run_task(&tool, "Which terms?", &json!({ "passages": passages }), answer).citations {
        assert!([first, second][citation.r#ref as usize - 1].contains(&citation.quote));
    }
}

fn parts(text: &str) -> [&str; 3] {
    let mut parts = text.split('\u{1}').cycle();
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

/// The model calls `tool` once, and then answers.
fn run_task(tool: &ToolSpec, input: &str, result: &Value, answer: &str) -> Ending {
    let agent = json!({
        "agent": "test", "system_prompt": "", "fallback_models": [], "check_replies": true,
        "model": { "name": "main", "api": "scripted", "model": "mock", "max_attempts": 1, "extra_body": {} },
        "tools": [ToolSpec { trusted: false, ..tool.clone() }], "max_steps": 4, "max_result_chars": 600,
        "summarise_results": false, "action_timeout_seconds": 60, "budget": {}, "loop_threshold": 1,
        "context": { "max_messages": 100, "keep_steps": 1 },
    });
    let Ok(agent) = serde_json::from_value::<Arc<AgentSpec>>(agent) else { unreachable!() };
    let spec = TaskSpec { input: Input::Text(input.into()), ..TaskSpec::default() };
    let mut session = TaskSession::new("task".into(), spec.dated(Time(0), &agent, || TimeZone::UTC), Time(0), agent);
    loop {
        let events = match session.next() {
            Command::Record(event) | Command::Commit(event) => vec![event],
            Command::CallModel(ask) => {
                let arguments = json!({ "query": input }).to_string();
                let call =
                    (ask.step == 1).then(|| RawCall { name: tool.name.clone(), arguments, ..RawCall::default() });
                let reply = Reply { content: answer.into(), calls: Vec::from_iter(call), ..Reply::default() };
                session
                    .defuser()
                    .into_iter()
                    .for_each(|mut it| answer.split_inclusive(' ').for_each(|word| _ = it.push(word)));
                vec![
                    session.model_started(&ask, ""),
                    Event::ModelCompleted(session.model_replied(&ask, reply, Time(0))),
                ]
            }
            Command::RunReads(calls) => {
                let returned = session.tool_returned(&calls[0].call_id, result.clone().into(), Time(0));
                [session.tool_started(&calls[0])].into_iter().chain(returned).collect()
            }
            other => unreachable!("{other:?}"),
        };
        for event in events {
            assert!(serde_json::from_str::<Event>(&json::text(&event)).is_ok() && session.seq() < 100);
            if let Some((_, ending)) = event.ending() {
                return ending.clone();
            }
            session.apply(&EventRecord { seq: session.seq() + 1, at: Time(0), event });
        }
    }
}

#[test]
fn the_fixtures_that_seed_the_fuzzer_pass() {
    let cases = [include_str!("../tests/fixtures/wire.jsonl"), include_str!("../tests/fixtures/arguments.jsonl")];
    for case in cases.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        replies(case["body"].as_str().unwrap_or_default());
        arguments(case["raw"].as_str().unwrap_or_default());
    }
    for line in include_str!("../tests/fixtures/texts.jsonl").lines() {
        let text = serde_json::from_str::<Value>(line).unwrap()["text"].take();
        [tables, queries, pages, apis, words, citations].iter().for_each(|target| target(text.as_str().unwrap()));
    }
}
