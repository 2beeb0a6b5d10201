//! Numbers as tables spell them: grouped, signed in several ways, and with a unit.

use std::borrow::Cow;

use crate::{numerals::to_ascii, table::grid::Cell};

/// A double holds every whole number of this length.
const MAX_DIGITS: usize = 15;
/// From this length on, `+` starts a telephone number.
const PHONE_DIGITS: usize = 8;
const MAX_UNIT_CHARS: usize = 3;
const SYMBOLS: [char; 11] = ['$', '€', '£', '¥', '￥', '₹', '₩', '₽', '%', '元', '円'];
/// With the power of ten that each stands for. A longer one comes before its own ending.
const MULTIPLIERS: [(&str, i32); 10] = [
    ("万亿", 12),
    ("萬億", 12),
    ("千万", 7),
    ("百万", 6),
    ("亿", 8),
    ("億", 8),
    ("万", 4),
    ("萬", 4),
    ("千", 3),
    ("‰", -3),
];

/// The decimal mark. The other one groups thousands.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

pub struct ParsedNumber {
    pub value: f64,
    /// Empty if it has none.
    pub unit: String,
}

/// Whether it is digits that would lose something as a number.
pub fn is_id(text: &str) -> bool {
    let digits = text.strip_prefix('+').unwrap_or(text);
    let longest = if digits.len() < text.len() { PHONE_DIGITS - 1 } else { MAX_DIGITS };
    (digits.len() > longest || digits.len() > 1 && digits.starts_with('0')) && is_digits(digits)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_number(text: &str) -> bool {
    parse(text, Mark::Point).or_else(|| parse(text, Mark::Comma)).is_some()
}

pub fn of(cell: &Cell, mark: Mark) -> Option<ParsedNumber> {
    match cell {
        Cell::Number(value) => Some(ParsedNumber { value: *value, unit: String::new() }),
        _ => parse(cell.as_text()?, mark),
    }
}

pub fn parse(text: &str, mark: Mark) -> Option<ParsedNumber> {
    if is_digits(text) {
        return finite(text).map(|value| ParsedNumber { value, unit: String::new() });
    }
    let plain = |it: char| if it.is_whitespace() { ' ' } else { to_ascii(it) };
    let text = if text.is_ascii() { Cow::from(text) } else { text.chars().map(plain).collect() };
    // The sign may be on either side of the unit: -$5 or $-5.
    let (outer_sign, text) = split_sign(&text);
    let (unit, text) = split_unit(text);
    let (sign, text) = outer_sign.map_or_else(|| split_sign(text), |sign| (Some(sign), text));
    let multiplied = MULTIPLIERS.iter().find_map(|&(word, power)| Some((text.strip_suffix(word)?.trim_end(), power)));
    let (text, power) = multiplied.unwrap_or((text, if unit == "%" { -2 } else { 0 }));
    let value = sign.unwrap_or(1.0) * magnitude(text, mark)?;
    // Multiplying would make 11000.000000000002 of 1.1万.
    let value = if power == 0 { value } else { finite(&format!("{value}e{power}"))? };
    Some(ParsedNumber { value, unit: unit.to_owned() })
}

fn split_sign(text: &str) -> (Option<f64>, &str) {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix('-').or_else(|| text.strip_suffix('-')).or_else(bracketed) {
        Some(rest) => (Some(-1.0), rest),
        None => text.strip_prefix('+').map_or((None, text), |rest| (Some(1.0), rest)),
    }
}

fn split_unit(text: &str) -> (&str, &str) {
    let is_unit = |word: &str| {
        let is_multiplier = MULTIPLIERS.iter().any(|(multiplier, _)| *multiplier == word);
        word.chars().count() <= MAX_UNIT_CHARS && word.chars().all(char::is_alphabetic) && !is_multiplier
    };
    if let Some(rest) = text.strip_prefix(SYMBOLS) {
        (&text[..text.len() - rest.len()], rest.trim_start())
    } else if let Some(rest) = text.strip_suffix(SYMBOLS) {
        (&text[rest.len()..], rest.trim_end())
    } else {
        text.rsplit_once(' ').filter(|(_, word)| is_unit(word)).map_or(("", text), |(rest, word)| (word, rest))
    }
}

fn magnitude(text: &str, mark: Mark) -> Option<f64> {
    if !text.starts_with(|it: char| it.is_ascii_digit() || it == '.' || it == ',') {
        return None;
    }
    let (decimal, grouping) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    match whole.chars().find(|&it| it == grouping || matches!(it, ' ' | '\'' | '’')) {
        Some(gap) if is_grouped(whole, gap) => finite(&format!("{}.{fraction}", whole.replace(gap, ""))),
        Some(_) => None,
        None if mark == Mark::Point => finite(text),
        None => finite(&text.replacen(',', ".", 1)),
    }
}

fn is_grouped(whole: &str, gap: char) -> bool {
    let groups: Vec<_> = whole.split(gap).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let all_of = |length| middle.iter().all(|group| group.len() == length);
    let is_address = gap == '.' && groups.len() == 4 && groups.iter().all(|group| group.parse::<u8>().is_ok());
    // India groups in twos: 12,34,567.
    let sizes_fit = first.len() <= 3 && last.len() == 3 && (all_of(3) || gap == ',' && all_of(2));
    sizes_fit && !first.starts_with('0') && !is_address && groups.iter().all(|group| is_digits(group))
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}
