//! From a tool's argument type to the short, plain JSON Schema that small models follow best.

use dalsegno_core::Schema;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

/// Keywords that would cost tokens in every request and tell a model nothing.
const NOISE: [&str; 4] = ["$schema", "title", "format", "default"];
/// A fixed order keeps an agent's version, which is a hash, the same from one release of `schemars` to the next.
const ORDER: [&str; 11] = [
    "type",
    "enum",
    "items",
    "minimum",
    "maximum",
    "maxLength",
    "maxItems",
    "properties",
    "required",
    "additionalProperties",
    "description",
];

pub fn derive<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().into()
}

pub fn plain(mut schema: Value) -> Schema {
    simplify(&mut schema);
    Schema::new(schema)
}

fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !NOISE.contains(&keyword.as_str()));
    if keywords.contains_key("properties") {
        keywords.entry("required").or_insert(json!([]));
        keywords.insert("additionalProperties".into(), false.into());
    }
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), &mut *value) {
            // A model leaves an optional argument out, so `null` need not be offered.
            ("type", Value::Array(types)) => {
                types.retain(|name| name != "null");
                if let [only] = &types[..] {
                    *value = only.clone();
                }
            }
            ("enum", Value::Array(values)) => values.retain(|value| !value.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(simplify),
            ("items", items) => simplify(items),
            _ => {}
        }
    }
    let mut sorted: Vec<_> = std::mem::take(keywords).into_iter().collect();
    sorted.sort_by_key(|(keyword, _)| ORDER.iter().position(|known| known == keyword).unwrap_or(ORDER.len()));
    keywords.extend(sorted);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_argument_is_only_left_out_of_required() {
        #[derive(JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Arguments {
            /// What to
            /// look for.
            title: String,
            #[schemars(range(max = 9))]
            count: Option<u32>,
        }
        let expected = json!({
            "type": "object",
            "properties": {
                "title": { "type": "string", "description": "What to look for." },
                "count": { "type": "integer", "minimum": 0, "maximum": 9 },
            },
            "required": ["title"],
            "additionalProperties": false,
        });
        assert_eq!(plain(derive::<Arguments>()).json().to_string(), expected.to_string());
    }
}
