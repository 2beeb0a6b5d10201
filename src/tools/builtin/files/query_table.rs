//! `query_table`: one read-only SQL statement over a file, in a confined child process.

use dalsegno_core::{CallError, ResultOrigin};
use dalsegno_sandbox::table;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{READ, content};
use crate::tools::builtin::{BuiltIn, Properties, ToolCall};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The file.
    path: String,
    /// One SQLite SELECT on the table `data`. Start with SELECT * FROM data LIMIT 3.
    /// Dates are ISO text, booleans are 1 and 0, and 7/2 is 3.5.
    sql: String,
    /// Excel sheet name. Default: the first with a table.
    sheet: Option<String>,
}

pub struct QueryTable;

impl BuiltIn for QueryTable {
    const NAME: &str = "query_table";
    const DESCRIPTION: &str =
        "Use to filter, count or sum a CSV, TSV or Excel file with SQL. Returns columns and rows.";
    const PROPERTIES: Properties = Properties { result_origin: ResultOrigin::Model, keeps_own_time: true, ..READ };

    type Arguments = Arguments;

    async fn run(&self, Arguments { path, sql, sheet }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let sql = table::with_table_name(&sql, &path);
        call.sandbox.query_table(content(call, &path), sheet, sql, call.timeout).await
    }
}
