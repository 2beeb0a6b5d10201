//! `ListTasks`, which must give the latest update first.
//!
//! An index on that time would be rewritten at every step of every task. So the newest tasks are sorted here.

use a2a::{A2AError, ListTasksRequest};
use dalsegno_core::request::{MAX_LABEL_CHARS, check_label};
use serde_json::{Value, json};

use super::{Endpoint, RpcError, artifacts, translate};
use crate::{api::ApiError, runtime::CONTEXT_LABEL, store::TaskFilter};

const DEFAULT_PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;
const MAX_LISTED: usize = 10_000;

/// The time and the id with which the previous page ended.
fn read_token(token: &str) -> Result<(i64, String), A2AError> {
    let place = token.split_once('_').and_then(|(time, id)| Some((time.parse().ok()?, id.to_owned())));
    place.ok_or_else(|| A2AError::invalid_params("`pageToken` is not from an earlier page"))
}

impl Endpoint {
    pub(super) async fn list(&self, request: ListTasksRequest) -> Result<Value, RpcError> {
        let size = request.page_size.filter(|size| *size != 0).unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&size) {
            return Err(A2AError::invalid_params(format!("`pageSize` may be from 1 to {MAX_PAGE}")).into());
        }
        let [context, token] =
            [request.context_id, request.page_token].map(|text| text.filter(|text| !text.is_empty()));
        context.iter().try_for_each(|id| check_label("contextId", id, MAX_LABEL_CHARS)).map_err(ApiError::from)?;
        let after = token.as_deref().map(read_token).transpose()?;
        let statuses = request.status.map(translate::statuses).transpose()?.unwrap_or_default();
        let mut filter = TaskFilter { agent: Some(self.name.clone()), statuses, ..TaskFilter::default() };
        match self.client.find(&self.name).await?.agent_spec.workflow {
            Some(_) => filter.metadata.extend(context.map(|context| (CONTEXT_LABEL.into(), context))),
            None => filter.thread_id = context,
        }

        let store = self.client.app.runtime.store.of(&self.client.principal.tenant);
        let mut places = store.update_times(&filter, MAX_LISTED).await?;
        places.retain(|(time, _)| request.status_timestamp_after.is_none_or(|since| *time >= since.timestamp_millis()));
        places.sort_unstable_by(|a, b| b.cmp(a));
        let rest = &places[after.map_or(0, |after| places.partition_point(|place| *place >= after))..];
        let page = &rest[..rest.len().min(size as usize)];
        let mut tasks = Vec::new();
        for (_, id) in page {
            let Some(task) = store.task(id).await? else { continue };
            let artifacts = match request.include_artifacts {
                Some(true) => artifacts::of_task(&self.client, &task, 0).await?,
                _ => None,
            };
            tasks.push(a2a::Task { artifacts, ..translate::task(&task) });
        }
        let next = page.last().filter(|_| rest.len() > page.len()).map(|(time, id)| format!("{time}_{id}"));
        Ok(
            json!({ "tasks": tasks, "nextPageToken": next.unwrap_or_default(), "pageSize": size, "totalSize": places.len() }),
        )
    }
}
