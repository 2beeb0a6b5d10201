//! The form in which a tool's schema, and an answer's, reach each provider.

use dalsegno_core::{ModelSpec, Prompt, Schema};
use serde_json::{Value, json};

use super::{request_body, spec, tools};

const APIS: [(&str, &str); 3] = [
    ("api = 'openai-chat'", "/tools/0/function/parameters"),
    ("api = 'openai-responses'", "/tools/0/parameters"),
    ("api = 'anthropic'", "/tools/0/input_schema"),
];

fn with_tool(settings: &str, parameters: &Value) -> Value {
    let mut tools = tools();
    tools[0].parameters = Schema::new(parameters.clone());
    let prompt = Prompt { system: "s", tools: &tools[..1], messages: &[], ..Prompt::default() };
    serde_json::from_str(&request_body(&spec(settings), prompt)).unwrap()
}

fn with_output(settings: &str, model: &str, tool_count: usize, schema: &Value) -> Value {
    let (tools, schema) = (tools(), Schema::new(schema.clone()));
    let prompt = Prompt {
        system: "s",
        tools: &tools[..tool_count],
        messages: &[],
        output_schema: Some(&schema),
        ..Prompt::default()
    };
    serde_json::from_str(&request_body(&ModelSpec { model: model.into(), ..spec(settings) }, prompt)).unwrap()
}

fn holding(property: Value) -> Value {
    json!({ "type": "object", "properties": { "a": property }, "required": ["a"] })
}

#[test]
fn every_api_gets_a_schema_of_the_current_draft_whose_arrays_have_items() {
    let (number, text) = (json!({ "type": "number" }), json!({ "type": "string" }));
    let pair = json!({ "type": "array", "prefixItems": [number, number], "maxItems": 2, "items": number });
    let list = json!({ "type": "array", "items": {} });
    let data = json!({ "const": { "type": "array", "items": [1] }, "default": { "$ref": "#/x" } });
    for (written, sent) in [
        (json!({ "type": "array", "prefixItems": [number, number], "maxItems": 2 }), pair.clone()),
        (json!({ "type": "array", "items": [number, number], "maxItems": 2 }), pair.clone()),
        (json!({ "type": "array", "items": [number, number], "additionalItems": false }), pair.clone()),
        (json!({ "type": "array", "items": [number, { "$ref": "#/properties/a/items/0" }], "maxItems": 2 }), pair),
        (json!({ "items": [number], "additionalItems": text }), json!({ "prefixItems": [number], "items": text })),
        (json!({ "items": [number] }), json!({ "prefixItems": [number], "items": {} })),
        (json!({ "anyOf": [{ "type": "array" }, true] }), json!({ "anyOf": [list, {}] })),
        (json!({ "type": ["array", "null"], "items": true }), json!({ "type": ["array", "null"], "items": {} })),
        (json!({ "properties": { "items": { "type": "array" } } }), json!({ "properties": { "items": list } })),
        (json!({ "minimum": 0, "exclusiveMinimum": true }), json!({ "exclusiveMinimum": 0 })),
        (json!({ "$id": "#/properties/a", "$ref": "#" }), json!({ "$ref": "#" })),
        (data.clone(), data),
    ] {
        let mut written = holding(written);
        written["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        for (settings, pointer) in APIS {
            let body = with_tool(settings, &written);
            assert_eq!(body.pointer(pointer), Some(&holding(sent.clone())), "{settings} {written}");
            assert!(jsonschema::draft202012::meta::is_valid(body.pointer(pointer).unwrap()), "{written}");
        }
    }
}

#[test]
fn a_reference_at_the_top_is_written_out_and_definitions_are_mended_too() {
    let definitions = json!({ "all": holding(json!({ "$ref": "#/$defs/list" })), "list": { "type": "array" } });
    let body = with_tool("", &json!({ "$ref": "#/$defs/all", "$defs": definitions }));
    let sent = &body["tools"][0]["function"]["parameters"];
    assert_eq!([&sent["type"], &sent["properties"]["a"]["$ref"]], ["object", "#/$defs/list"]);
    assert_eq!((sent.get("$ref"), &sent["$defs"]["list"]["items"]), (None, &json!({})));
}

