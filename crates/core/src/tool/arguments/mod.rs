//! Reads the JSON that a model wrote, as a call's arguments or as a final answer.
//!
//! A repair is made only where the text has one reading. What is valid is never changed, and what is
//! cut off or ambiguous is refused, in words that the model can act on. Valid text costs one parse and
//! one validation.

mod coerce;
mod extract;
mod flaw;
mod number;
mod parser;
mod quoted;
mod shape;
#[cfg(test)]
mod tests;
mod wrapper;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Schema, ToolSpec,
    arguments::{
        extract::Wanted,
        flaw::Flaw,
        shape::{Shape, Type},
    },
    json::{self, Object},
};

/// How many times arguments may be encoded or wrapped.
const MAX_LAYERS: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    /// As much as could be read, even if it is refused.
    pub arguments: Object,
    pub repairs: Vec<Repair>,
    /// Why the call must not run, in words for the model.
    pub problem: Option<String>,
}

/// A change that was needed to read the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// No text at all, `null` or `[]` was taken as `{}`.
    Empty,
    /// Prose, fences, thinking or special tokens were cut away.
    Extracted,
    /// An object or a key came twice, with the same value.
    Duplicate,
    /// A key had no quotes, or a string had the wrong kind.
    Quotes,
    /// A comma was missing or left over.
    Commas,
    Comments,
    /// Python's `True`, `False`, `None` or a tuple.
    Literals,
    /// Full-width punctuation or odd spacing stood outside strings.
    Punctuation,
    /// A backslash or a control character in a string was not escaped.
    Escapes,
    /// JSON was sent inside a string.
    Decoded,
    /// The arguments were inside a list, or a wrapper such as `{"arguments": …}`.
    Unwrapped,
    /// A value was given the type or the spelling that the schema asks for.
    Coerced,
    /// An optional property that may not be null was left out.
    NullDropped,
}

/// What was noticed on the way through one text.
#[derive(Default)]
struct Notes {
    repairs: Vec<Repair>,
    /// `3.0` is a valid `integer` to a schema, but not to most tools.
    has_whole_float: bool,
}

impl Notes {
    fn add(&mut self, repair: Repair) {
        if !self.repairs.contains(&repair) {
            self.repairs.push(repair);
        }
    }
}

/// `tool` is `None` if the model named a tool that it does not have.
pub fn read(raw: &str, tool: Option<&ToolSpec>) -> Reading {
    let mut notes = Notes::default();
    let value = if raw.trim().is_empty() { Ok(Value::Null) } else { extract::value(raw, Wanted::Object, &mut notes) };
    let checked = value.and_then(|value| into_object(value, &mut notes)).and_then(|value| match tool {
        Some(tool) => conform(value, &tool.parameters, Some(&tool.name), &mut notes),
        None => Ok((value, None)),
    });
    let refusal = |why: String| Some(format!("The arguments were refused: {why}. Send one JSON object only."));
    let flaw = match checked {
        Ok((Value::Object(arguments), problem)) => {
            return Reading { arguments, repairs: notes.repairs, problem: problem.and_then(refusal) };
        }
        Ok(_) => Flaw::NotAnObject,
        Err(flaw) => flaw,
    };
    Reading { problem: refusal(flaw.to_string()), ..Reading::default() }
}

/// Reads a final answer that must match `schema`. The error is the problem, in words for the model.
pub fn read_output(text: &str, schema: &Schema) -> Result<Value, String> {
    let mut notes = Notes::default();
    let shape = Shape::of(schema.json());
    let wanted = if shape.admits(Type::Array) { Wanted::ObjectOrArray } else { Wanted::Object };
    // Any sentence would pass for a string, so text without quotes counts only as one of an `enum`.
    let checked = extract::value(text, wanted, &mut notes)
        .or_else(|flaw| shape.spelling(extract::core(text)).map(Value::from).ok_or(flaw))
        .and_then(|value| conform(value, schema, None, &mut notes));
    let why = match checked {
        Ok((value, None)) => return Ok(value),
        Ok((_, Some(problem))) => problem,
        Err(flaw) => flaw.to_string(),
    };
    Err(format!("The answer was refused: {why}. Send JSON only, matching the schema."))
}

/// Takes arguments out of the string or the list of one in which they came.
fn into_object(mut value: Value, notes: &mut Notes) -> Result<Value, Flaw> {
    for _ in 0..MAX_LAYERS {
        let (inner, repair) = match value {
            Value::Object(_) => return Ok(value),
            Value::Null => (Object::new().into(), Repair::Empty),
            Value::Array(items) if items.is_empty() => (Object::new().into(), Repair::Empty),
            Value::Array(mut items) if items.len() == 1 && items[0].is_object() => (items.remove(0), Repair::Unwrapped),
            Value::String(text) if text.is_empty() => (Object::new().into(), Repair::Empty),
            Value::String(text) => (extract::value(&text, Wanted::Object, notes)?, Repair::Decoded),
            _ => break,
        };
        notes.add(repair);
        value = inner;
    }
    Err(Flaw::NotAnObject)
}

/// Brings `value` as near to `schema` as is safe, and says what is still wrong with it.
fn conform(
    mut value: Value,
    schema: &Schema,
    tool_name: Option<&str>,
    notes: &mut Notes,
) -> Result<(Value, Option<String>), Flaw> {
    let is_valid = schema.accepts(&value);
    if is_valid && !notes.has_whole_float {
        return Ok((value, None));
    }
    let shape = Shape::of(schema.json());
    if let Some(name) = tool_name.filter(|_| !is_valid) {
        for _ in 0..MAX_LAYERS {
            let Some(inner) = wrapper::take_inner(&mut value, name, &shape)? else { break };
            notes.add(Repair::Unwrapped);
            value = into_object(inner, notes)?;
        }
    }
    coerce::coerce(&mut value, &shape, json::MAX_DEPTH, notes);
    if json::too_deep(&value) {
        return Err(Flaw::TooDeep);
    }
    let problem = schema.validate(&value).err();
    Ok((value, problem))
}
