//! `/v1/responses`. A response is a run of a task, so its id is the task's and the event that the run follows.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use dalsegno_core::{
    Action, Input, TaskSpec, TaskStatus,
    json::{self, Object},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    handoff,
    params::{self, Content, Params},
    references, responses_stream,
    retries::RequestIdentity,
};
use crate::{
    api::{
        ApiError,
        http::extract::{Body, Path, Query},
        protocols::{
            TASK_HEADER,
            client::ProtocolClient,
            run::{RunEnd, TaskRun},
            transcript::{CalledFunction, Transcript, WireCall},
        },
        tasks,
    },
    store::Scope,
};

/// What a response says back of its request.
const ECHOED: [&str; 5] = ["background", "previous_response_id", "text", "tool_choice", "tools"];

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem {
    Message {
        role: Role,
        content: Content,
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: String,
        output: Content,
    },
    /// Another model's, and of no use to the agent's.
    Reasoning {},
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
}

pub async fn create(client: ProtocolClient, Body(request): Body<Object>) -> Result<Response, ApiError> {
    let echo = request.iter().filter(|(name, value)| ECHOED.contains(&name.as_str()) && !value.is_null());
    let echo: Object = echo.map(|(name, value)| (name.clone(), value.clone())).collect();
    let (identity, mut params) = (RequestIdentity::of(&client, &request)?, Params::new(request));
    let transcript =
        transcript(params.take("instructions")?, references::resolve(&client, params.require("input")?).await?)?;
    let (is_streamed, is_background) = (params.take("stream")?, params.take("background")?);
    let previous: Option<String> = params.take("previous_response_id")?;
    let mut text = Params::new(params.take("text")?.unwrap_or_default());
    if text.take::<Value>("verbosity")?.is_some() {
        return Err(params::unsupported("text.verbosity"));
    }
    let (spec, functions) = params.finish(&client, text.take("format")?).await?;
    let outage_seconds = (is_background == Some(true)).then_some(TaskSpec::OUTAGE_SECONDS);
    let spec = TaskSpec { echo: echo.clone(), outage_seconds, ..spec };
    let mut run = match handoff::go_on(&client, &transcript, &spec, &functions).await? {
        Some(run) => run,
        None => {
            let spec = after(&client, previous.as_deref(), spec).await?;
            identity.start(&client, transcript.into_spec("input", spec)?, functions).await?
        }
    };
    run.spec.echo = echo;
    Ok(match (is_streamed, is_background) {
        (Some(true), _) => responses_stream::stream(run, None),
        (_, Some(true)) => respond(&run, &RunEnd::Unfinished),
        _ => match run.stop().await {
            RunEnd::Unfinished => {
                ([(TASK_HEADER, run.task_id.clone())], run.error(&RunEnd::Unfinished)).into_response()
            }
            stop => respond(&run, &stop),
        },
    })
}

#[derive(Deserialize)]
pub struct RetrieveQuery {
    #[serde(default)]
    stream: bool,
    starting_after: Option<u64>,
}

pub async fn retrieve(
    client: ProtocolClient,
    Path(id): Path<String>,
    Query(query): Query<RetrieveQuery>,
) -> Result<Response, ApiError> {
    client.principal.require(&[Scope::Read])?;
    let run = find(&client, &id).await?;
    if query.stream {
        return Ok(responses_stream::stream(run, query.starting_after));
    }
    let mut run = run.so_far();
    let stop = run.stop().await;
    Ok(respond(&run, &stop))
}

/// It answers once the task has stopped, which a write under way can delay.
pub async fn cancel(client: ProtocolClient, Path(id): Path<String>) -> Result<Response, ApiError> {
    let mut run = find(&client, &id).await?;
    client.cancel(&run.task_id).await?;
    let stop = run.end().await;
    if client.principal.may_read() {
        return Ok(respond(&run, &stop));
    }
    let whole = object(&run, &stop);
    let state = ["id", "object", "task_id", "model", "created_at", "status"].map(|name| (name, whole[name].clone()));
    Ok(Json(Value::from_iter(state.into_iter().chain([("output", json!([]))]))).into_response())
}

