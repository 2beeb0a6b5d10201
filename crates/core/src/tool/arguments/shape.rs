//! What a JSON Schema admits at one place in a value, seen through `$ref`, `allOf`, `anyOf` and `oneOf`.
//!
//! A shape errs towards admitting. So what it rules out is surely invalid, and may be coerced.

use serde_json::Value;

use crate::json::Object;

/// The most subschemas followed, and alternatives kept, for one place. Past that, anything is admitted.
const MAX_BRANCHES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Null,
    Boolean,
    Integer,
    /// A number that need not be whole.
    Number,
    String,
    Array,
    Object,
}

impl Type {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_f64() => Self::Number,
            Value::Number(_) => Self::Integer,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    fn is_named(self, name: &Value) -> bool {
        match self {
            Self::Null => name == "null",
            Self::Boolean => name == "boolean",
            Self::Integer => name == "integer" || name == "number",
            Self::Number => name == "number",
            Self::String => name == "string",
            Self::Array => name == "array",
            Self::Object => name == "object",
        }
    }

    fn is_admitted_by(self, schema: &Value) -> bool {
        let is_named = match &schema["type"] {
            Value::Null => schema != false,
            Value::Array(names) => names.iter().any(|name| self.is_named(name)),
            name => self.is_named(name),
        };
        let is_numeric = matches!(self, Self::Integer | Self::Number);
        let is_like = |choice: &Value| Self::of(choice) == self || (is_numeric && choice.is_number());
        is_named && choices(schema).is_none_or(|choices| choices.iter().any(is_like))
    }
}

/// Schemas that all apply.
type Alternative<'s> = Vec<&'s Value>;

pub struct Shape<'s> {
    root: &'s Value,
    alternatives: Vec<Alternative<'s>>,
}

impl<'s> Shape<'s> {
    pub fn of(root: &'s Value) -> Self {
        Self { root, alternatives: expand(root, root, &mut { MAX_BRANCHES }) }
    }

    pub fn admits(&self, r#type: Type) -> bool {
        self.admitting(r#type).next().is_some()
    }

    pub fn declares(&self, key: &str) -> bool {
        self.alternatives.iter().flatten().any(|schema| schema["properties"].get(key).is_some())
    }

    /// If strings must come from a list, the only one in it that is `text` but for letter case.
    pub fn spelling(&self, text: &str) -> Option<&'s str> {
        let mut found = None;
        for schemas in self.admitting(Type::String) {
            let listed = schemas.iter().find_map(|schema| choices(schema))?;
            for choice in listed.iter().filter_map(Value::as_str).filter(|choice| choice.eq_ignore_ascii_case(text)) {
                if *found.get_or_insert(choice) != choice {
                    return None;
                }
            }
        }
        found
    }

    /// Keeps the alternatives that `object` may be meant for, going by required keys and tags.
    pub fn narrowed(&self, object: &Object) -> Self {
        let fits = |schema: &&Value| {
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut properties = schema["properties"].as_object().into_iter().flatten();
            required.all(|key| object.contains_key(key))
                && properties.all(|(key, property)| object.get(key).is_none_or(|tag| may_be_listed(tag, property)))
        };
        let all = || self.admitting(Type::Object).cloned();
        let fitting: Vec<_> = all().filter(|schemas| schemas.iter().all(fits)).collect();
        Self { root: self.root, alternatives: if fitting.is_empty() { all().collect() } else { fitting } }
    }

    pub fn property(&self, key: &str) -> Self {
        self.child(Type::Object, |schema| {
            let others = || schema.get("additionalProperties").filter(|_| schema.get("patternProperties").is_none());
            schema["properties"].get(key).or_else(others)
        })
    }

    pub fn item(&self, index: usize) -> Self {
        self.child(Type::Array, |schema| {
            tuple(schema).get(index).or_else(|| schema.get("items").filter(|items| !items.is_array()))
        })
    }

    /// How many leading items have a schema of their own.
    pub fn tuple_length(&self) -> usize {
        self.alternatives.iter().flatten().map(|schema| tuple(schema).len()).max().unwrap_or(0)
    }

    fn admitting(&self, r#type: Type) -> impl Iterator<Item = &Alternative<'s>> {
        self.alternatives.iter().filter(move |schemas| schemas.iter().all(|schema| r#type.is_admitted_by(schema)))
    }

    fn child(&self, parent: Type, pick: impl Fn(&'s Value) -> Option<&'s Value>) -> Self {
        let mut fuel = MAX_BRANCHES;
        let alternatives = self.admitting(parent).flat_map(|schemas| {
            let children = schemas.iter().filter_map(|schema| pick(schema));
            children.map(|child| expand(child, self.root, &mut fuel)).fold(anything(), both)
        });
        let alternatives: Vec<_> = alternatives.collect();
        Self {
            root: self.root,
            alternatives: if alternatives.len() > MAX_BRANCHES { anything() } else { alternatives },
        }
    }
}

fn expand<'s>(schema: &'s Value, root: &'s Value, fuel: &mut usize) -> Vec<Alternative<'s>> {
    let Some(left) = fuel.checked_sub(1) else { return anything() };
    *fuel = left;
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let mut alternatives = vec![vec![schema]];
    for part in target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
        alternatives = both(alternatives, expand(part, root, fuel));
    }
    for branches in ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()) {
        alternatives = both(alternatives, branches.iter().flat_map(|branch| expand(branch, root, fuel)).collect());
    }
    alternatives
}

fn anything<'s>() -> Vec<Alternative<'s>> {
    vec![Vec::new()]
}

fn both<'s>(left: Vec<Alternative<'s>>, right: Vec<Alternative<'s>>) -> Vec<Alternative<'s>> {
    if left.len() * right.len() > MAX_BRANCHES {
        return anything();
    }
    left.iter().flat_map(|one| right.iter().map(move |other| [&one[..], &other[..]].concat())).collect()
}

fn choices(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| schema["enum"].as_array().map(Vec::as_slice))
}

fn may_be_listed(tag: &Value, schema: &Value) -> bool {
    let (Some(tag), Some(choices)) = (tag.as_str(), choices(schema)) else { return true };
    choices.iter().any(|choice| choice.as_str().is_none_or(|choice| choice.eq_ignore_ascii_case(tag)))
}

fn tuple(schema: &Value) -> &[Value] {
    schema["prefixItems"].as_array().or_else(|| schema["items"].as_array()).map_or(&[], Vec::as_slice)
}
