//! Runs the model's statement within limits, and words its result or its failure.

use std::time::{Duration, Instant};

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, json::excerpt};
use rusqlite::{Connection, limits::Limit, types::ValueRef};
use serde_json::{Value, json};

use super::{
    database::{Database, read_only},
    description::Description,
    rewrite,
};
use crate::table::not_loaded;

pub(super) const MAX_SQL_BYTES: usize = 20_000;
const MAX_VALUE_BYTES: i32 = 2 << 20;
const MAX_ROWS: usize = 10_000;
const MAX_RESULT_BYTES: usize = 4 << 20;
const MAX_TIME: Duration = Duration::from_secs(5);
const STEPS_BETWEEN_CHECKS: i32 = 1000;

struct Answer {
    columns: Vec<String>,
    rows: Vec<Value>,
    is_whole: bool,
}

/// `table` comes from [`crate::table::load`].
pub fn query(table: &[u8], sql: &str) -> Result<Value, CallError> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(ToolError::invalid_arguments(format!("`sql` may have {MAX_SQL_BYTES} bytes.")).into());
    }
    let exact_sql = rewrite::with_exact_arithmetic(sql);
    let Database { mut connection, description, refusal } = Database::unpack(table).map_err(not_loaded)?;
    let Answer { columns, rows, is_whole } = select(&mut connection, sql, &exact_sql)
        .map_err(|error| refusal.get().cloned().unwrap_or_else(|| explain(&error, &description)))?;

    let count = rows.len();
    let mut result = json!({ "columns": columns, "rows": null });
    result["rows"] = rows.into();
    let notes = [description.notes, description.unit_notes].concat();
    if !notes.is_empty() {
        result["notes"] = notes.into();
    }
    if is_whole {
        return Ok(result);
    }
    let message = format!("These are only the first {count} rows. Aggregate, filter, or use LIMIT and OFFSET.");
    Err(CallError::Partial(result, ToolError::new(ErrorCode::RowLimit, message, Advice::ChangeArguments)))
}

fn select(connection: &mut Connection, sql: &str, exact_sql: &str) -> rusqlite::Result<Answer> {
    let deadline = Instant::now() + MAX_TIME;
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || Instant::now() > deadline))?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;

    // Errors and column names come from the statement as the model wrote it.
    let written = connection.prepare(sql)?;
    if !written.readonly() || written.column_count() == 0 {
        return Err(rusqlite::Error::InvalidQuery);
    }
    let columns: Vec<_> = written.column_names().map(str::to_owned).collect();
    let mut statement = connection.prepare(exact_sql)?;
    let mut found = statement.query([])?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(row) = found.next()? {
        let mut values = Vec::with_capacity(columns.len());
        for index in 0..columns.len() {
            let value = to_json(row.get_ref(index)?);
            bytes += value.to_string().len() + 1;
            if rows.len() == MAX_ROWS || bytes > MAX_RESULT_BYTES {
                return Ok(Answer { columns, rows, is_whole: false });
            }
            values.push(value);
        }
        rows.push(values.into());
    }
    Ok(Answer { columns, rows, is_whole: true })
}

fn to_json(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_infinite() => number.to_string().into(),
        ValueRef::Real(number) if number.fract() == 0.0 && number.abs() < 9e15 => (number as i64).into(),
        // Fifteen digits, as in a spreadsheet: 0.1 + 0.2 is 0.3.
        ValueRef::Real(number) => format!("{number:.14e}").parse().unwrap_or(number).into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => hex::encode(bytes).into(),
    }
}

fn explain(error: &rusqlite::Error, Description { columns, notes, .. }: &Description) -> ToolError {
    let costly = |excess: String| {
        let message = format!("The query {excess}. Check its joins and recursion.");
        ToolError::new(ErrorCode::QueryTooCostly, message, Advice::ChangeArguments)
    };
    let cause = match (error, error.sqlite_error_code()) {
        (_, Some(rusqlite::ErrorCode::OperationInterrupted)) => {
            return costly(format!("ran for over {} s", MAX_TIME.as_secs()));
        }
        (_, Some(rusqlite::ErrorCode::TooBig)) => {
            return costly(format!("met a value of over {} MiB", MAX_VALUE_BYTES >> 20));
        }
        (_, Some(rusqlite::ErrorCode::OutOfMemory)) => return costly("ran out of memory".into()),
        (rusqlite::Error::InvalidQuery, _) => return read_only(),
        (rusqlite::Error::MultipleStatement, _) => "Send one statement at a time".to_owned(),
        (rusqlite::Error::SqlInputError { msg, .. }, _) => excerpt(msg, 200),
        _ => excerpt(&error.to_string(), 200),
    };
    let notes: String = notes.iter().map(|note| format!(" {note}")).collect();
    let message = format!("{cause}. The table `data` has the columns {}.{notes}", columns.join(", "));
    ToolError::new(ErrorCode::InvalidSql, message, Advice::ChangeArguments)
}
