//! `POST /v1/chat/completions`.

use axum::{
    Json,
    response::{IntoResponse, Response, sse},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    final_error,
    params::{Content, Params},
    retries::Identity,
};
use crate::{
    api::{
        ApiError,
        extract::Body,
        protocols::{
            TASK_HEADER,
            caller::Caller,
            leg::{Beat, Leg, Stop},
            transcript::{Transcript, WireCall},
        },
    },
    session::{Action, Status, json, json::Object},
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

pub async fn create(caller: Caller, Body(request): Body<Object>) -> Result<Response, ApiError> {
    let (identity, mut params) = (Identity::of(&caller, &request)?, Params::new(request));
    let transcript = transcript(params.require("messages")?);
    let is_streamed = params.take("stream")?.unwrap_or(false);
    let wants_usage = params.take::<Value>("stream_options")?.is_some_and(|options| options["include_usage"] == true);
    let format = params.take("response_format")?;
    let (goal, functions) = params.finish(&caller, format).await?;
    let mut leg = match caller.go_on(&transcript, &goal).await? {
        Some(leg) => leg,
        None => identity.start(&caller, transcript.into_goal("messages", goal)?, functions).await?,
    };
    if is_streamed {
        return Ok(stream(leg, wants_usage));
    }
    let stop = leg.stop().await;
    Ok(([(TASK_HEADER, leg.task_id.clone())], whole(&leg, &stop).map(Json)).into_response())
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

fn whole(leg: &Leg, stop: &Stop) -> Result<Value, ApiError> {
    let message = match stop {
        Stop::Ended(Status::Completed, ending) => {
            json!({ "role": "assistant", "content": json::plain(&ending.output) })
        }
        Stop::Calls(calls) => json!({ "role": "assistant", "content": null, "tool_calls": tool_calls(calls) }),
        Stop::Waiting(actions) => json!({ "role": "assistant", "content": leg.notice(actions) }),
        Stop::Ended(..) | Stop::Unfinished => return Err(leg.trouble(stop)),
    };
    let mut completion = last(leg, "chat.completion", ("message", message), stop);
    completion["usage"] = usage(leg);
    Ok(completion)
}

fn stream(leg: Leg, wants_usage: bool) -> Response {
    const CHUNK: &str = "chat.completion.chunk";
    let frame = |data: Value| sse::Event::default().data(data.to_string());
    let delta =
        |leg: &Leg, delta: Value| object(leg, CHUNK, json!([{ "index": 0, "delta": delta, "finish_reason": null }]));
    let opening = vec![frame(delta(&leg, json!({ "role": "assistant", "content": "" })))];
    let mut has_spoken = false;
    leg.stream(opening, move |leg, beat| {
        // Text cannot be taken back, so each reply is a paragraph of its own.
        let mut say = |text: String, is_first: bool| {
            let gap = if std::mem::replace(&mut has_spoken, true) && is_first { "\n\n" } else { "" };
            delta(leg, json!({ "content": format!("{gap}{text}") }))
        };
        let stop = match beat {
            Beat::Text { text, is_first } => return vec![frame(say(text, is_first))],
            Beat::Event(_) => return Vec::new(),
            Beat::Stop(stop) => stop,
        };
        let mut chunks = match &stop {
            Stop::Ended(Status::Completed, _) => Vec::new(),
            Stop::Calls(calls) => vec![delta(leg, json!({ "tool_calls": tool_calls(calls) }))],
            Stop::Waiting(actions) => vec![say(leg.notice(actions), true)],
            Stop::Ended(..) | Stop::Unfinished => {
                return vec![frame(json!({ "error": final_error(&leg.trouble(&stop)) }))];
            }
        };
        chunks.push(last(leg, CHUNK, ("delta", json!({})), &stop));
        if wants_usage {
            let mut chunk = object(leg, CHUNK, json!([]));
            chunk["usage"] = usage(leg);
            chunks.push(chunk);
        }
        chunks.into_iter().map(frame).chain([sse::Event::default().data("[DONE]")]).collect()
    })
}

fn object(leg: &Leg, kind: &str, choices: Value) -> Value {
    let Leg { task_id, after, created_at, goal, .. } = leg;
    json!({
        "id": format!("chatcmpl-{task_id}-{after}"), "object": kind, "created": created_at.0 / 1000, "model": goal.agent,
        "task_id": task_id, "choices": choices,
    })
}

/// The object that says why the reply ends.
fn last(leg: &Leg, kind: &str, (field, content): (&str, Value), stop: &Stop) -> Value {
    let reason = if matches!(stop, Stop::Calls(_)) { "tool_calls" } else { "stop" };
    let mut object = object(leg, kind, json!([{ "index": 0, field: content, "finish_reason": reason }]));
    if let Stop::Waiting(actions) = stop {
        object["required_actions"] = json!(actions);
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

fn usage(leg: &Leg) -> Value {
    let tokens = leg.usage.total.tokens;
    json!({
        "prompt_tokens": tokens.prompt_tokens, "completion_tokens": tokens.completion_tokens, "total_tokens": tokens.total(),
        "prompt_tokens_details": { "cached_tokens": tokens.cached_tokens },
        "completion_tokens_details": { "reasoning_tokens": tokens.reasoning_tokens },
    })
}