#[test]
fn ollama_is_told_everything_in_the_keywords_that_it_keeps() {
    let written = json!({
        "type": "object",
        "properties": {
            "size": { "allOf": [{ "$ref": "#/$defs/size" }], "description": "How many." },
            "kind": { "oneOf": [{ "const": "tea" }, { "type": "null" }] },
            "more": { "$ref": "#", "description": "Another order." },
        },
        "anyOf": [{ "required": ["size"] }, { "required": ["kind"] }],
        "$defs": { "size": { "type": "integer", "minimum": 1, "title": "Size" } },
    });
    let expected = json!({
        "name": "ping",
        "description": "d\nThe arguments must also match {\"anyOf\":[{\"required\":[\"size\"]},{\"required\":[\"kind\"]}]}",
        "parameters": { "type": "object", "properties": {
            "size": { "type": "integer", "description": r#"How many. Its schema also has {"minimum":1}"# },
            "kind": { "anyOf": [{ "enum": ["tea"] }, { "type": "null" }] },
            "more": { "description": "Another order." },
        } },
    });
    assert_eq!(with_tool("provider = 'ollama'", &written)["tools"][0]["function"], expected);
}

#[test]
fn references_that_double_at_each_level_are_not_written_out_for_ever() {
    let level = |n: usize| json!({ "anyOf": vec![json!({ "$ref": format!("#/$defs/{}", n + 1) }); 8] });
    let mut written = holding(json!({ "$ref": "#/$defs/0" }));
    written["$defs"] = (0..40).map(|n| (n.to_string(), level(n))).collect();
    assert!(with_tool("provider = 'ollama'", &written).to_string().len() < 100_000);
}

#[test]
fn each_api_gets_the_answers_schema_in_its_own_field() {
    let mut written = holding(json!({ "type": "array", "minItems": 2, "items": { "$ref": "#/$defs/n" } }));
    written["$defs"] = json!({ "n": { "type": "integer", "minimum": 1 } });
    let mut schema = holding(json!({ "type": "array", "items": { "type": "integer" } }));
    schema["additionalProperties"] = false.into();

    let chat = with_output("provider = 'openai'", "m", 2, &written);
    let named = json!({ "name": "answer", "strict": true, "schema": schema });
    assert_eq!(chat["response_format"], json!({ "type": "json_schema", "json_schema": named }));
    let settings = "api = 'openai-responses'\nprovider = 'azure'\nextra_body.text.verbosity = 'low'";
    let format = json!({ "type": "json_schema", "name": "answer", "strict": true, "schema": schema });
    assert_eq!(with_output(settings, "m", 2, &written)["text"], json!({ "verbosity": "low", "format": format }));
    let claude = with_output("api = 'anthropic'\nprovider = 'anthropic'", "claude-sonnet-5-5", 2, &written);
    assert_eq!(claude["output_config"], json!({ "format": { "type": "json_schema", "schema": schema } }));
}

#[test]
fn no_format_is_sent_where_it_could_be_refused_or_cost_a_call() {
    let is_sent = |settings, model, tool_count, schema: &Value| {
        let body = with_output(settings, model, tool_count, schema);
        ["response_format", "text", "output_config"].iter().any(|field| body.get(field).is_some())
    };
    let (plain, anthropic) = (holding(json!({ "type": "string" })), "api = 'anthropic'\nprovider = 'anthropic'");
    let optional = json!({ "type": "object", "properties": plain["properties"] });
    assert!(is_sent("provider = 'vllm'", "m", 0, &plain) && !is_sent("provider = 'vllm'", "m", 1, &plain));
    assert!(is_sent(anthropic, "claude-opus-5", 1, &optional) && !is_sent("provider = 'openai'", "m", 1, &optional));
    assert!(!is_sent("", "m", 0, &plain) && !is_sent(anthropic, "claude-opus-4-1", 0, &plain));
    assert!(!is_sent("provider = 'openai'\nextra_body.response_format = {}", "m", 0, &plain));
    assert!(!is_sent("api = 'openai-responses'\nprovider = 'openai'\nextra_body.text = {}", "m", 0, &plain));
    for schema in [
        json!({ "type": "object" }),
        json!({ "type": "array", "items": plain }),
        holding(json!({})),
        holding(json!({ "type": "array", "items": { "$ref": "#" } })),
        holding(json!({ "type": "object", "additionalProperties": { "type": "string" } })),
        holding(json!({ "type": "array", "prefixItems": [{ "type": "string" }] })),
        (0..5).fold(plain.clone(), |inner, _| holding(inner)),
    ] {
        assert!(!is_sent("provider = 'openai'", "m", 0, &schema), "{schema}");
    }
}
