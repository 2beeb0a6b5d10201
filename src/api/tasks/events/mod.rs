//! A task's events as server-sent events.

pub mod tokens;
pub mod view;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response,
        sse::{self, KeepAlive, Sse},
    },
};
use dalsegno_core::json;
use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::{
    tokens::Watcher,
    view::{Include, View},
};
use crate::{
    api::{
        ApiError, App, Shared,
        http::extract::{Path, Query},
    },
    clock,
    cost::Meter,
    runtime::{Delta, StreamItem, Subscription},
};

/// Each event of a stream.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes what axum writes")]
pub struct ServerSentEvent {
    /// Its `seq`. A delta has none.
    id: Option<String>,
    /// Its `type`.
    event: String,
    /// An `EventData` or a `DeltaData`, as JSON.
    data: String,
}

/// The `data` of `model.delta`, which has no id and is not stored.
#[derive(Serialize, ToSchema)]
pub struct DeltaData<'a> {
    task_id: &'a str,
    r#type: &'a str,
    #[serde(flatten)]
    delta: &'a Delta,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventsQuery {
    /// Start after this event. `Last-Event-ID` wins over it, as it is what a reconnecting browser adds.
    after: Option<u32>,
    /// `thinking` adds the model's reasoning to `model.completed`.
    #[param(inline)]
    include: Option<Include>,
}

/// Stream a task's events
///
/// The stream closes after the last event of an ended task.
#[utoipa::path(
    get, path = "/v1/tasks/{id}/events", tag = "tasks", security(("key" = ["read"]), ("token" = []), ("user" = [])),
    params(
        ("id" = String, Path), EventsQuery, ("Last-Event-ID" = Option<u32>, Header),
    ),
    responses(
        (status = 200, description = "The events", body = ServerSentEvent, content_type = "text/event-stream"),
        (status = 204, description = "The task has ended and there is nothing more"),
    )
)]
pub async fn stream_events(
    State(app): Shared,
    watcher: Watcher,
    Path(id): Path<String>,
    Query(query): Query<EventsQuery>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let after = i64::from(last_event_id(&headers)?.or(query.after).unwrap_or(0));
    let followed = app.runtime.follow(&watcher.tenant, &id, after).await?;
    let (head, subscription) = followed.ok_or_else(|| ApiError::not_found("task", &id))?;
    if head.status.is_ended() && after >= head.seq {
        Ok(StatusCode::NO_CONTENT.into_response())
    } else if after > head.seq {
        Err(ApiError::invalid("after", format!("the task has only {} events so far", head.seq)))
    } else {
        Ok(match watcher.token_expires_at {
            Some(expiry) => respond(&app, &watcher.key_id, subscription, View::Public, expiry.since(clock::now())),
            None => respond(&app, &watcher.key_id, subscription, View::from(query.include), Duration::MAX),
        })
    }
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<u32>, ApiError> {
    let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(None) };
    let id = id.to_str().ok().and_then(|id| id.parse().ok());
    id.map(Some).ok_or_else(|| ApiError::invalid("Last-Event-ID", "must be the number of an event"))
}

pub(in crate::api) fn respond(
    app: &Arc<App>,
    key_id: &str,
    subscription: Subscription,
    view: View,
    lifetime: Duration,
) -> Response {
    let batches = stream::unfold(subscription, move |mut subscription| {
        Meter::of(subscription.tenant().clone()).run(async move {
            // After an error the client reconnects, and resumes from its last id.
            let items =
                subscription.next().await.inspect_err(|error| tracing::error!(%error, "an event stream broke")).ok()?;
            let frames: Vec<_> =
                items.iter().map(|item| Ok::<_, Infallible>(frame(subscription.task_id(), item, view))).collect();
            (!frames.is_empty()).then(|| (stream::iter(frames), subscription))
        })
    });
    let revocation = app.revocation(key_id);
    let end = async move { tokio::time::timeout(lifetime, revocation.cancelled()).await };
    server_sent(app, batches.flatten().take_until(end))
}

pub(in crate::api) fn server_sent(
    app: &App,
    frames: impl Stream<Item = Result<sse::Event, Infallible>> + Send + 'static,
) -> Response {
    let keep_alive = KeepAlive::new().interval(Duration::from_secs(app.runtime.config().server.keep_alive_seconds));
    // nginx would otherwise hold events back until its buffer fills.
    ([("x-accel-buffering", "no")], Sse::new(frames).keep_alive(keep_alive)).into_response()
}

fn frame(task_id: &str, item: &StreamItem, view: View) -> sse::Event {
    const DELTA: &str = "model.delta";
    match item {
        StreamItem::Delta(delta) => {
            sse::Event::default().event(DELTA).data(json::text(&DeltaData { task_id, r#type: DELTA, delta }))
        }
        StreamItem::Record(record) => {
            let data = view.data(task_id, record);
            sse::Event::default().id(record.seq.to_string()).event(record.event.name()).data(data)
        }
    }
}
