//! `query_table`: one read-only SQL statement over a CSV, TSV or XLSX file.
//!
//! The file becomes a grid of cells, the grid a header and rows, and each column gets one reading. What has
//! more than one is never guessed: it becomes a doubt, which fails the queries that depend on it.

mod codes;
mod column;
mod database;
mod date;
mod delimited;
mod dialect;
mod grid;
mod header;
mod layout;
mod markup;
mod merged;
mod naming;
mod number;
mod query;
mod rewrite;
#[cfg(test)]
mod tests;
mod totals;
mod workbook;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::layout::Table;
use super::{CallError, built_in::ToolDefinition, text};
use crate::session::{Advice, ToolError};

#[derive(Serialize, Deserialize)]
pub struct TableQuery {
    pub path: String,
    pub sql: String,
    pub sheet: Option<String>,
}

pub fn manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to filter, count or sum a CSV, TSV or XLSX file with SQL. Returns columns and rows.",
        &["path", "sql"],
        json!({
            "path": { "type": "string", "description": "The file." },
            "sql": {
                "type": "string",
                "description": "One SQLite SELECT on the table `data`. Start with SELECT * FROM data LIMIT 3. \
                                Dates are ISO text, booleans are 1 and 0, and 7/2 is 3.5.",
            },
            "sheet": { "type": "string", "description": "XLSX sheet name. Default: the first with a table." },
        }),
    )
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
    ToolError::new("unreadable_table", message, Advice::GiveUp)
}

fn too_large(excess: String) -> ToolError {
    ToolError::new("table_too_large", format!("The file has {excess}. Ask for a smaller one."), Advice::GiveUp)
}

fn ambiguous(message: String, next: Advice) -> ToolError {
    ToolError::new("ambiguous_table", message, next)
}
