//! A batch's results as a file, in the order of its rows.

use axum::{
    body::{Body, Bytes},
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use dalsegno_core::{TaskStatus, json};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, Read},
            extract::{Path, Query},
        },
    },
    cost::{self, Meter},
    store::{Batch, BatchDefinition, BatchStatus, ResultRow, StoreError},
};

/// Without it, Excel reads a CSV file in the machine's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel's own limits.
const MAX_CELL_UNITS: usize = 32_767;
const MAX_EXACT_DIGITS: usize = 15;

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ResultFormat {
    #[default]
    Jsonl,
    Csv,
    Xlsx,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ResultQuery {
    /// The default is `jsonl`.
    #[param(inline)]
    format: Option<ResultFormat>,
}

/// Download a batch's results
///
/// At any time, with a line for every row. A JSON line is `{index, task_id, status, output, error}`, with the file's `row`.
#[utoipa::path(get, path = "/v1/batches/{id}/results", tag = "batches", security(("key" = ["read"])),
    params(("id" = String, Path), ResultQuery),
    responses((status = 200, description = "The file", body = String, content_type = "application/octet-stream")))]
pub async fn download_results(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Query(ResultQuery { format }): Query<ResultQuery>,
) -> Result<Response, ApiError> {
    let (batch, format) = (super::find(&app, &principal.tenant, &id).await?, format.unwrap_or_default());
    let (layout, pages) = (Layout::of(&batch.definition), pages(&app, principal.tenant.clone(), &batch));
    let (media_type, body) = match format {
        ResultFormat::Jsonl => {
            ("application/jsonl", Body::from_stream(pages.map_ok(move |rows| layout.json_lines(rows))))
        }
        ResultFormat::Csv => {
            let head = [BYTE_ORDER_MARK.into(), csv([layout.header()])].map(Ok);
            let rows = pages.map_ok(move |rows| csv(rows.into_iter().map(|row| layout.cells(row))));
            ("text/csv; charset=utf-8", Body::from_stream(stream::iter(head).chain(rows)))
        }
        ResultFormat::Xlsx => {
            ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", xlsx(&layout, pages).await?.into())
        }
    };
    let name = format!("attachment; filename={id}.{}", json::name(&format));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, &name),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, body).into_response())
}

fn pages(
    app: &App,
    tenant: std::sync::Arc<str>,
    batch: &Batch,
) -> impl Stream<Item = Result<Vec<ResultRow>, StoreError>> + use<> {
    let (store, id, is_cancelled) =
        (app.runtime.store.clone(), batch.id.clone(), batch.state.status == BatchStatus::Cancelled);
    stream::try_unfold(0, move |first| {
        let (store, tenant, id) = (store.clone(), tenant.clone(), id.clone());
        Meter::of(tenant.clone()).run(async move {
            let mut rows = store.of(&tenant).batch_results(&id, first).await?;
            let never_started = rows.iter_mut().filter(|row| is_cancelled && row.status == TaskStatus::Queued);
            never_started.for_each(|row| row.status = TaskStatus::Cancelled);
            Ok(rows.last().map(|last| last.index + 1).map(|next| (rows, next)))
        })
    })
}

struct Layout {
    /// Those of its file, if it has one.
    columns: Vec<String>,
    /// Those of its `output_schema`, if that is an object's.
    fields: Vec<String>,
}

impl Layout {
    fn of(BatchDefinition { columns, task, .. }: &BatchDefinition) -> Self {
        let fields = task.output_schema.iter().filter_map(|schema| schema.json()["properties"].as_object());
        Self { columns: columns.clone(), fields: fields.flat_map(|fields| fields.keys().cloned()).collect() }
    }

    fn json_lines(&self, rows: Vec<ResultRow>) -> Bytes {
        let line = |ResultRow { index, task_id, status, output, error, cells, .. }| {
            let mut line =
                json!({ "index": index, "task_id": task_id, "status": status, "output": output, "error": error });
            if !self.columns.is_empty() {
                line["row"] = self.columns.iter().zip(cells).collect();
            }
            format!("{line}\n")
        };
        rows.into_iter().map(line).collect::<String>().into()
    }

