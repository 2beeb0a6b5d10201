//! Makes a JSON Schema that compiles from one of any draft or dialect, however sloppily it was written.
//!
//! What cannot be understood is left out. That only lets more through, and the tool's own server has the last word.

use dalsegno_core::{
    Schema,
    json::{Object, excerpt},
};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

/// References are written out to the first of these depths at which the schema is small enough to show a model.
const REFERENCE_DEPTHS: [usize; 5] = [12, 4, 2, 1, 0];
const MAX_PARTS: usize = 600;
const MAX_DEPTH: usize = 24;
const MAX_DESCRIPTION_CHARS: usize = 500;
const REPEAT_HINT: &str = "It has the same fields as a value that it is inside.";
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

/// What `$ref` points to within `root`. A reference to anything else is never followed.
pub fn target<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(percent_decode_str(reference).decode_utf8_lossy().strip_prefix('#')?)
}

/// `schema` is a part of `root`, or the whole. The result has no reference, and no property that is `readOnly`.
pub fn cleaned(root: &Value, schema: &Value) -> Object {
    let mut result = Object::new();
    for max_references in REFERENCE_DEPTHS {
        let mut cleaner = Cleaner { root, max_references, entered: Vec::new(), parts: 0 };
        result = cleaner.part(schema, 0);
        if cleaner.parts <= MAX_PARTS {
            break;
        }
    }
    result.shift_remove("readOnly");
    result
}

struct Cleaner<'a> {
    root: &'a Value,
    max_references: usize,
    entered: Vec<&'a str>,
    parts: usize,
}

impl<'a> Cleaner<'a> {
    fn part(&mut self, source: &'a Value, depth: usize) -> Object {
        let mut schema = self.merged(source, depth);
        drop_read_only(&mut schema);
        schema
    }

    /// It still has what is `readOnly`, since another of the parts that are merged may require that.
    fn merged(&mut self, source: &'a Value, depth: usize) -> Object {
        self.parts += 1;
        let is_given_up = self.parts > MAX_PARTS && self.max_references > 0;
        if depth > MAX_DEPTH || is_given_up {
            return Object::new();
        }
        let mut schema = source["$ref"].as_str().map(|reference| self.reference(reference, depth)).unwrap_or_default();
        for part in source["allOf"].as_array().into_iter().flatten() {
            merge(&mut schema, self.merged(part, depth + 1));
        }
        merge(&mut schema, plain_keywords(source));
        merge(&mut schema, self.nested_keywords(source, depth + 1));
        if source["nullable"] == true || source["x-nullable"] == true {
            allow_null(&mut schema);
        }
        schema
    }

    /// One that leads back to itself, or lies too deep, stands for any value of its type.
    fn reference(&mut self, reference: &'a str, depth: usize) -> Object {
        let Some(target) = target(self.root, reference) else { return Object::new() };
        if self.entered.contains(&reference) || self.entered.len() >= self.max_references {
            let mut outline = plain_keywords(target);
            outline.shift_remove("required");
            if self.entered.contains(&reference) {
                let description = outline.get("description").and_then(Value::as_str).unwrap_or_default();
                outline.insert("description".into(), format!("{description} {REPEAT_HINT}").trim_start().into());
            }
            return outline;
        }
        self.entered.push(reference);
        let schema = self.merged(target, depth);
        self.entered.pop();
        schema
    }

    fn nested_keywords(&mut self, source: &'a Value, depth: usize) -> Object {
        let mut schema = Object::new();
        if let Some(properties) = source["properties"].as_object() {
            // Draft 3 marks the property itself.
            let required = properties.iter().filter(|(_, part)| part["required"] == true).map(|(name, _)| &**name);
            schema.insert("required".into(), required.collect());
            schema.insert(
                "properties".into(),
                properties.iter().map(|(name, part)| (name, self.part(part, depth))).collect(),
            );
        }
        match &source["additionalProperties"] {
            _ if source.get("patternProperties").is_some() => {}
            Value::Bool(false) => _ = schema.insert("additionalProperties".into(), false.into()),
            part @ Value::Object(_) => _ = schema.insert("additionalProperties".into(), self.part(part, depth).into()),
            _ => {}
        }
        if source["items"].is_object() {
            schema.insert("items".into(), self.part(&source["items"], depth).into());
        }
        // The branches of a `oneOf` often overlap, which would refuse what the server takes.
        for (keyword, written_as) in
            [("items", "prefixItems"), ("prefixItems", "prefixItems"), ("oneOf", "anyOf"), ("anyOf", "anyOf")]
        {
            if let Some(parts) = source[keyword].as_array().filter(|parts| !parts.is_empty()) {
                let branch = |part| tagged(self.part(part, depth), part, &source["discriminator"]);
                schema.insert(written_as.into(), parts.iter().map(branch).collect());
            }
        }
        schema
    }
}

