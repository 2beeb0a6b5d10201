//! The templates of workflows, scripts and batches. Only a template's own text is ever compiled, so data stays data.
//! One that does not come from the operator is run in the confined process.
//!
//! A string that is one `{{ expression }}` gives that value, with its JSON type. Any other gives text.

use std::{collections::BTreeSet, sync::LazyLock};

use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior,
    value::{Serde, ValueKind},
};
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use crate::{RawJson, json};

pub type Variables = minijinja::Value;

const FUEL: u64 = 5_000_000;
const MAX_RENDERED_BYTES: usize = 4 << 20;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_fuel(Some(FUEL));
    engine.set_formatter(|output, _, value| Ok(output.write_str(&json::plain(&to_json(value)?))?));
    engine.add_test("matching", |text: &str, pattern: &str| {
        let pattern = Regex::new(pattern).map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()));
        pattern.map(|pattern| pattern.is_match(text))
    });
    engine
});

pub fn data(value: &impl Serialize) -> Variables {
    Serde(value).into()
}

pub(crate) fn table<'a>(fields: impl Iterator<Item = (&'a str, Variables)>) -> Variables {
    Variables::from_pairs(fields)
}

pub fn render(template: &Value, variables: &Variables) -> Result<Value, String> {
    fill(template, variables).and_then(bounded)
}

/// What is missing does not hold.
pub(crate) fn holds(condition: &str, variables: &Variables) -> Result<bool, String> {
    match evaluate(bare(condition), variables) {
        Ok(value) => Ok(value.is_true()),
        Err(error) if error.kind() == ErrorKind::UndefinedError => Ok(false),
        Err(error) => Err(describe(condition, &error)),
    }
}

pub(crate) fn list(expression: &str, variables: &Variables) -> Result<Vec<RawJson>, String> {
    let value = evaluate(bare(expression), variables).and_then(|value| to_json(&value));
    let failed = |error| describe_run(expression, &error, expression_references(expression), variables);
    match bounded(value.map_err(failed)?)? {
        Value::Array(items) => Ok(items.iter().map(RawJson::of).collect()),
        other => Err(format!("it must be a list, and is {}", json::excerpt(&other.to_string(), 100))),
    }
}

/// The dotted paths that a template reads, or its syntax error.
pub fn references(template: &Value) -> Result<BTreeSet<String>, String> {
    let of_all = |parts: Vec<&Value>| parts.into_iter().map(references).collect::<Result<Vec<_>, _>>();
    Ok(match template {
        Value::String(text) if lone_expression(text).is_some() => expression_references(text)?,
        Value::String(text) => {
            let compiled = ENGINE.template_from_str(text).map_err(|error| describe(text, &error))?;
            without_globals(compiled.undeclared_variables(true))
        }
        Value::Array(items) => of_all(items.iter().collect())?.into_iter().flatten().collect(),
        Value::Object(fields) => of_all(fields.values().collect())?.into_iter().flatten().collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => BTreeSet::new(),
    })
}

/// The same for an expression, with or without its braces.
pub fn expression_references(expression: &str) -> Result<BTreeSet<String>, String> {
    let compiled = ENGINE.compile_expression_owned(bare(expression).to_owned());
    Ok(without_globals(compiled.map_err(|error| describe(expression, &error))?.undeclared_variables(true)))
}

fn without_globals(paths: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    paths.into_iter().filter(|path| ENGINE.globals().all(|(global, _)| global != path)).collect()
}

fn fill(template: &Value, variables: &Variables) -> Result<Value, String> {
    match template {
        Value::String(text) => {
            let filled = match lone_expression(text) {
                Some(expression) => evaluate(expression, variables).and_then(|value| to_json(&value)),
                None if text.contains("{{") || text.contains("{%") => {
                    ENGINE.render_str(text, variables.clone()).map(Value::from)
                }
                None => Ok(template.clone()),
            };
            filled.map_err(|error| describe_run(text, &error, references(template), variables))
        }
        Value::Array(items) => items.iter().map(|item| fill(item, variables)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| Ok((name, fill(field, variables)?))).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Ok(template.clone()),
    }
}

fn evaluate(expression: &str, variables: &Variables) -> Result<Variables, Error> {
    ENGINE.compile_expression_owned(expression.to_owned())?.eval(variables.clone())
}

fn lone_expression(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("{{")?.strip_suffix("}}").filter(|inside| !inside.contains("{{"))?;
    // A sign that touches the braces is about white space.
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
    Some(inside.strip_suffix(['-', '+']).unwrap_or(inside))
}

fn bare(expression: &str) -> &str {
    lone_expression(expression).unwrap_or(expression)
}

fn to_json(value: &Variables) -> Result<Value, Error> {
    if lacks_something(value) {
        return Err(ErrorKind::UndefinedError.into());
    }
    serde_json::to_value(value).map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))
}

fn lacks_something(value: &Variables) -> bool {
    let mut parts = value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => parts.any(|item| lacks_something(&item)),
        ValueKind::Map => parts.any(|key| value.get_item(&key).is_ok_and(|field| lacks_something(&field))),
        kind => kind == ValueKind::Undefined,
    }
}

fn bounded(value: Value) -> Result<Value, String> {
    if json::too_deep(&value) || json::text(&value).len() > MAX_RENDERED_BYTES {
        return Err(format!("a template may give {MAX_RENDERED_BYTES} bytes and {} levels", json::MAX_DEPTH));
    }
    Ok(value)
}

fn describe(source: &str, error: &Error) -> String {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!("{}{detail}, in `{}`", error.kind(), json::excerpt(source.trim(), 200))
}

/// The engine does not say which value was undefined.
fn describe_run(source: &str, error: &Error, read: Result<BTreeSet<String>, String>, variables: &Variables) -> String {
    match undefined(error, read.unwrap_or_default(), variables) {
        Some(names) => format!("{names}, in `{}`", json::excerpt(source.trim(), 200)),
        None => describe(source, error),
    }
}

/// For an error about an undefined value, says which of the dotted paths that were `read` lead nowhere.
pub fn undefined(error: &Error, read: impl IntoIterator<Item = String>, variables: &Variables) -> Option<String> {
    let is_missing = |path: &String| {
        let step = |value: Variables, name| value.get_attr(name).ok().filter(|field| !field.is_undefined());
        path.split('.').try_fold(variables.clone(), step).is_none()
    };
    let missing = Vec::from_iter(BTreeSet::from_iter(read.into_iter().filter(is_missing)));
    (error.kind() == ErrorKind::UndefinedError && !missing.is_empty())
        .then(|| format!("undefined value `{}`", missing.join("` or `")))
}
