//! Whether a value that a model wrote comes from anything that it was shown.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeMap};

use serde_json::Value;

use super::numbers::{self, Figure};
use crate::{Advice, Call, Failure, Message, json, tool::envelope::BriefEnvelope};

/// The last word of an argument's name says what it holds.
const AMOUNTS: [&str; 10] = ["amount", "price", "total", "cost", "fee", "sum", "quantity", "qty", "cents", "days"];
const IDS: [&str; 10] = ["id", "ids", "number", "no", "sku", "email", "phone", "iban", "account", "order"];
/// The caller of a write makes these up rightly.
const OWN_IDS: [&str; 4] = ["request", "idempotency", "client", "new"];
/// A user who writes any of these may have spelt an amount out.
const NUMBER_WORDS: [&str; 23] = [
    "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve", "twenty", "thirty",
    "forty", "fifty", "sixty", "seventy", "eighty", "ninety", "hundred", "thousand", "dozen", "week",
];
const NUMERALS: &str = "二两三四五六七八九十百千万半周";
/// With more lists of numbers than this, nearly any figure is a total of one, and trying them all takes long.
const MAX_LISTS: usize = 16;

/// A shorter value in a read may be a page or a count.
const MIN_LONG_ID_BYTES: usize = 4;

/// Which values must have a source.
#[derive(Clone, Copy, PartialEq)]
pub enum Scrutiny {
    IdsAndAmounts,
    LongIds,
}

pub struct Evidence<'a> {
    instructions: [&'a str; 2],
    messages: &'a [Message],
    // One reply can hold hundreds of values, so the conversation is read once for them all.
    letters: OnceCell<String>,
    numbers: OnceCell<Vec<f64>>,
    columns: OnceCell<Option<Vec<Vec<f64>>>>,
}