/// A branch with the values that select it. They are the names of its schema, which a model is not shown.
fn tagged(mut branch: Object, source: &Value, discriminator: &Value) -> Object {
    let Some((property, reference)) = discriminator["propertyName"].as_str().zip(source["$ref"].as_str()) else {
        return branch;
    };
    let name = reference.rsplit('/').next().unwrap_or_default();
    let mapping = discriminator["mapping"].as_object().into_iter().flatten();
    let mapped: Vec<_> =
        mapping.filter(|(_, target)| **target == reference || **target == name).map(|(tag, _)| &**tag).collect();
    let own = branch.get("properties").map_or(&Value::Null, |properties| &properties[property]);
    if own.get("const").is_none() && own["enum"].as_array().is_none_or(|values| values.len() > 1) {
        let tags = if mapped.is_empty() { vec![name] } else { mapped };
        merge(&mut branch, Object::from_iter([("properties".into(), json!({ property: { "enum": tags } }))]));
    }
    branch
}

/// Those that hold no schema, where they are well formed.
fn plain_keywords(source: &Value) -> Object {
    let number = |keyword: &str| match &source[keyword] {
        Value::String(text) => text.trim().parse().ok().map(Value::Number),
        value => value.is_number().then(|| value.clone()),
    };
    let text = |keyword: &str| source[keyword].as_str().map(str::trim).filter(|text| !text.is_empty());
    let is_file = source["type"] == "file"
        || source.get("contentMediaType").is_some()
            && source.get("contentEncoding").is_none()
            && source.get("type").is_none();
    let compiles = |pattern: &&str| Schema::new(json!({ "pattern": pattern })).compile().is_ok();
    let mut keywords = vec![
        ("type", types(&source["type"])),
        ("description", text("description").or(text("title")).map(|text| excerpt(text, MAX_DESCRIPTION_CHARS).into())),
        ("format", if is_file { Some("binary") } else { text("format") }.map(Value::from)),
        ("enum", source["enum"].as_array().filter(|values| !values.is_empty()).map(|values| values.clone().into())),
        ("const", source.get("const").cloned()),
        ("default", source.get("default").cloned()),
        ("pattern", source["pattern"].as_str().filter(compiles).map(Value::from)),
        // Binary fractions would refuse 0.07 as no multiple of 0.01.
        ("multipleOf", number("multipleOf").filter(|step| step.as_u64() > Some(0))),
        ("uniqueItems", (source["uniqueItems"] == true).then_some(true.into())),
        ("readOnly", (source["readOnly"] == true).then_some(true.into())),
        (
            "required",
            source["required"].as_array().map(|names| names.iter().filter(|name| name.is_string()).cloned().collect()),
        ),
    ];
    keywords.extend(COUNTS.map(|keyword| (keyword, number(keyword).filter(Value::is_u64))));
    for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        // Draft 4 marks a bound as exclusive with a flag.
        keywords.push((if source[exclusive] == true { exclusive } else { bound }, number(bound)));
        keywords.push((exclusive, number(exclusive)));
    }
    keywords.into_iter().filter_map(|(keyword, value)| Some((keyword.to_owned(), value?))).collect()
}

/// `None` unless every one of them is known.
fn types(written: &Value) -> Option<Value> {
    let name = |name: &Value| {
        Some(match name.as_str()?.to_lowercase().as_str() {
            "string" | "str" | "text" | "file" => "string",
            "integer" | "int" | "long" => "integer",
            "number" | "float" | "double" => "number",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" => "object",
            "null" => "null",
            _ => return None,
        })
    };
    let Value::Array(names) = written else { return name(written).map(Value::from) };
    let names: indexmap::IndexSet<_> = names.iter().map(name).collect::<Option<_>>()?;
    (!names.is_empty()).then(|| names.into_iter().collect())
}

