//! A2A 1.0 over JSON-RPC, with one endpoint for each agent and workflow. Its tasks are ours, and its contexts our threads.

mod translate;

use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, JsonRpcId, JsonRpcRequest, JsonRpcResponse, ListTasksRequest, Message,
    SendMessageRequest, SubscribeToTaskRequest, error_code, methods,
};
use axum::{
    Json,
    extract::Request,
    http::{StatusCode, header::HOST},
    response::{IntoResponse, Response, sse},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use self::translate::Updates;
use super::{caller::Caller, leg::Leg};
use crate::{
    api::{
        ApiError,
        extract::{self, Path},
    },
    session::{
        Event, Goal, Status, Steering, json,
        request::{MAX_LABEL_CHARS, check_label},
    },
    store::{Scope, Task, TaskFilter},
};

const DEFAULT_PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;
/// `totalSize` counts no further.
const MAX_COUNTED: usize = 10_000;

/// A fault of the protocol's own, or one that HTTP reports, such as a key that may not.
enum Fault {
    Rpc(A2AError),
    Http(ApiError),
}

impl From<A2AError> for Fault {
    fn from(error: A2AError) -> Self {
        Self::Rpc(error)
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        let code = match error.status {
            StatusCode::BAD_REQUEST => error_code::INVALID_PARAMS,
            StatusCode::CONFLICT => error_code::UNSUPPORTED_OPERATION,
            StatusCode::NOT_FOUND if error.problem.code == "not_found" => error_code::TASK_NOT_FOUND,
            _ => return Self::Http(error),
        };
        Self::Rpc(A2AError::new(code, error.problem.message))
    }
}

pub async fn card(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>, ApiError> {
    let agent = caller.find(&name).await?;
    let header = |name: &str| caller.headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim);
    let host = header("x-forwarded-host").or(header(HOST.as_str())).unwrap_or("localhost");
    let url = format!("{}://{host}/a2a/{name}", header("x-forwarded-proto").unwrap_or("http"));
    let description = Some(&agent.definition.description).filter(|text| !text.is_empty()).unwrap_or(&name);
    let inputs =
        if agent.snapshot.workflow.is_some() { ["application/json", "text/plain"] } else { ["text/plain", "image/*"] };
    Ok(Json(json!({
        "name": name, "description": description, "version": agent.version,
        "supportedInterfaces": [{ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "defaultInputModes": inputs, "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [{ "id": name, "name": name, "description": description, "tags": [agent.snapshot.kind()] }],
        "securitySchemes": { "key": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "key": { "list": [] } } }],
    })))
}

pub async fn call(caller: Caller, Path(name): Path<String>, request: Request) -> Result<Response, ApiError> {
    let bytes = extract::read_body(&caller.app, request, caller.app.runtime.setup.server.max_body_bytes).await?;
    let request =
        extract::object(&bytes).map_err(|error| A2AError::parse_error(error.problem.message)).and_then(|fields| {
            serde_json::from_value::<JsonRpcRequest>(fields.into())
                .map_err(|error| A2AError::invalid_request(error.to_string()))
        });
    let id = request.as_ref().map_or(JsonRpcId::Null, |request| request.id.clone());
    let endpoint = Endpoint { caller, name, id };
    match async { endpoint.dispatch(request?).await }.await {
        Ok(response) => Ok(response),
        Err(Fault::Rpc(error)) => {
            Ok(Json(JsonRpcResponse::error(endpoint.id, error.to_jsonrpc_error())).into_response())
        }
        Err(Fault::Http(error)) => Err(error),
    }
}

struct Endpoint {
    caller: Caller,
    name: String,
    id: JsonRpcId,
}

fn parse<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
    serde_json::from_value(params.map_or_else(|| json!({}), translate::with_integers))
        .map_err(|error| A2AError::invalid_params(error.to_string()))
}

