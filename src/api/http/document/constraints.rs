//! What handlers check of a request, and a derived schema cannot say. `schemathesis` holds the two together.

use dalsegno_core::{
    Budget, TaskStatus,
    json::Object,
    request::{MAX_GROUPS, MAX_LABEL_CHARS, MAX_METADATA_ENTRIES, MAX_METADATA_NAME_CHARS, MAX_METADATA_VALUE_CHARS},
};
use serde_json::{Value, json};

use super::{PREFIX, each_schema, operations};
use crate::{
    api::{
        batches::MAX_CONCURRENCY,
        definitions::keys,
        http::extract::MAX_ID_CHARS,
        knowledge::{MAX_DESCRIPTION_CHARS, documents},
        tasks::{actions::MAX_DECISIONS, list::MAX_QUERY_CHARS},
    },
    credentials::MAX_SECRET_BYTES,
    memory::{MAX_TAG_CHARS, MAX_TAGS, MAX_TEXT_CHARS},
};

const NO_NUL: &str = r"^[^\x00]*$";
const NO_CONTROL: &str = r"^[^\x00-\x1f\x7f-\x9f]*$";
const NAME: &str = "^[A-Za-z_][A-Za-z0-9_-]{0,63}$";
const CONTROL: &str = r"\x00-\x1f\x7f-\x9f";
const SPACE: &str = r"\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000";

/// The schemas that have these fields, and exactly one of the two.
const EITHER: [(&str, [&str; 2]); 5] = [
    ("CreateTask", ["agent", "workflow"]),
    ("CreateBatch", ["agent", "workflow"]),
    ("CreateBatch", ["items", "file"]),
    ("DefineSchedule", ["cron", "at"]),
    ("AddDocument", ["text", "file"]),
];
const WITH_LABEL_FILTER: [&str; 2] = ["list_tasks", "search_base"];

/// The operations that may refuse a request which matches its schema, and why.
const BEYOND_SCHEMAS: [(&str, &str); 17] = [
    ("create_agent replace_agent draft_agent_version", "A model, tool, zone, pattern or limit cannot be used"),
    ("create_schedule replace_schedule", "The time, the zone or the task cannot be used"),
    (
        "create_task create_batch",
        "The input, schema, zone, budget or webhook does not suit the agent or the other fields",
    ),
    ("update_batch", "The budget does not suit a batch of this agent"),
    ("put_rollout", "There is no other version to compare this one with, or no such webhook"),
    ("backtest_tasks", "A label is too long as JSON, or `against` is given with `as_recorded`"),
    ("add_document update_document", "A label is too long as JSON, or a text has no `name`"),
    ("fork_task", "The task has no such step, or cannot go on as asked"),
    ("draft_case", "There is no verdict, and the task has no feedback"),
    ("cancel_tasks", "No filter is named"),
    ("export_task", "A pattern is no regular expression"),
    ("stream_events", "The task has no such event yet"),
    ("list_tasks", "`q` has no word"),
    ("list_memories", "`after` is no memory of this user, or is given with `query`"),
    ("get_stats", "The period has too many buckets"),
    ("upload_file", "The file has no name that can be used as a path"),
    ("finish_sign_in", "The link has been used or has expired"),
];

pub fn add_to(document: &mut Value) {
    let (rules, enums) = (rules(), known_values(&document["components"]["schemas"]));
    let constrain = |owner: &str, field: &str, schema: &mut Value| {
        let applies = |owners: &str, name: &str| name == field && owners.split(' ').any(|it| it == owner);
        rules.iter().filter(|(owners, name, _)| applies(owners, name)).for_each(|(.., rule)| extend(schema, rule));
        each_schema(schema, &mut |schema| close(schema, &enums));
    };
    for (name, schema) in document["components"]["schemas"].as_object_mut().into_iter().flatten() {
        // Only a request refuses unknown fields.
        if schema["additionalProperties"] == false {
            let fields = schema["properties"].as_object_mut().into_iter().flatten();
            fields.for_each(|(field, schema)| constrain(name, field, schema));
        }
        EITHER.iter().filter(|(owner, _)| owner == name).for_each(|(_, fields)| require_either(schema, *fields));
    }
    for operation in operations(document) {
        let id = operation["operationId"].as_str().unwrap_or_default().to_owned();
        for parameter in operation.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten() {
            let name = parameter["name"].as_str().unwrap_or_default().to_owned();
            if name == "Idempotency-Key" || name == "user" && parameter["required"] == true {
                extend(&mut parameter["schema"], &label(MAX_LABEL_CHARS));
            }
            constrain(&id, &name, &mut parameter["schema"]);
            refuse_nul(&mut parameter["schema"]);
        }
        if WITH_LABEL_FILTER.contains(&&*id) {
            operation["parameters"].as_array_mut().into_iter().for_each(|known| known.push(label_filter(&id)));
        }
        if let Some((_, why)) = BEYOND_SCHEMAS.iter().find(|(ids, _)| ids.split(' ').any(|it| it == id)) {
            let content = operation["responses"]["default"]["content"].clone();
            operation["responses"]["400"] = json!({ "description": why, "content": content });
        }
    }
    each_schema(document, &mut bound_integer);
}

