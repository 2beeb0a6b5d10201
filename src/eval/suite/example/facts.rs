//! What another right run would repeat of a task. Wording varies, and ids, names and numbers do not.

use std::collections::HashSet;

use dalsegno_core::{
    Call,
    json::{self, Object},
    trace::Step,
};
use serde_json::{Number, Value, json};

use crate::{
    eval::suite::text::{folded, numbers},
    store::Task,
};

const MAX_QUOTES: usize = 3;
const MAX_QUOTE_CHARS: usize = 40;
/// Chinese has no spaces by which to tell a name from a sentence.
const MAX_NAME_CHARS: usize = 8;

pub fn stable_arguments(call: &Call) -> Object {
    let is_name =
        |text: &str| !text.contains(char::is_whitespace) && (text.is_ascii() || text.chars().count() <= MAX_NAME_CHARS);
    let mut arguments = call.arguments.as_object().cloned().unwrap_or_default();
    arguments.retain(|_, value| value.is_number() || value.is_boolean() || value.as_str().is_some_and(is_name));
    arguments
}

/// Makes a case's `fields` expect the answer's last new number, and what it quotes from a tool.
pub fn expect_answer(task: &Task, steps: &[Step], fields: &mut Value) {
    let output = task.output.parse();
    let Some(answer) = output.as_str() else {
        fields["answer.equals"] = output;
        return;
    };
    let (number, said) = (last_new_number(answer, &[&task.input.text()]), folded(answer));
    let mut quotes = Vec::new();
    for result in steps.iter().flat_map(|step| &step.tool_results) {
        collect_quotes(&result.envelope.result.parse(), &said, &mut quotes);
    }
    if number.is_none() && quotes.is_empty() {
        quotes.push(answer.trim().chars().take(MAX_QUOTE_CHARS).collect());
    }
    fields["answer.contains"] = quotes.into();
    fields["answer.number"] = json!(number);
}

/// Makes a case's `fields` expect what a correction has and the answer lacked: its data, its few words, or its last new number.
pub fn expect_correction(task: &Task, correction: &Value, fields: &mut Value) {
    const MAX_LITERAL_BYTES: usize = 24;
    let (right, wrong) = (json::plain(correction), task.output.plain());
    fields["correction"] = right.as_ref().into();
    let words = right.trim().trim_end_matches(['.', '。']);
    if !task.output.parse().is_string() {
        fields["answer.equals"] = serde_json::from_str(&right).unwrap_or_else(|_| correction.clone());
    } else if let Some(number) = last_new_number(&right, &[&wrong, &task.input.text()]) {
        fields["answer.number"] = number.into();
    } else if let Some(all) =
        fields["answer.contains"].as_array_mut().filter(|_| (1..=MAX_LITERAL_BYTES).contains(&words.len()))
    {
        all.push(words.into());
    }
}

/// The last number in `text` that none of the `earlier` texts has.
fn last_new_number(text: &str, earlier: &[&str]) -> Option<Number> {
    let known: HashSet<_> = earlier.iter().flat_map(|text| numbers(text)).collect();
    numbers(text).into_iter().rfind(|number| !known.contains(number))?.to_string().parse().ok()
}

fn collect_quotes(result: &Value, said: &str, quotes: &mut Vec<String>) {
    match result {
        Value::Array(items) => items.iter().for_each(|item| collect_quotes(item, said, quotes)),
        Value::Object(fields) => fields.values().for_each(|field| collect_quotes(field, said, quotes)),
        Value::String(text) if quotes.len() < MAX_QUOTES && !quotes.contains(text) => {
            let is_phrase = text.trim().len() > 2 && text.chars().count() <= MAX_QUOTE_CHARS;
            if is_phrase && text.contains(char::is_alphabetic) && said.contains(&folded(text)) {
                quotes.push(text.clone());
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_new_number_is_found_behind_many_known_ones() {
        let known: String = (100..20_000).map(|number| format!("{number}; ")).collect();
        let text = format!("It costs 18.50, and not 7.0 or {known}");
        assert_eq!(last_new_number(&text, &[&known, "order 7"]), Number::from_f64(18.5));
        assert_eq!(last_new_number(&known, &[&known]), None);
    }
}
