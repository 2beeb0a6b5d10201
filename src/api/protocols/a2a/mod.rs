//! A2A 1.0 over JSON-RPC, with one endpoint for each agent and workflow. Its tasks are ours, and its contexts our threads.

mod artifacts;
mod card;
mod list;
mod push;
mod translate;
mod updates;

use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, JsonRpcId, JsonRpcRequest, JsonRpcResponse, Message,
    SendMessageRequest, SubscribeToTaskRequest, error_code, methods,
};
use axum::{
    Json,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use dalsegno_core::{
    ErrorCode, Event, Steering, TaskSpec, TaskStatus, json,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::card::card;
use self::updates::Updates;
use super::{client::ProtocolClient, run::TaskRun};
use crate::{
    api::{
        ApiError,
        http::extract::{self, Path},
    },
    runtime::CONTEXT_LABEL,
    store::{PushConfig, Scope, StoreError, Task, TaskFilter},
};

/// A fault of the protocol's own, or one that HTTP reports, such as a key that may not.
enum RpcError {
    Rpc(A2AError),
    Http(ApiError),
}

impl From<A2AError> for RpcError {
    fn from(error: A2AError) -> Self {
        Self::Rpc(error)
    }
}

impl From<StoreError> for RpcError {
    fn from(error: StoreError) -> Self {
        Self::Http(error.into())
    }
}

impl From<ApiError> for RpcError {
    fn from(error: ApiError) -> Self {
        let code = match error.status {
            StatusCode::BAD_REQUEST => error_code::INVALID_PARAMS,
            StatusCode::CONFLICT => error_code::UNSUPPORTED_OPERATION,
            StatusCode::NOT_FOUND if error.problem.code == ErrorCode::NotFound => error_code::TASK_NOT_FOUND,
            _ => return Self::Http(error),
        };
        Self::Rpc(A2AError::new(code, error.problem.message))
    }
}

pub async fn call(client: ProtocolClient, Path(name): Path<String>, request: Request) -> Result<Response, ApiError> {
    let bytes = extract::read_body(&client.app, request, client.app.runtime.config().server.max_body_bytes).await?;
    let request =
        extract::object(&bytes).map_err(|error| A2AError::parse_error(error.problem.message)).and_then(|fields| {
            serde_json::from_value::<JsonRpcRequest>(fields.into())
                .map_err(|error| A2AError::invalid_request(error.to_string()))
        });
    let id = request.as_ref().map_or(JsonRpcId::Null, |request| request.id.clone());
    let endpoint = Endpoint { client, name, id };
    match async { endpoint.dispatch(request?).await }.await {
        Ok(response) => Ok(response),
        Err(RpcError::Rpc(error)) => {
            Ok(Json(JsonRpcResponse::error(endpoint.id, error.to_jsonrpc_error())).into_response())
        }
        Err(RpcError::Http(error)) => Err(error),
    }
}

struct Endpoint {
    client: ProtocolClient,
    name: String,
    id: JsonRpcId,
}

fn parse<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
    serde_json::from_value(params.map_or_else(|| json!({}), translate::with_integers))
        .map_err(|error| A2AError::invalid_params(error.to_string()))
}

impl Endpoint {
    async fn dispatch(&self, JsonRpcRequest { method, params, .. }: JsonRpcRequest) -> Result<Response, RpcError> {
        let version = self.client.headers.get("a2a-version").map(|version| version.to_str().unwrap_or_default());
        if let Some(version) = version.filter(|version| !version.starts_with("1.")) {
            return Err(A2AError::version_not_supported(version).into());
        }
        if matches!(
            &*method,
            methods::GET_TASK
                | methods::LIST_TASKS
                | methods::SUBSCRIBE_TO_TASK
                | methods::GET_PUSH_CONFIG
                | methods::LIST_PUSH_CONFIGS
        ) {
            self.client.principal.require(&[Scope::Read])?;
        }
        let result = match &*method {
            methods::SEND_MESSAGE => {
                let request: SendMessageRequest = parse(params)?;
                let returns_at_once =
                    request.configuration.as_ref().is_some_and(|it| it.return_immediately == Some(true));
                let mut run = self.send(request).await?;
                if !returns_at_once {
                    run.stop().await;
                }
                json!({ "task": self.whole_task(&run.task_id).await? })
            }
            methods::SEND_STREAMING_MESSAGE => return self.send_and_stream(parse(params)?).await,
            methods::SUBSCRIBE_TO_TASK => return self.subscribe(&parse::<SubscribeToTaskRequest>(params)?.id).await,
            methods::GET_TASK => json!(self.whole_task(&parse::<GetTaskRequest>(params)?.id).await?),
            methods::LIST_TASKS => self.list(parse(params)?).await?,
            methods::CANCEL_TASK => self.cancel(&parse::<CancelTaskRequest>(params)?.id).await?,
            methods::GET_EXTENDED_AGENT_CARD => return Err(A2AError::unsupported_operation("there is one card").into()),
            known if methods::is_valid(known) => self.manage_push_configs(known, params).await?,
            unknown => return Err(A2AError::method_not_found(unknown).into()),
        };
        Ok(Json(JsonRpcResponse::success(self.id.clone(), result)).into_response())
    }

    async fn task(&self, id: &str) -> Result<Task, RpcError> {
        let unknown = || A2AError::task_not_found(id);
        let task = self.client.task(&id.parse::<Uuid>().map_err(|_| unknown())?.to_string()).await?;
        Ok(Some(task).filter(|task| task.agent == self.name).ok_or_else(unknown)?)
    }

    async fn whole_task(&self, id: &str) -> Result<a2a::Task, RpcError> {
        let task = self.task(id).await?;
        let artifacts = artifacts::of_task(&self.client, &task, artifacts::INLINE_BYTES).await?;
        Ok(a2a::Task { artifacts, ..translate::task(&task) })
    }

    async fn send(
        &self,
        SendMessageRequest { message, configuration, .. }: SendMessageRequest,
    ) -> Result<TaskRun, RpcError> {
        let returns_at_once = configuration.as_ref().is_some_and(|it| it.return_immediately == Some(true));
        // It is checked first, so that a refusal starts nothing.
        let push = configuration
            .and_then(|it| it.task_push_notification_config)
            .map(|config| self.checked_push_config(config))
            .transpose()?;
        let run = self.deliver(message, returns_at_once).await?;
        if let Some(config) = push {
            self.save_push_config(PushConfig { task_id: run.task_id.clone(), ..config }).await?;
        }
        Ok(run)
    }

    async fn deliver(&self, message: Message, returns_at_once: bool) -> Result<TaskRun, RpcError> {
        // A message that is sent again does nothing again.
        let Message { message_id, context_id, parts, .. } = &message;
        let key = json::request_hash(&(&self.name, self.client.user(), message_id, context_id, parts));
        if let Some(task_id) = message.task_id.as_ref().filter(|id| !id.is_empty()) {
            return self.add_to(self.task(task_id).await?, &message, key).await;
        }
        let agent_spec = self.client.find(&self.name).await?.agent_spec;
        let input = translate::input(&message, agent_spec.workflow.is_some())?;
        let mut spec = TaskSpec::for_either(&agent_spec, Some(input)).map_err(ApiError::from)?;
        let context =
            message.context_id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| Uuid::now_v7().to_string());
        let (ProtocolClient { app, principal, .. }, idempotency) = (&self.client, (format!("a2a\t{key}"), key));
        let filter = TaskFilter {
            thread_id: Some(context.clone()),
            statuses: vec![TaskStatus::Waiting],
            ..TaskFilter::default()
        };
        check_label("contextId", &context, MAX_LABEL_CHARS).map_err(ApiError::from)?;
        if let Some(waiting) = app.runtime.store.of(&principal.tenant).task_ids(&filter, 1).await?.pop() {
            return Err(A2AError::invalid_params(format!(
                "the task {waiting} of this context waits; name it as `taskId`"
            ))
            .into());
        }
        match spec.workflow {
            Some(_) => _ = spec.metadata.insert(CONTEXT_LABEL.into(), context.into()),
            None => spec.thread_id = Some(context),
        }
        spec.outage_seconds = returns_at_once.then_some(TaskSpec::OUTAGE_SECONDS);
        Ok(self.client.start(spec, Vec::new(), Some(idempotency)).await?)
    }

    /// A message to a task that waits is a decision, and to one that runs it is steering.
    async fn add_to(&self, task: Task, message: &Message, key: String) -> Result<TaskRun, RpcError> {
        let ProtocolClient { app, principal, .. } = &self.client;
        principal.require(&[Scope::Run])?;
        if message.context_id.as_ref().is_some_and(|id| !id.is_empty() && *id != translate::context(&task)) {
            return Err(A2AError::invalid_params("`contextId` is not that of the task").into());
        }
        let journal = app.runtime.store.of(&principal.tenant).journal(&task.id).await?;
        if journal
            .iter()
            .any(|record| matches!(&record.event, Event::ActionResolved(it) if it.key.as_ref() == Some(&key)))
        {
            return Ok(self.rest_of(&task.id).await?);
        }
        if !task.required_actions.is_empty() {
            let mut decisions = translate::decisions(message, &task.required_actions)?;
            decisions.iter_mut().for_each(|(_, decision)| decision.key = Some(key.clone()));
            let asked_for = TaskSpec { agent: self.name.clone(), user: self.client.user(), ..TaskSpec::default() };
            return Ok(self.client.give_decisions(decisions, &asked_for).await?);
        }
        // The reply is the task's answer, and the task has asked this caller nothing.
        principal.require(&[Scope::Read])?;
        let steering = Steering::new(translate::input(message, false)?, false, Some(key));
        steering.input.check().map_err(ApiError::from)?;
        let run = self.rest_of(&task.id).await?;
        if task.workflow.is_some()
            || !app.runtime.steer(principal.tenant.clone(), task.id, steering).await.map_err(ApiError::from)?
        {
            return Err(A2AError::unsupported_operation("the task has ended, or is a workflow").into());
        }
        Ok(run)
    }

    /// From its latest event on. That one is read again, in case it is the last.
    async fn rest_of(&self, task_id: &str) -> Result<TaskRun, ApiError> {
        let head = self.client.app.runtime.store.of(&self.client.principal.tenant).head(task_id).await?;
        TaskRun::follow(&self.client, task_id, head.map_or(0, |head| head.seq - 1)).await
    }

    /// The run tells of all that has happened since the message, so the stream opens with the task as it was then.
    async fn send_and_stream(&self, request: SendMessageRequest) -> Result<Response, RpcError> {
        let run = self.send(request).await?;
        let status = if run.after == 0 { TaskStatus::Queued } else { TaskStatus::Running };
        let (task, updated_at) = (self.task(&run.task_id).await?, run.latest_at);
        Ok(Updates::stream(self, run, &Task { status, updated_at, error: None, required_actions: Vec::new(), ..task }))
    }

    async fn subscribe(&self, id: &str) -> Result<Response, RpcError> {
        // In this order, so that whatever the task does not show yet is in the run.
        let run = self.rest_of(&self.task(id).await?.id).await?.through_waits();
        match self.task(id).await? {
            task if task.status.is_ended() => Err(A2AError::unsupported_operation("the task has ended").into()),
            task => Ok(Updates::stream(self, run, &task)),
        }
    }

    /// It answers once the task has stopped, which a write under way can delay.
    async fn cancel(&self, id: &str) -> Result<Value, RpcError> {
        if self.task(id).await?.status.is_ended() {
            return Err(A2AError::task_not_cancelable(id).into());
        }
        self.client.cancel(id).await?;
        self.rest_of(id).await?.end().await;
        Ok(json!(translate::task(&self.client.principal.view_of(self.task(id).await?))))
    }
}
