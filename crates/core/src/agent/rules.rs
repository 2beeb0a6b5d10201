//! `deny` and `approve_when`: conditions on a call's arguments.
//!
//! A tool's server may read an argument more loosely than we do, so every likely reading is judged,
//! and a doubt counts as a match.

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    json::{self, is_default},
    micros,
};

/// How often a text is decoded, in case it was encoded more than once.
const MAX_DECODINGS: usize = 3;
/// How many layers of JSON inside a string are read. Each may nest deeply, so without a limit they overflow the stack.
const MAX_JSON_LAYERS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A name at any depth, a path such as `order.id`, or `*` for every argument.
    argument: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pattern: Option<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    above: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    below: Option<f64>,
    /// With `above` in `approve_when`, on a tool that is not `read`: `false` judges each call alone, and not the sum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sum: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Pattern(Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        Regex::new(&source).map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.to_string()
    }
}

impl Rule {
    /// A rule that can never match would pass for protection, so it is refused.
    pub fn check(&self, parameters: &Value) -> Result<(), String> {
        if [self.pattern.is_some(), self.above.is_some(), self.below.is_some()].iter().filter(|set| **set).count() != 1
        {
            return Err(format!("the rule on `{}` needs one of `pattern`, `above` and `below`", self.argument));
        }
        if self.above.or(self.below).is_some_and(|bound| !bound.is_finite()) {
            return Err(format!("the rule on `{}` needs a finite number", self.argument));
        }
        if self.sum.is_some() && self.above.is_none() {
            return Err(format!("the rule on `{}` has `sum`, which goes only with `above`", self.argument));
        }
        let name = self.argument.rsplit('.').next().unwrap_or_default();
        if name == "*" || may_hold(parameters, name) {
            Ok(())
        } else {
            Err(format!("a rule names `{}`, which is not among the tool's `parameters`", self.argument))
        }
    }

    /// Why the arguments match, if they do.
    pub(crate) fn judge(&self, arguments: &Value) -> Option<String> {
        let is_match = |text: &str| readings(text).any(|text| self.matches(&text));
        self.any_value(arguments, is_match).then(|| match (&self.pattern, self.above) {
            (Some(Pattern(pattern)), _) => format!("`{}` matches `{pattern}`", self.argument),
            (None, Some(above)) => format!("`{}` is above {above}", self.argument),
            (None, None) => format!("`{}` is below {}", self.argument, self.below.unwrap_or_default()),
        })
    }

    /// The argument and its bound, if this rule judges a sum.
    pub(crate) fn bound_on_sum(&self) -> Option<(&str, f64)> {
        Some((&self.argument, self.above.filter(|_| self.sum != Some(false))?))
    }

    /// What the arguments add to the sum, in millionths. A negative amount adds nothing, or it could hide another.
    pub(crate) fn amount(&self, arguments: &Value) -> u64 {
        let mut total = 0_u64;
        self.any_value(arguments, |text| {
            total = total.saturating_add(text.trim().parse().map_or(0, micros));
            false
        });
        total
    }

    /// Whether `test` holds for one of the values that the rule names.
    fn any_value(&self, arguments: &Value, mut test: impl FnMut(&str) -> bool) -> bool {
        let path: Vec<_> = self.argument.split('.').filter(|name| *name != "*").collect();
        finds(arguments, &path, &path, MAX_JSON_LAYERS, &mut test)
    }

    fn matches(&self, text: &str) -> bool {
        if let Some(Pattern(pattern)) = &self.pattern {
            return pattern.is_match(text) || pattern.is_match(text.trim());
        }
        // "1,000" or "$500" may well be over the bound.
        let Some(number) = text.trim().parse::<f64>().ok().filter(|number| !number.is_nan()) else { return true };
        self.above.is_some_and(|above| number > above) || self.below.is_some_and(|below| number < below)
    }
}