/// Each has the schemas or operations that it holds for, their field or parameter, and its keywords.
fn rules() -> Vec<(&'static str, &'static str, Value)> {
    let (name, text) = (json!({ "pattern": NAME }), json!({ "pattern": not_blank("\\x00") }));
    let list = |most: usize, item: Value| json!({ "maxItems": most, "items": item });
    let words = |words: &str| json!({ "pattern": format!(r"^[ ,]*(({words}) *(,[ ,]*|$))*$") });
    let trimmed = |most: usize, banned: &str| json!({ "maxLength": most, "pattern": not_blank(banned) });
    let reader = json!({ "pattern": format!("^(user|group):[^{CONTROL}]{{1,{MAX_LABEL_CHARS}}}$") });
    let group = format!("[^,{CONTROL}{SPACE}]([^,{CONTROL}]*[^,{CONTROL}{SPACE}])?");
    vec![
        ("CreateTask CreateBatch CreateMemory search_base", "user", label(MAX_LABEL_CHARS)),
        ("CreateTask CancelFilter", "thread_id", label(MAX_LABEL_CHARS)),
        ("CreateTask CreateBatch CreateUserToken", "groups", list(MAX_GROUPS, label(MAX_LABEL_CHARS))),
        ("CreateTask CreateBatch CancelFilter BacktestRequest AddDocument UpdateDocument", "metadata", metadata()),
        ("CreateTask", "secrets", json!({ "propertyNames": name })),
        ("CreateBatch PreviewBatch AddDocument", "file", label(MAX_ID_CHARS)),
        ("CreateBatch UpdateBatch", "concurrency", json!({ "minimum": 1, "maximum": MAX_CONCURRENCY })),
        ("CancelFilter", "agent", name.clone()),
        ("CancelFilter", "status", json!({ "minItems": 1, "items": { "enum": TaskStatus::UNFINISHED } })),
        ("BacktestRequest", "agent", label(MAX_LABEL_CHARS)),
        ("BacktestRequest", "after", label(MAX_LABEL_CHARS)),
        ("AddMessage", "input", message()),
        ("DecideAction", "by", label(MAX_LABEL_CHARS)),
        ("DecideActions", "decisions", json!({ "minProperties": 1, "maxProperties": MAX_DECISIONS })),
        ("CreateMemory UpdateMemory", "text", trimmed(MAX_TEXT_CHARS, "\\x00")),
        ("CreateMemory UpdateMemory", "tags", list(MAX_TAGS, trimmed(MAX_TAG_CHARS, CONTROL))),
        ("CreateKey", "tenant", name.clone()),
        ("CreateKey", "name", label(keys::MAX_NAME_CHARS)),
        ("PutSecret", "value", trimmed(MAX_SECRET_BYTES, CONTROL)),
        ("put_secret", "name", name.clone()),
        ("put_base", "base", name),
        ("PutKnowledgeBase", "description", json!({ "maxLength": MAX_DESCRIPTION_CHARS, "pattern": NO_CONTROL })),
        ("AddDocument", "name", label(documents::MAX_NAME_CHARS)),
        ("AddDocument UpdateDocument", "readers", list(documents::MAX_READERS, reader)),
        ("search_base", "query", text),
        ("search_base", "groups", json!({ "pattern": format!("^( *{group} *(,|$))*$") })),
        ("list_tasks", "q", json!({ "minLength": 1, "maxLength": MAX_QUERY_CHARS })),
        ("list_tasks", "status", words("queued|running|waiting|completed|failed|cancelled")),
        ("get_usage", "group_by", words("day|agent|model|user")),
        ("get_usage", "after", json!({ "pattern": r"^\+?0*[0-9]{1,9}$" })),
        ("export_task", "redact", json!({ "items": { "minLength": 1, "pattern": NO_NUL } })),
    ]
}

