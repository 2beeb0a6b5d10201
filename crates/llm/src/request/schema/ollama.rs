//! Ollama shows a model only a few keywords of a tool's schema, so the rest is put in those.

use dalsegno_core::json::Object;
use serde_json::{Value, json};

use super::{describe, take};

const KEPT: [&str; 7] = ["type", "description", "enum", "anyOf", "items", "properties", "required"];
const NOT_WORTH_TELLING: [&str; 2] = ["title", "$comment"];

/// Returns what the tool's own description must say, because the one at the top of the schema is dropped.
pub fn restate(parameters: &mut Object) -> Option<String> {
    restate_part(parameters);
    parameters.shift_remove("description")?.as_str().map(str::to_owned)
}

fn restate_part(schema: &mut Object) {
    // Generators wrap a reference in `allOf` to give it a description.
    if let Some([Value::Object(only)]) = schema.get("allOf").and_then(Value::as_array).cloned().as_deref()
        && only.keys().all(|keyword| !schema.contains_key(keyword) || ["description", "title"].contains(&&**keyword))
    {
        schema.shift_remove("allOf");
        only.iter().for_each(|(keyword, value)| _ = schema.entry(keyword).or_insert_with(|| value.clone()));
    }
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.shift_remove("oneOf")
    {
        schema.insert("anyOf".into(), branches);
    }
    if let Some(value) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([value]));
    }
    let mut rules = take(schema, |keyword| !KEPT.contains(&keyword));
    rules.retain(|keyword, value| {
        !(NOT_WORTH_TELLING.contains(&keyword.as_str()) || keyword == "additionalProperties" && value.is_boolean())
    });
    describe(schema, "Its schema also has", &rules);

    for (keyword, value) in schema.iter_mut() {
        let parts: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.values_mut().collect(),
            ("anyOf", Value::Array(branches)) => branches.iter_mut().collect(),
            // Whatever stands under `items` is passed on as it is.
            _ => Vec::new(),
        };
        parts.into_iter().filter_map(Value::as_object_mut).for_each(restate_part);
    }
}
