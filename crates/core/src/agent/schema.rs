//! JSON Schemas, for a tool's arguments and a task's output.

use std::sync::{Arc, OnceLock};

use jsonschema::PatternOptions;
use regex::RegexBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{RawJson, json};

const MAX_PROBLEMS: usize = 5;
/// With every `$ref` written out. A few lines of references can stand for billions of checks.
const MAX_EXPANDED_VALUES: usize = 50_000;
const MAX_EXPANDED_DEPTH: usize = 128;

/// A schema that refers to itself twice doubles its checks with each level of the value.
const MAX_CHECKS: usize = 1_000_000;
/// A validator recurses once for each, so a chain of references at every level of a value could overflow the stack.
const MAX_NESTED_CHECKS: usize = 512;
/// Finding every problem takes memory for each check.
const MAX_CHECKS_TO_EXPLAIN: usize = 20_000;

/// So many comparisons with the members of an `enum`, or bytes held against a pattern, count as one check.
const COMPARISONS_PER_CHECK: usize = 16;

const MAX_PATTERNS: usize = 1000;
/// Compiled. Nearly every pattern is smaller, but `\p{L}{1,100}` takes megabytes.
const SMALL_PATTERN_BYTES: usize = 32 << 10;
/// For a schema's larger patterns together.
const LARGE_PATTERNS_BYTES: usize = 32 << 20;
const MAX_BACKTRACKS: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Arc<Value>,
    #[serde(skip)]
    derived: Arc<Derived>,
}

/// Each is made on first use, and shared by the schema's clones.
#[derive(Debug, Default)]
struct Derived {
    validator: OnceLock<Result<jsonschema::Validator, String>>,
    text: OnceLock<RawJson>,
    portable: OnceLock<RawJson>,
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json: json.into(), derived: Arc::default() }
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub(crate) fn text(&self) -> &RawJson {
        self.derived.text.get_or_init(|| RawJson::of(&self.json))
    }

    /// The form that most providers take. Only the first `rewrite` is run, so every caller must give the same.
    pub fn portable(&self, rewrite: impl FnOnce(&Value) -> RawJson) -> RawJson {
        self.derived.portable.get_or_init(|| rewrite(&self.json)).clone()
    }

    pub fn compile(&self) -> Result<&jsonschema::Validator, String> {
        let compile = || {
            let mut expansion = Expansion { root: &self.json, entered: vec!["#"], values: 0, patterns: Vec::new() };
            expansion.walk(&self.json, 0)?;
            let bytes = bytes_per_pattern(&expansion.patterns)?;
            let patterns = PatternOptions::fancy_regex().size_limit(bytes).backtrack_limit(MAX_BACKTRACKS);
            let patterns = patterns.dfa_size_limit(bytes.min(LARGE_PATTERNS_BYTES / expansion.patterns.len().max(16)));
            jsonschema::options().with_pattern_options(patterns).build(&self.json).map_err(|error| {
                match error.to_string() {
                    message if message.contains("regex") => {
                        format!(
                            "{message}, or is too large: each of this schema's patterns may compile to {bytes} bytes"
                        )
                    }
                    message => message,
                }
            })
        };
        self.derived.validator.get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    /// On failure, says what is wrong in words that a model can act on.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
            "" => json::excerpt(&error.to_string(), 300),
            path => format!("{path}: {}", json::excerpt(&error.to_string(), 300)),
        };
        let validator = self.compile()?;
        let parts = self.parts_to_check(value);
        if parts.ok_or("it is too large or too deeply nested to be checked against the schema")? > MAX_CHECKS_TO_EXPLAIN
        {
            return if validator.is_valid(value) { Ok(()) } else { Err("it does not match the schema".into()) };
        }
        let problems: Vec<_> = validator.iter_errors(value).take(MAX_PROBLEMS).map(describe).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
    }

    pub(crate) fn accepts(&self, value: &Value) -> bool {
        self.compile().is_ok_and(|validator| self.parts_to_check(value).is_some() && validator.is_valid(value))
    }

    /// `None` if checking the value could take too much time or stack.
    fn parts_to_check(&self, value: &Value) -> Option<usize> {
        let mut checks = Checks { root: &self.json, count: 0, parts: 0, depth: 0 };
        checks.walk(&self.json, value, &mut Vec::new()).map(|()| checks.parts)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

fn bytes_per_pattern(patterns: &[&str]) -> Result<usize, String> {
    if patterns.len() > MAX_PATTERNS {
        return Err(format!("written out, it has over {MAX_PATTERNS} patterns"));
    }
    let is_large = |pattern: &&&str| RegexBuilder::new(pattern).size_limit(SMALL_PATTERN_BYTES).build().is_err();
    Ok(LARGE_PATTERNS_BYTES / patterns.iter().filter(is_large).count().max(1))
}

/// Measures a schema as a validator would go through it, entering each recursive part once.
struct Expansion<'a> {
    root: &'a Value,
    entered: Vec<&'a str>,
    values: usize,
    patterns: Vec<&'a str>,
}

