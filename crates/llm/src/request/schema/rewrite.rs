//! Rewrites a schema of any draft as draft 2020-12, in which every part is an object and every array has `items`.

use dalsegno_core::json::Object;
use serde_json::{Value, json};

use super::has_type;

/// Past these, a reference stands for any value. A few lines of references can stand for billions of parts.
const MAX_PARTS: usize = 10_000;
const MAX_NESTED_REFERENCES: usize = 16;
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

#[derive(Clone, Copy, PartialEq)]
pub enum References {
    /// Those to a definition or to the whole stay. Others may point to a part that moves.
    KeepNamed,
    WriteOut,
}

pub struct Rewritten {
    pub schema: Object,
    /// Whether a reference could not be written out, as when it is recursive.
    pub is_cut: bool,
}

pub fn rewrite(root: &Value, references: References) -> Rewritten {
    let mut rewriter = Rewriter { root, references, entered: vec!["#"], parts: 0, is_cut: false };
    let schema = rewriter.part(root, true);
    Rewritten { schema, is_cut: rewriter.is_cut }
}

struct Rewriter<'a> {
    root: &'a Value,
    references: References,
    entered: Vec<&'a str>,
    parts: usize,
    is_cut: bool,
}

impl<'a> Rewriter<'a> {
    fn part(&mut self, part: &'a Value, is_top: bool) -> Object {
        self.parts += 1;
        let keywords = match part {
            Value::Object(keywords) => keywords,
            Value::Bool(false) => return Object::from_iter([("not".into(), json!({}))]),
            _ => return Object::new(),
        };
        let reference = part["$ref"].as_str();
        let written_out = reference.filter(|it| is_top || self.references == References::WriteOut || !is_named(it));
        let mut schema = written_out.map(|reference| self.target(reference, is_top)).unwrap_or_default();
        for (keyword, value) in keywords {
            let value = match (keyword.as_str(), value) {
                // They would name the wrong draft, or are not valid in this one.
                ("$schema" | "$id", _) => continue,
                ("$ref", _) if written_out.is_some() => continue,
                ("$defs" | "definitions", _) if self.references == References::WriteOut => continue,
                (
                    "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions",
                    Value::Object(named),
                ) => {
                    // The keywords beside a reference add to those of its target.
                    let earlier = schema.get(keyword).and_then(Value::as_object).cloned().unwrap_or_default();
                    let own = named.iter().map(|(name, part)| match part {
                        Value::Array(_) => (name.clone(), part.clone()),
                        _ => (name.clone(), self.part(part, false).into()),
                    });
                    earlier.into_iter().chain(own).collect()
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(parts)) => {
                    parts.iter().map(|part| Value::from(self.part(part, false))).collect()
                }
                (
                    "items"
                    | "additionalItems"
                    | "unevaluatedItems"
                    | "contains"
                    | "additionalProperties"
                    | "unevaluatedProperties"
                    | "propertyNames"
                    | "not"
                    | "if"
                    | "then"
                    | "else",
                    Value::Object(_),
                ) => self.part(value, false).into(),
                _ => value.clone(),
            };
            schema.insert(keyword.clone(), value);
        }
        mend_items(&mut schema);
        mend_bounds(&mut schema);
        schema
    }

    fn target(&mut self, reference: &'a str, is_top: bool) -> Object {
        let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
        let has_room = self.parts < MAX_PARTS && self.entered.len() <= MAX_NESTED_REFERENCES;
        let target = pointer.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let Some(target) = target.filter(|_| has_room && !self.entered.contains(&reference)) else {
            self.is_cut = true;
            return Object::new();
        };
        self.entered.push(reference);
        let schema = self.part(target, is_top);
        self.entered.pop();
        schema
    }
}

fn is_named(reference: &str) -> bool {
    let steps: Vec<_> = reference.split('/').collect();
    matches!(steps[..], ["#"]) || matches!(steps[..], ["#", place, _] if DEFINITIONS.contains(&place))
}

/// Anthropic refuses a list under `items`, and OpenAI an array without a schema there.
fn mend_items(schema: &mut Object) {
    let rest = schema.shift_remove("additionalItems");
    if let Some(items) = schema.get_mut("items").filter(|items| items.is_array()) {
        let prefix = std::mem::replace(items, rest.unwrap_or(true.into()));
        if prefix != json!([]) {
            schema.insert("prefixItems".into(), prefix);
        }
    }
    let is_array = has_type(schema, "array") || schema.contains_key("prefixItems") || schema.contains_key("items");
    if !is_array || schema.get("items").is_some_and(Value::is_object) {
        return;
    }
    let prefix = schema.get("prefixItems").and_then(Value::as_array).cloned().unwrap_or_default();
    let mut most = schema.get("maxItems").and_then(Value::as_u64).unwrap_or(u64::MAX);
    if schema.get("items").is_some_and(|items| items == false) {
        most = most.min(prefix.len() as u64);
        schema.insert("maxItems".into(), most.into());
    }
    // Nothing may follow a closed tuple, so `items` is free to tell its type to a server that skips `prefixItems`.
    let is_closed = most <= prefix.len() as u64;
    let common = prefix.first().filter(|first| is_closed && prefix.iter().all(|part| part == *first));
    let kind = common.and_then(|part| part.get("type")).filter(|kind| kind.is_string() && *kind != "array");
    schema.insert("items".into(), kind.map_or_else(|| json!({}), |kind| json!({ "type": kind })));
}

/// Draft 4 marks a bound as exclusive with a flag.
fn mend_bounds(schema: &mut Object) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = schema.get(flag).and_then(Value::as_bool) {
            schema.shift_remove(flag);
            if is_exclusive && let Some(number) = schema.shift_remove(bound) {
                schema.insert(flag.into(), number);
            }
        }
    }
}
