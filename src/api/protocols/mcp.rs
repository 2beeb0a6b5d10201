//! An MCP server in which each agent and workflow is a tool. It keeps no session, so any node can take any request.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderName, HeaderValue, Method, StatusCode},
    response::{IntoResponse, Response},
};
use dalsegno_core::{
    AgentSpec, Event, Input, TaskSpec, TaskStatus,
    json::{self, Object},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, streamable_http_server::session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};

use super::{
    client::ProtocolClient,
    run::{RunEnd, RunEvent, TaskRun},
};
use crate::{
    api::{
        ApiError,
        http::{extract, headers::Idempotency},
    },
    store::Scope,
};

/// Before revision 2026-07-28, a client cancels by naming its request, which is unique only under this id.
pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub async fn serve(client: ProtocolClient, request: Request) -> Result<Response, ApiError> {
    client.principal.require(&[Scope::Run])?;
    if request.method() != Method::POST {
        return Err(ApiError::wrong_method());
    }
    let (head, body) = request.into_parts();
    let limit = client.app.runtime.config().server.max_body_bytes;
    let bytes = extract::read_body(&client.app, Request::new(body), limit).await?;
    let message = Value::from(extract::object(&bytes)?);
    let server = Server(client);
    if message["method"] == "notifications/cancelled" {
        return server.cancel(&message["params"]["requestId"]).await.map(|()| StatusCode::ACCEPTED.into_response());
    }
    // A key, or the check that the caller is on this machine, has already dealt with other hosts and origins.
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).disable_allowed_hosts();
    let config = config.with_max_request_body_bytes(limit);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    let mut response = service.handle(Request::from_parts(head, Body::from(bytes))).await.into_response();
    if message["method"] == "initialize" {
        let id = HeaderValue::try_from(crate::api::new_secret("mcp")?).map_err(ApiError::internal)?;
        response.headers_mut().insert(SESSION, id);
    }
    Ok(response)
}

#[derive(Clone)]
struct Server(ProtocolClient);

impl Server {
    /// The idempotency key of a request's task, by which any node finds it. No caller's own key can hold a tab.
    fn key(&self, request_id: &Value) -> Option<String> {
        let session = self.0.headers.get(SESSION)?.as_bytes();
        Some(format!("mcp\t{}\t{}", json::fingerprint(session), json::fingerprint(request_id.to_string())))
    }

    async fn cancel(&self, request_id: &Value) -> Result<(), ApiError> {
        let (ProtocolClient { app, principal, .. }, Some(key)) = (&self.0, self.key(request_id)) else { return Ok(()) };
        match app.runtime.store.of(&principal.tenant).task_by_idempotency_key(&key).await? {
            Some((task_id, _)) => self.0.cancel(&task_id).await,
            None => Ok(()),
        }
    }

