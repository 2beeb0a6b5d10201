//! `POST /v1/batches/preview`.

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::rows::{Rows, read_file, upload_content};
use crate::api::{
    ApiError, Shared,
    http::{
        auth::{Auth, Run},
        extract::Body,
    },
};

const PREVIEWED_ROWS: usize = 5;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewBatch {
    /// The id of an upload.
    file: String,
    sheet: Option<String>,
    /// The template of each row's input. Without it, each `input` is `null`.
    input: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct BatchPreview {
    columns: Vec<String>,
    /// Which rows of the file are left out, such as a title or a total.
    notes: Vec<String>,
    total: usize,
    /// The first five.
    rows: Vec<PreviewedRow>,
}

#[derive(Serialize, ToSchema)]
struct PreviewedRow {
    /// One for each column.
    cells: Vec<Value>,
    input: Value,
}

/// Preview a batch
///
/// Reads the whole file as a batch would, and starts nothing.
#[utoipa::path(post, path = "/v1/batches/preview", tag = "batches", security(("key" = ["run"])), request_body = PreviewBatch,
    responses((status = 200, description = "The file's columns, and its first rows with their inputs", body = BatchPreview)))]
pub async fn preview_batch(
    State(app): Shared,
    principal: Auth<Run>,
    Body(PreviewBatch { file, sheet, input }): Body<PreviewBatch>,
) -> Result<Json<BatchPreview>, ApiError> {
    let content = upload_content(&app, &principal, &file).await?;
    let rows = read_file(&app, &content, sheet, input.unwrap_or_default(), true).await?;
    let row = |(input, cells): (&str, &str)| {
        Ok(PreviewedRow { cells: serde_json::from_str(cells)?, input: serde_json::from_str(input)? })
    };
    let first =
        rows.iter().take(PREVIEWED_ROWS).map(row).collect::<serde_json::Result<_>>().map_err(ApiError::internal)?;
    let Rows { summary, .. } = rows;
    Ok(Json(BatchPreview { columns: summary.columns, notes: summary.notes, total: summary.rows, rows: first }))
}