pub(super) async fn find(client: &ProtocolClient, id: &str) -> Result<TaskRun, ApiError> {
    let place = id.strip_prefix("resp_").and_then(|rest| rest.split_once('_'));
    let place =
        place.and_then(|(task_id, after)| Some((task_id.parse::<uuid::Uuid>().ok()?, after.parse::<u32>().ok()?)));
    let (task_id, after) = place.ok_or_else(|| ApiError::not_found("response", id))?;
    TaskRun::follow(client, &task_id.to_string(), after.into()).await
}

/// The new task has a copy of the conversation, so that several can branch from one response.
async fn after(client: &ProtocolClient, previous: Option<&str>, spec: TaskSpec) -> Result<TaskSpec, ApiError> {
    let Some(previous) = previous else { return Ok(spec) };
    client.principal.require(&[Scope::Read])?;
    let task_id = find(client, previous).await?.task_id.clone();
    let (_, session) = tasks::history(&client.app, &client.principal.tenant, &task_id).await?;
    let user = session.spec().user.clone();
    if spec.user.is_some() && spec.user != user {
        return Err(ApiError::invalid("user", "must be that of the previous response"));
    }
    let unfinished = "its task has not ended; send the outputs of its function calls, decide its actions, or cancel it";
    session
        .pass_history_to(TaskSpec { user, ..spec })
        .ok_or_else(|| ApiError::invalid("previous_response_id", unfinished))
}

fn transcript(instructions: Option<String>, input: Value) -> Result<Transcript, ApiError> {
    let mut transcript = Transcript::default();
    instructions.iter().for_each(|text| transcript.instruct(text));
    if let Value::String(text) = input {
        transcript.user(Input::Text(text));
        return Ok(transcript);
    }
    let mut items: Vec<Object> = params::parse("input", input)?;
    items.iter_mut().for_each(|item| _ = item.entry("type").or_insert("message".into()));
    for item in params::parse::<Vec<InputItem>>("input", json!(items))? {
        match item {
            InputItem::Message { role: Role::System, content } => transcript.instruct(&content.into_text()),
            InputItem::Message { role: Role::User, content } => transcript.user(content.into_input()),
            InputItem::Message { role: Role::Assistant, content } => transcript.assistant(&content.into_text(), []),
            InputItem::FunctionCall { call_id: id, name, arguments } => {
                transcript.assistant("", [WireCall { id, function: CalledFunction { name, arguments } }])
            }
            InputItem::FunctionCallOutput { call_id, output } => transcript.result(call_id, &output.into_text()),
            InputItem::Reasoning {} => {}
        }
    }
    Ok(transcript)
}

fn respond(run: &TaskRun, stop: &RunEnd) -> Response {
    ([(TASK_HEADER, run.task_id.clone())], Json(object(run, stop))).into_response()
}

