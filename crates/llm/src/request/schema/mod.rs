//! Writes JSON Schemas in the forms that providers accept. Arguments and answers are still checked against the original.

mod ollama;
mod output;
mod rewrite;

use std::borrow::Cow;

use dalsegno_core::{
    ModelSpec, Provider, RawJson, ToolSpec,
    json::{self, Object},
};
use serde::Serialize;
use serde_json::{Value, json};

use self::rewrite::{References, rewrite};

pub use self::output::for_output;

/// Anthropic and OpenAI refuse these at the top of a tool's schema.
const REFUSED_AT_TOP: [&str; 6] = ["allOf", "anyOf", "oneOf", "not", "enum", "const"];

/// A tool as a model is told of it.
#[derive(Serialize)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub description: Cow<'a, str>,
    pub parameters: RawJson,
}

impl<'a> Definition<'a> {
    pub fn new(spec: &ModelSpec, tool: &'a ToolSpec) -> Self {
        let (name, description) = (&*tool.name, Cow::from(&tool.description));
        if spec.provider != Provider::Ollama {
            let portable = |schema: &Value| RawJson::of(&plain_at_top(rewrite(schema, References::KeepNamed).schema));
            return Self { name, description, parameters: tool.parameters.portable(portable) };
        }
        let mut parameters = plain_at_top(rewrite(tool.parameters.json(), References::WriteOut).schema);
        let restated = ollama::restate(&mut parameters).map(|more| format!("{description}\n{more}").into());
        Self { name, description: restated.unwrap_or(description), parameters: RawJson::of(&parameters) }
    }
}

/// An object with `properties` and no combinator. What is taken out is told in the description.
fn plain_at_top(mut schema: Object) -> Object {
    let rules = take(&mut schema, |keyword| REFUSED_AT_TOP.contains(&keyword));
    schema.insert("type".into(), "object".into());
    let mut offered = Object::new();
    let branches = rules.values().filter_map(Value::as_array).flatten();
    for (name, property) in branches.filter_map(|branch| branch["properties"].as_object()).flatten() {
        let known = offered.entry(name).or_insert_with(|| property.clone());
        // Branches that disagree leave the choice to the description.
        if known != property {
            *known = json!({});
        }
    }
    if let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) {
        offered.into_iter().for_each(|(name, property)| _ = properties.entry(name).or_insert(property));
    }
    describe(&mut schema, "The arguments must also match", &rules);
    schema
}

fn take(schema: &mut Object, is_taken: impl Fn(&str) -> bool) -> Object {
    let keywords: Vec<_> = schema.keys().filter(|keyword| is_taken(keyword)).cloned().collect();
    keywords.iter().filter_map(|keyword| schema.shift_remove_entry(keyword)).collect()
}

fn describe(schema: &mut Object, lead: &str, rules: &Object) {
    if !rules.is_empty() {
        let said = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{said} {lead} {}", json::text(rules));
        schema.insert("description".into(), description.trim_start().into());
    }
}

fn has_type(schema: &Object, name: &str) -> bool {
    schema.get("type").is_some_and(|it| it == name || it.as_array().is_some_and(|all| all.iter().any(|it| it == name)))
}
