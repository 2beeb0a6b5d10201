//! What a read tells a task, apart from the words in which it was asked.
//!
//! Ten orders may all be "shipped", and each time that is news, because it is said of another subject. The same hits
//! for a reworded search are not.

use std::collections::BTreeSet;

use serde_json::Value;

use super::hash;
use crate::{Call, Envelope, text::language::is_han};

/// Arguments that hold a search's words, however few.
const SEARCH_ARGUMENTS: &str = "q query queries keyword keywords search question term terms text topic prompt";
/// Arguments that name one thing, however long.
const NAMING_ARGUMENTS: &str = "name address title city company place location";
/// Arguments that say how many hits a search may bring.
const SIZE_ARGUMENTS: &str = "limit count k n size results";
/// Fields that hold a search's hits, even when there are none.
const HIT_FIELDS: &str = "results hits items documents docs matches data chunks pages";
/// Fields of a hit that change with the wording.
const SCORE_FIELDS: &str = "score distance similarity relevance rank position";
/// Under any other name, fewer words or characters than these are a name and not a phrase.
const MIN_PHRASE_WORDS: usize = 4;
const MIN_PHRASE_HAN: usize = 7;
/// Code, formulas and paths mean something else with every change.
const CODE_CHARS: [char; 9] = ['(', '{', '=', '<', '>', '*', '/', '_', ';'];
/// Fields that differ from call to call although the answer does not, in lower case and without separators.
const VOLATILE_FIELDS: &str = "took tookms elapsed elapsedms latency latencyms durationms responsetime searchtime \
    timestamp servertime checkedat requestid traceid logid searchid queryid";

/// A call, split into what it asks about and how it words that.
pub struct Question<'a> {
    /// Of the tool and every argument that is not wording.
    pub subject: u64,
    wording: Vec<&'a str>,
}

impl<'a> Question<'a> {
    pub fn exact(subject: u64) -> Self {
        Self { subject, wording: Vec::new() }
    }

    pub fn of(call: &'a Call) -> Self {
        let mut wording = Vec::new();
        let fields = call.arguments.as_object().into_iter().flatten();
        let mut fields: BTreeSet<_> =
            fields.map(|(name, value)| (name, without_wording(name, value, &mut wording))).collect();
        fields.retain(|(name, _)| wording.is_empty() || !is_among(name, SIZE_ARGUMENTS));
        Self { subject: hash((&call.name, fields)), wording }
    }

    /// One for each field of the result and each item of its lists, so that neither order nor a shorter list is news.
    pub fn facts(&self, Envelope { result, error, note, fingerprint, .. }: &Envelope) -> Vec<u64> {
        let result = result.parse();
        let fields: Vec<(&str, &Value)> = match &result {
            // What was cut from a long result may be what has changed.
            _ if note.is_some() && self.wording.is_empty() => return vec![hash((self.subject, fingerprint))],
            Value::Object(fields) => stable_fields(fields).collect(),
            other => vec![("", other)],
        };
        // A record is about the id in "status of order 1001", while a list of hits is the same list for any words.
        let has_hits =
            fields.iter().any(|(name, value)| value.is_array() && (name.is_empty() || is_among(name, HIT_FIELDS)));
        let words = self.wording.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
        let ids: BTreeSet<_> = words.filter(|word| !has_hits && has_digit(word)).collect();
        let about = hash((self.subject, ids, error.as_ref().map(|error| self.without_echo(&error.message))));
        let items = fields.into_iter().flat_map(|(name, value)| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            items.iter().map(move |item| hash((about, name, self.content(item))))
        });
        // The last says that the subject has been asked about, which is all that an empty result tells.
        items.chain([about]).collect()
    }

    /// Recurses no deeper than a result may nest.
    fn content(&self, value: &Value) -> u64 {
        match value {
            Value::String(text) => hash(self.without_echo(text)),
            Value::Array(items) => hash(items.iter().map(|item| self.content(item)).collect::<Vec<_>>()),
            Value::Object(fields) => {
                let is_kept = |(name, _): &(&str, &Value)| self.wording.is_empty() || !is_among(name, SCORE_FIELDS);
                let fields = stable_fields(fields).filter(is_kept).map(|(name, field)| (name, self.content(field)));
                hash(fields.collect::<BTreeSet<_>>())
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => hash(value),
        }
    }

    /// Many tools say back what they were asked, as in "nothing found for …".
    fn without_echo(&self, text: &str) -> String {
        let longest = self.wording.iter().filter(|words| text.contains(**words)).max_by_key(|words| words.len());
        longest.map_or_else(|| text.to_owned(), |words| text.replace(words, ""))
    }
}

fn stable_fields(fields: &serde_json::Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    let is_stable = |name: &str| !is_among(&name.replace(['_', '-'], ""), VOLATILE_FIELDS);
    fields.iter().map(|(name, field)| (name.as_str(), field)).filter(move |(name, _)| is_stable(name))
}

/// A hash of the arguments, in which all wording is alike. Recurses no deeper than arguments may nest.
fn without_wording<'a>(name: &str, value: &'a Value, wording: &mut Vec<&'a str>) -> u64 {
    match value {
        Value::String(text) if is_wording(name, text) => {
            wording.push(text);
            0
        }
        Value::Array(items) => {
            hash(items.iter().map(|item| without_wording(name, item, wording)).collect::<BTreeSet<_>>())
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| (name, without_wording(name, field, wording)));
            hash(fields.collect::<BTreeSet<_>>())
        }
        other => hash(other),
    }
}

fn is_wording(name: &str, text: &str) -> bool {
    let (words, han) = (text.split_whitespace().count(), text.chars().filter(|&c| is_han(c)).count());
    let is_id = words == 1 && han == 0 && has_digit(text);
    let is_phrase = (words >= MIN_PHRASE_WORDS || han >= MIN_PHRASE_HAN) && !is_among(name, NAMING_ARGUMENTS);
    !is_id && !text.contains(CODE_CHARS) && (is_phrase || is_among(name, SEARCH_ARGUMENTS))
}

/// Goes by the last word of a name such as `search_query`.
fn is_among(name: &str, list: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or(name);
    list.split(' ').any(|listed| last_word.eq_ignore_ascii_case(listed))
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
