//! `POST /v1/batches`.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use dalsegno_core::{
    Budget, ErrorCode, Input, Schema, TaskSpec, ToolError,
    json::{self, is_default},
};
use dalsegno_sandbox::{
    process::SandboxJob,
    table::rows::{MAX_ROWS, Summary},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Limits, find};
use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, Principal, Run},
            extract::Body,
        },
        tasks::{create::idempotency_key, files::find_uploads},
    },
    cost::{self, memory},
    runtime::{SubmitError, new_id},
    store::{Batch, BatchDefinition, BatchState, BatchView},
};

const USUAL_CONCURRENCY: u64 = 32;
const MAX_RUNNING: i64 = 50;
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const USUAL_TEMPLATE: &str = "{{ input }}";

// Serialises to what is hashed for idempotency, which leaves out the limits and the id of the upload.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateBatch {
    /// Give this or `workflow`.
    #[serde(skip_serializing_if = "is_default")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    workflow: Option<String>,
    /// Give these or `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Vec<Item>>,
    /// The id of an upload: a table, or JSON lines.
    #[serde(skip_serializing_if = "always")]
    file: Option<String>,
    /// For a workbook. The default is the first with a table.
    #[serde(skip_serializing_if = "is_default")]
    sheet: Option<String>,
    /// With `file`, the template of each row's input, such as `Label this: {{ text }}`. The default is the column `input`.
    #[serde(skip_serializing_if = "is_default")]
    input: Option<Value>,
    /// Its fields become columns of the results.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Option<Object>)]
    output_schema: Option<Schema>,
    /// `tokens` and `cost` for all rows together. The batch pauses when it is used.
    #[serde(skip_serializing_if = "always")]
    budget: Option<Budget>,
    /// It pauses after this many rows.
    #[serde(skip_serializing_if = "always")]
    sample: Option<u64>,
    /// How many rows run at once, from 1 to 1000. The default is 32.
    #[serde(skip_serializing_if = "always")]
    concurrency: Option<u64>,
    /// It is told when the batch ends, or pauses by itself.
    #[serde(skip_serializing_if = "is_default")]
    webhook: Option<String>,
    /// Each task gets this and the next three.
    #[serde(skip_serializing_if = "is_default")]
    user: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    groups: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    metadata: BTreeMap<String, Value>,
    /// The default is `true` for a file, whose text is seldom your own.
    #[serde(skip_serializing_if = "is_default")]
    untrusted: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = BatchItem)]
struct Item {
    input: Input,
}

fn always<T>(_: &T) -> bool {
    true
}

/// Start a batch
///
/// Each row becomes a task of its own when its turn comes. All rows are durable before the reply.
#[utoipa::path(post, path = "/v1/batches", tag = "batches", security(("key" = ["run"])), request_body = CreateBatch,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat with the same rows returns the first batch")),
    responses((status = 202, description = "The batch", body = BatchView)))]
pub async fn create_batch(
    State(app): Shared,
    principal: Auth<Run>,
    headers: HeaderMap,
    Body(request): Body<CreateBatch>,
) -> Result<(StatusCode, Json<BatchView>), ApiError> {
    let (tenant, content) = (&principal.tenant, request.content(&app, &principal).await?);
    cost::offload().await;
    let hash = || json::request_hash(&(&request, content.as_ref().map(json::fingerprint)));
    let (store, idempotency) = (app.runtime.store.of(tenant), idempotency_key(&headers)?.map(|key| (key, hash())));
    if let Some(earlier) = made_earlier(&app, tenant, idempotency.as_ref()).await? {
        return Ok((StatusCode::ACCEPTED, Json(earlier.view())));
    }
    if store.running_batches().await? >= MAX_RUNNING {
        return Err(ApiError::too_many(
            ErrorCode::TooManyBatches,
            &format!("a tenant may run {MAX_RUNNING} batches at once"),
            30,
        ));
    }

    let (summary, lines) = request.rows(&app, content).await?;
    let lines = str::from_utf8(&lines).map_err(ApiError::internal)?;
    let rows = || lines.lines().step_by(2).zip(lines.lines().skip(1).step_by(2));
    let inputs = rows().filter_map(|(input, _)| serde_json::from_str::<Input>(input).ok());
    let batch = request.into_batch(&app, tenant, summary, inputs).await?;
    store.add_rows(&batch.id, rows()).await?;
    let is_added = store.add_batch(&batch, idempotency.as_ref()).await?;
    app.runtime.batch_changed(tenant, &batch);
    let batch = if is_added { Some(batch) } else { made_earlier(&app, tenant, idempotency.as_ref()).await? };
    Ok((StatusCode::ACCEPTED, Json(batch.ok_or(SubmitError::KeyReused)?.view())))
}

