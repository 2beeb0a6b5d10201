//! `run_code`: JavaScript in a confined child process.

use std::time::Duration;

use dalsegno_core::{CallError, ToolError};
use dalsegno_sandbox::process::{self, Job};
use serde::Deserialize;
use serde_json::{Value, json};

use super::built_in::ToolDefinition;

const MAX_CODE_BYTES: usize = 256 * 1024;

#[derive(Deserialize)]
pub struct Arguments {
    code: String,
}

pub fn manual() -> ToolDefinition {
    ToolDefinition::new(
        "Use to compute or reshape data with JavaScript. Returns the last expression's value and what console.log \
         printed.",
        &["code"],
        json!({ "code": {
            "type": "string",
            "description": "Plain JavaScript: no imports, files, network, timers or Intl. Nothing is kept between calls.",
        }}),
    )
}

pub async fn run(Arguments { code }: Arguments, timeout: Duration) -> Result<Value, CallError> {
    if code.len() > MAX_CODE_BYTES {
        return Err(ToolError::invalid_arguments(format!("`code` is longer than {MAX_CODE_BYTES} bytes.")).into());
    }
    let (printed, verdict) = process::run_printing(Job::Script(code), Vec::new(), timeout).await;
    match verdict {
        Ok(value) if printed.is_empty() => Ok(json!({ "value": value })),
        Ok(value) => Ok(json!({ "value": value, "printed": printed })),
        Err(CallError::Failed(error)) if !printed.is_empty() => {
            Err(CallError::Partial(json!({ "printed": printed }), error))
        }
        Err(fault) => Err(fault),
    }
}
