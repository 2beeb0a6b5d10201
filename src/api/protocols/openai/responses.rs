//! `/v1/responses`. A response is a leg of a task, so its id is the task's and the event that the leg follows.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    params::{self, Content, Params},
    responses_stream,
    retries::Identity,
};
use crate::{
    api::{
        ApiError,
        extract::{Body, Path, Query},
        protocols::{
            TASK_HEADER,
            caller::Caller,
            leg::{Leg, Stop},
            transcript::{CalledFunction, Transcript, WireCall},
        },
        tasks,
    },
    session::{Action, Goal, Input, Status, json, json::Object},
    store::Scope,
};

/// What a response says back of its request.
const ECHOED: [&str; 5] = ["background", "previous_response_id", "text", "tool_choice", "tools"];

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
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

pub async fn create(caller: Caller, Body(request): Body<Object>) -> Result<Response, ApiError> {
    let echo = request.iter().filter(|(name, value)| ECHOED.contains(&name.as_str()) && !value.is_null());
    let echo: Object = echo.map(|(name, value)| (name.clone(), value.clone())).collect();
    let (identity, mut params) = (Identity::of(&caller, &request)?, Params::new(request));
    let transcript = transcript(params.take("instructions")?, params.require("input")?)?;
    let (is_streamed, is_background) = (params.take("stream")?, params.take("background")?);
    let previous: Option<String> = params.take("previous_response_id")?;
    let mut text = Params::new(params.take("text")?.unwrap_or_default());
    if text.take::<Value>("verbosity")?.is_some() {
        return Err(params::unsupported("text.verbosity"));
    }
    let (goal, functions) = params.finish(&caller, text.take("format")?).await?;
    let mut leg = match caller.go_on(&transcript, &goal).await? {
        Some(leg) => leg,
        None => {
            let goal = after(&caller, previous.as_deref(), Goal { echo: echo.clone(), ..goal }).await?;
            identity.start(&caller, transcript.into_goal("input", goal)?, functions).await?
        }
    };
    leg.goal.echo = echo;
    Ok(match (is_streamed, is_background) {
        (Some(true), _) => responses_stream::stream(leg, None),
        (_, Some(true)) => respond(&leg, &Stop::Unfinished),
        _ => match leg.stop().await {
            Stop::Unfinished => ([(TASK_HEADER, leg.task_id.clone())], leg.trouble(&Stop::Unfinished)).into_response(),
            stop => respond(&leg, &stop),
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
    caller: Caller,
    Path(id): Path<String>,
    Query(query): Query<RetrieveQuery>,
) -> Result<Response, ApiError> {
    caller.principal.require(&[Scope::Read])?;
    let leg = find(&caller, &id).await?;
    if query.stream {
        return Ok(responses_stream::stream(leg, query.starting_after));
    }
    let mut leg = leg.so_far();
    let stop = leg.stop().await;
    Ok(respond(&leg, &stop))
}

/// It answers once the task has stopped, which a write under way can delay.
pub async fn cancel(caller: Caller, Path(id): Path<String>) -> Result<Response, ApiError> {
    let mut leg = find(&caller, &id).await?;
    caller.cancel(&leg.task_id).await?;
    let stop = leg.end().await;
    if caller.principal.may_read() {
        return Ok(respond(&leg, &stop));
    }
    let whole = object(&leg, &stop);
    let state = ["id", "object", "task_id", "model", "created_at", "status"].map(|name| (name, whole[name].clone()));
    Ok(Json(Value::from_iter(state.into_iter().chain([("output", json!([]))]))).into_response())
}

async fn find(caller: &Caller, id: &str) -> Result<Leg, ApiError> {
    let place = id.strip_prefix("resp_").and_then(|rest| rest.split_once('_'));
    let place =
        place.and_then(|(task_id, after)| Some((task_id.parse::<uuid::Uuid>().ok()?, after.parse::<u32>().ok()?)));
    let (task_id, after) = place.ok_or_else(|| ApiError::not_found("response", id))?;
    Leg::follow(caller, &task_id.to_string(), after.into()).await
}

/// The new task has a copy of the conversation, so that several can branch from one response.
async fn after(caller: &Caller, previous: Option<&str>, goal: Goal) -> Result<Goal, ApiError> {
    let Some(previous) = previous else { return Ok(goal) };
    caller.principal.require(&[Scope::Read])?;
    let task_id = find(caller, previous).await?.task_id.clone();
    let (_, session) = tasks::history(&caller.app, &caller.principal.tenant, &task_id).await?;
    let user = session.goal().user.clone();
    if goal.user.is_some() && goal.user != user {
        return Err(ApiError::invalid("user", "must be that of the previous response"));
    }
    let unfinished = "its task has not ended; send the outputs of its function calls, decide its actions, or cancel it";
    session.pass_history_to(Goal { user, ..goal }).ok_or_else(|| ApiError::invalid("previous_response_id", unfinished))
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
    for item in params::parse::<Vec<Item>>("input", json!(items))? {
        match item {
            Item::Message { role: Role::System, content } => transcript.instruct(&content.into_text()),
            Item::Message { role: Role::User, content } => transcript.user(content.into_input()),
            Item::Message { role: Role::Assistant, content } => transcript.assistant(&content.into_text(), []),
            Item::FunctionCall { call_id: id, name, arguments } => {
                transcript.assistant("", [WireCall { id, function: CalledFunction { name, arguments } }])
            }
            Item::FunctionCallOutput { call_id, output } => transcript.result(call_id, &output.into_text()),
            Item::Reasoning {} => {}
        }
    }
    Ok(transcript)
}

fn respond(leg: &Leg, stop: &Stop) -> Response {
    ([(TASK_HEADER, leg.task_id.clone())], Json(object(leg, stop))).into_response()
}

pub(super) fn text_part(text: &str) -> Value {
    json!({ "type": "output_text", "text": text, "annotations": [], "logprobs": [] })
}

pub(super) fn message_id(leg: &Leg) -> String {
    format!("msg_{}_{}", leg.task_id, leg.after)
}

pub(super) fn message(leg: &Leg, status: &str, text: Option<&str>) -> Value {
    let content = Vec::from_iter(text.map(text_part));
    json!({ "type": "message", "id": message_id(leg), "role": "assistant", "status": status, "content": content })
}

pub(super) fn function_call(Action { id, call_id, tool, arguments, .. }: &Action) -> Value {
    json!({
        "type": "function_call", "id": format!("fc_{id}"), "call_id": call_id, "name": tool,
        "arguments": arguments.to_string(), "status": "completed",
    })
}

/// What the response's message says, if it has one.
pub(super) fn answer(leg: &Leg, stop: &Stop) -> Option<String> {
    match stop {
        Stop::Ended(Status::Completed, ending) => Some(json::plain(&ending.output).into_owned()),
        Stop::Waiting(actions) => Some(leg.notice(actions)),
        Stop::Ended(..) | Stop::Calls(_) | Stop::Unfinished => None,
    }
}

pub(super) fn object(leg: &Leg, stop: &Stop) -> Value {
    let Leg { task_id, after, created_at, goal, usage, .. } = leg;
    let sampling = |name: &str, usual: f64| goal.sampling.get(name).cloned().unwrap_or(usual.into());
    let mut response = json!({
        "id": format!("resp_{task_id}_{after}"), "object": "response", "task_id": task_id, "model": goal.agent,
        "created_at": created_at.0 / 1000, "completed_at": null, "error": null, "incomplete_details": null, "usage": null,
        "output": Vec::from_iter(answer(leg, stop).map(|text| message(leg, "completed", Some(&text)))),
        "instructions": Some(&goal.instructions).filter(|text| !text.is_empty()), "user": goal.user,
        "metadata": Object::from_iter(goal.metadata.iter().map(|(name, value)| (name.clone(), json::plain(value).into()))),
        "max_output_tokens": goal.max_output_tokens, "temperature": sampling("temperature", 1.0), "top_p": sampling("top_p", 1.0),
        "presence_penalty": sampling("presence_penalty", 0.0), "frequency_penalty": sampling("frequency_penalty", 0.0),
        "background": false, "previous_response_id": null, "text": { "format": { "type": "text" } },
        "tools": [], "tool_choice": "auto", "parallel_tool_calls": true, "max_tool_calls": null, "reasoning": null,
        "top_logprobs": 0, "truncation": "auto", "store": true, "service_tier": "default",
        "safety_identifier": null, "prompt_cache_key": null,
    });
    goal.echo.iter().for_each(|(name, value)| response[name] = value.clone());
    response["status"] = match stop {
        Stop::Unfinished if leg.has_begun => "in_progress".into(),
        Stop::Unfinished => "queued".into(),
        Stop::Calls(calls) => {
            response["output"] = calls.iter().map(function_call).collect();
            "completed".into()
        }
        Stop::Waiting(actions) => {
            response["required_actions"] = json!(actions);
            "incomplete".into()
        }
        Stop::Ended(status, ending) => {
            // OpenAI's codes are a closed list, so ours goes into the message.
            let error = ending.error.as_ref().map(|error| format!("{}: {}", error.code, error.message));
            response["error"] = error.map(|message| json!({ "code": "server_error", "message": message })).into();
            json!(status)
        }
    };
    if !matches!(stop, Stop::Unfinished) {
        let tokens = usage.total.tokens;
        response["completed_at"] = (response["status"] == "completed").then_some(leg.latest_at.0 / 1000).into();
        response["usage"] = json!({
            "input_tokens": tokens.prompt_tokens, "output_tokens": tokens.completion_tokens, "total_tokens": tokens.total(),
            "input_tokens_details": { "cached_tokens": tokens.cached_tokens, "cache_write_tokens": tokens.cache_write_tokens },
            "output_tokens_details": { "reasoning_tokens": tokens.reasoning_tokens },
        });
    }
    response
}
