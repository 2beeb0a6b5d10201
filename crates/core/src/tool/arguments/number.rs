//! Reads numbers, and only those that reach a tool with the digits that were written.

use serde_json::Number;

/// Every decimal of this many digits survives in a float.
const SAFE_DIGITS: usize = 15;
/// The most digits with which programs print a float.
const PRINTED_DIGITS: usize = 17;
/// From here on, floats skip whole numbers.
const FIRST_GAP: f64 = (1_u64 << 53) as f64;

/// `None` unless `literal` is a JSON number that loses nothing.
pub fn exact(literal: &str) -> Option<Number> {
    let number: Number = literal.parse().ok()?;
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return Some(number) };
    let digits = significant_digits(literal);
    let limit = if float.fract() == 0.0 { SAFE_DIGITS } else { PRINTED_DIGITS };
    let is_kept = (float.is_normal() && digits.len() <= limit) || digits == significant_digits(&number.to_string());
    is_kept.then_some(number)
}

/// Whether `literal` has the form of a JSON number, whatever its size.
pub fn is_well_formed(literal: &str) -> bool {
    literal.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<&serde_json::value::RawValue>(literal).is_ok()
}

/// `3` for `3.0`.
pub fn whole(number: &Number) -> Option<i64> {
    let float = number.as_f64().filter(|_| number.is_f64())?;
    (float.fract() == 0.0 && float.abs() < FIRST_GAP).then_some(float as i64)
}

fn significant_digits(literal: &str) -> String {
    let mantissa = literal.split(['e', 'E']).next().unwrap_or(literal);
    mantissa.trim_matches(['-', '0', '.']).replace('.', "")
}