/// OpenAI's annotation has no page or quote, so the response's own `citations` give those.
pub(super) fn text_part(text: &str, stop: Option<&RunEnd>) -> Value {
    let citations = if let Some(RunEnd::Ended(_, ending)) = stop { &ending.citations[..] } else { &[] };
    let annotation = |citation: &dalsegno_core::Citation| {
        let index = text[..text.find(&format!("[{}]", citation.r#ref)).unwrap_or(text.len())].chars().count();
        json!({ "type": "file_citation", "file_id": citation.document_id, "filename": citation.name, "index": index })
    };
    json!({ "type": "output_text", "text": text, "annotations": Vec::from_iter(citations.iter().map(annotation)), "logprobs": [] })
}

pub(super) fn message_id(run: &TaskRun) -> String {
    format!("msg_{}_{}", run.task_id, run.after)
}

pub(super) fn message(run: &TaskRun, status: &str, part: Option<Value>) -> Value {
    let content = Vec::from_iter(part);
    json!({ "type": "message", "id": message_id(run), "role": "assistant", "status": status, "content": content })
}

pub(super) fn function_call(Action { id, call_id, tool, arguments, .. }: &Action) -> Value {
    json!({
        "type": "function_call", "id": format!("fc_{id}"), "call_id": call_id, "name": tool,
        "arguments": arguments.to_string(), "status": "completed",
    })
}

/// What the response's message says, if it has one.
pub(super) fn answer(run: &TaskRun, stop: &RunEnd) -> Option<String> {
    match stop {
        RunEnd::Ended(TaskStatus::Completed, ending) => Some(ending.output.plain().into_owned()),
        RunEnd::Waiting(actions) => Some(run.notice(actions)),
        RunEnd::Ended(..) | RunEnd::Calls(_) | RunEnd::Unfinished => None,
    }
}

pub(super) fn object(run: &TaskRun, stop: &RunEnd) -> Value {
    let TaskRun { task_id, after, created_at, spec, usage, .. } = run;
    let sampling = |name: &str, usual: f64| spec.sampling.get(name).cloned().unwrap_or(usual.into());
    let mut response = json!({
        "id": format!("resp_{task_id}_{after}"), "object": "response", "task_id": task_id, "model": spec.agent,
        "created_at": created_at.0 / 1000, "completed_at": null, "error": null, "incomplete_details": null, "usage": null,
        "output": Vec::from_iter(answer(run, stop).map(|text| message(run, "completed", Some(text_part(&text, Some(stop)))))),
        "instructions": Some(&spec.instructions).filter(|text| !text.is_empty()), "user": spec.user,
        "metadata": Object::from_iter(spec.metadata.iter().map(|(name, value)| (name.clone(), json::plain(value).into()))),
        "max_output_tokens": spec.max_output_tokens, "temperature": sampling("temperature", 1.0), "top_p": sampling("top_p", 1.0),
        "presence_penalty": sampling("presence_penalty", 0.0), "frequency_penalty": sampling("frequency_penalty", 0.0),
        "background": false, "previous_response_id": null, "text": { "format": { "type": "text" } },
        "tools": [], "tool_choice": "auto", "parallel_tool_calls": true, "max_tool_calls": null, "reasoning": null,
        "top_logprobs": 0, "truncation": "auto", "store": true, "service_tier": "default",
        "safety_identifier": null, "prompt_cache_key": null,
    });
    spec.echo.iter().for_each(|(name, value)| response[name] = value.clone());
    // A request may leave these out, and a response may not.
    for tool in response["tools"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        for name in ["description", "parameters", "strict"] {
            tool.entry(name).or_insert(Value::Null);
        }
    }
    if let Some(citations) = stop.citations() {
        response["citations"] = citations;
    }
    response["status"] = match stop {
        RunEnd::Unfinished if run.has_begun => "in_progress".into(),
        RunEnd::Unfinished => "queued".into(),
        RunEnd::Calls(calls) => {
            response["output"] = calls.iter().map(function_call).collect();
            "completed".into()
        }
        RunEnd::Waiting(actions) => {
            response["required_actions"] = json!(actions);
            // A client that takes `incomplete` for an error shows this, and not the output.
            response["incomplete_details"] = json!({ "reason": "action_required", "message": run.notice(actions) });
            "incomplete".into()
        }
        RunEnd::Ended(status, ending) => {
            // OpenAI's codes are a closed list, so ours goes into the message.
            let error = ending.error.as_ref().map(|error| format!("{}: {}", error.code, error.message));
            response["error"] = error
                .map(|message| json!({ "type": "server_error", "code": "server_error", "message": message }))
                .into();
            json!(status)
        }
    };
    if !matches!(stop, RunEnd::Unfinished) {
        let tokens = usage.total.tokens;
        response["completed_at"] = (response["status"] == "completed").then_some(run.latest_at.0 / 1000).into();
        response["usage"] = json!({
            "input_tokens": tokens.prompt_tokens, "output_tokens": tokens.completion_tokens, "total_tokens": tokens.total(),
            "input_tokens_details": { "cached_tokens": tokens.cached_tokens, "cache_write_tokens": tokens.cache_write_tokens },
            "output_tokens_details": { "reasoning_tokens": tokens.reasoning_tokens },
        });
    }
    response
}