impl<'a> Expansion<'a> {
    fn walk(&mut self, value: &'a Value, depth: usize) -> Result<(), String> {
        self.values += 1;
        if self.values > MAX_EXPANDED_VALUES || depth > MAX_EXPANDED_DEPTH {
            return Err(format!(
                "written out, it has over {MAX_EXPANDED_VALUES} values or {MAX_EXPANDED_DEPTH} levels"
            ));
        }
        if let Some(reference) = reference(value).filter(|reference| !self.entered.contains(reference)) {
            let target = resolve(self.root, reference);
            let target = target.ok_or_else(|| format!("`{reference}` is no `#/…` pointer to a part of this schema"))?;
            self.entered.push(reference);
            self.walk(target, depth + 1)?;
            self.entered.pop();
        }
        self.patterns.extend(value.get("pattern").and_then(Value::as_str));
        let of_names = value.get("patternProperties").and_then(Value::as_object);
        self.patterns.extend(of_names.into_iter().flat_map(|patterns| patterns.keys().map(String::as_str)));
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.walk(item, depth + 1)),
            Value::Object(fields) => fields.values().try_for_each(|field| self.walk(field, depth + 1)),
            _ => Ok(()),
        }
    }
}

fn reference(schema: &Value) -> Option<&str> {
    ["$ref", "$dynamicRef", "$recursiveRef"].into_iter().find_map(|keyword| schema.get(keyword)?.as_str())
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(percent_encoding::percent_decode_str(reference).decode_utf8_lossy().strip_prefix('#')?)
}

/// Counts the most times that a validator could hold a part of a schema against a part of a value.
struct Checks<'a> {
    root: &'a Value,
    count: usize,
    /// The same, without what single keywords cost.
    parts: usize,
    depth: usize,
}

impl<'a> Checks<'a> {
    /// `None` once there are too many. `entered` holds the references followed for this very value.
    fn walk(&mut self, schema: &'a Value, value: &Value, entered: &mut Vec<&'a str>) -> Option<()> {
        self.parts += 1;
        self.depth += 1;
        self.spend(1).filter(|()| self.depth <= MAX_NESTED_CHECKS)?;
        self.walk_keywords(schema, value, entered)?;
        self.depth -= 1;
        Some(())
    }

