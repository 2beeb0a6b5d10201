//! Recognises text that is plainly CSV or TSV. In doubt it stays text, which loses less than a false table.

use csv::{ReaderBuilder, StringRecord};
use serde_json::{Value, json};

use super::table::FIRST_ROWS;

const MAX_NAME_CHARS: usize = 64;

/// As `{"columns", "rows"}`. Cells stay strings, so that no digit changes.
pub(super) fn read(text: &str) -> Option<Value> {
    [b'\t', b','].into_iter().find_map(|delimiter| read_with(text, delimiter))
}

fn read_with(text: &str, delimiter: u8) -> Option<Value> {
    let mut reader = ReaderBuilder::new().delimiter(delimiter).from_reader(text.as_bytes());
    let header = reader.headers().ok().filter(|header| is_header(header))?.clone();
    // The reader refuses a row of another length. A header that comes again was only a line like the others.
    let rows = reader.records().map(|row| row.ok().filter(|row| *row != header).map(|row| Value::from_iter(&row)));
    let rows = rows.collect::<Option<Vec<_>>>().filter(|rows| rows.len() > FIRST_ROWS)?;
    let mut table = json!({ "columns": Value::from_iter(&header) });
    table["rows"] = rows.into();
    Some(table)
}

/// Prose has a space after each comma and a full stop at its end. Logs and JSON open with a digit or a bracket.
fn is_header(names: &StringRecord) -> bool {
    let is_name = |name: &str| !name.starts_with(' ') && name.chars().count() <= MAX_NAME_CHARS;
    let line = names.as_slice();
    names.len() > 1
        && names.iter().all(is_name)
        // An index column may have no name.
        && names.iter().skip(1).all(|name| !name.is_empty())
        && (names[0].is_empty() || line.starts_with(|first: char| first.is_alphabetic() || "_#".contains(first)))
        && !line.ends_with(['.', '。', '!', '！', ';'])
}
