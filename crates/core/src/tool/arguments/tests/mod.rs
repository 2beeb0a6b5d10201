mod properties;
mod schemas;
mod texts;

use serde_json::{Value, json};

use crate::arguments::*;

fn tool(parameters: Value) -> ToolSpec {
    let tool = json!({
        "name": "lookup", "description": "d", "parameters": parameters,
        "effect": "read", "approval": "never", "trusted": true,
    });
    serde_json::from_value(tool).unwrap()
}

fn lookup() -> ToolSpec {
    tool(json!({ "type": "object", "required": ["query"], "properties": {
        "query": { "type": "string" },
        "limit": { "type": "integer" },
        "tags": { "type": "array", "items": { "type": "string" } },
        "exact": { "type": "boolean" },
    }}))
}

/// What the tool would receive, or null if the call is refused.
fn received(raw: &str, tool: &ToolSpec) -> Value {
    let reading = read(raw, Some(tool));
    let Some(problem) = reading.problem else { return reading.arguments.into() };
    assert!(problem.ends_with("Send one JSON object only."), "{problem}");
    Value::Null
}

#[test]
fn every_fixture_is_read_as_expected() {
    for line in include_str!("../../../../../../tests/fixtures/arguments.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (name, raw) = (case["name"].as_str().unwrap(), case["raw"].as_str().unwrap());
        assert_eq!(received(raw, &lookup()), case["expect"], "{name}");
        if !case["expect"].is_null() {
            assert_eq!(read(raw, Some(&lookup())).repairs.is_empty(), name.starts_with("keep_"), "{name}");
        }
    }
}
