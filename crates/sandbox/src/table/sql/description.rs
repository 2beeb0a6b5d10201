//! What a query must know of a table besides its rows.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::database::quoted;
use crate::table::{
    structure::layout::Table,
    values::column::{Column, ColumnKind},
};

#[derive(Serialize, Deserialize)]
pub struct Description {
    /// Each with its kind, for a model.
    pub columns: Vec<String>,
    /// On how the file was read.
    pub notes: Vec<String>,
    pub unit_notes: Vec<String>,
    pub doubts: HashMap<String, String>,
}

impl Description {
    pub fn of(table: &Table) -> Self {
        Self {
            columns: table.columns.iter().map(describe).collect(),
            notes: table.notes.clone(),
            unit_notes: table.columns.iter().filter_map(unit_note).collect(),
            doubts: doubts(table),
        }
    }
}

/// By column name. A doubt about the rows touches every column.
fn doubts(table: &Table) -> HashMap<String, String> {
    let of_column = |column: &Column| match &column.kind {
        ColumnKind::Doubtful(why) => Some(format!("The column {} {why}.", quoted(&column.name))),
        _ => None,
    };
    let entry = |column: &Column| Some((column.name.clone(), table.doubt.clone().or_else(|| of_column(column))?));
    // To SQLite, `count(*)` reads the column with no name.
    table.columns.iter().filter_map(entry).chain(table.doubt.clone().map(|doubt| (String::new(), doubt))).collect()
}

fn unit_note(column: &Column) -> Option<String> {
    let ColumnKind::Number { unit, .. } = &column.kind else { return None };
    match &**unit {
        "" => None,
        "%" => Some(format!("The column {} holds fractions: 5% is 0.05.", quoted(&column.name))),
        unit => Some(format!("The column {} is in {unit}.", quoted(&column.name))),
    }
}

fn describe(column: &Column) -> String {
    let kind = match column.kind {
        ColumnKind::Text | ColumnKind::Digits => "text",
        ColumnKind::Month => "month",
        ColumnKind::Boolean => "1 or 0",
        ColumnKind::Number { .. } => "number",
        ColumnKind::Date { .. } => "date",
        ColumnKind::Doubtful(_) => "ambiguous",
    };
    format!("{} ({kind})", quoted(&column.name))
}
