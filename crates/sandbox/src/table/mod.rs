//! `query_table`: one read-only SQL statement over a CSV, TSV, XLSX or XLS file.
//!
//! The file becomes a grid of cells, the grid a header and rows, and each column gets one reading. What has
//! more than one is never guessed: it becomes a doubt, which fails the queries that depend on it.

mod formats;
mod grid;
mod naming;
pub mod rows;
mod sql;
mod structure;
#[cfg(test)]
mod tests;
mod values;

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};

pub(crate) use self::formats::workbook::is_workbook;
pub use self::sql::{file_name::with_table_name, query::query};
use self::{
    formats::{delimited, markup, workbook},
    sql::database,
    structure::layout::Table,
};
use crate::text;

/// The file's table, in the form that [`query`] takes.
pub fn load(content: &[u8], sheet: Option<&str>) -> Result<Vec<u8>, CallError> {
    Ok(with_table(content, sheet, |table| database::pack(table).map_err(not_loaded))?)
}

fn with_table<T>(
    content: &[u8],
    sheet: Option<&str>,
    work: impl FnOnce(Table) -> Result<T, ToolError>,
) -> Result<T, ToolError> {
    let text;
    let grid = if workbook::is_workbook(content) {
        workbook::read(content, sheet)?
    } else {
        text = text::decode(content, None);
        if text::is_binary(&text) {
            return Err(unreadable("The file is neither text nor a workbook. Ask for a CSV or XLSX file."));
        }
        if markup::is_markup(&text) { markup::read(&text)? } else { delimited::read(&text)? }
    };
    work(Table::new(grid)?)
}

fn unreadable(message: impl Into<String>) -> ToolError {
    ToolError::new(ErrorCode::UnreadableTable, message, Advice::GiveUp)
}

fn not_loaded(cause: impl std::fmt::Display) -> ToolError {
    unreadable(format!("The table could not be loaded: {cause}."))
}

fn too_large(excess: String) -> ToolError {
    ToolError::new(ErrorCode::TableTooLarge, format!("The file has {excess}. Ask for a smaller one."), Advice::GiveUp)
}

fn ambiguous(message: String, next: Advice) -> ToolError {
    ToolError::new(ErrorCode::AmbiguousTable, message, next)
}