    /// A name that is taken gets a prefix, so that the file's own columns keep theirs.
    fn header(&self) -> Vec<Value> {
        let or = |names: &[String], usual: &str| if names.is_empty() { vec![usual.to_owned()] } else { names.to_vec() };
        let mut names = or(&self.columns, "input");
        let fields = or(&self.fields, "output").into_iter().map(|name| (name, "output"));
        for (mut name, prefix) in fields.chain(["status", "error", "task_id"].map(|name| (name.to_owned(), "task"))) {
            while names.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                name = format!("{prefix}_{name}");
            }
            names.push(name);
        }
        names.into_iter().map(Value::from).collect()
    }

    fn cells(&self, ResultRow { input, mut cells, task_id, status, output, error, .. }: ResultRow) -> Vec<Value> {
        cells.extend(self.columns.is_empty().then(|| input.parse()));
        let output = output.parse();
        cells.extend(self.fields.iter().map(|field| output[field].clone()));
        cells.extend(self.fields.is_empty().then_some(output));
        cells.extend([
            json!(status),
            json!(error.map(|error| format!("{}: {}", error.code, error.message))),
            json!(task_id),
        ]);
        cells
    }
}

fn csv(rows: impl IntoIterator<Item = Vec<Value>>) -> Bytes {
    let field = |cell: Value| match json::plain(&cell) {
        _ if cell.is_null() => String::new(),
        text if is_formula(&text) => format!("'{text}"),
        text => text.into_owned(),
    };
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).flexible(true).from_writer(Vec::new());
    // Nothing can fail in writing to memory.
    rows.into_iter().for_each(|row| _ = writer.write_record(row.into_iter().map(field)));
    writer.into_inner().unwrap_or_default().into()
}

/// Whether a spreadsheet would run it. One in a Chinese or Japanese locale takes the full-width signs too.
fn is_formula(text: &str) -> bool {
    let is_negative_number = text.starts_with('-') && text.parse::<serde_json::Number>().is_ok();
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_negative_number
}

async fn xlsx(
    layout: &Layout,
    pages: impl Stream<Item = Result<Vec<ResultRow>, StoreError>>,
) -> Result<Vec<u8>, ApiError> {
    let (mut book, mut pages) = (Workbook::new(), std::pin::pin!(pages));
    let sheet = book.add_worksheet_with_constant_memory().map_err(ApiError::internal)?;
    sheet.set_freeze_panes(1, 0).map_err(ApiError::internal)?;
    write_row(sheet, 0, layout.header(), &Format::new().set_bold()).map_err(ApiError::internal)?;
    while let Some(rows) = pages.try_next().await? {
        cost::offload().await;
        let written = |row: ResultRow| write_row(sheet, row.index as u32 + 1, layout.cells(row), &Format::new());
        rows.into_iter().try_for_each(written).map_err(ApiError::internal)?;
    }
    cost::offload().await;
    book.save_to_buffer().map_err(ApiError::internal)
}

/// Text is always written as text, so it is never a formula.
fn write_row(sheet: &mut Worksheet, row: u32, cells: Vec<Value>, format: &Format) -> Result<(), XlsxError> {
    for (cell, column) in cells.iter().zip(0..) {
        let text = json::plain(cell);
        // A number from a CSV file is text here, and stays so unless Excel would show it as it was written.
        let is_exact = |number: &f64| {
            number.is_finite() && text.len() <= MAX_EXACT_DIGITS && (cell.is_number() || number.to_string() == text)
        };
        match (cell, text.parse().ok().filter(is_exact).or(cell.as_f64().filter(|_| cell.is_f64()))) {
            (Value::Null, _) => continue,
            (Value::Bool(truth), _) => sheet.write_boolean(row, column, *truth)?,
            (_, Some(number)) => sheet.write_number_with_format(row, column, number, format)?,
            (_, None) => sheet.write_string_with_format(row, column, fitted(&text), format)?,
        };
    }
    Ok(())
}

fn fitted(text: &str) -> String {
    let mut units = 0;
    let end = text.char_indices().find(|(_, letter)| {
        units += letter.len_utf16();
        units >= MAX_CELL_UNITS
    });
    end.map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
