//! Says when a provider is asked to hold an answer to its schema, and narrows the schema to what they all enforce.
//!
//! The system prompt has the whole schema in any case, so a bound or a pattern is simply left out here.

use dalsegno_core::{
    Api, ModelSpec, Prompt, Provider,
    json::{self, Object},
};
use serde_json::Value;

use super::{
    has_type,
    rewrite::{References, rewrite},
};

// The tightest limits among the providers: Azure's first two, Anthropic's next two, and OpenAI's last two.
const MAX_PROPERTIES: usize = 100;
const MAX_DEPTH: usize = 5;
const MAX_OPTIONAL: usize = 24;
const MAX_UNIONS: usize = 16;
const MAX_ENUM_VALUES: usize = 500;
const MAX_BYTES: usize = 15_000;

/// They decide an answer's shape, so a grammar made without them could forbid every right answer.
const UNSUPPORTED: [&str; 11] = [
    "allOf",
    "if",
    "prefixItems",
    "contains",
    "patternProperties",
    "minProperties",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "$dynamicRef",
    "$recursiveRef",
];

/// `None` if this request is to go without the provider's structured output.
pub fn for_output(spec: &ModelSpec, prompt: Prompt<'_>) -> Option<Object> {
    let schema = prompt.output_schema?;
    let is_openai = matches!(spec.provider, Provider::Openai | Provider::Azure);
    let is_offered = match spec.provider {
        Provider::Openai | Provider::Azure => spec.api != Api::Anthropic,
        Provider::Anthropic => spec.api == Api::Anthropic && spec.claude_version() >= Some((4, 5)),
        // Beside tools, these refuse a format or hold every reply to it, so that no call can be made.
        Provider::Gemini | Provider::Openrouter | Provider::Ollama | Provider::Vllm | Provider::LlamaCpp => {
            spec.api == Api::OpenaiChat && prompt.tools.is_empty()
        }
        Provider::Other => false,
    };
    let whole = is_offered.then(|| rewrite(schema.json(), References::WriteOut)).filter(|whole| !whole.is_cut)?;
    let mut counts = Counts::default();
    let narrow = counts.narrow(&whole.schema, 1)?;
    let fits = narrow.get("type").is_some_and(|kind| kind == "object")
        && counts.properties <= MAX_PROPERTIES
        // OpenAI has no optional properties, and a model that must fill one in would invent it.
        && counts.optional <= if is_openai { 0 } else { MAX_OPTIONAL }
        && counts.unions <= MAX_UNIONS
        && counts.enum_values <= MAX_ENUM_VALUES
        && json::text(&narrow).len() <= MAX_BYTES;
    fits.then_some(narrow)
}

#[derive(Default)]
struct Counts {
    properties: usize,
    optional: usize,
    unions: usize,
    enum_values: usize,
}

impl Counts {
    fn narrow(&mut self, schema: &Object, depth: usize) -> Option<Object> {
        if UNSUPPORTED.iter().any(|keyword| schema.contains_key(*keyword)) {
            return None;
        }
        let copy = |keyword: &str| Some((keyword.to_owned(), schema.get(keyword)?.clone()));
        let mut narrow: Object = ["type", "description"].into_iter().filter_map(copy).collect();
        if let Some(branches) = schema.get("anyOf").or(schema.get("oneOf")) {
            let branches = branches.as_array().filter(|_| !schema.contains_key("type"))?;
            let branches = branches.iter().map(|branch| self.part(branch, depth)).collect::<Option<Value>>()?;
            narrow.insert("anyOf".into(), branches);
            self.unions += 1;
            return Some(narrow);
        }
        self.unions += usize::from(schema.get("type")?.is_array());
        let values = schema.get("const").map(std::slice::from_ref);
        if let Some(values) = values.or_else(|| Some(schema.get("enum")?.as_array()?)) {
            if values.iter().any(|value| value.is_array() || value.is_object()) {
                return None;
            }
            self.enum_values += values.len();
            narrow.insert("enum".into(), values.into());
        }
        if has_type(schema, "array") {
            narrow.insert("items".into(), self.part(schema.get("items")?, depth)?);
        }
        if has_type(schema, "object") {
            narrow.extend(self.closed_object(schema, depth)?);
        }
        Some(narrow)
    }

    fn part(&mut self, part: &Value, depth: usize) -> Option<Value> {
        self.narrow(part.as_object()?, depth).map(Value::from)
    }

    /// `None` for an object that is meant to hold more than the properties that it lists.
    fn closed_object(&mut self, schema: &Object, depth: usize) -> Option<[(String, Value); 3]> {
        let properties = schema.get("properties")?.as_object().filter(|it| !it.is_empty() && depth <= MAX_DEPTH)?;
        let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let is_open = ["additionalProperties", "unevaluatedProperties"]
            .iter()
            .any(|keyword| schema.get(*keyword).is_some_and(|others| others != false));
        if is_open || !required.iter().all(|name| name.as_str().is_some_and(|name| properties.contains_key(name))) {
            return None;
        }
        self.properties += properties.len();
        self.optional += properties.len().saturating_sub(required.len());
        let narrow = properties.iter().map(|(name, part)| Some((name.clone(), self.part(part, depth + 1)?)));
        Some([
            ("properties".into(), narrow.collect::<Option<Object>>()?.into()),
            ("required".into(), required.into()),
            ("additionalProperties".into(), false.into()),
        ])
    }
}