/// `rest` is what is left of `path` on the way to `value`. Once it is empty, all below is tested.
fn finds(value: &Value, path: &[&str], rest: &[&str], layers: usize, test: &mut impl FnMut(&str) -> bool) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => items.iter().any(|item| finds(item, path, rest, layers, test)),
        Value::Object(fields) => fields.iter().any(|(key, field)| {
            let rest = match rest.split_first() {
                Some((name, rest)) if key.trim().eq_ignore_ascii_case(name) => rest,
                Some(_) if key.trim().eq_ignore_ascii_case(path[0]) => &path[1..],
                Some(_) => path,
                None => rest,
            };
            finds(field, path, rest, layers, test)
        }),
        Value::String(text) => {
            let is_found_inside = text.trim_start().starts_with(['{', '['])
                && (layers == 0
                    || json::text_too_deep(text.as_bytes())
                    || serde_json::from_str::<Value>(&json::text_with_whole_characters(text))
                        .is_ok_and(|inner| finds(&inner, path, rest, layers - 1, test)));
            is_found_inside || rest.is_empty() && test(text)
        }
        Value::Bool(_) | Value::Number(_) => rest.is_empty() && test(&value.to_string()),
    }
}

fn readings(text: &str) -> impl Iterator<Item = String> {
    let decode =
        |text: &String| Some(percent_decode_str(text).decode_utf8_lossy().into_owned()).filter(|it| it != text);
    std::iter::successors(Some(text.to_owned()), decode).take(1 + MAX_DECODINGS)
}

/// Whether a schema names a property so, or has a part that it leaves open.
fn may_hold(schema: &Value, name: &str) -> bool {
    match schema {
        Value::Array(parts) => parts.iter().any(|part| may_hold(part, name)),
        Value::Object(keywords) => {
            let is_open = schema["type"] == "object" && !keywords.contains_key("properties");
            let mut names = schema["properties"].as_object().into_iter().flat_map(json::Object::keys);
            is_open
                || names.any(|property| property.eq_ignore_ascii_case(name))
                || keywords.values().any(|part| may_hold(part, name))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judged(rule: Value, arguments: &Value) -> bool {
        Rule::deserialize(rule).unwrap().judge(arguments).is_some()
    }

    #[test]
    fn a_pattern_is_found_however_the_value_is_wrapped() {
        for (arguments, expected) in [
            (json!({ "id": "internal-1" }), true),
            (json!({ "ID": " internal-1" }), true),
            (json!({ "id": "%2569nternal-1" }), true),
            (json!({ "id": ["a", "internal-1"] }), true),
            (json!({ "id": { "value": "internal-1" } }), true),
            (json!({ "orders": [{ "id": "a" }, { "id": "internal-1" }] }), true),
            (json!({ "filter": r#"{"id": "\u0069nternal-1"}"# }), true),
            (json!({ "id": "public-1", "note": "internal-1" }), false),
            (json!({ "id": null }), false),
        ] {
            assert_eq!(
                judged(json!({ "argument": "id", "pattern": "^internal-" }), &arguments),
                expected,
                "{arguments}"
            );
        }
    }

    #[test]
    fn json_in_a_string_cannot_hide_a_value() {
        let is_found =
            |filter: String| judged(json!({ "argument": "id", "pattern": "^internal-" }), &json!({ "filter": filter }));
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        assert!(is_found(format!(r#"{{"pad": {deep}, "id": "internal-1"}}"#)));
        assert!(is_found(r#"{"pad": "\ud83c", "id": "internal-1"}"#.into()));
        let wrapped = |layers| (0..layers).fold("plain".to_owned(), |inner, _| json!([inner]).to_string());
        assert!(!is_found(wrapped(MAX_JSON_LAYERS)));
        assert!(is_found(wrapped(MAX_JSON_LAYERS + 1)));
    }

    #[test]
    fn a_path_names_one_place_and_a_star_every_place() {
        let arguments = json!({ "id": "x", "to": { "to": [{ "id": "y" }] } });
        let found = |argument, pattern| judged(json!({ "argument": argument, "pattern": pattern }), &arguments);
        assert_eq!(
            [found("to.id", "y"), found("to.id", "x"), found("*", "x"), found("*", "z")],
            [true, false, true, false]
        );
    }

    #[test]
    fn an_amount_that_cannot_be_read_counts_as_over() {
        for (amount, expected) in [
            (json!(100), false),
            (json!("100.00"), false),
            (json!(100.01), true),
            (json!("1e3"), true),
            (json!("1,000"), true),
            (json!("一千"), true),
            (json!("NaN"), true),
        ] {
            assert_eq!(judged(json!({ "argument": "amount", "above": 100 }), &json!({ "amount": amount })), expected);
        }
        assert!(judged(json!({ "argument": "amount", "below": 0 }), &json!({ "amount": -1 })));
    }
}
