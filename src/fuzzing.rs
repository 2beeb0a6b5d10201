//! What the targets in `.ci/fuzz` hold true of any text. It exists only under `cargo fuzz`, and in tests.

use std::sync::LazyLock;

use dalsegno_core::{Schema, ToolSpec, arguments, json};
use serde_json::{Value, json};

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

#[test]
fn the_fixtures_that_seed_the_fuzzer_pass() {
    let cases = [include_str!("../tests/fixtures/wire.jsonl"), include_str!("../tests/fixtures/arguments.jsonl")];
    for case in cases.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        replies(case["body"].as_str().unwrap_or_default());
        arguments(case["raw"].as_str().unwrap_or_default());
    }
}
