//! The file tools. A task sees its own files, which are rows in the database, over its agent's workspace,
//! which is a folder that is only ever read.

mod workspace;

use std::collections::BTreeMap;

use dalsegno_core::{Advice, CallError, ToolError, files};
use dalsegno_sandbox::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CallIdentity, built_in::ToolDefinition, page};
use crate::store::Store;

pub struct Files<'a> {
    pub store: &'a Store,
    pub caller: &'a CallIdentity,
    pub max_bytes: usize,
}

#[derive(Deserialize)]
pub struct List {
    folder: Option<String>,
}

#[derive(Deserialize)]
pub struct Read {
    path: String,
    offset: Option<usize>,
    search: Option<String>,
}

#[derive(Deserialize)]
pub struct Write {
    path: String,
    content: String,
}

pub fn list_manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to learn which files you can read. Returns each one's path and size in bytes.",
        &[],
        json!({ "folder": { "type": "string", "description": "Only the files in this folder. Default: all." }}),
    )
}

pub fn read_manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to read or search a text file. Returns a page of it, or the places that match.",
        &["path"],
        json!({
            "path": { "type": "string", "description": "As list_files gives it." },
            "offset": { "type": "integer", "minimum": 0, "description": "The character to start at. Default 0." },
            "search": { "type": "string", "description": "Text to look for, in any letter case." },
        }),
    )
}

pub fn write_manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to save text as a file that the user can download. It replaces a file of that path. Returns its size.",
        &["path", "content"],
        json!({
            "path": { "type": "string", "description": "Such as report.md." },
            "content": { "type": "string", "description": "The whole text." },
        }),
    )
}

impl Files<'_> {
    pub async fn list(&self, List { folder }: List) -> Result<Value, CallError> {
        let folder = folder.filter(|folder| !folder.trim_matches(['.', '/']).is_empty() || folder.contains(".."));
        let prefix = folder.map(|folder| clean(&folder)).transpose()?.map_or_else(String::new, |folder| folder + "/");
        let (mut sizes, is_whole) = match self.caller.workspace.clone() {
            Some(root) => workspace::list(root, prefix.clone()).await?,
            None => (BTreeMap::new(), true),
        };
        let own = self.store.of(&self.caller.tenant).task_files(&self.caller.task_id).await?;
        sizes.extend(own.into_iter().filter(|it| it.name.starts_with(&prefix)).map(|it| (it.name, it.bytes as u64)));
        let listing = sizes.into_iter().map(|(path, bytes)| json!({ "path": path, "bytes": bytes })).collect();
        if is_whole {
            return Ok(listing);
        }
        let error = ToolError::new("too_many_files", "There are more. Name a `folder`.", Advice::ChangeArguments);
        Err(CallError::Partial(listing, error))
    }

    pub async fn read(&self, Read { path, offset, search }: Read) -> Result<Value, CallError> {
        let content = self.content(&path).await?;
        let text = text::decode(&content, None);
        if text::is_binary(&text) {
            let message = format!("`{path}` is not text. If it is a spreadsheet, it needs `query_table`.");
            return Err(ToolError::new("not_text", message, Advice::GiveUp).into());
        }
        Ok(page::read(&text, offset, search.as_deref(), self.caller.max_result_chars)?)
    }

    pub async fn write(&self, Write { path, content }: Write) -> Result<Value, CallError> {
        let (name, CallIdentity { tenant, task_id, .. }) = (clean(&path)?, self.caller);
        if content.len() > self.max_bytes {
            let message = format!("A file may have {} bytes.", self.max_bytes);
            return Err(ToolError::new("file_too_large", message, Advice::ChangeArguments).into());
        }
        let own = self.store.of(tenant).task_files(task_id).await?;
        if own.len() >= files::MAX_PER_TASK && own.iter().all(|file| file.name != name) {
            let message = format!("A task may have {} files.", files::MAX_PER_TASK);
            return Err(ToolError::new("too_many_files", message, Advice::GiveUp).into());
        }
        self.store.of(tenant).write_file(task_id, &name, content.as_bytes()).await?;
        Ok(json!({ "path": name, "bytes": content.len() }))
    }

    pub async fn content(&self, path: &str) -> Result<Vec<u8>, CallError> {
        let (name, CallIdentity { tenant, task_id, workspace, .. }) = (clean(path)?, self.caller);
        let content = match (self.store.of(tenant).task_file(task_id, &name).await?, workspace) {
            (None, Some(root)) => workspace::read(root.clone(), name.clone(), self.max_bytes).await?,
            (own, _) => own,
        };
        let missing =
            || ToolError::new("file_not_found", format!("There is no file `{name}`."), Advice::ChangeArguments);
        Ok(content.ok_or_else(missing)?)
    }
}

fn clean(path: &str) -> Result<String, ToolError> {
    files::clean_path(path)
        .map_err(|rule| ToolError::new("invalid_path", format!("A path {rule}."), Advice::ChangeArguments))
}