impl<'a> Evidence<'a> {
    pub fn new(instructions: [&'a str; 2], messages: &'a [Message]) -> Self {
        Self { instructions, messages, letters: OnceCell::new(), numbers: OnceCell::new(), columns: OnceCell::new() }
    }

    pub fn has_results(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Tool(_)))
    }

    pub fn calls(&self) -> impl Iterator<Item = &'a Call> {
        self.messages.iter().flat_map(|message| match message {
            Message::Assistant(reply) => &reply.tool_calls[..],
            _ => &[],
        })
    }

    /// The latest result with its call and its advice, if that is an error and no earlier step had one.
    pub fn first_error(&self) -> Option<(&'a Call, Failure, Advice)> {
        let Message::Tool(result) = self.messages.last()? else { return None };
        let step = self.messages.iter().rposition(|message| matches!(message, Message::Assistant(_)))?;
        let (earlier, Message::Assistant(reply)) = (&self.messages[..step], &self.messages[step]) else { return None };
        if !result.is_error || earlier.iter().any(|message| matches!(message, Message::Tool(it) if it.is_error)) {
            return None;
        }
        let call = reply.tool_calls.iter().find(|call| call.model_call_id == result.model_call_id)?;
        let BriefEnvelope { error, next, .. } = serde_json::from_str(&result.content).ok()?;
        Some((call, error?, next?))
    }

    /// Whether there is something to calculate with: a number in a result, or two in one input.
    pub fn has_operands(&self) -> bool {
        fn has_number(value: &Value) -> bool {
            match value {
                Value::Object(fields) => fields.values().any(has_number),
                Value::Array(items) => items.iter().any(has_number),
                _ => {
                    value.is_number()
                        || value.as_str().is_some_and(|text| text.contains('.') && text.parse::<f64>().is_ok())
                }
            }
        }
        self.messages.iter().any(|message| match message {
            Message::Tool(result) => serde_json::from_str(&result.content).is_ok_and(|result| has_number(&result)),
            Message::User(input) => numbers::find(&input.text()).nth(1).is_some(),
            Message::Assistant(_) | Message::ToolImages(_) | Message::Notice(_) => false,
        })
    }

    /// Whether a call, a result or a notice has this text, which is in lower case.
    pub fn was_handled(&self, text: &str) -> bool {
        let has = |shown: &str| shown.to_lowercase().contains(text);
        self.messages.iter().any(|message| match message {
            Message::Assistant(reply) => reply.tool_calls.iter().any(|call| has(&call.arguments.to_string())),
            Message::Tool(result) => has(&result.content),
            Message::Notice(notice) => has(notice),
            Message::User(_) | Message::ToolImages(_) => false,
        })
    }

    /// What the operator and the user have said.
    pub fn demands(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let inputs = self.messages.iter().filter_map(|message| match message {
            Message::User(input) => Some(input.text()),
            _ => None,
        });
        self.instructions.map(Cow::from).into_iter().chain(inputs)
    }

    fn texts(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let said = self.messages.iter().map(|message| match message {
            Message::User(input) => input.text(),
            Message::Assistant(reply) => (&reply.content).into(),
            // A line break in a result is `\n`, whose letter would join the number after it.
            Message::Tool(result) => result.content.replace("\\n", " ").replace("\\t", " ").into(),
            Message::ToolImages(_) => "".into(),
            Message::Notice(notice) => notice.into(),
        });
        self.instructions.map(Cow::from).into_iter().chain(said)
    }

    /// What an image holds cannot be known here.
    fn is_readable(&self) -> bool {
        !self.messages.iter().any(|message| matches!(message, Message::User(input) if input.images().next().is_some()))
    }

    fn numbers(&self) -> &[f64] {
        self.numbers.get_or_init(|| {
            let mut numbers: Vec<_> =
                self.texts().flat_map(|text| Vec::from_iter(numbers::find(&text))).map(|it| it.value).collect();
            numbers.sort_by(f64::total_cmp);
            numbers.dedup();
            numbers
        })
    }

    fn has_text(&self, text: &str) -> bool {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        self.letters.get_or_init(|| self.texts().map(|shown| letters(&shown) + " ").collect()).contains(&letters(text))
    }

    /// The name of an amount or an id that has no source. `schema` is that of `arguments`.
    pub fn invented_argument(&self, arguments: &Value, schema: &Value, scrutiny: Scrutiny) -> Option<String> {
        arguments.as_object().filter(|_| self.is_readable())?.iter().find_map(|(name, value)| {
            let schema = &schema["properties"][name];
            let (items, schema) =
                value.as_array().map_or((std::slice::from_ref(value), schema), |items| (items, &schema["items"]));
            let is_offered =
                schema.get("enum").or(schema.get("const")).is_some() || schema.get("default") == Some(value);
            items.iter().filter(|_| !is_offered).find_map(|item| match item {
                Value::Object(_) => self.invented_argument(item, schema, scrutiny),
                Value::Number(_) | Value::String(_) => {
                    self.is_invented(name, &json::plain(item), scrutiny).then(|| name.clone())
                }
                _ => None,
            })
        })
    }

    fn is_invented(&self, name: &str, value: &str, scrutiny: Scrutiny) -> bool {
        let last_word = name.rfind(['_', '-']).map(|at| at + 1).or_else(|| name.rfind(char::is_uppercase)).unwrap_or(0);
        let (name, kind) = (name.to_lowercase(), name[last_word..].to_lowercase());
        if scrutiny == Scrutiny::LongIds
            && (value.len() < MIN_LONG_ID_BYTES || kind == "order" || AMOUNTS.contains(&&*kind))
        {
            false
        } else if AMOUNTS.contains(&&*kind) {
            numbers::find(value).next().is_some_and(|amount| !self.supports_amount(amount))
        } else if IDS.contains(&&*kind) || name.ends_with("_id") {
            // A word such as `me` or `primary` is a name that an API defines, and no id that was made up.
            let is_word = value.chars().all(char::is_alphabetic);
            // A phone number may have been given without its country's code.
            let tail =
                &value[value.floor_char_boundary(if kind == "phone" { value.len().saturating_sub(7) } else { 0 })..];
            !is_word && !OWN_IDS.iter().any(|own| name.starts_with(own)) && !self.has_text(tail)
        } else {
            false
        }
    }

    fn supports_amount(&self, amount: Figure) -> bool {
        let numbers = self.numbers();
        // Several numbers can give any odd amount, by steps that cannot all be tried.
        let is_worked_out = numbers.len() > 2 && !amount.is_round();
        let exact = Figure { decimals: amount.decimals.max(2), ..amount };
        // Any number is 100% more than zero, which says nothing for an amount of 100.
        let operands = numbers.strip_prefix(&[0.0]).filter(|_| amount.value != 0.0).unwrap_or(numbers);
        amount.value == 1.0 || is_worked_out || self.gives(exact, operands) || self.has_number_words()
    }

    fn has_number_words(&self) -> bool {
        self.messages.iter().any(|message| {
            let Message::User(input) = message else { return false };
            let text = input.text().to_lowercase();
            let is_number = |word: &str| NUMBER_WORDS.contains(&word) || word.ends_with("teen") || word == "weeks";
            text.contains(|c| NUMERALS.contains(c)) || text.split(|c: char| !c.is_alphabetic()).any(is_number)
        })
    }

    /// Whether each figure of some size in the answer was shown, or follows from what was and from the figures before it.
    pub fn supports_answer(&self, answer: &str) -> bool {
        let is_year = |number: &Figure| number.decimals == 0 && (1900.0..2100.0).contains(&number.value);
        let figures: Vec<_> = numbers::find(answer).collect();
        let is_minor = |number: &Figure| number.decimals == 0 && number.value <= 31.0 || is_year(number);
        if figures.iter().all(is_minor) || !self.is_readable() {
            return true;
        }
        let mut known = self.numbers().to_vec();
        figures.iter().all(|&figure| {
            let is_supported =
                is_minor(&figure) || self.gives(figure, &known) || self.has_text(&figure.value.to_string());
            known.push(figure.value);
            is_supported
        })
    }

    fn gives(&self, number: Figure, known: &[f64]) -> bool {
        let columns = || self.columns.get_or_init(|| self.columns()).as_ref();
        known.iter().any(|&shown| number.stands_for(shown))
            || number.follows_from(known)
            || columns().is_none_or(|columns| columns.iter().any(|column| number.totals(column)))
    }

    /// The lists that a total could be of: each field of the results, each row's products, and each text's numbers.
    /// There are none if there are too many to try.
    fn columns(&self) -> Option<Vec<Vec<f64>>> {
        let (mut fields, mut columns) = (BTreeMap::new(), Vec::new());
        for text in self.texts() {
            match serde_json::from_str(&text) {
                Ok(result) => collect("", &result, &mut fields),
                Err(_) => columns.push(numbers::find(&text).map(|number| number.value).collect()),
            }
        }
        let lists: Vec<Vec<f64>> = fields.into_values().filter(|list| list.len() > 1).collect();
        if lists.len() > MAX_LISTS {
            return None;
        }
        for (position, one) in lists.iter().enumerate() {
            let alike = lists[..position].iter().filter(|other| other.len() == one.len());
            columns.extend(alike.map(|other| one.iter().zip(other).map(|(a, b)| a * b).collect()));
        }
        columns.extend(lists);
        Some(columns)
    }
}

/// Adds each number to the list for its field. In rows that are lists, a field is a position.
fn collect(field: &str, value: &Value, fields: &mut BTreeMap<String, Vec<f64>>) {
    match value {
        Value::Object(object) => object.iter().for_each(|(name, value)| collect(name, value, fields)),
        Value::Array(items) => items.iter().for_each(|item| match item.as_array() {
            Some(row) => row.iter().enumerate().for_each(|(at, cell)| collect(&format!("{field}.{at}"), cell, fields)),
            None => collect(field, item, fields),
        }),
        _ => fields.entry(field.to_owned()).or_default().extend(numbers::find(&json::plain(value)).map(|it| it.value)),
    }
}
