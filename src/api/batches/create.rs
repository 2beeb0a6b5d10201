//! `POST /v1/batches`.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use dalsegno_core::{
    Budget, ErrorCode, Input, Schema, TaskSpec,
    json::{self, is_default},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    Limits, find,
    rows::{Rows, read_file, upload_content},
};
use crate::{
    api::{
        ApiError, App, Shared,
        http::{
            auth::{Auth, Principal, Run},
            extract::{Body, always},
            headers::{Idempotency, idempotency_key},
        },
    },
    cost,
    runtime::{SubmitError, new_id},
    store::{Batch, BatchDefinition, BatchState, BatchView},
};

const DEFAULT_CONCURRENCY: u64 = 32;
const MAX_RUNNING: i64 = 50;
const DEFAULT_TEMPLATE: &str = "{{ input }}";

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

    let rows = request.rows(&app, content).await?;
    let batch = request.into_batch(&app, tenant, &rows).await?;
    store.add_rows(&batch.id, rows.iter()).await?;
    let is_added = store.add_batch(&batch, idempotency.as_ref()).await?;
    app.runtime.batch_changed(tenant, &batch);
    let batch = if is_added { Some(batch) } else { made_earlier(&app, tenant, idempotency.as_ref()).await? };
    Ok((StatusCode::ACCEPTED, Json(batch.ok_or(SubmitError::KeyReused)?.view())))
}

async fn made_earlier(app: &App, tenant: &str, idempotency: Option<&Idempotency>) -> Result<Option<Batch>, ApiError> {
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
        let Some(id) = &self.file else { return Ok(None) };
        upload_content(app, principal, id).await.map(Some)
    }

    async fn rows(&self, app: &App, content: Option<Vec<u8>>) -> Result<Rows, ApiError> {
        let Some(content) = content else {
            return Rows::of(self.items.as_deref().unwrap_or_default().iter().map(|item| &item.input));
        };
        let template = self.input.clone().unwrap_or_else(|| DEFAULT_TEMPLATE.into());
        read_file(app, &content, self.sheet.clone(), template, self.workflow.is_none()).await
    }

    /// A row whose input is refused fails by itself, so it is checked with the first that has something in it.
    async fn into_batch(self, app: &App, tenant: &str, rows: &Rows) -> Result<Batch, ApiError> {
        let ((id, created_at), has_file) = (new_id(), self.file.is_some());
        let example = rows
            .iter()
            .filter_map(|(input, _)| serde_json::from_str::<Input>(input).ok())
            .find(|input| self.workflow.is_some() || input.check().is_ok())
            .unwrap_or_default();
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

        let (columns, notes) = (rows.summary.columns.clone(), rows.summary.notes.clone());
        let mut state = BatchState {
            total: rows.summary.rows as u64,
            concurrency: DEFAULT_CONCURRENCY,
            updated_at: created_at,
            ..BatchState::default()
        };
        limits.apply_to(&mut state);
        let definition = BatchDefinition { webhook: task.webhook.take(), task, columns, notes, created_at };
        Ok(Batch { id: id.to_string(), definition, state })
    }
}
