//! Recognises a table in JSON, and sums it up.

use serde_json::Value;

use super::statistics;
use crate::json::{self, Object};

pub(super) const FIRST_ROWS: usize = 5;
/// In less room than this, the first items say more than the stump of a summary.
pub(super) const MIN_ROOM: usize = 400;

/// `None` if it is no table. The summary may still need cutting.
pub(super) fn summarise(value: &Value, room: usize) -> Option<Object> {
    match value {
        _ if room < MIN_ROOM => None,
        Value::Object(fields) => of_grid(fields),
        Value::Array(records) => of_records(records),
        _ => None,
    }
}

/// `{"columns": […], "rows": [[…], …]}`, with any other keys.
fn of_grid(fields: &Object) -> Option<Object> {
    let (columns, rows) = (fields.get("columns")?.as_array()?, fields.get("rows")?.as_array()?);
    let cells = |row| Value::as_array(row).filter(|row| row.len() == columns.len()).map(Vec::from_iter);
    let rows: Vec<_> = rows.iter().map(cells).collect::<Option<_>>()?;
    let others = fields.iter().filter(|(key, _)| *key != "rows").map(|(key, value)| (key.clone(), value.clone()));
    Some(summary(others.collect(), columns, &rows))
}

/// Flat objects that mostly have the same keys.
fn of_records(records: &[Value]) -> Option<Object> {
    let mut names = Object::new();
    let mut filled = 0;
    for record in records {
        for (name, cell) in record.as_object()? {
            if cell.is_array() || cell.is_object() {
                return None;
            }
            if !names.contains_key(name) {
                names.insert(name.clone(), Value::Null);
            }
            filled += 1;
        }
    }
    if records.len() <= FIRST_ROWS || filled * 3 <= records.len() * names.len() * 2 {
        return None;
    }
    let rows: Vec<_> = records.iter().map(|record| names.keys().map(|name| &record[name]).collect()).collect();
    let columns: Vec<_> = names.keys().map(|name| name.as_str().into()).collect();
    Some(summary(Object::from_iter([("columns".into(), columns.clone().into())]), &columns, &rows))
}

fn summary(mut fields: Object, columns: &[Value], rows: &[Vec<&Value>]) -> Object {
    let mut by_column = Object::new();
    let may_hold_totals = rows.iter().flatten().any(|cell| statistics::names_total(cell));
    for (index, name) in columns.iter().enumerate() {
        add(
            &mut by_column,
            &json::plain(name),
            statistics::describe(rows.iter().map(|row| row[index]), may_hold_totals),
        );
    }
    add(&mut fields, "row_count", rows.len().into());
    add(&mut fields, "statistics", by_column.into());
    let first_rows = rows.iter().take(FIRST_ROWS).map(|row| row.iter().copied().cloned().collect::<Value>());
    fields.insert("rows".into(), first_rows.collect());
    fields
}

/// A name that is taken, as by two columns of a join, gets its position after it.
fn add(fields: &mut Object, name: &str, value: Value) {
    let name = if fields.contains_key(name) { format!("{name} ({})", fields.len() + 1) } else { name.to_owned() };
    fields.insert(name, value);
}