async fn made_earlier(
    app: &App,
    tenant: &str,
    idempotency: Option<&(String, String)>,
) -> Result<Option<Batch>, ApiError> {
    let Some((key, hash)) = idempotency else { return Ok(None) };
    match app.runtime.store.of(tenant).batch_by_idempotency_key(key).await? {
        Some((id, stored)) if stored == *hash => find(app, tenant, &id).await.map(Some),
        Some(_) => Err(ApiError::conflict(
            ErrorCode::IdempotencyConflict,
            "this Idempotency-Key was used for a different batch",
        )),
        None => Ok(None),
    }
}

impl CreateBatch {
    async fn content(&self, app: &App, principal: &Principal) -> Result<Option<Vec<u8>>, ApiError> {
        if self.items.is_some() == self.file.is_some() {
            return Err(ApiError::invalid("items", "give either `items` or `file`"));
        }
        if self.file.is_none() && (self.input.is_some() || self.sheet.is_some()) {
            return Err(ApiError::invalid("input", "a template or a sheet needs a `file`"));
        }
        let Some(upload) = find_uploads(app, principal, self.file.as_slice()).await?.pop() else { return Ok(None) };
        memory::check(upload.bytes as usize)?;
        let content = app.runtime.store.of(&principal.tenant).file_content(&upload.id).await?;
        content.map(Some).ok_or_else(|| ApiError::not_found("file", &upload.id))
    }

    /// Two lines of JSON for each: its input, and its cells.
    async fn rows(&self, app: &App, content: Option<Vec<u8>>) -> Result<(Summary, Vec<u8>), ApiError> {
        let Some(content) = content else {
            let items = self.items.as_deref().filter(|items| (1..=MAX_ROWS).contains(&items.len()));
            let items =
                items.ok_or_else(|| ApiError::invalid("items", format!("must have 1 to {MAX_ROWS} entries")))?;
            let lines = items.iter().flat_map(|item| (json::text(&item.input) + "\n[]\n").into_bytes()).collect();
            return Ok((Summary { rows: items.len(), ..Summary::default() }, lines));
        };
        let template = self.input.clone().unwrap_or_else(|| USUAL_TEMPLATE.into());
        let job = SandboxJob::ReadRows { sheet: self.sheet.clone(), template, as_text: self.workflow.is_none() };
        app.runtime.settings.sandbox.read(job, &content, READ_TIMEOUT).await.map_err(
            |ToolError { code, message, .. }| match code {
                ErrorCode::InvalidArguments => ApiError::invalid("input", message),
                code => ApiError::new(StatusCode::BAD_REQUEST, code, message),
            },
        )
    }

    /// A row whose input is refused fails by itself, so it is checked with the first that has something in it.
    async fn into_batch(
        self,
        app: &App,
        tenant: &str,
        summary: Summary,
        mut inputs: impl Iterator<Item = Input>,
    ) -> Result<Batch, ApiError> {
        let ((id, created_at), has_file) = (new_id(), self.file.is_some());
        let example = inputs.find(|input| self.workflow.is_some() || input.check().is_ok()).unwrap_or_default();
        let task = TaskSpec {
            batch_id: Some(id.to_string()),
            user: self.user,
            groups: self.groups,
            metadata: self.metadata,
            untrusted: self.untrusted.unwrap_or(has_file),
            webhook: self.webhook,
            ..TaskSpec::asking(self.agent, self.workflow, Some(example))?.with_output_schema(self.output_schema)
        };
        let named = task.agent.clone();
        let (_, mut task) = app.runtime.prepare(tenant, task).await?;
        (task.agent, task.input) = (named, Input::default());
        let limits = Limits { budget: self.budget, sample: self.sample, concurrency: self.concurrency };
        limits.check(app, tenant, &task).await?;

        let Summary { columns, notes, rows } = summary;
        let mut state = BatchState {
            total: rows as u64,
            concurrency: USUAL_CONCURRENCY,
            updated_at: created_at,
            ..BatchState::default()
        };
        limits.apply_to(&mut state);
        let definition = BatchDefinition { webhook: task.webhook.take(), task, columns, notes, created_at };
        Ok(Batch { id: id.to_string(), definition, state })
    }
}
