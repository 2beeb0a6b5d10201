//! A batch's rows, from a file or a list.

use std::time::Duration;

use axum::http::StatusCode;
use dalsegno_core::{ErrorCode, Input, ToolError, json};
use dalsegno_sandbox::{
    process::SandboxJob,
    table::rows::{MAX_ROWS, Summary},
};
use serde_json::Value;

use crate::{
    api::{ApiError, App, http::auth::Principal, tasks::files::find_uploads},
    cost::memory,
};

const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Rows {
    pub summary: Summary,
    /// Two lines of JSON for each row: its input, and its cells.
    lines: String,
}

impl Rows {
    pub fn of<'a>(inputs: impl ExactSizeIterator<Item = &'a Input>) -> Result<Self, ApiError> {
        if !(1..=MAX_ROWS).contains(&inputs.len()) {
            return Err(ApiError::invalid("items", format!("must have 1 to {MAX_ROWS} entries")));
        }
        let summary = Summary { rows: inputs.len(), ..Summary::default() };
        Ok(Self { summary, lines: inputs.map(|input| json::text(input) + "\n[]\n").collect() })
    }

    /// The input and the cells of each, as JSON.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines.lines().step_by(2).zip(self.lines.lines().skip(1).step_by(2))
    }
}

pub async fn upload_content(app: &App, principal: &Principal, id: &str) -> Result<Vec<u8>, ApiError> {
    let uploads = find_uploads(app, principal, &[id.to_owned()]).await?;
    memory::check(uploads.iter().map(|upload| upload.bytes as usize).sum())?;
    app.runtime.store.of(&principal.tenant).file_content(id).await?.ok_or_else(|| ApiError::not_found("file", id))
}

/// An agent needs its input `as_text`.
pub async fn read_file(
    app: &App,
    content: &[u8],
    sheet: Option<String>,
    template: Value,
    as_text: bool,
) -> Result<Rows, ApiError> {
    let read =
        app.runtime.settings.sandbox.read(SandboxJob::ReadRows { sheet, template, as_text }, content, READ_TIMEOUT);
    let (summary, lines) = read.await.map_err(|ToolError { code, message, .. }| match code {
        ErrorCode::InvalidArguments => ApiError::invalid("input", message),
        code => ApiError::new(StatusCode::BAD_REQUEST, code, message),
    })?;
    Ok(Rows { summary, lines: String::from_utf8(lines).map_err(ApiError::internal)? })
}
