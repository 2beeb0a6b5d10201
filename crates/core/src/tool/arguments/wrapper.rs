//! Finds the arguments where a model wrote the whole call in their place.

use serde_json::Value;

use crate::arguments::{flaw::Flaw, shape::Shape};

const CONTENT_KEYS: [&str; 8] =
    ["arguments", "parameters", "args", "params", "input", "tool_input", "properties", "function"];
const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
const TYPES: [&str; 4] = ["function", "tool_use", "tool_call", "object"];

/// Takes the content out of `value`, if that is a wrapper with nothing else of worth in it.
/// A key that is one of the tool's own parameters never holds a wrapper's content.
pub fn take_inner(value: &mut Value, tool: &str, shape: &Shape) -> Result<Option<Value>, Flaw> {
    let Value::Object(fields) = value else { return Ok(None) };
    let (mut inner, mut other_tool) = (None, None);
    for (key, field) in fields {
        let key = key.as_str();
        match field.as_str() {
            Some(name) if NAME_KEYS.contains(&key) => {
                if name.strip_prefix("functions.").unwrap_or(name) != tool {
                    other_tool = Some(Flaw::OtherTool(name.into()));
                }
            }
            _ if shape.declares(key) => return Ok(None),
            Some(name) if key == "type" && TYPES.contains(&name) => {}
            Some(_) if key == "id" => {}
            Some(text) if !text.trim_start().starts_with('{') => return Ok(None),
            None if !field.is_object() => return Ok(None),
            _ if inner.is_none() && (key == tool || CONTENT_KEYS.contains(&key)) => inner = Some(field),
            _ => return Ok(None),
        }
    }
    match (inner, other_tool) {
        (Some(_), Some(flaw)) => Err(flaw),
        (inner, _) => Ok(inner.map(Value::take)),
    }
}
