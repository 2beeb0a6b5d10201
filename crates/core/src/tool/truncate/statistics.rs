//! What one column of a table holds.

use std::{borrow::Cow, cmp::Reverse, collections::HashMap, sync::LazyLock};

use regex::Regex;
use rust_decimal::Decimal;
use serde_json::{Number, Value, json};

use crate::{
    json::{excerpt, plain},
    pattern,
};

const COMMONEST: usize = 3;
const MAX_VALUE_CHARS: usize = 30;
/// A longer run of digits is an identifier.
const MAX_NUMBER_CHARS: usize = 18;
const MEAN_DIGITS: u32 = 4;

static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:sub-?)?totals?\b|[合总小共]\s*计|汇总"));

/// Whether a cell may be the label of a row that adds others up.
pub(super) fn names_total(cell: &Value) -> bool {
    cell.as_str().is_some_and(|text| text.chars().count() <= MAX_VALUE_CHARS && TOTAL.is_match(text))
}

pub(super) fn describe<'a>(cells: impl Iterator<Item = &'a Value>, may_hold_totals: bool) -> Value {
    let (empty, filled): (Vec<_>, Vec<_>) = cells.partition(|cell| cell.is_null() || *cell == "");
    if filled.is_empty() {
        return json!({ "type": "empty", "empty": empty.len() });
    }
    match filled.iter().map(|cell| number(cell)).collect::<Option<Vec<_>>>() {
        Some(numbers) => of_numbers(&numbers, empty.len(), may_hold_totals),
        None => of_text(&filled, empty.len()),
    }
}

/// CSV has only strings, and many APIs quote their amounts. JSON's grammar keeps codes such as `007` text.
fn number(cell: &Value) -> Option<Number> {
    match cell {
        Value::String(text) if text.len() <= MAX_NUMBER_CHARS => text.parse().ok(),
        other => other.as_number().cloned(),
    }
}

fn of_numbers(numbers: &[Number], empty: usize, may_hold_totals: bool) -> Value {
    // Large integers can be equal as floats.
    let size = |number: &Number| (number.as_f64(), number.as_i128());
    let min = numbers.iter().reduce(|least, next| if size(next) < size(least) { next } else { least });
    let max = numbers.iter().reduce(|most, next| if size(next) > size(most) { next } else { most });
    // In decimal, so that amounts add up to the cent. Beyond its 28 digits the sum and the mean are null.
    let decimal = |number: &Number| {
        let digits = number.to_string();
        digits.parse().or_else(|_| Decimal::from_scientific(&digits)).ok()
    };
    let sum = numbers.iter().try_fold(Decimal::ZERO, |sum, number| sum.checked_add(decimal(number)?));
    // A row of totals would count twice, so where there may be one, neither figure is given.
    let twice_the_last = numbers.last().and_then(decimal).and_then(|last| last.checked_add(last));
    let sum =
        sum.filter(|sum| !may_hold_totals && (sum.is_zero() || numbers.len() < 4 || Some(*sum) != twice_the_last));
    let mean = sum.and_then(|sum| sum.checked_div(numbers.len().into())).and_then(|mean| {
        if mean.abs() < Decimal::ONE { mean.round_sf(MEAN_DIGITS) } else { Some(mean.round_dp(MEAN_DIGITS)) }
    });
    let [mean, sum] = [mean, sum].map(|figure| figure?.normalize().to_string().parse::<Number>().ok());
    json!({ "type": "number", "empty": empty, "min": min, "max": max, "mean": mean, "sum": sum })
}

fn of_text(cells: &[&Value], empty: usize) -> Value {
    let mut counts: HashMap<Cow<'_, str>, usize> = HashMap::new();
    for cell in cells {
        *counts.entry(plain(cell)).or_default() += 1;
    }
    let kind = if cells.iter().all(|cell| cell.is_boolean()) { "boolean" } else { "text" };
    let mut description = json!({ "type": kind, "empty": empty, "distinct": counts.len() });
    let mut repeated: Vec<_> = counts.into_iter().filter(|(_, n)| *n > 1).map(|(text, n)| (Reverse(n), text)).collect();
    if !repeated.is_empty() {
        repeated.sort_unstable();
        let commonest = repeated.iter().take(COMMONEST);
        description["commonest"] =
            commonest.map(|(Reverse(n), text)| json!([excerpt(text, MAX_VALUE_CHARS), n])).collect();
    }
    description
}