impl Endpoint {
    async fn dispatch(&self, JsonRpcRequest { method, params, .. }: JsonRpcRequest) -> Result<Response, Fault> {
        let version = self.caller.headers.get("a2a-version").map(|version| version.to_str().unwrap_or_default());
        if let Some(version) = version.filter(|version| !version.starts_with("1.")) {
            return Err(A2AError::version_not_supported(version).into());
        }
        if matches!(&*method, methods::GET_TASK | methods::LIST_TASKS | methods::SUBSCRIBE_TO_TASK) {
            self.caller.principal.require(&[Scope::Read])?;
        }
        let result = match &*method {
            methods::SEND_MESSAGE => {
                let request: SendMessageRequest = parse(params)?;
                let is_hurried = request.configuration.as_ref().is_some_and(|it| it.return_immediately == Some(true));
                let mut leg = self.send(request).await?;
                if !is_hurried {
                    leg.stop().await;
                }
                json!({ "task": translate::task(&self.task(&leg.task_id).await?, true) })
            }
            methods::SEND_STREAMING_MESSAGE => return self.stream(self.send(parse(params)?).await?, true).await,
            methods::SUBSCRIBE_TO_TASK => return self.subscribe(&parse::<SubscribeToTaskRequest>(params)?.id).await,
            methods::GET_TASK => json!(translate::task(&self.task(&parse::<GetTaskRequest>(params)?.id).await?, true)),
            methods::LIST_TASKS => self.list(parse(params)?).await?,
            methods::CANCEL_TASK => self.cancel(&parse::<CancelTaskRequest>(params)?.id).await?,
            methods::GET_EXTENDED_AGENT_CARD => return Err(A2AError::unsupported_operation("there is one card").into()),
            known if methods::is_valid(known) => return Err(A2AError::push_notification_not_supported().into()),
            unknown => return Err(A2AError::method_not_found(unknown).into()),
        };
        Ok(Json(JsonRpcResponse::success(self.id.clone(), result)).into_response())
    }

    async fn task(&self, id: &str) -> Result<Task, Fault> {
        let unknown = || A2AError::task_not_found(id);
        let task = self.caller.task(&id.parse::<Uuid>().map_err(|_| unknown())?.to_string()).await?;
        Ok(Some(task).filter(|task| task.agent == self.name).ok_or_else(unknown)?)
    }

