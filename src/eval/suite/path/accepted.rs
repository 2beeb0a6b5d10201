//! Arguments held against lists of accepted values, by the rules of BFCL's checker.

use std::collections::BTreeMap;

use dalsegno_core::json;
use serde_json::Value;

use crate::eval::suite::literal::Literal;

/// The values that each parameter may have. `""` among them lets it be left out.
pub type Accepted = BTreeMap<String, Vec<Literal>>;

pub fn miss(accepted: &Accepted, schema: &Value, arguments: Option<&Value>) -> Option<String> {
    let Some(arguments) = arguments.and_then(Value::as_object) else {
        return Some("its arguments are no JSON object".into());
    };
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let needed = accepted.iter().filter(|(_, values)| !values.iter().any(|it| it.0 == ""));
    let missing = required.chain(needed.map(|(name, _)| name.as_str())).find(|name| !arguments.contains_key(*name));
    missing.map(|name| format!("`{name}` is missing")).or_else(|| {
        arguments.iter().find_map(|(name, value)| match schema["properties"].get(name).zip(accepted.get(name)) {
            Some((schema, values)) if fits(value, values, schema) => None,
            Some(_) => Some(format!("`{name}` has no accepted value")),
            None => Some(format!("`{name}` is not expected")),
        })
    })
}

fn fits(value: &Value, accepted: &[Literal], schema: &Value) -> bool {
    let mut accepted = accepted.iter().map(|it| &it.0);
    let is_declared = |value: &Value| schema["type"] == kind(value) || schema["type"] == "number" && value.is_number();
    // Such values name a variable or the like, so they are compared exactly.
    if let Some(odd) = accepted.clone().find(|it| **it != "").filter(|it| !is_declared(it)) {
        return (is_declared(value) || kind(value) == kind(odd)) && accepted.any(|it| json::same(it, value));
    }
    is_declared(value) && accepted.any(|it| has_item_types(value, it, &schema["items"]) && is_alike(value, it))
}

/// Inside a list, an integer does not pass for a float.
fn has_item_types(value: &Value, accepted: &Value, schema: &Value) -> bool {
    let mut pairs = value.as_array().into_iter().flatten().zip(accepted.as_array().into_iter().flatten());
    schema["type"].is_null() || pairs.all(|(item, it)| schema["type"] == kind(item) || kind(item) == kind(it))
}

fn is_alike(value: &Value, accepted: &Value) -> bool {
    match (value, accepted) {
        (Value::String(text), Value::String(accepted)) => standard(text) == standard(accepted),
        (Value::Array(items), Value::Array(accepted)) => {
            items.len() == accepted.len() && items.iter().zip(accepted).all(|(item, it)| is_alike(item, it))
        }
        (Value::Array(items), Value::String(accepted)) => items.is_empty() && accepted.is_empty(),
        (Value::Object(fields), Value::Object(accepted)) => {
            let is_met = |(key, values): (&String, &Value)| {
                let mut values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice).iter();
                values.any(|it| fields.get(key).map_or(*it == "", |field| is_alike(field, it)))
            };
            fields.keys().all(|key| accepted.contains_key(key)) && accepted.iter().all(is_met)
        }
        _ => json::same(value, accepted),
    }
}

fn standard(text: &str) -> String {
    text.replace([' ', ',', '.', '/', '-', '_', '*', '^'], "").to_lowercase().replace('\'', "\"")
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
