//! JSON in a TOML file. What TOML cannot say, such as null, is written `{ "$json" = "null" }`.

use dalsegno_core::json;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

const ESCAPE: &str = "$json";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Literal(pub Value);

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_toml(toml::Value::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

fn from_toml(value: toml::Value) -> Result<Value, String> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => return Err(format!("JSON has no {number}")),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => Value::Array(items.into_iter().map(from_toml).collect::<Result<_, _>>()?),
        toml::Value::Table(fields) => match fields.get(ESCAPE).and_then(toml::Value::as_str) {
            Some(text) if fields.len() == 1 => {
                serde_json::from_str(text).map_err(|error| format!("`{ESCAPE}` holds no JSON: {error}"))?
            }
            _ => fields.into_iter().map(|(key, field)| Ok((key, from_toml(field)?))).collect::<Result<_, String>>()?,
        },
    })
}

/// On one line where it can be, and with keys in their own order, which a `toml::Table` would sort.
fn to_toml(value: &Value) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let field = |(key, field): (&String, &Value)| {
        let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        // JSON's escapes are also TOML's, which has to escape DEL as well.
        let key = if is_bare { key.clone() } else { json::text(key).replace('\u{7f}', "\\u007F") };
        format!("{key} = {}", to_toml(field))
    };
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::Number(number) if number.is_f64() || number.is_i64() => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(to_toml).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if fields.is_empty() => "{}".into(),
        Value::Object(fields) if !fields.contains_key(ESCAPE) => {
            format!("{{ {} }}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ => format!("{{ \"{ESCAPE}\" = {} }}", quoted(&value.to_string())),
    }
}

/// A `[[cases]]` entry with these keys, which may be dotted. Those that say nothing are left out.
pub fn case_text(fields: &Value) -> String {
    let lines = fields.as_object().into_iter().flatten().filter_map(|(key, value)| match value {
        Value::Null | Value::Bool(false) => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) if items.iter().any(Value::is_object) => {
            let rows: String = items.iter().map(|item| format!("    {},\n", to_toml(item))).collect();
            Some(format!("{key} = [\n{rows}]\n"))
        }
        _ => Some(format!("{key} = {}\n", to_toml(value))),
    });
    format!("\n[[cases]]\n{}", lines.collect::<String>())
}
