//! What is expected of one value: an answer, or an argument of a call.

use dalsegno_core::{Schema, json};
use regex::Regex;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::{
    literal::Literal,
    text::{folded, numbers},
};

/// All that is given must hold.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnswerCheck {
    #[serde(deserialize_with = "one_or_more")]
    contains: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    excludes: Vec<String>,
    #[serde(deserialize_with = "pattern")]
    pattern: Option<Regex>,
    /// Any number in the text may be it.
    #[serde(deserialize_with = "decimal")]
    number: Option<Decimal>,
    #[serde(deserialize_with = "decimal")]
    last_number: Option<Decimal>,
    #[serde(deserialize_with = "decimal")]
    tolerance: Option<Decimal>,
    equals: Option<Literal>,
    #[serde(deserialize_with = "schema")]
    schema: Option<Schema>,
    pub rubric: Option<String>,
}

impl AnswerCheck {
    /// The pattern has been checked.
    pub fn of_text(contains: Vec<String>, excludes: Vec<String>, pattern: Option<&str>) -> Self {
        Self { contains, excludes, pattern: pattern.and_then(|it| Regex::new(it).ok()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        let Self { contains, excludes, pattern, number, last_number, tolerance: _, equals, schema, rubric } = self;
        let is_given = [pattern.is_some(), number.or(*last_number).is_some(), equals.is_some(), schema.is_some()];
        contains.is_empty() && excludes.is_empty() && rubric.is_none() && !is_given.contains(&true)
    }

    pub fn validate(&self) -> Result<(), String> {
        if self.tolerance.is_some_and(|it| it.is_sign_negative() || self.number.or(self.last_number).is_none()) {
            Err("`tolerance` must be 0 or more, beside a `number` or a `last_number`".into())
        } else if self.contains.iter().chain(&self.excludes).chain(&self.rubric).any(|text| text.trim().is_empty()) {
            Err("an empty text checks nothing".into())
        } else {
            Ok(())
        }
    }

    /// Each way in which `value` falls short, worded to follow its name. The rubric is left to the judge.
    pub fn misses(&self, value: &Value) -> Vec<String> {
        let text = json::plain(value);
        let (plain, found) = (folded(&text), numbers(&text));
        let is_near = |wanted: Decimal, found: &Decimal| {
            wanted.checked_sub(*found).is_some_and(|gap| gap.abs() <= self.tolerance.unwrap_or_default())
        };
        let absent = self.contains.iter().filter(|part| !plain.contains(&folded(part)));
        let present = self.excludes.iter().filter(|part| plain.contains(&folded(part)));
        let others = [
            self.pattern.as_ref().filter(|it| !it.is_match(&text)).map(|it| format!("does not match /{it}/")),
            self.number
                .filter(|&wanted| !found.iter().any(|it| is_near(wanted, it)))
                .map(|wanted| format!("lacks the number {wanted}")),
            self.last_number
                .filter(|&wanted| !found.last().is_some_and(|it| is_near(wanted, it)))
                .map(|wanted| format!("does not end on the number {wanted}")),
            self.equals.as_ref().filter(|it| !json::same(&it.0, value)).map(|it| format!("is not {}", it.0)),
            self.schema.as_ref().and_then(|it| against(it, value).err()).map(|why| format!("breaks the schema: {why}")),
        ];
        let absent = absent.map(|part| format!("lacks `{part}`"));
        absent.chain(present.map(|part| format!("holds `{part}`"))).chain(others.into_iter().flatten()).collect()
    }
}

/// Text may fit as it is, or as the JSON that it spells.
fn against(schema: &Schema, value: &Value) -> Result<(), String> {
    schema.validate(value).or_else(|problem| {
        let spelt = value.as_str().and_then(|text| serde_json::from_str(text).ok());
        spelt.map_or(Err(problem), |spelt| schema.validate(&spelt))
    })
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Texts {
        One(String),
        More(Vec<String>),
    }
    Ok(match Texts::deserialize(deserializer)? {
        Texts::One(text) => vec![text],
        Texts::More(texts) => texts,
    })
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

/// Decimal, so that 1.1 is within 0.1 of 1.
fn decimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Decimal>, D::Error> {
    let number = f64::deserialize(deserializer)?;
    number.to_string().parse().map(Some).map_err(|_| D::Error::custom("expected a number of 28 digits at most"))
}

fn schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Schema>, D::Error> {
    let schema = Schema::new(Literal::deserialize(deserializer)?.0);
    schema.compile().map_err(|problem| D::Error::custom(format!("not a usable JSON Schema: {problem}")))?;
    Ok(Some(schema))
}
