//! Rewrites the description, with the same meaning, in the forms that client generators understand.

use dalsegno_core::json::Object;
use serde_json::{Value, json};

use super::{PREFIX, each_schema, operations};

pub fn adapt(document: &mut Value) {
    name_events(&mut document["components"]["schemas"]);
    // Python's generator names a class by its title, and has a `File` of its own.
    document["components"]["schemas"]["File"]["title"] = "StoredFile".into();
    operations(document).for_each(adapt_operation);
    each_schema(document, &mut |schema| {
        // Left out, it is taken for an object that can have no field.
        let is_object =
            |kind: &Value| kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("object")));
        if schema.get("type").is_some_and(is_object) && !schema.contains_key("properties") {
            schema.entry("additionalProperties").or_insert(true.into());
        }
        // A field that has one is taken to be required.
        if let Some(default) = schema.shift_remove("default").filter(|default| !default.is_null()) {
            let described = schema.get("description").and_then(Value::as_str).unwrap_or_default();
            schema.insert("description".into(), format!("{described} The default is `{default}`.").trim().into());
        }
    });
}

fn adapt_operation(operation: &mut Value) {
    for parameter in operation.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten() {
        // A header or a query has no way to say `null`.
        if let Some(kind) = parameter["schema"]["type"].get(0).cloned() {
            parameter["schema"]["type"] = kind;
        }
    }
    for place in ["/requestBody", "/responses/200"] {
        let contents = operation.pointer_mut(&format!("{place}/content")).and_then(Value::as_object_mut);
        for (media_type, content) in contents.into_iter().flatten() {
            match &**media_type {
                "application/octet-stream" => content["schema"] = json!({ "type": "string", "format": "binary" }),
                // A generated client holds the whole body against the schema, and a tester each event.
                "text/event-stream" => {
                    content["schema"] = json!({ "anyOf": [content["schema"], { "type": "string" }] })
                }
                _ => {}
            }
        }
    }
}

/// Makes `EventData` a union of named objects, in place of a union that is nested in two intersections.
fn name_events(schemas: &mut Value) {
    let Some(schemas) = schemas.as_object_mut() else { return };
    let mut take = |name: &str| schemas.shift_remove(name).unwrap_or_default();
    let (data, record, event) = (take("EventData"), take("EventRecord"), take("Event"));
    let mut mapping = Object::new();
    for variant in event["oneOf"].as_array().into_iter().flatten() {
        let mut merged = json!({ "type": "object", "required": [], "properties": {} });
        [variant, &record["allOf"][1], &data["allOf"][1]]
            .into_iter()
            .for_each(|part| merge(&mut merged, part, schemas));
        let kind = merged["properties"]["type"]["enum"][0].as_str().unwrap_or_default().to_owned();
        let words = kind.split(['.', '_']).map(|word| word[..1].to_uppercase() + &word[1..]);
        let name = words.collect::<String>() + "Event";
        if let Some(text) = variant.get("description") {
            merged["description"] = text.clone();
        }
        mapping.insert(kind, format!("{PREFIX}{name}").into());
        schemas.insert(name, merged);
    }
    let variants = Vec::from_iter(mapping.values().map(|reference| json!({ "$ref": reference })));
    let discriminator = json!({ "propertyName": "type", "mapping": mapping });
    schemas.insert(
        "EventData".into(),
        json!({ "description": data["description"], "oneOf": variants, "discriminator": discriminator }),
    );
    schemas.sort_keys();
}

fn merge(merged: &mut Value, part: &Value, schemas: &Object) {
    let referred = part["$ref"].as_str().and_then(|reference| schemas.get(reference.strip_prefix(PREFIX)?));
    referred
        .into_iter()
        .chain(part["allOf"].as_array().into_iter().flatten())
        .for_each(|part| merge(merged, part, schemas));
    for (name, property) in part["properties"].as_object().into_iter().flatten() {
        merged["properties"][name] = property.clone();
    }
    if let Some(required) = merged["required"].as_array_mut() {
        required.extend(part["required"].as_array().into_iter().flatten().cloned());
    }
}
