//! Gives a value the type that its schema asks for, where that changes its form and not its meaning.

use serde_json::Value;

use crate::arguments::{
    Notes, Repair, number, parser,
    shape::{Shape, Type},
};

/// Leaves alone what the shape admits, and what it cannot convert: validation has the last word.
pub fn coerce(value: &mut Value, shape: &Shape, levels: usize, notes: &mut Notes) {
    if !shape.admits(Type::of(value)) {
        convert(value, shape, notes);
    }
    let Some(levels) = levels.checked_sub(1) else { return };
    match value {
        Value::String(text) => {
            if let Some(spelling) = shape.spelling(text).filter(|spelling| spelling != text) {
                notes.add(Repair::Coerced);
                *text = spelling.to_owned();
            }
        }
        Value::Array(items) if shape.admits(Type::Array) => {
            let shapes: Vec<_> = (0..=shape.tuple_length().min(items.len())).map(|index| shape.item(index)).collect();
            for (item, shape) in items.iter_mut().zip(shapes.iter().chain(shapes.last().into_iter().cycle())) {
                coerce(item, shape, levels, notes);
            }
        }
        Value::Object(fields) if shape.admits(Type::Object) => {
            let shape = shape.narrowed(fields);
            fields.retain(|key, field| {
                let shape = shape.property(key);
                coerce(field, &shape, levels, notes);
                // If it was required, validation now says so.
                let is_dropped = field.is_null() && !shape.admits(Type::Null);
                if is_dropped {
                    notes.add(Repair::NullDropped);
                }
                !is_dropped
            });
        }
        _ => {}
    }
}

fn convert(value: &mut Value, shape: &Shape, notes: &mut Notes) {
    let converted = match value {
        Value::Array(items) if items.len() == 1 && !items[0].is_array() && !items[0].is_null() => {
            Some(retyped(&items[0], shape, notes).unwrap_or_else(|| items.remove(0)))
        }
        _ => retyped(value, shape, notes),
    };
    match converted {
        Some(converted) => *value = converted,
        None if shape.admits(Type::Array) && is_one_item(value, &shape.item(0)) => *value = vec![value.take()].into(),
        None => return,
    }
    notes.add(Repair::Coerced);
}

/// The same value in a type that the shape admits, if its own is not one.
fn retyped(value: &Value, shape: &Shape, notes: &mut Notes) -> Option<Value> {
    match value {
        _ if shape.admits(Type::of(value)) => None,
        Value::String(text) => from_text(text.trim(), shape, notes),
        // A float is not made a string: `1.10` would come out as `1.1`.
        Value::Number(float) if float.is_f64() => {
            number::whole(float).filter(|_| shape.admits(Type::Integer)).map(Value::from)
        }
        Value::Number(integer) => shape.admits(Type::String).then(|| integer.to_string().into()),
        _ => None,
    }
}

fn from_text(text: &str, shape: &Shape, notes: &mut Notes) -> Option<Value> {
    let is_any = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if shape.admits(Type::Boolean) && (is_any(["true", "yes"]) || is_any(["false", "no"])) {
        return Some(is_any(["true", "yes"]).into());
    }
    if let Some(number) = number::exact(text) {
        let whole = number::whole(&number).filter(|_| !shape.admits(Type::Number));
        return Some(whole.map_or(Value::Number(number), Value::from)).filter(|value| shape.admits(Type::of(value)));
    }
    if matches!(text, "null" | "None") {
        // Where a list of strings is wanted, this may be one of them.
        return (shape.admits(Type::Null) || !shape.admits(Type::Array)).then_some(Value::Null);
    }
    let first = text.chars().next().map(parser::narrow)?;
    let is_wanted = (first == '{' && shape.admits(Type::Object)) || (first == '[' && shape.admits(Type::Array));
    let decoded = is_wanted.then(|| parser::whole(text, notes))??;
    notes.add(Repair::Decoded);
    Some(decoded)
}

/// `"hot, green"` may be one item or two, and `"[\"hot\""` is a list that was cut off.
fn is_one_item(value: &Value, item: &Shape) -> bool {
    let may_be_list = |text: &str| {
        matches!(text.trim(), "" | "null" | "None")
            || text.trim_start().starts_with(['(', '"', '\''])
            || text.contains(|next| matches!(parser::narrow(next), ',' | '[' | '{' | ';' | '；' | '|' | '\n'))
    };
    // Among lists of lists, a lone value could belong at either level.
    let wants_list = item.admits(Type::Array) && !item.admits(Type::of(value));
    !wants_list && !value.is_null() && !value.as_str().is_some_and(may_be_list)
}
