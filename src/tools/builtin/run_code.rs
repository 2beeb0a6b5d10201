//! `run_code`: JavaScript in a confined child process. In code mode the session runs it instead.

use dalsegno_core::{CallError, MAX_CODE_BYTES, RUN_CODE, ResultOrigin, ToolError};
use dalsegno_sandbox::process::SandboxOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BuiltIn, Properties, ToolCall};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Plain JavaScript: no imports, files, network, timers or Intl. Nothing is kept between calls.
    code: String,
}

pub struct RunCode;

impl BuiltIn for RunCode {
    const NAME: &str = RUN_CODE;
    const DESCRIPTION: &str = "Use to compute or reshape data with JavaScript. Returns the last expression's value and what console.log \
         printed.";
    const PROPERTIES: Properties = Properties {
        result_origin: ResultOrigin::Model,
        timeout_seconds: 5,
        keeps_own_time: true,
        ..Properties::HARMLESS
    };

    type Arguments = Arguments;

    async fn run(&self, Arguments { code }: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        if code.len() > MAX_CODE_BYTES {
            return Err(ToolError::invalid_arguments(format!("`code` is longer than {MAX_CODE_BYTES} bytes.")).into());
        }
        let SandboxOutput { printed, result, .. } = call.sandbox.run_script(code, call.timeout).await;
        match result {
            Ok(value) if printed.is_empty() => Ok(json!({ "value": value })),
            Ok(value) => Ok(json!({ "value": value, "printed": printed })),
            Err(CallError::Failed(error)) if !printed.is_empty() => {
                Err(CallError::Partial(json!({ "printed": printed }), error))
            }
            Err(fault) => Err(fault),
        }
    }
}
