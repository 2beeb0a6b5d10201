//! `write_file`: saves text as one of the task's own files.

use dalsegno_core::{Advice, Approval, CallError, Effect, ErrorCode, ResultOrigin, ToolError, files};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::clean;
use crate::tools::builtin::{BuiltIn, Properties, ToolCall};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Such as report.md.
    path: String,
    /// The whole text.
    content: String,
}

pub struct WriteFile;

impl BuiltIn for WriteFile {
    const NAME: &str = files::WRITE_FILE;
    const DESCRIPTION: &str =
        "Use to save text as a file that the user can download. It replaces a file of that path. Returns its size.";
    const PROPERTIES: Properties = Properties {
        effect: Effect::Idempotent,
        approval: Some(Approval::Never),
        result_origin: ResultOrigin::Model,
        ..Properties::HARMLESS
    };

    type Arguments = Arguments;

    async fn run(&self, Arguments { path, content }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let (name, task_id) = (clean(&path)?, &call.caller.task_id);
        if content.len() > call.max_file_bytes {
            let message = format!("A file may have {} bytes.", call.max_file_bytes);
            return Err(ToolError::new(ErrorCode::FileTooLarge, message, Advice::ChangeArguments).into());
        }
        let own = call.tenant_store().task_files(task_id).await?;
        if own.len() >= files::MAX_PER_TASK && own.iter().all(|file| file.name != name) {
            let message = format!("A task may have {} files.", files::MAX_PER_TASK);
            return Err(ToolError::new(ErrorCode::TooManyFiles, message, Advice::GiveUp).into());
        }
        call.tenant_store().write_file(task_id, &name, content.as_bytes()).await?;
        Ok(json!({ "path": name, "bytes": content.len() }))
    }
}
