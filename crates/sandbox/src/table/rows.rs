//! The rows of a batch: each record of a table or of JSON lines, with the input that a template makes of it.

use std::io::Write;

use dalsegno_core::{
    Advice, ToolError,
    json::{self, Object},
    template,
};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    ambiguous,
    grid::{Cell, MAX_COLUMNS},
    is_workbook, too_large, unreadable, with_table,
};
use crate::text;

pub const MAX_ROWS: usize = 500_000;
/// Each stands for the whole record, unless a column has that name.
const RECORD_NAMES: [&str; 2] = ["row", "item"];

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub columns: Vec<String>,
    /// What was left out, or is in doubt.
    pub notes: Vec<String>,
    pub rows: usize,
}

/// Returns two lines of JSON for each row: its input, and its cells. An agent needs its input `as_text`.
pub fn read(
    content: &[u8],
    sheet: Option<&str>,
    template: &Value,
    as_text: bool,
) -> Result<(Summary, Vec<u8>), ToolError> {
    let text = (!is_workbook(content)).then(|| text::decode(content, None));
    let (summary, records) = match text.filter(|text| is_json(text)) {
        Some(text) => of_json(&json::text_with_whole_characters(&json::with_exact_numbers(&text)))?,
        None => of_table(content, sheet)?,
    };
    match records.len() {
        0 => return Err(unreadable("The file has no rows.")),
        1..=MAX_ROWS => {}
        _ => return Err(too_large(format!("over {MAX_ROWS} rows"))),
    }
    let (aliases, mut lines) = (aliases(template, &summary.columns)?, Vec::new());
    for (index, cells) in records.iter().enumerate() {
        let mut record: Object = summary.columns.iter().cloned().zip(cells.iter().cloned()).collect();
        record.extend(aliases.iter().map(|(alias, column)| (alias.clone(), cells[*column].clone())));
        let mut variables = Object::from_iter(RECORD_NAMES.map(|name| (name.to_owned(), record.clone().into())));
        variables.extend([("index".to_owned(), index.into())].into_iter().chain(record));
        let input = template::render(template, &template::data(&variables));
        let input = input.map_err(|why| invalid(&format!("Row {}: {why}", index + 1), &summary.columns))?;
        let input = if as_text && template.is_string() { json::plain(&input).into() } else { input };
        _ = writeln!(lines, "{input}\n{}", json::text(cells));
    }
    Ok((Summary { rows: records.len(), ..summary }, lines))
}

fn is_json(text: &str) -> bool {
    let start = text.trim_start();
    start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{')
}

fn of_json(text: &str) -> Result<(Summary, Vec<Vec<Value>>), ToolError> {
    let (mut columns, mut records) = (IndexSet::new(), Vec::new());
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        let value: Value = value.map_err(|cause| unreadable(format!("The file is not JSON lines: {cause}.")))?;
        for record in if let Value::Array(records) = value { records } else { vec![value] } {
            let (false, Value::Object(record)) = (json::too_deep(&record), record) else {
                return Err(unreadable(format!("Row {} is no JSON object, or nests too deeply.", records.len() + 1)));
            };
            columns.extend(record.keys().cloned());
            records.push(record);
        }
    }
    if columns.len() > MAX_COLUMNS {
        return Err(too_large(format!("over {MAX_COLUMNS} fields")));
    }
    // A field that a record lacks is like an empty cell.
    let cells =
        |mut record: Object| columns.iter().map(|name| record.remove(name).unwrap_or_else(|| "".into())).collect();
    let records = records.into_iter().map(cells).collect();
    Ok((Summary { columns: columns.into_iter().collect(), ..Summary::default() }, records))
}

/// Cells stay as they were written, so that 007 is not 7.
fn of_table(content: &[u8], sheet: Option<&str>) -> Result<(Summary, Vec<Vec<Value>>), ToolError> {
    with_table(content, sheet, |table| {
        if table.headings.is_empty() {
            return Err(ambiguous(format!("{} Add a header.", table.doubt.unwrap_or_default()), Advice::GiveUp));
        }
        let value = |cell: &Cell| match cell {
            Cell::Number(_) => serde_json::from_str(&cell.to_string()).unwrap_or_default(),
            Cell::Empty | Cell::Text(_) => json!(cell.to_string()),
        };
        let records = table.rows.iter().map(|row| table.columns.iter().map(|it| value(row.cell(it.index))).collect());
        let columns = table.headings.clone();
        Ok((
            Summary { columns, notes: table.notes.iter().cloned().chain(table.doubt.clone()).collect(), rows: 0 },
            records.collect(),
        ))
    })
}

/// The names by which the template means a column although it spells it otherwise, as `order_id` for `Order ID`.
fn aliases(template: &Value, columns: &[String]) -> Result<Vec<(String, usize)>, ToolError> {
    let folded = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    let mut aliases = Vec::new();
    for path in template::references(template).map_err(|why| invalid(&why, columns))? {
        let (first, rest) = path.split_once('.').unwrap_or((&path, ""));
        let is_record = RECORD_NAMES.contains(&first) && columns.iter().all(|column| column != first);
        let name = if is_record { rest.split('.').next().unwrap_or(rest) } else { first };
        let alike: Vec<_> = (0..columns.len()).filter(|&at| folded(&columns[at]) == folded(name)).collect();
        match alike[..] {
            _ if name.is_empty() || columns.iter().any(|column| column == name) => {}
            [only] => aliases.push((name.to_owned(), only)),
            [] if name == "index" => {}
            _ => return Err(invalid(&format!("The template reads `{path}`, which is not one column"), columns)),
        }
    }
    Ok(aliases)
}

fn invalid(why: &str, columns: &[String]) -> ToolError {
    ToolError::invalid_arguments(format!("{why}. The columns are: {}.", json::excerpt(&columns.join(", "), 500)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_number_in_json_lines_keeps_its_digits() {
        let file = br#"{"id": 123456789012345678901, "price": 1.5, "note": "\ud83c"}"#;
        let (_, lines) = read(file, None, &json!("{{ id }}"), true).unwrap();
        let expected = "\"123456789012345678901\"\n[\"123456789012345678901\",1.5,\"\u{fffd}\"]\n";
        assert_eq!(String::from_utf8(lines).unwrap(), expected);
    }
}
