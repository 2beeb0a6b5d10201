//! Holds every event that a test reads against `openapi.yaml`, so that no field of the journal goes out by accident.

use std::sync::LazyLock;

use serde_json::Value;

use super::Frame;

static SCHEMAS: LazyLock<Value> = LazyLock::new(|| {
    let document = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.yaml")).unwrap();
    yaml_serde::from_str::<Value>(&document).unwrap()["components"]["schemas"].take()
});

pub fn assert_event(Frame { id, kind, data }: &Frame) {
    let is_its = |event: &&Value| properties(event).iter().any(|(name, it)| *name == "type" && it["enum"][0] == *kind);
    let described = match id {
        Some(_) => properties(SCHEMAS["EventData"]["oneOf"].as_array().unwrap().iter().find(is_its).unwrap()),
        None => properties(&SCHEMAS["DeltaData"]),
    };
    for name in data.as_object().unwrap().keys() {
        assert!(described.iter().any(|(known, _)| *known == name), "openapi.yaml has no `{name}` in {kind}");
    }
}

fn properties(schema: &Value) -> Vec<(&String, &Value)> {
    if let Some(reference) = schema["$ref"].as_str() {
        return properties(&SCHEMAS[reference.rsplit('/').next().unwrap()]);
    }
    let inherited = schema["allOf"].as_array().into_iter().flatten().flat_map(properties);
    schema["properties"].as_object().into_iter().flatten().chain(inherited).collect()
}
