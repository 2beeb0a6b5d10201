//! What handlers check of a request, and a derived schema cannot say.

use dalsegno_core::request::{
    MAX_GROUPS, MAX_LABEL_CHARS, MAX_METADATA_ENTRIES, MAX_METADATA_NAME_CHARS, MAX_METADATA_VALUE_CHARS,
};
use serde_json::{Value, json};

/// The schemas that have these fields, and exactly one of the two.
const EITHER: [(&str, [&str; 2]); 5] = [
    ("CreateTask", ["agent", "workflow"]),
    ("CreateBatch", ["agent", "workflow"]),
    ("CreateBatch", ["items", "file"]),
    ("DefineSchedule", ["cron", "at"]),
    ("AddDocument", ["text", "file"]),
];
const WITH_LABELS: [&str; 4] = ["CreateTask", "CreateBatch", "CreateMemory", "CancelFilter"];
const WITH_LABEL_FILTER: [&str; 2] = ["/v1/tasks", "/v1/knowledge/{base}/search"];

pub fn state(document: &mut Value) {
    let label = json!({ "minLength": 1, "maxLength": MAX_LABEL_CHARS });
    let limits = [
        ("user", label.clone()),
        ("thread_id", label.clone()),
        ("groups", json!({ "maxItems": MAX_GROUPS, "items": extended(json!({ "type": "string" }), &label) })),
        (
            "metadata",
            json!({
                "maxProperties": MAX_METADATA_ENTRIES, "propertyNames": { "minLength": 1, "maxLength": MAX_METADATA_NAME_CHARS },
                "additionalProperties": { "maxLength": MAX_METADATA_VALUE_CHARS },
            }),
        ),
    ];
    let schemas = &mut document["components"]["schemas"];
    for name in WITH_LABELS {
        for (field, limit) in &limits {
            schemas[name]["properties"].get_mut(field).into_iter().for_each(|it| *it = extended(it.take(), limit));
        }
    }
    // As a `oneOf` beside `properties`, generators would lose the object.
    for (name, fields) in EITHER {
        let given =
            fields.map(|field| json!({ "required": [field], "properties": { field: { "not": { "type": "null" } } } }));
        let rule = json!({ "not": { "oneOf": given } });
        let others = schemas[name].get("not").cloned();
        schemas[name]["not"] = others.map_or(rule.clone(), |others| json!({ "anyOf": [others, rule] }));
    }
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    let operations = paths.filter_map(Value::as_object_mut).flat_map(|path| path.values_mut());
    for parameter in operations.filter_map(|operation| operation.get_mut("parameters")?.as_array_mut()).flatten() {
        if parameter["name"] == "Idempotency-Key" || parameter["name"] == "user" && parameter["required"] == true {
            parameter["schema"] = extended(parameter["schema"].take(), &label);
        }
    }
    let filter = json!({
        "name": "metadata", "in": "query", "style": "deepObject", "explode": true,
        "description": "Keeps what has these labels. `metadata[NAME]` and `metadata.NAME` mean the same.",
        "schema": { "type": "object", "additionalProperties": { "type": "string" } },
    });
    for path in WITH_LABEL_FILTER {
        document["paths"][path]["get"]["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|known| known.push(filter.clone()));
    }
}

fn extended(mut schema: Value, keywords: &Value) -> Value {
    keywords.as_object().into_iter().flatten().for_each(|(name, value)| schema[name] = value.clone());
    schema
}