    fn walk_keywords(&mut self, schema: &'a Value, value: &Value, entered: &mut Vec<&'a str>) -> Option<()> {
        let keywords = match schema {
            Value::Array(schemas) => return schemas.iter().try_for_each(|schema| self.walk(schema, value, entered)),
            Value::Object(keywords) => keywords,
            _ => return Some(()),
        };
        if let Some(reference) = reference(schema).filter(|reference| !entered.contains(reference)) {
            entered.push(reference);
            self.walk(resolve(self.root, reference)?, value, entered)?;
            entered.pop();
        }
        let fields = || value.as_object().into_iter().flatten();
        let children = |walker: &mut Self, part: &'a Value| {
            let mut all = value.as_array().into_iter().flatten().chain(fields().map(|(_, field)| field));
            all.try_for_each(|child| walker.walk(part, child, &mut Vec::new()))
        };
        keywords.iter().try_for_each(|(keyword, part)| {
            let mut named = part.as_object().into_iter().flatten();
            match keyword.as_str() {
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => self.walk(part, value, entered),
                "dependentSchemas" | "dependencies" => named.try_for_each(|(_, part)| self.walk(part, value, entered)),
                "properties" => named
                    .filter_map(|(name, part)| Some((part, value.get(name)?)))
                    .try_for_each(|(part, field)| self.walk(part, field, &mut Vec::new())),
                "patternProperties" => named.try_for_each(|(_, part)| children(self, part)),
                "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                    if !part.is_boolean() =>
                {
                    children(self, part)
                }
                "propertyNames" => {
                    fields().try_for_each(|(name, _)| self.walk(part, &name.as_str().into(), &mut Vec::new()))
                }
                "enum" | "const" | "required" | "dependentRequired" => {
                    self.spend(count_values(part) / COMPARISONS_PER_CHECK)
                }
                "pattern" | "format" | "minLength" | "maxLength" => {
                    self.spend(value.as_str().map_or(0, str::len) / COMPARISONS_PER_CHECK)
                }
                "uniqueItems" => self.spend(count_values(value)),
                _ => Some(()),
            }
        })
    }

    fn spend(&mut self, checks: usize) -> Option<()> {
        self.count += checks;
        (self.count <= MAX_CHECKS).then_some(())
    }
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn checks_that_double_with_each_level_are_refused_and_a_plain_tree_is_not() {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let twice = Schema::new(
            json!({ "type": "array", "allOf": [{ "items": { "$ref": "#" } }, { "items": { "$ref": "#" } }] }),
        );
        assert!(twice.validate(&nested(2)).unwrap_err().starts_with("/0/0"));
        assert_eq!(twice.validate(&nested(14)).unwrap_err(), "it does not match the schema");
        assert!(twice.validate(&nested(60)).unwrap_err().contains("too deeply nested"));
        let tree = Schema::new(json!({ "type": ["array", "integer"], "items": { "$ref": "#" } }));
        assert_eq!(tree.validate(&nested(60)), Ok(()));
    }

    #[test]
    fn an_output_is_held_to_the_limits_even_if_it_would_match() {
        let links = (0..100).map(|n| (n.to_string(), json!({ "$ref": format!("#/$defs/{}", n + 1) })));
        let links = json::Object::from_iter(links.chain([("100".into(), json!({ "items": { "$ref": "#" } }))]));
        let chain = json!({ "$ref": "#/$defs/0", "$defs": links });
        let doubling = json!({ "allOf": [{ "items": { "$ref": "#" } }, { "items": { "$ref": "#" } }] });
        for schema in [chain, doubling].map(Schema::new) {
            let read = |depth| crate::arguments::read_output(&("[".repeat(depth) + &"]".repeat(depth)), &schema);
            assert_eq!(read(2).unwrap(), json!([[]]));
            assert!(read(60).unwrap_err().contains("too deeply nested"));
        }
    }

    #[test]
    fn a_long_enum_is_refused_only_for_a_long_list() {
        let schema = Schema::new(json!({ "items": { "enum": Vec::from_iter((0..5000).map(|n| [n])) } }));
        assert_eq!(schema.validate(&json!(vec![[4999]; 100])), Ok(()));
        assert!(schema.validate(&json!(vec![[4999]; 100_000])).unwrap_err().contains("too large"));
    }

    #[test]
    fn large_patterns_share_one_allowance() {
        let with = |count: usize, pattern: &str| {
            let mut parts = Vec::from_iter((0..count).map(|n| json!({ "pattern": format!("{pattern}{n}") })));
            parts.push(json!({ "pattern": r"^\p{L}{1,50}$" }));
            Schema::new(json!({ "anyOf": parts })).compile().map(drop)
        };
        assert_eq!(with(200, "^[a-z]{1,20}"), Ok(()));
        assert!(with(200, r"^\p{L}{1,100}").unwrap_err().contains("too large"));
        assert!(with(1000, "a").unwrap_err().contains("1000 patterns"));
    }
}