    async fn start(
        &self,
        name: &str,
        mut arguments: Object,
        idempotency: Option<Idempotency>,
    ) -> Result<TaskRun, ApiError> {
        let agent_spec = self.0.find(name).await?.agent_spec;
        let input =
            if own_parameters(&agent_spec).is_some() { Some(arguments.into()) } else { arguments.remove("input") };
        let input = input.map(Input::from);
        self.0.start(TaskSpec::for_either(&agent_spec, input)?, Vec::new(), idempotency).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dalsegno", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (runtime, tenant) = (&self.0.app.runtime, &self.0.principal.tenant);
        let agents =
            runtime.registry().agents.definitions(&runtime.store, tenant).await.map_err(|error| fault(error.into()))?;
        let of_input =
            |input: Value| json!({ "type": "object", "properties": { "input": input }, "required": ["input"] });
        let in_words =
            of_input(json!({ "type": "string", "description": "The task, with all that the agent needs to know." }));
        let agents = agents.into_iter().map(|(name, agent)| (name, agent.description, in_words.clone()));
        let registry = runtime.registry();
        let workflows = registry.agents.workflows(Some(tenant)).map(|(name, workflow)| {
            let wrapped = || of_input(json!(workflow.agent_spec.workflow.as_ref().map(|it| &it.parameters)));
            (
                name.to_owned(),
                workflow.definition.description.clone(),
                own_parameters(&workflow.agent_spec).unwrap_or_else(wrapped),
            )
        });
        let tool = |(name, description, mut schema): (String, String, Value)| {
            drop_header_marks(&mut schema);
            let description = if description.is_empty() { format!("Gives a task to `{name}`.") } else { description };
            Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
        };
        Ok(ListToolsResult::with_all_items(agents.chain(workflows).map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let key = self.key(&json!(context.id));
        let (hangs_up_to_cancel, arguments) = (key.is_none(), request.arguments.unwrap_or_default());
        let idempotency = key.map(|key| (key, json::request_hash(&(&request.name, &arguments))));
        let mut run = match self.start(&request.name, arguments, idempotency).await {
            Ok(run) if hangs_up_to_cancel => run.cancelled_by_hanging_up(),
            Ok(run) => run,
            // The model can mend these.
            Err(error) if error.status == StatusCode::BAD_REQUEST => return Ok(failure(error).into()),
            Err(error) => return Err(fault(error)),
        };
        loop {
            let event = context.ct.run_until_cancelled(run.next()).await;
            match event.ok_or_else(|| ErrorData::internal_error("the request was cancelled", None))? {
                RunEvent::Stop(stop) => return Ok(result(&run, &stop).into()),
                RunEvent::Event(record) => {
                    if let Some((token, message)) = context.meta.get_progress_token().zip(progress(&run, &record.event))
                    {
                        let progress = ProgressNotificationParam::new(token, record.seq as f64).with_message(message);
                        _ = context.peer.notify_progress(progress).await;
                    }
                }
                RunEvent::Text { .. } => {}
            }
        }
    }
}

/// A workflow whose input is an object takes the call's arguments as they are.
fn own_parameters(agent_spec: &AgentSpec) -> Option<Value> {
    let parameters = agent_spec.workflow.as_ref()?.parameters.as_ref();
    Some(parameters.map_or_else(|| json!({ "type": "object" }), |it| it.json().clone()))
        .filter(|it| it["type"] == "object")
}

/// The mark promises that a header is held against the argument, and a proxy may route by it. We check no such header.
fn drop_header_marks(schema: &mut Value) {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        if let Some(keywords) = property.as_object_mut() {
            keywords.shift_remove("x-mcp-header");
        }
        drop_header_marks(property);
    }
}

fn progress(run: &TaskRun, event: &Event) -> Option<String> {
    Some(match event {
        Event::TaskCreated(_) => format!("Task {}", run.task_id),
        Event::ModelStarted(started) => format!("Step {}", started.step),
        Event::StageStarted { stage, .. } => format!("Stage {stage}"),
        Event::ToolStarted { tool, .. } => format!("Calling {tool}"),
        Event::ToolCompleted(done) => format!("{}: {}", done.tool, json::name(&done.envelope.status)),
        _ => return None,
    })
}

fn result(run: &TaskRun, stop: &RunEnd) -> CallToolResult {
    let mut result = match stop {
        RunEnd::Ended(TaskStatus::Completed, ending) if let output @ Value::Object(_) = ending.output.parse() => {
            CallToolResult::structured(output)
        }
        RunEnd::Ended(TaskStatus::Completed, ending) => {
            CallToolResult::success(vec![ContentBlock::text(ending.output.plain())])
        }
        _ => failure(run.error(stop)),
    };
    result.meta.get_or_insert_default().insert("task_id".into(), run.task_id.as_str().into());
    if let Some(citations) = stop.citations() {
        // A client's model is not shown `_meta`.
        result.content.push(ContentBlock::text(json!({ "citations": citations }).to_string()));
        result.meta.get_or_insert_default().insert("citations".into(), citations);
    }
    result
}

fn failure(ApiError { problem, .. }: ApiError) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(format!("{}: {}", problem.code, problem.message))])
}

fn fault(ApiError { status, problem, .. }: ApiError) -> ErrorData {
    let data = Some(json!({ "code": problem.code }));
    match status {
        StatusCode::NOT_FOUND => ErrorData::invalid_params(problem.message, data),
        _ => ErrorData::internal_error(problem.message, data),
    }
}
