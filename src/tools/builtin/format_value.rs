//! `format_value`: rounds a number in decimal and writes it for a reader.

use dalsegno_core::{CallError, ResultOrigin, ToolError};
use dalsegno_sandbox::numerals;
use rust_decimal::{Decimal, RoundingStrategy};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{BuiltIn, Properties, ToolCall};

const MAX_DECIMALS: u32 = 20;
const MAX_VALUE_CHARS: usize = 64;
const MAX_UNIT_CHARS: usize = 32;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The number.
    #[schemars(extend("type" = ["number", "string"]))]
    value: Value,
    /// Decimal places.
    // It is read as a float, because JSON Schema counts `2.0` as an integer.
    #[schemars(with = "Option<u32>", range(max = MAX_DECIMALS))]
    decimals: Option<f64>,
    /// percent writes 0.25 as 25%.
    style: Option<Style>,
    /// ISO code, such as USD.
    currency: Option<String>,
    /// Put after the number.
    unit: Option<String>,
    /// Thousands separators. Default true.
    grouping: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Style {
    Number,
    Percent,
    Currency,
}

pub struct FormatValue;

impl BuiltIn for FormatValue {
    const NAME: &str = "format_value";
    const DESCRIPTION: &str = "Use to round a number and write it for a reader. Returns text such as 1,234.50.";
    const PROPERTIES: Properties = Properties { result_origin: ResultOrigin::Model, ..Properties::HARMLESS };

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, _: &ToolCall<'_>) -> Result<Value, CallError> {
        Ok(formatted(&arguments)?.into())
    }
}

fn formatted(arguments: &Arguments) -> Result<String, ToolError> {
    let unreadable = || ToolError::invalid_arguments("`value` must be a number of at most 28 digits, such as 1234.5.");
    let value = read(&arguments.value).ok_or_else(unreadable)?;
    let currency = arguments.currency.as_deref().filter(|code| !code.is_empty());
    let style = arguments.style.unwrap_or(if currency.is_some() { Style::Currency } else { Style::Number });
    let (value, prefix, suffix, usual_decimals) = match style {
        Style::Number => (value, String::new(), "", None),
        Style::Percent => (value.checked_mul(Decimal::ONE_HUNDRED).ok_or_else(unreadable)?, String::new(), "%", None),
        Style::Currency => {
            let (symbol, decimals) = symbol_and_decimals(currency.unwrap_or_default())?;
            (value, symbol, "", Some(decimals))
        }
    };
    let decimals = arguments.decimals.map(|decimals| (decimals as u32).min(MAX_DECIMALS)).or(usual_decimals);
    let decimals = decimals.unwrap_or_else(|| value.normalize().scale());
    let value = value.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero);
    let sign = if value < Decimal::ZERO { "-" } else { "" };
    let digits = write(value.abs(), decimals as usize, arguments.grouping.unwrap_or(true));
    match arguments.unit.as_deref().map(str::trim).unwrap_or_default() {
        "" => Ok(format!("{sign}{prefix}{digits}{suffix}")),
        unit if unit.chars().count() <= MAX_UNIT_CHARS => Ok(format!("{sign}{prefix}{digits}{suffix} {unit}")),
        _ => Err(ToolError::invalid_arguments(format!("`unit` has over {MAX_UNIT_CHARS} characters."))),
    }
}

/// `None` rather than a number that has lost digits.
fn read(value: &Value) -> Option<Decimal> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if text.chars().count() > MAX_VALUE_CHARS {
        return None;
    }
    let text: String = text.trim().chars().map(numerals::to_ascii).collect();
    let grouped = numerals::grouped_length(text.trim_start_matches(['-', '+'])).unwrap_or(0);
    let text = text.replacen(',', "", grouped / 4);
    match text.split_once(['e', 'E']) {
        Some((digits, _)) => Decimal::from_str_exact(digits).and_then(|_| Decimal::from_scientific(&text)).ok(),
        None => Decimal::from_str_exact(&text).ok(),
    }
}

fn symbol_and_decimals(code: &str) -> Result<(String, u32), ToolError> {
    if code.len() != 3 || !code.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Err(ToolError::invalid_arguments("`currency` must be a three-letter code, such as USD or CNY."));
    }
    let code = code.to_ascii_uppercase();
    let decimals = match code.as_str() {
        "CLP" | "ISK" | "JPY" | "KRW" | "VND" => 0,
        "BHD" | "JOD" | "KWD" | "OMR" | "TND" => 3,
        _ => 2,
    };
    let symbol = match code.as_str() {
        "USD" => "$".into(),
        "EUR" => "€".into(),
        "GBP" => "£".into(),
        "CNY" | "JPY" => "¥".into(),
        _ => format!("{code} "),
    };
    Ok((symbol, decimals))
}

/// Writes a number that is already rounded and has no sign.
fn write(value: Decimal, decimals: usize, grouping: bool) -> String {
    let digits = value.normalize().to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let mut text = String::new();
    for (index, digit) in whole.char_indices() {
        if grouping && index > 0 && (whole.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    if decimals == 0 { text } else { format!("{text}.{fraction:0<decimals$}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn format(arguments: &Value) -> Result<String, ToolError> {
        formatted(&Arguments::deserialize(arguments).unwrap())
    }

    #[test]
    fn numbers_are_rounded_in_decimal() {
        for (arguments, expected) in [
            (json!({ "value": "1234.5", "decimals": 2 }), "1,234.50"),
            (json!({ "value": 1.005, "decimals": 2.0 }), "1.01"),
            (json!({ "value": "-999.5", "decimals": 0 }), "-1,000"),
            (json!({ "value": -0.001, "decimals": 2 }), "0.00"),
            (json!({ "value": 1e21 }), "1,000,000,000,000,000,000,000"),
            (json!({ "value": "１,２３４,567.8", "grouping": false, "unit": "km" }), "1234567.8 km"),
            (json!({ "value": 0.075, "style": "percent" }), "7.5%"),
            (json!({ "value": -1234.5, "currency": "usd" }), "-$1,234.50"),
            (json!({ "value": 1234.5, "style": "currency", "currency": "KRW" }), "KRW 1,235"),
        ] {
            assert_eq!(format(&arguments).unwrap(), expected);
        }
    }

    #[test]
    fn what_cannot_be_read_exactly_is_refused() {
        for value in ["", "abc", "1,5", "1,234,5", "1e400", "1e-400", "1e-4294967295", &"9".repeat(40)] {
            assert_eq!(
                format(&json!({ "value": value })).unwrap_err().code,
                dalsegno_core::ErrorCode::InvalidArguments,
                "{value}"
            );
        }
        assert!(format(&json!({ "value": 1, "style": "currency" })).unwrap_err().message.contains("`currency`"));
    }
}
