//! Parses one JSON value, and the slips of the pen that leave no doubt about it.
//!
//! Strict JSON comes through here too, with no repair noted: `serde_json` would silently keep the last
//! of two equal keys and round a long number. The repair crates complete truncated input.

use serde_json::{Value, map::Entry};

use crate::{
    arguments::{Notes, Repair, flaw::Flaw, number, quoted},
    json::{MAX_DEPTH, Object},
};

const A_VALUE: &str = "a value (a string in double quotes, a plain number, true, false or null)";
const A_SEPARATOR: &str = "a comma or a closing bracket (work out sums first, and write a quote in a string as \\\")";

/// The value at the start of `text`, and what follows it.
pub fn leading<'a>(text: &'a str, notes: &mut Notes) -> Result<(Value, &'a str), Flaw> {
    let mut parser = Parser { rest: text, notes };
    Ok((parser.value(MAX_DEPTH)?, parser.rest))
}

/// The value that `text` is, with nothing after it.
pub fn whole(text: &str, notes: &mut Notes) -> Option<Value> {
    let mut own = Notes::default();
    let (value, _) = leading(text, &mut own).ok().filter(|(_, rest)| rest.trim().is_empty())?;
    own.repairs.into_iter().for_each(|repair| notes.add(repair));
    notes.has_whole_float |= own.has_whole_float;
    Some(value)
}

/// The ASCII punctuation that a full-width character stands for.
pub fn narrow(character: char) -> char {
    match character {
        '｛' => '{',
        '｝' => '}',
        '［' | '【' => '[',
        '］' | '】' => ']',
        '：' => ':',
        '，' | '、' => ',',
        _ => character,
    }
}

/// The key without quotes at the start of `text`, which may be empty, and what follows it.
pub fn split_name(text: &str) -> (&str, &str) {
    let begins = |character: char| character.is_alphabetic() || matches!(character, '_' | '$');
    let continues = |character: char| begins(character) || character.is_ascii_digit() || character == '-';
    let rest = if text.starts_with(begins) { text.trim_start_matches(continues) } else { text };
    text.split_at(text.len() - rest.len())
}

struct Parser<'a, 'n> {
    rest: &'a str,
    notes: &'n mut Notes,
}

impl Parser<'_, '_> {
    fn value(&mut self, levels: usize) -> Result<Value, Flaw> {
        let inner_levels = || levels.checked_sub(1).ok_or(Flaw::TooDeep);
        if self.eat('{')? {
            self.object(inner_levels()?).map(Value::Object)
        } else if self.eat('[')? {
            self.items(']', inner_levels()?).map(Value::Array)
        } else if self.eat('(')? {
            self.notes.add(Repair::Literals);
            self.items(')', inner_levels()?).map(Value::Array)
        } else if quoted::starts(self.rest) {
            self.string().map(Value::String)
        } else {
            self.literal()
        }
    }

    fn object(&mut self, levels: usize) -> Result<Object, Flaw> {
        let mut object = Object::new();
        let mut is_closed = self.eat('}')?;
        while !is_closed {
            let key = self.key()?;
            if !self.eat(':')? {
                return Err(self.expected("a colon after the key"));
            }
            let value = self.value(levels)?;
            match object.entry(key) {
                Entry::Vacant(entry) => _ = entry.insert(value),
                Entry::Occupied(entry) if *entry.get() == value => self.notes.add(Repair::Duplicate),
                Entry::Occupied(entry) => return Err(Flaw::TwoKeys(entry.key().as_str().into())),
            }
            is_closed = self.closes('}')?;
        }
        Ok(object)
    }

    fn items(&mut self, close: char, levels: usize) -> Result<Vec<Value>, Flaw> {
        let mut items = Vec::new();
        let mut is_closed = self.eat(close)?;
        while !is_closed {
            items.push(self.value(levels)?);
            // Without a comma, `(3)` is no tuple.
            if close == ')' && items.len() == 1 && self.rest.trim_start().starts_with(')') {
                return Err(self.expected("a list in square brackets"));
            }
            is_closed = self.closes(close)?;
        }
        Ok(items)
    }

