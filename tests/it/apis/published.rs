//! Other people's documents, with the requests checked by other people's validator.

use std::path::PathBuf;

use super::*;
use crate::harness::single_call::{input, outcome_of};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/node_modules/@readme/oas-examples");
const FILE: &str = "note.txt";

fn examples(version: &str, format: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(format!("{EXAMPLES}/{version}/{format}")).expect("run .ci/clients/setup");
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

/// A value with every field that the schema names, and characters in its texts that must be escaped.
fn sample(schema: &Value) -> Value {
    if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
        return fixed.clone();
    }
    if let Some(first) = schema["anyOf"].get(0).or(schema["oneOf"].get(0)).filter(|_| schema["properties"].is_null()) {
        return sample(first);
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        _ if schema["description"].as_str().is_some_and(|text| text.ends_with("the task's files.")) => FILE.into(),
        Some("integer" | "number") => schema.get("minimum").unwrap_or(&json!(7)).clone(),
        Some("boolean") => true.into(),
        Some("array") => json!([sample(&schema["items"])]),
        kind if kind == Some("object") || schema["properties"].is_object() => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(name, field)| (name.clone(), sample(field))).collect()
        }
        _ => "a&b+c".into(),
    }
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn every_published_example_loads_and_a_validator_reads_back_what_the_model_sent() {
    let (_mock, server, api) = serve(&document(json!({ "/": { "get": {} } }), json!({})), "").await;
    server.site.configure(&format!("agents.test.pinned_tools = ['shop']\n{}", entry(&api, "approval = 'never'")));
    let mut sent = Vec::new();
    for (version, format) in
        ["2.0", "3.0", "3.1"].into_iter().flat_map(|version| [(version, "yaml"), (version, "json")])
    {
        for path in examples(version, format) {
            std::fs::copy(&path, server.site.path("api")).unwrap();
            let reloaded = server.post("/v1/reload", json!({})).await;
            if path.file_stem().unwrap() == "webhooks" {
                reloaded.assert_error(400, "invalid_config", "no operation");
                continue;
            }
            reloaded.expect(200);
            for tool in tools(&server, "limit=1000").await.iter().filter(|_| format == "json") {
                let request = request_of(&server, &api, tool).await;
                sent.extend(request.map(|request| merged(request, json!({ "document": path }))));
            }
        }
    }
    server.site.write("sent.json", &json!(sent).to_string());
    let checked = server.site.client("validate_requests.py", &[server.site.path("sent.json").to_str().unwrap()]).await;
    assert!(checked.trim().parse::<usize>().unwrap() >= 500, "{checked}");
}

/// `None` if the sample misses a bound or a pattern of the schema.
async fn request_of(server: &Server, api: &Recorder, tool: &Value) -> Option<Value> {
    let arguments = sample(&tool["parameters"]);
    let input = input(tool["name"].as_str().unwrap(), arguments.clone());
    let (id, _) = server.run_with(json!({ "input": input, "files": [server.upload(FILE, "hello").await] })).await;
    let Some(request) = api.take().pop() else {
        let refusal = outcome_of(server, &id).await;
        assert!(refusal.as_str().unwrap().contains("The arguments were refused"), "{refusal}");
        return None;
    };
    let headers: Value = request.headers.keys().map(|name| (name.as_str(), request.header(name.as_str()))).collect();
    Some(json!({ "arguments": arguments, "line": request.line, "headers": headers, "body": request.text() }))
}
