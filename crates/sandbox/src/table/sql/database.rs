//! A table in an in-memory SQLite database that can only be read.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use dalsegno_core::{Advice, ErrorCode, ToolError};
use rusqlite::{
    Connection,
    hooks::{AuthAction, AuthContext, Authorization},
    params_from_iter,
};

use super::dialect::{self, DIGITS_COLLATION};
use crate::table::{
    ambiguous,
    structure::layout::Table,
    values::column::{Column, ColumnKind},
};

/// The same rows as `data`, and no doubt stops a query of it.
const UNCHECKED_VIEW: &str = "as_written";

pub struct Database {
    pub connection: Connection,
    /// Why a statement was denied. SQLite says only that it was.
    pub refusal: Arc<OnceLock<ToolError>>,
}

impl Database {
    pub fn load(table: &Table) -> rusqlite::Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        dialect::install(&connection)?;
        let columns: Vec<_> = table.columns.iter().map(declaration).collect();
        // The OFFSET keeps SQLite from merging the view into a query, which would then seem to read `data`.
        connection.execute_batch(&format!(
            "PRAGMA temp_store = MEMORY;
             CREATE TABLE data ({});
             CREATE VIEW {UNCHECKED_VIEW} AS SELECT * FROM data LIMIT -1 OFFSET 0;
             BEGIN",
            columns.join(", ")
        ))?;
        let mut insert =
            connection.prepare(&format!("INSERT INTO data VALUES ({})", vec!["?"; columns.len()].join(",")))?;
        for row in &table.rows {
            insert.execute(params_from_iter(table.columns.iter().map(|column| column.value(row))))?;
        }
        drop(insert);
        connection.execute_batch("COMMIT; PRAGMA query_only = ON")?;

        let refusal = Arc::new(OnceLock::new());
        let (doubts, first_refusal) = (doubts(table), Arc::clone(&refusal));
        connection.authorizer(Some(move |context: AuthContext| match check(&context, &doubts) {
            Ok(()) => Authorization::Allow,
            Err(error) => {
                first_refusal.get_or_init(|| error);
                Authorization::Deny
            }
        }))?;
        Ok(Self { connection, refusal })
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn declaration(column: &Column) -> String {
    let name = quoted(&column.name);
    match column.kind {
        ColumnKind::Number { .. } | ColumnKind::Boolean => format!("{name} NUMERIC"),
        ColumnKind::Digits => format!("{name} TEXT COLLATE {DIGITS_COLLATION}"),
        ColumnKind::Text | ColumnKind::Month | ColumnKind::Date { .. } | ColumnKind::Doubtful(_) => {
            format!("{name} TEXT")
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

fn check(context: &AuthContext, doubts: &HashMap<String, String>) -> Result<(), ToolError> {
    match context.action {
        AuthAction::Read { table_name, column_name }
            if table_name.eq_ignore_ascii_case("data") && context.accessor != Some(UNCHECKED_VIEW) =>
        {
            doubts.get(column_name).map_or(Ok(()), |doubt| {
                let message = format!(
                    "{doubt} Ask the user, or query `{UNCHECKED_VIEW}`, which is `data` with the doubtful cells as text."
                );
                Err(ambiguous(message, Advice::ChangeArguments))
            })
        }
        AuthAction::Select | AuthAction::Recursive | AuthAction::Read { .. } => Ok(()),
        AuthAction::Function { function_name } if !matches!(function_name, "load_extension" | "fts3_tokenizer") => Ok(()),
        AuthAction::Pragma { pragma_name, .. } if pragma_name.eq_ignore_ascii_case("table_info") => Ok(()),
        _ => Err(read_only()),
    }
}

pub fn read_only() -> ToolError {
    ToolError::new(ErrorCode::ReadOnly, "The table can only be read. Send one SELECT.", Advice::ChangeArguments)
}