fn label(most_chars: usize) -> Value {
    json!({ "minLength": 1, "maxLength": most_chars, "pattern": NO_CONTROL })
}

fn not_blank(banned: &str) -> String {
    format!("^[^{banned}]*[^{banned}{SPACE}][^{banned}]*$")
}

fn metadata() -> Value {
    json!({
        "maxProperties": MAX_METADATA_ENTRIES, "propertyNames": label(MAX_METADATA_NAME_CHARS),
        "additionalProperties": { "maxLength": MAX_METADATA_VALUE_CHARS, "pattern": NO_NUL },
    })
}

/// The inputs that a model can be shown.
fn message() -> Value {
    let (words, url) = (json!({ "pattern": format!("[^{SPACE}]") }), "^(https://|data:image/[^,]*;base64,)");
    let part =
        json!({ "$ref": format!("{PREFIX}Part"), "maxProperties": 2, "properties": { "url": { "pattern": url } } });
    let parts = json!({ "type": "array", "items": part, "contains": { "properties": { "text": words } } });
    json!({ "not": { "not": { "anyOf": [{ "type": "string", "pattern": words["pattern"] }, parts] } } })
}

fn label_filter(operation: &str) -> Value {
    let mut schema = json!({
        "type": "object", "propertyNames": { "pattern": NO_NUL },
        "additionalProperties": { "type": "string", "pattern": NO_NUL },
    });
    if operation == "list_tasks" {
        extend(&mut schema, &metadata());
    }
    json!({
        "name": "metadata", "in": "query", "style": "deepObject", "explode": true, "schema": schema,
        "description": "Keeps what has these labels. `metadata[NAME]` and `metadata.NAME` mean the same.",
    })
}

/// The values of each open enum, by the reference to it.
fn known_values(schemas: &Value) -> Object {
    let values =
        |(name, schema): (&String, &Value)| Some((format!("{PREFIX}{name}"), schema["anyOf"][0].get("enum")?.clone()));
    schemas.as_object().into_iter().flatten().filter_map(values).collect()
}

/// A reply may gain values and fields, but a request takes only those of today.
fn close(schema: &mut Object, enums: &Object) {
    let Some(reference) = schema.get("$ref").and_then(Value::as_str) else { return };
    if let Some(values) = enums.get(reference) {
        schema.entry("enum").or_insert(values.clone());
    } else if reference.ends_with("/Budget") {
        let amount = json!({ "exclusiveMinimum": 0, "maximum": Budget::MAX });
        schema.insert("properties".into(), json!({ "tokens": { "minimum": 1 }, "cost": amount, "seconds": amount }));
        schema.insert("additionalProperties".into(), false.into());
    }
}

fn refuse_nul(schema: &mut Value) {
    let is_free_text = ["pattern", "enum", "format"].iter().all(|keyword| schema.get(keyword).is_none());
    if is_free_text && (schema["type"] == "string" || schema["type"][0] == "string") {
        schema["pattern"] = NO_NUL.into();
    }
}

/// Our 32-bit numbers are unsigned, and OpenAPI's are not.
fn bound_integer(schema: &mut Object) {
    if schema.get("format").is_some_and(|format| format == "int32") {
        schema.insert("format".into(), "int64".into());
        schema.entry("maximum").or_insert(u32::MAX.into());
    }
}

/// As a `oneOf` beside `properties`, generators would lose the object.
fn require_either(schema: &mut Value, fields: [&str; 2]) {
    let given =
        fields.map(|field| json!({ "required": [field], "properties": { field: { "not": { "type": "null" } } } }));
    let rule = json!({ "not": { "oneOf": given } });
    schema["not"] = schema.get("not").map_or(rule.clone(), |others| json!({ "anyOf": [others, rule] }));
}

fn extend(schema: &mut Value, keywords: &Value) {
    for (name, value) in keywords.as_object().into_iter().flatten() {
        match schema.get_mut(name) {
            Some(known @ Value::Object(_)) => extend(known, value),
            _ => schema[name] = value.clone(),
        }
    }
}
