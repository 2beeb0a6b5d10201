//! A table in an in-memory SQLite database that can only be read.

use std::{
    collections::HashMap,
    io::BufRead,
    sync::{Arc, OnceLock},
};

use dalsegno_core::{Advice, ErrorCode, ToolError, json};
use rusqlite::{
    Connection, MAIN_DB,
    hooks::{AuthAction, AuthContext, Authorization},
    params_from_iter,
};

use super::{
    description::Description,
    dialect::{self, DIGITS_COLLATION},
};
use crate::table::{
    ambiguous,
    structure::layout::Table,
    values::column::{Column, ColumnKind},
};

/// The same rows as `data`, and no doubt stops a query of it.
const UNCHECKED_VIEW: &str = "as_written";

pub struct Database {
    pub connection: Connection,
    pub description: Description,
    /// Why a statement was denied. SQLite says only that it was.
    pub refusal: Arc<OnceLock<ToolError>>,
}

/// The table's description as a line of JSON, and then the pages of its database.
pub fn pack(table: Table) -> rusqlite::Result<Vec<u8>> {
    let mut connection = connect()?;
    let columns: Vec<_> = table.columns.iter().map(declaration).collect();
    // The OFFSET keeps SQLite from merging the view into a query, which would then seem to read `data`.
    connection.execute_batch(&format!(
        "CREATE TABLE data ({});
         CREATE VIEW {UNCHECKED_VIEW} AS SELECT * FROM data LIMIT -1 OFFSET 0;
         BEGIN",
        columns.join(", ")
    ))?;
    let description = json::text(&Description::of(&table));
    let mut insert =
        connection.prepare(&format!("INSERT INTO data VALUES ({})", vec!["?"; columns.len()].join(",")))?;
    for row in table.rows {
        insert.execute(params_from_iter(table.columns.iter().map(|column| column.value(&row))))?;
    }
    drop(insert);
    connection.execute_batch("COMMIT")?;
    Ok([description.as_bytes(), b"\n", &connection.serialize(MAIN_DB)?].concat())
}

fn connect() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    dialect::install(&connection)?;
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    Ok(connection)
}

impl Database {
    pub fn unpack(mut packed: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let (mut connection, mut description) = (connect()?, String::new());
        packed.read_line(&mut description)?;
        let description: Description = serde_json::from_str(&description)?;
        connection.deserialize_read_exact(MAIN_DB, packed, packed.len(), false)?;
        connection.execute_batch("PRAGMA query_only = ON")?;

        let refusal = Arc::new(OnceLock::new());
        let (doubts, first_refusal) = (description.doubts.clone(), Arc::clone(&refusal));
        connection.authorizer(Some(move |context: AuthContext| match check(&context, &doubts) {
            Ok(()) => Authorization::Allow,
            Err(error) => {
                first_refusal.get_or_init(|| error);
                Authorization::Deny
            }
        }))?;
        Ok(Self { connection, description, refusal })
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
