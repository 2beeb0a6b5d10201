//! Columns that look like numbers and are not: months, versions and ids.

use std::{collections::HashSet, sync::LazyLock};

use dalsegno_core::pattern;
use regex::Regex;

use super::number::is_digits;
use crate::table::{grid::Cell, naming};

/// How a spreadsheet shows, and then saves, a whole number that has more than 11 digits.
static CUT_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[1-9](?:[.,]([0-9]{1,5}))?E\+(?:1[1-9]|2[0-9])$"));
/// Ids have 16 to 22 digits, of which a workbook's number keeps 15.
const LONG_IDS: std::ops::Range<f64> = 1e15..1e22;

pub enum Code {
    Month,
    Text,
    /// The position of a cell that has lost something, and what that is.
    Damaged(usize, &'static str),
}

/// `cells` are those that have a value.
pub fn recognise(name: &str, cells: &[&Cell]) -> Option<Code> {
    if let Some(cut) = cells.iter().position(|cell| is_cut_id(name, cell)) {
        return Some(Code::Damaged(cut, "which looks like an id whose last digits a spreadsheet has cut"));
    }
    if naming::is_price_or_amount(name) {
        return None;
    }
    as_months(name, cells)
        .or_else(|| (has_sections(name, cells) || has_lettered_ids(name, cells)).then_some(Code::Text))
}

fn is_cut_id(name: &str, cell: &Cell) -> bool {
    let is_id = |fills_the_width: bool| naming::is_code(name) || fills_the_width && !naming::is_amount(name);
    match cell {
        Cell::Number(value) => LONG_IDS.contains(value) && is_id(true),
        Cell::Text(text) if text.contains("E+") => {
            CUT_ID.captures(text).is_some_and(|found| is_id(found.get(1).is_some_and(|digits| digits.len() > 3)))
        }
        Cell::Text(_) | Cell::Empty => false,
    }
}

/// The year and the month of `2026.1` or `2026.01`.
pub fn month(cell: &Cell) -> Option<(u16, u8)> {
    let text = cell.to_string();
    let (year, month) = text.split_once('.').filter(|(year, month)| year.len() == 4 && month.len() <= 2)?;
    let (year, month) = (year.parse().ok()?, month.parse().ok()?);
    ((1900..2100).contains(&year) && (1..=12).contains(&month)).then_some((year, month))
}

fn as_months(name: &str, cells: &[&Cell]) -> Option<Code> {
    let months: Vec<_> = cells.iter().map(|cell| month(cell)).collect::<Option<_>>()?;
    let has_two_digits = |cell: &&Cell| cell.to_string().len() > "2026.1".len();
    if !naming::is_attribute(name) && (months.len() < 3 || !cells.iter().any(has_two_digits)) {
        return None;
    }
    // A spreadsheet turns 2026.10 into 2026.1. It has not done so if a zero is left at the end of any.
    let is_intact = months.iter().any(|&(_, month)| month == 10);
    let is_short = |cell: &&Cell| cell.to_string().ends_with(".1");
    let is_autumn_or_padded = |(cell, &(_, month)): (&&Cell, &(u16, u8))| month > 8 || cell.to_string().contains(".0");
    let unclear =
        cells.iter().position(is_short).filter(|_| !is_intact && cells.iter().zip(&months).any(is_autumn_or_padded));
    Some(unclear.map_or(Code::Month, |at| Code::Damaged(at, "which may be January, or October without its zero")))
}

/// Whether it counts on from 1.9 to 1.10, and has 1.1 too.
fn has_sections(name: &str, cells: &[&Cell]) -> bool {
    let texts = || cells.iter().filter_map(|cell| cell.as_text());
    let mut tenths = texts().filter_map(|text| text.strip_suffix(".10")).filter(|whole| is_digits(whole)).peekable();
    if tenths.peek().is_none() {
        return false;
    }
    let all: HashSet<_> = texts().collect();
    let has = |whole: &str, part: u8| all.contains(&*format!("{whole}.{part}"));
    naming::is_code(name) || tenths.any(|whole| has(whole, 1) && (has(whole, 9) || has(whole, 11)))
}

/// Such as `1001, 1002A`, but not `500, 2K`.
fn has_lettered_ids(name: &str, cells: &[&Cell]) -> bool {
    let is_id = |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-' || it == b'_');
    let mut texts = cells.iter().filter_map(|cell| cell.as_text());
    let lettered: Vec<_> = texts.clone().filter(|text| text.contains(char::is_alphabetic)).collect();
    let is_no_amount = |text: &&str| {
        let suffix = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '-');
        let is_unit = ["K", "M", "W", "KG"].contains(&suffix) || suffix.contains(char::is_lowercase) && suffix != *text;
        text.contains(|it: char| it.is_ascii_digit()) && !is_unit && text.parse::<f64>().is_err()
    };
    !lettered.is_empty() && texts.all(is_id) && (naming::is_code(name) || lettered.iter().all(is_no_amount))
}
