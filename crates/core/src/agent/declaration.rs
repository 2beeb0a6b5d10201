//! A tool as a TypeScript method, which takes fewer tokens than its JSON Schema. The gate still checks the whole schema.

use serde_json::Value;

use crate::{ToolSpec, json};

const MAX_DEPTH: usize = 12;
/// References can make a small schema unfold without end, so what is left after about this much is `any`.
const MAX_BYTES: usize = 16 << 10;
const NOTED_KEYWORDS: [&str; 5] = ["format", "pattern", "minimum", "maximum", "default"];
const ANY: &str = "any";

pub(super) fn declaration(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> String {
    let root = parameters.json();
    let arguments = Writer { root, references: Vec::new(), bytes: 0 }.type_of(root, MAX_DEPTH);
    let arguments = if arguments == "object" { "args?: object".into() } else { format!("args: {arguments}") };
    format!("{}\n{}({arguments}): Promise<any>;\n", comment(description), key(name))
}

struct Writer<'a> {
    root: &'a Value,
    /// Those that are being unfolded.
    references: Vec<&'a str>,
    bytes: usize,
}

impl<'a> Writer<'a> {
    fn type_of(&mut self, schema: &'a Value, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.bytes < MAX_BYTES) else { return ANY.into() };
        self.bytes += ANY.len();
        if let Some(values) =
            schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref))
        {
            return self.counted(Vec::from_iter(values.iter().map(json::text)).join(" | "));
        }
        let mut parts = vec![self.referred(schema, depth), self.own_type(schema, depth)];
        parts.extend(list(&schema["allOf"]).iter().map(|part| self.type_of(part, depth)));
        let choices = ["anyOf", "oneOf"].iter().flat_map(|keyword| list(&schema[keyword]));
        let choices: Vec<_> = choices.map(|choice| self.type_of(choice, depth)).collect();
        parts.extend(choices.iter().all(|it| it != ANY).then(|| choices.join(" | ")));
        parts.retain(|part| part != ANY && !part.is_empty());
        match &parts[..] {
            [] => ANY.into(),
            [only] => only.clone(),
            _ => Vec::from_iter(parts.iter().map(|part| bracketed(part))).join(" & "),
        }
    }

    fn counted(&mut self, text: String) -> String {
        self.bytes += text.len();
        text
    }

    fn referred(&mut self, schema: &'a Value, depth: usize) -> String {
        let reference = schema["$ref"].as_str().filter(|it| !self.references.contains(it));
        let Some((reference, target)) = reference.and_then(|it| Some((it, self.root.pointer(it.strip_prefix('#')?)?)))
        else {
            return ANY.into();
        };
        self.references.push(reference);
        let written = self.type_of(target, depth);
        self.references.pop();
        written
    }

    fn own_type(&mut self, schema: &'a Value, depth: usize) -> String {
        let names = match &schema["type"] {
            Value::String(name) => vec![name.as_str()],
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            _ => Vec::from_iter(schema.get("properties").map(|_| "object")),
        };
        let written = names.into_iter().map(|name| match name {
            "integer" => "number".into(),
            "array" => bracketed(&self.type_of(&schema["items"], depth)) + "[]",
            "object" => self.object(schema, depth),
            other => other.to_owned(),
        });
        Vec::from_iter(written).join(" | ")
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> String {
        let field = |(name, field): (&String, &'a Value)| {
            let mark = if list(&schema["required"]).iter().any(|it| it == name) { "" } else { "?" };
            let noted = NOTED_KEYWORDS.iter().filter_map(|it| Some(format!("@{it} {}", json::plain(field.get(it)?))));
            let notes = Vec::from_iter(field["description"].as_str().map(String::from).into_iter().chain(noted));
            let note = if notes.is_empty() { String::new() } else { comment(&notes.join(" ")) + " " };
            self.counted(format!("{note}{}{mark}: ", key(name))) + &self.type_of(field, depth)
        };
        let fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(field).collect();
        match &schema["additionalProperties"] {
            _ if !fields.is_empty() => format!("{{ {} }}", fields.join("; ")),
            values @ Value::Object(_) => format!("Record<string, {}>", self.type_of(values, depth)),
            _ => "object".into(),
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn bracketed(written: &str) -> String {
    if written.contains(['|', '&']) { format!("({written})") } else { written.into() }
}

fn key(name: &str) -> String {
    let is_identifier =
        name.starts_with(|it: char| !it.is_numeric()) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    if is_identifier { name.into() } else { json::text(&name) }
}

fn comment(text: &str) -> String {
    format!("/** {} */", Vec::from_iter(text.split_whitespace()).join(" ").replace("*/", "* /"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Schema;

    fn declared(parameters: Value) -> String {
        declaration(&ToolSpec::harmless("get-it".into(), "Gets */\nit.".into(), Schema::new(parameters)))
    }

    #[test]
    fn a_schema_becomes_a_type() {
        let properties = json!({
            "id": { "type": "integer", "description": "Its number.", "minimum": 1 },
            "tags": { "type": "array", "items": { "enum": ["a", 2] } },
            "x-note": { "anyOf": [{ "type": "string" }, { "type": "null" }] },
            "tree": { "$ref": "#/$defs/node" },
            "sizes": { "type": "object", "additionalProperties": { "type": "number" } },
        });
        let node = json!({ "properties": { "next": { "$ref": "#/$defs/node" } } });
        assert_eq!(
            declared(
                json!({ "type": "object", "properties": properties, "required": ["id"], "$defs": { "node": node } })
            ),
            "/** Gets * / it. */\n\"get-it\"(args: { /** Its number. @minimum 1 */ id: number; tags?: (\"a\" | 2)[]; \
             \"x-note\"?: string | null; tree?: { next?: any }; sizes?: Record<string, number> }): Promise<any>;\n"
        );
    }

    #[test]
    fn references_that_multiply_stay_small() {
        let level = |depth: usize| {
            let fields =
                (0..20).map(|field| (format!("f{field}"), json!({ "$ref": format!("#/$defs/{}", depth + 1) })));
            (depth.to_string(), json!({ "properties": json::Object::from_iter(fields) }))
        };
        let levels = json::Object::from_iter((0..20).map(level));
        assert!(declared(json!({ "$ref": "#/$defs/0", "$defs": levels })).len() < 4 * MAX_BYTES);
    }
}
