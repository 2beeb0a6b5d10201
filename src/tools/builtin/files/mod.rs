//! The file tools. A task sees its own files, which are rows in the database, over its agent's workspace,
//! which is a folder that is only ever read.

mod list_files;
mod query_table;
mod read_file;
mod workspace;
mod write_file;

use dalsegno_core::{Advice, CallError, ErrorCode, ResultOrigin, ToolError, files};

pub use self::{list_files::ListFiles, query_table::QueryTable, read_file::ReadFile, write_file::WriteFile};
use super::{Properties, ToolCall};
use crate::tools::CallIdentity;

/// Anyone may have written a file.
const READ: Properties = Properties { trusted: false, result_origin: ResultOrigin::Task, ..Properties::HARMLESS };

async fn content(call: &ToolCall<'_>, path: &str) -> Result<Vec<u8>, CallError> {
    let (name, CallIdentity { task_id, workspace, .. }) = (clean(path)?, call.caller);
    let content = match (call.tenant_store().task_file(task_id, &name).await?, workspace) {
        (None, Some(root)) => workspace::read(root.clone(), name.clone(), call.max_file_bytes).await?,
        (own, _) => own,
    };
    let missing =
        || ToolError::new(ErrorCode::FileNotFound, format!("There is no file `{name}`."), Advice::ChangeArguments);
    Ok(content.ok_or_else(missing)?)
}

fn clean(path: &str) -> Result<String, ToolError> {
    files::clean_path(path)
        .map_err(|rule| ToolError::new(ErrorCode::InvalidPath, format!("A path {rule}."), Advice::ChangeArguments))
}