    async fn send(&self, SendMessageRequest { message, configuration, .. }: SendMessageRequest) -> Result<Leg, Fault> {
        if configuration.is_some_and(|it| it.task_push_notification_config.is_some()) {
            return Err(A2AError::push_notification_not_supported().into());
        }
        // A message that is sent again does nothing again.
        let Message { message_id, context_id, parts, .. } = &message;
        let key = json::request_hash(&(&self.name, self.caller.user(), message_id, context_id, parts));
        if let Some(task_id) = message.task_id.as_ref().filter(|id| !id.is_empty()) {
            return self.add_to(self.task(task_id).await?, &message, key).await;
        }
        let snapshot = self.caller.find(&self.name).await?.snapshot;
        let input = translate::input(&message, snapshot.workflow.is_some())?;
        let mut goal = Goal::for_either(&snapshot, Some(input)).map_err(ApiError::from)?;
        let context =
            message.context_id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| Uuid::now_v7().to_string());
        let (Caller { app, principal, .. }, idempotency) = (&self.caller, (format!("a2a\t{key}"), key));
        let filter =
            TaskFilter { thread_id: Some(context.clone()), statuses: vec![Status::Waiting], ..TaskFilter::default() };
        check_label("contextId", &context, MAX_LABEL_CHARS).map_err(ApiError::from)?;
        if let Some(waiting) =
            app.runtime.store.of(&principal.tenant).task_ids(&filter, 1).await.map_err(ApiError::from)?.pop()
        {
            return Err(A2AError::invalid_params(format!(
                "the task {waiting} of this context waits; name it as `taskId`"
            ))
            .into());
        }
        match goal.workflow {
            Some(_) => _ = goal.metadata.insert(translate::CONTEXT_LABEL.into(), context.into()),
            None => goal.thread_id = Some(context),
        }
        Ok(self.caller.start(goal, Vec::new(), Some(idempotency)).await?)
    }

    /// A message to a task that waits is a decision, and to one that runs it is steering.
    async fn add_to(&self, task: Task, message: &Message, key: String) -> Result<Leg, Fault> {
        let Caller { app, principal, .. } = &self.caller;
        principal.require(&[Scope::Run])?;
        let journal = app.runtime.store.of(&principal.tenant).journal(&task.id).await.map_err(ApiError::from)?;
        if journal
            .iter()
            .any(|record| matches!(&record.event, Event::ActionResolved(it) if it.key.as_ref() == Some(&key)))
        {
            return Ok(self.rest_of(&task.id).await?);
        }
        if !task.required_actions.is_empty() {
            let mut decisions = translate::decisions(message, &task.required_actions)?;
            decisions.iter_mut().for_each(|(_, decision)| decision.key = Some(key.clone()));
            let asked_for = Goal { agent: self.name.clone(), user: self.caller.user(), ..Goal::default() };
            return Ok(self.caller.give_decisions(decisions, &asked_for).await?);
        }
        let steering = Steering::new(translate::input(message, false)?, false, Some(key));
        steering.input.check().map_err(ApiError::from)?;
        let leg = self.rest_of(&task.id).await?;
        if task.workflow.is_some()
            || !app.runtime.steer(principal.tenant.clone(), task.id, steering).await.map_err(ApiError::from)?
        {
            return Err(A2AError::unsupported_operation("the task has ended, or is a workflow").into());
        }
        Ok(leg)
    }

    /// From its latest event on. That one is read again, in case it is the last.
    async fn rest_of(&self, task_id: &str) -> Result<Leg, ApiError> {
        let head = self.caller.app.runtime.store.of(&self.caller.principal.tenant).head(task_id).await?;
        Leg::follow(&self.caller, task_id, head.map_or(0, |head| head.seq - 1)).await
    }

    async fn subscribe(&self, id: &str) -> Result<Response, Fault> {
        if self.task(id).await?.status.is_ended() {
            return Err(A2AError::unsupported_operation("the task has ended").into());
        }
        self.stream(self.rest_of(id).await?, false).await
    }

    async fn stream(&self, leg: Leg, is_new: bool) -> Result<Response, Fault> {
        let (id, task) = (self.id.clone(), self.task(&leg.task_id).await?);
        let frame = move |result: Value| {
            sse::Event::default().data(json!(JsonRpcResponse::success(id.clone(), result)).to_string())
        };
        let (first, mut updates) = Updates::begin(task, is_new);
        Ok(leg.stream(vec![frame(first)], move |leg, beat| updates.of(leg, beat).into_iter().map(&frame).collect()))
    }

    async fn list(&self, request: ListTasksRequest) -> Result<Value, Fault> {
        let size = request.page_size.filter(|size| *size != 0).unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&size) || request.status_timestamp_after.is_some() {
            let rule = format!("`pageSize` may be from 1 to {MAX_PAGE}, and `statusTimestampAfter` is not supported");
            return Err(A2AError::invalid_params(rule).into());
        }
        let [context, after] =
            [request.context_id, request.page_token].map(|text| text.filter(|text| !text.is_empty()));
        for (field, text) in [("contextId", &context), ("pageToken", &after)] {
            text.iter().try_for_each(|text| check_label(field, text, MAX_LABEL_CHARS)).map_err(ApiError::from)?;
        }
        let statuses = request.status.map(translate::statuses).transpose()?.unwrap_or_default();
        let mut filter = TaskFilter { agent: Some(self.name.clone()), statuses, ..TaskFilter::default() };
        match self.caller.find(&self.name).await?.snapshot.workflow {
            Some(_) => filter.metadata.extend(context.map(|context| (translate::CONTEXT_LABEL.into(), context))),
            None => filter.thread_id = context,
        }
        let (store, tenant) = (&self.caller.app.runtime.store, &self.caller.principal.tenant);
        let total = store.of(tenant).task_ids(&filter, MAX_COUNTED).await.map_err(ApiError::from)?.len();
        let page = store.of(tenant).tasks(&TaskFilter { after, ..filter }, size as usize).await;
        let (tasks, has_more) = page.map_err(ApiError::from)?;
        let next = tasks.last().filter(|_| has_more).map_or("", |task| &task.id);
        let shown = tasks.iter().map(|task| translate::task(task, request.include_artifacts == Some(true)));
        Ok(json!({ "tasks": Vec::from_iter(shown), "nextPageToken": next, "pageSize": size, "totalSize": total }))
    }

    /// It answers once the task has stopped, which a write under way can delay.
    async fn cancel(&self, id: &str) -> Result<Value, Fault> {
        if self.task(id).await?.status.is_ended() {
            return Err(A2AError::task_not_cancelable(id).into());
        }
        self.caller.cancel(id).await?;
        self.rest_of(id).await?.end().await;
        Ok(json!(translate::task(&self.caller.principal.view_of(self.task(id).await?), true)))
    }
}