    /// Reads what follows a member or an item: `true` for the closing bracket, `false` if more is to come.
    fn closes(&mut self, close: char) -> Result<bool, Flaw> {
        let is_spaced = self.rest.starts_with(char::is_whitespace);
        if self.eat(close)? {
            return Ok(true);
        }
        if self.eat(',')? {
            let is_trailing = self.eat(close)?;
            if is_trailing {
                self.notes.add(Repair::Commas);
            }
            return Ok(is_trailing);
        }
        // Only a key's colon shows that a comma was meant: `["a" "b"]` may be one string or two.
        if close == '}' && is_spaced && quoted::starts(self.rest) {
            self.notes.add(Repair::Commas);
            return Ok(false);
        }
        Err(self.expected(A_SEPARATOR))
    }

    fn key(&mut self) -> Result<String, Flaw> {
        if quoted::starts(self.rest) {
            return self.string();
        }
        let (name, rest) = split_name(self.rest);
        if name.is_empty() {
            return Err(self.expected("a key in double quotes"));
        }
        self.notes.add(Repair::Quotes);
        self.rest = rest;
        Ok(name.to_owned())
    }

    fn string(&mut self) -> Result<String, Flaw> {
        let (string, rest) = quoted::read(self.rest, self.notes)?;
        self.rest = rest;
        Ok(string)
    }

    fn literal(&mut self) -> Result<Value, Flaw> {
        let rest = self.rest.trim_start_matches(|next: char| next.is_ascii_alphanumeric() || "+-.".contains(next));
        let word = &self.rest[..self.rest.len() - rest.len()];
        let value = match word {
            "true" | "True" => Value::Bool(true),
            "false" | "False" => Value::Bool(false),
            "null" | "None" => Value::Null,
            _ => match number::exact(word) {
                Some(number) => {
                    self.notes.has_whole_float |= number::whole(&number).is_some();
                    Value::Number(number)
                }
                None if rest.is_empty() => return Err(Flaw::CutOff),
                None if number::is_well_formed(word) => return Err(Flaw::Inexact(word.into())),
                None => return Err(self.expected(A_VALUE)),
            },
        };
        if word.starts_with(char::is_uppercase) {
            self.notes.add(Repair::Literals);
        }
        self.rest = rest;
        Ok(value)
    }

    /// Skips blanks, then takes `punctuation` if it is next. The text may not end here.
    fn eat(&mut self, punctuation: char) -> Result<bool, Flaw> {
        self.skip_blanks()?;
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or(Flaw::CutOff)?;
        if narrow(next) != punctuation {
            return Ok(false);
        }
        if next != punctuation {
            self.notes.add(Repair::Punctuation);
        }
        self.rest = characters.as_str();
        Ok(true)
    }

    fn skip_blanks(&mut self) -> Result<(), Flaw> {
        let is_odd_space = |next: char| next.is_whitespace() || matches!(next, '\u{feff}' | '\u{200b}');
        loop {
            let text = self.rest.trim_start_matches([' ', '\n', '\r', '\t']);
            let (rest, repair) = if let Some(comment) = text.strip_prefix("/*") {
                (comment.split_once("*/").ok_or(Flaw::CutOff)?.1, Repair::Comments)
            } else if text.starts_with("//") || text.starts_with('#') {
                (text.split_once('\n').ok_or(Flaw::CutOff)?.1, Repair::Comments)
            } else if let Some(rest) = text.strip_prefix(is_odd_space).or_else(|| text.strip_prefix("\\n")) {
                (rest, Repair::Punctuation)
            } else {
                self.rest = text;
                return Ok(());
            };
            self.notes.add(repair);
            self.rest = rest;
        }
    }

    fn expected(&self, expected: &'static str) -> Flaw {
        Flaw::Syntax { expected, found: self.rest.into() }
    }
}
