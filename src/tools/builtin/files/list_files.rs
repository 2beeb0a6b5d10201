//! `list_files`: the files that a task can read.

use std::collections::BTreeMap;

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{READ, clean, workspace};
use crate::tools::builtin::{BuiltIn, Properties, ToolCall};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Only the files in this folder. Default: all.
    folder: Option<String>,
}

pub struct ListFiles;

impl BuiltIn for ListFiles {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str = "Use to learn which files you can read. Returns each one's path and size in bytes.";
    const PROPERTIES: Properties = READ;

    type Arguments = Arguments;

    async fn run(&self, Arguments { folder }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let folder = folder.filter(|folder| !folder.trim_matches(['.', '/']).is_empty() || folder.contains(".."));
        let prefix = folder.map(|folder| clean(&folder)).transpose()?.map_or_else(String::new, |folder| folder + "/");
        let (mut sizes, is_whole) = match call.caller.workspace.clone() {
            Some(root) => workspace::list(root, prefix.clone()).await?,
            None => (BTreeMap::new(), true),
        };
        let own = call.tenant_store().task_files(&call.caller.task_id).await?;
        sizes.extend(own.into_iter().filter(|it| it.name.starts_with(&prefix)).map(|it| (it.name, it.bytes as u64)));
        let listing = sizes.into_iter().map(|(path, bytes)| json!({ "path": path, "bytes": bytes })).collect();
        if is_whole {
            return Ok(listing);
        }
        let error =
            ToolError::new(ErrorCode::TooManyFiles, "There are more. Name a `folder`.", Advice::ChangeArguments);
        Err(CallError::Partial(listing, error))
    }
}
