//! The settings and functions that make SQLite give the right answer to the obvious query.

use std::cmp::Ordering;

use dalsegno_core::json::excerpt;
use rusqlite::{
    Connection,
    config::DbConfig,
    functions::FunctionFlags,
    types::{Value, ValueRef},
};

use crate::table::values::date::is_date;

/// Compares the text `007` with 7 and with 10 as a number.
pub const DIGITS_COLLATION: &str = "digits";

/// A function that gives its argument as a number, or fails.
pub const NUMBER: &str = "checked_number";
/// `x -> MARK` and `MARK -> x` do the same. This is the only operator that binds tighter than `*` and can be redefined.
pub const MARK: &str = "x'00'";

pub fn install(connection: &Connection) -> rusqlite::Result<()> {
    // Otherwise a misspelt "name" is a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.create_collation(DIGITS_COLLATION, compare_digits)?;
    // The bundled SQLite is built without its mathematical functions.
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function(NUMBER, 1, flags, |call| checked_number(call.get_raw(0)))?;
    connection.create_scalar_function("->", 2, flags, |call| match (call.get_raw(0), call.get_raw(1)) {
        (ValueRef::Blob([0]), value) | (value, ValueRef::Blob([0])) => checked_number(value),
        _ => Err(rusqlite::Error::UserFunctionError("Use ->> or json_extract() in place of ->".into())),
    })?;
    for (name, function) in [
        ("ceil", f64::ceil as fn(f64) -> f64),
        ("floor", f64::floor),
        ("sqrt", f64::sqrt),
        ("exp", f64::exp),
        ("ln", f64::ln),
        ("log10", f64::log10),
    ] {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(call.get::<Option<f64>>(0)?.map(function)))?;
    }
    connection.create_scalar_function("power", 2, flags, |call| {
        Ok(call.get::<Option<f64>>(0)?.zip(call.get::<Option<f64>>(1)?).map(|(base, power)| base.powf(power)))
    })
}

/// SQLite would take `1.2万` for 1.2 and `1:30` for 1.
fn checked_number(value: ValueRef) -> rusqlite::Result<Value> {
    let ValueRef::Text(text) = value else { return Ok(value.try_into()?) };
    let text = String::from_utf8_lossy(text);
    let real = || text.trim().parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real);
    text.trim().parse().ok().map(Value::Integer).or_else(real).ok_or_else(|| {
        let advice =
            if is_date(&text) { "Use julianday() to calculate with dates" } else { "Convert it, or leave its row out" };
        rusqlite::Error::UserFunctionError(format!("`{}` is not a number. {advice}", excerpt(&text, 60)).into())
    })
}

fn compare_digits(one: &str, other: &str) -> Ordering {
    fn key(text: &str) -> (bool, usize, &str, &str) {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let whole = whole.trim_start_matches('0');
        (!text.starts_with('-'), whole.len(), whole, fraction.trim_end_matches('0'))
    }
    key(one).cmp(&key(other))
}
