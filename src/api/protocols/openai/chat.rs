//! `POST /v1/chat/completions`.

use axum::{
    Json,
    response::{IntoResponse, Response, sse},
};
use dalsegno_core::{Action, TaskStatus, json::Object};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    final_error, handoff,
    params::{Content, Params},
    retries::RequestIdentity,
};
use crate::api::{
    ApiError,
    http::extract::Body,
    protocols::{
        TASK_HEADER,
        client::ProtocolClient,
        run::{RunEnd, RunEvent, TaskRun},
        transcript::{Transcript, WireCall},
    },
};

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message {
    #[serde(alias = "developer")]
    System {
        content: Content,
    },
    User {
        content: Content,
    },
    Assistant {
        content: Option<Content>,
        tool_calls: Option<Vec<WireCall>>,
    },
    Tool {
        content: Content,
        tool_call_id: String,
    },
}

pub async fn create(client: ProtocolClient, Body(request): Body<Object>) -> Result<Response, ApiError> {
    let (identity, mut params) = (RequestIdentity::of(&client, &request)?, Params::new(request));
    let transcript = transcript(params.require("messages")?);
    let is_streamed = params.take("stream")?.unwrap_or(false);
    let wants_usage = params.take::<Value>("stream_options")?.is_some_and(|options| options["include_usage"] == true);
    let format = params.take("response_format")?;
    let (spec, functions) = params.finish(&client, format).await?;
    let mut run = match handoff::go_on(&client, &transcript, &spec, &functions).await? {
        Some(run) => run,
        None => identity.start(&client, transcript.into_spec("messages", spec)?, functions).await?,
    };
    if is_streamed {
        return Ok(stream(run, wants_usage));
    }
    let stop = run.stop().await;
    Ok(([(TASK_HEADER, run.task_id.clone())], whole(&run, &stop).map(Json)).into_response())
}

fn transcript(messages: Vec<Message>) -> Transcript {
    let mut transcript = Transcript::default();
    for message in messages {
        match message {
            Message::System { content } => transcript.instruct(&content.into_text()),
            Message::User { content } => transcript.user(content.into_input()),
            Message::Tool { content, tool_call_id } => transcript.result(tool_call_id, &content.into_text()),
            Message::Assistant { content, tool_calls } => {
                let text = content.map(Content::into_text).unwrap_or_default();
                transcript.assistant(&text, tool_calls.unwrap_or_default());
            }
        }
    }
    transcript
}

fn whole(run: &TaskRun, stop: &RunEnd) -> Result<Value, ApiError> {
    let message = match stop {
        RunEnd::Ended(TaskStatus::Completed, ending) => {
            json!({ "role": "assistant", "content": ending.output.plain() })
        }
        RunEnd::Calls(calls) => json!({ "role": "assistant", "content": null, "tool_calls": tool_calls(calls) }),
        RunEnd::Waiting(actions) => json!({ "role": "assistant", "content": run.notice(actions) }),
        RunEnd::Ended(..) | RunEnd::Unfinished => return Err(run.error(stop)),
    };
    let mut completion = last(run, "chat.completion", ("message", message), stop);
    completion["usage"] = usage(run);
    Ok(completion)
}

fn stream(run: TaskRun, wants_usage: bool) -> Response {
    const CHUNK: &str = "chat.completion.chunk";
    let frame = |data: Value| sse::Event::default().data(data.to_string());
    let delta = |run: &TaskRun, delta: Value| {
        object(run, CHUNK, json!([{ "index": 0, "delta": delta, "finish_reason": null }]))
    };
    let opening = vec![frame(delta(&run, json!({ "role": "assistant", "content": "" })))];
    let mut has_spoken = false;
    run.stream_with(opening, move |run, event| {
        // Text cannot be taken back, so each reply is a paragraph of its own.
        let mut say = |text: String, is_first: bool| {
            let gap = if std::mem::replace(&mut has_spoken, true) && is_first { "\n\n" } else { "" };
            delta(run, json!({ "content": format!("{gap}{text}") }))
        };
        let stop = match event {
            RunEvent::Text { text, is_first } => return vec![frame(say(text, is_first))],
            RunEvent::Event(_) => return Vec::new(),
            RunEvent::Stop(stop) => stop,
        };
        let mut chunks = match &stop {
            RunEnd::Ended(TaskStatus::Completed, _) => Vec::new(),
            RunEnd::Calls(calls) => vec![delta(run, json!({ "tool_calls": tool_calls(calls) }))],
            RunEnd::Waiting(actions) => vec![say(run.notice(actions), true)],
            RunEnd::Ended(..) | RunEnd::Unfinished => {
                return vec![frame(json!({ "error": final_error(&run.error(&stop)) }))];
            }
        };
        chunks.push(last(run, CHUNK, ("delta", json!({})), &stop));
        if wants_usage {
            let mut chunk = object(run, CHUNK, json!([]));
            chunk["usage"] = usage(run);
            chunks.push(chunk);
        }
        chunks.into_iter().map(frame).chain([sse::Event::default().data("[DONE]")]).collect()
    })
}

fn object(run: &TaskRun, kind: &str, choices: Value) -> Value {
    let TaskRun { task_id, after, created_at, spec, .. } = run;
    json!({
        "id": format!("chatcmpl-{task_id}-{after}"), "object": kind, "created": created_at.0 / 1000, "model": spec.agent,
        "task_id": task_id, "choices": choices,
    })
}

/// The object that says why the reply ends.
fn last(run: &TaskRun, kind: &str, (field, content): (&str, Value), stop: &RunEnd) -> Value {
    let reason = if matches!(stop, RunEnd::Calls(_)) { "tool_calls" } else { "stop" };
    let mut object = object(run, kind, json!([{ "index": 0, field: content, "finish_reason": reason }]));
    if let RunEnd::Waiting(actions) = stop {
        object["required_actions"] = json!(actions);
    }
    if let Some(citations) = stop.citations() {
        object["citations"] = citations;
    }
    object
}

fn tool_calls(calls: &[Action]) -> Vec<Value> {
    let call = |(index, action): (usize, &Action)| {
        let function = json!({ "name": action.tool, "arguments": action.arguments.to_string() });
        json!({ "index": index, "id": action.call_id, "type": "function", "function": function })
    };
    calls.iter().enumerate().map(call).collect()
}

fn usage(run: &TaskRun) -> Value {
    let tokens = run.usage.total.tokens;
    json!({
        "prompt_tokens": tokens.prompt_tokens, "completion_tokens": tokens.completion_tokens, "total_tokens": tokens.total(),
        "prompt_tokens_details": { "cached_tokens": tokens.cached_tokens },
        "completion_tokens_details": { "reasoning_tokens": tokens.reasoning_tokens },
    })
}
