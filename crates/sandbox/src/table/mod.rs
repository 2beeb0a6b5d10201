//! `query_table`: one read-only SQL statement over a CSV, TSV or XLSX file.
//!
//! The file becomes a grid of cells, the grid a header and rows, and each column gets one reading. What has
//! more than one is never guessed: it becomes a doubt, which fails the queries that depend on it.

mod formats;
mod grid;
mod naming;
mod sql;
mod structure;
#[cfg(test)]
mod tests;
mod values;

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::{
    formats::{delimited, markup, workbook},
    sql::query,
    structure::layout::Table,
};
use crate::text;

#[derive(Serialize, Deserialize)]
pub struct TableQuery {
    pub path: String,
    pub sql: String,
    pub sheet: Option<String>,
}

pub fn run(query: &TableQuery, content: &[u8]) -> Result<Value, CallError> {
    let text;
    let grid = if workbook::is_workbook(content) {
        workbook::read(content, query.sheet.as_deref())?
    } else {
        text = text::decode(content, None);
        if text::is_binary(&text) {
            return Err(unreadable("The file is neither text nor a workbook. Ask for a CSV or XLSX file.").into());
        }
        if markup::is_markup(&text) { markup::read(&text)? } else { delimited::read(&text)? }
    };
    query::answer(&Table::new(grid)?, &query.sql)
}

fn unreadable(message: impl Into<String>) -> ToolError {
    ToolError::new(ErrorCode::UnreadableTable, message, Advice::GiveUp)
}

fn too_large(excess: String) -> ToolError {
    ToolError::new(ErrorCode::TableTooLarge, format!("The file has {excess}. Ask for a smaller one."), Advice::GiveUp)
}

fn ambiguous(message: String, next: Advice) -> ToolError {
    ToolError::new(ErrorCode::AmbiguousTable, message, next)
}