/// Properties and required names add up. For any other keyword, the later one counts.
fn merge(schema: &mut Object, later: Object) {
    for (keyword, value) in later {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(properties)), Value::Object(more)) => {
                for (name, part) in more {
                    match (properties.get_mut(&name), part) {
                        (Some(Value::Object(known)), Value::Object(part)) => merge(known, part),
                        (_, part) => _ = properties.insert(name, part),
                    }
                }
            }
            ("required", Some(Value::Array(names)), Value::Array(more)) => names.extend(more),
            (.., value) => _ = schema.insert(keyword, value),
        }
    }
}

fn allow_null(schema: &mut Object) {
    for (keyword, choice) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        match schema.get_mut(keyword) {
            Some(Value::Array(choices)) if !choices.contains(&choice) => choices.push(choice),
            Some(only @ Value::String(_)) if *only != choice => *only = json!([only, choice]),
            _ => {}
        }
    }
}

/// The server sets these, so a request need not have them. It also leaves each required name only once.
fn drop_read_only(schema: &mut Object) {
    let mut unwanted = std::collections::HashSet::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, part| part["readOnly"] != true || !unwanted.insert(name.clone()));
    }
    if let Some(Value::Array(names)) = schema.get_mut("required") {
        names.retain(|name| unwanted.insert(name.as_str().unwrap_or_default().to_owned()));
    }
    schema.retain(|keyword, value| keyword != "required" || *value != json!([]));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean(schema: Value) -> Value {
        let cleaned = Schema::new(cleaned(&schema, &schema).into());
        cleaned.compile().unwrap();
        cleaned.json().clone()
    }

    #[test]
    fn old_drafts_and_sloppy_keywords_keep_their_meaning() {
        let sloppy = json!({ "$schema": "http://example.com/own", "type": "dict", "required": 7, "properties": {
            "n": { "type": "Int", "minimum": "1", "exclusiveMinimum": true, "required": true, "nullable": true },
            "pair": { "type": "array", "items": [{ "type": "float" }, true] },
            "word": { "type": "any", "pattern": "(?<", "enum": "a", "maxLength": -1 },
        }});
        let n = json!({ "type": ["integer", "null"], "exclusiveMinimum": 1 });
        let pair = json!({ "type": "array", "prefixItems": [{ "type": "number" }, {}] });
        assert_eq!(
            clean(sloppy),
            json!({ "type": "object", "required": ["n"], "properties": { "n": n, "pair": pair, "word": {} } })
        );
    }

    #[test]
    fn parts_are_merged_without_what_the_server_sets_and_a_cycle_is_cut() {
        let node = json!({ "type": "object", "required": ["id", "name"], "properties": {
            "id": { "readOnly": true }, "name": { "type": "string" }, "parent": { "$ref": "#/$defs/node" },
        }});
        let schema = json!({ "$defs": { "node": node }, "allOf": [{ "$ref": "#/$defs/node" }, { "properties": { "far": { "$ref": "http://127.0.0.1:1/a" } } }] });
        let properties = json!({ "name": { "type": "string" }, "parent": { "type": "object", "description": REPEAT_HINT }, "far": {} });
        assert_eq!(clean(schema), json!({ "type": "object", "required": ["name"], "properties": properties }));
    }

    #[test]
    fn what_one_part_leaves_to_the_server_no_other_part_requires() {
        let base = json!({ "properties": { "id": { "readOnly": true }, "name": {} } });
        let schema =
            json!({ "$defs": { "base": base }, "allOf": [{ "$ref": "#/$defs/base" }], "required": ["id", "name"] });
        assert_eq!(clean(schema), json!({ "properties": { "name": {} }, "required": ["name"] }));
    }

    #[test]
    fn references_that_multiply_are_written_out_less_deeply() {
        let level = |n: usize| {
            let parts: Object =
                (0..20).map(|name| (format!("p{name}"), json!({ "$ref": format!("#/$defs/{}", n + 1) }))).collect();
            (n.to_string(), json!({ "type": "object", "properties": parts }))
        };
        let schema = clean(json!({ "$defs": (0..30).map(level).collect::<Object>(), "$ref": "#/$defs/0" }));
        assert_eq!(schema["properties"]["p19"]["type"], "object");
        assert!(schema.to_string().len() < 20_000);
    }
}
