//! AG-UI, for front ends such as CopilotKit. The front end keeps the conversation.

mod interrupts;

use std::collections::HashSet;

use axum::response::{Response, sse};
use dalsegno_core::{Action, Event, Input, Part, TaskSpec, TaskStatus, json};
use serde::Deserialize;
use serde_json::{Value, json};

use self::interrupts::{Resume, interrupt};
use super::{
    client::ProtocolClient,
    run::{RunEnd, RunEvent, TaskRun},
    transcript::{self, Transcript, WireCall},
};
use crate::api::{
    ApiError,
    http::extract::{Body, Path},
    tasks::create::functions::Function,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunInput {
    thread_id: String,
    run_id: String,
    messages: Vec<Message>,
    #[serde(default)]
    tools: Vec<Function>,
    #[serde(default)]
    context: Vec<Context>,
    #[serde(default)]
    state: Value,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Message {
    #[serde(alias = "developer")]
    System {
        content: String,
    },
    User {
        content: Content,
    },
    Assistant {
        content: Option<String>,
        tool_calls: Option<Vec<WireCall>>,
    },
    Tool {
        content: Content,
        tool_call_id: String,
        error: Option<String>,
    },
    /// Only for the screen.
    #[serde(alias = "reasoning")]
    Activity {},
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of text and image parts")]
enum Content {
    Text(String),
    Parts(Vec<ContentPart>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart {
    Text { text: String },
    Image { source: Source },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Source {
    Url { value: String },
    Data { value: String, mime_type: String },
}

#[derive(Deserialize)]
struct Context {
    description: String,
    value: Value,
}

impl Content {
    fn into_input(self) -> Input {
        let part = |part| match part {
            ContentPart::Text { text } => Part::Text { text },
            ContentPart::Image { source: Source::Url { value } } => Part::Image { url: value },
            ContentPart::Image { source: Source::Data { value, mime_type } } => {
                Part::Image { url: format!("data:{mime_type};base64,{value}") }
            }
        };
        match self {
            Self::Text(text) => Input::Text(text),
            Self::Parts(parts) => transcript::input(parts.into_iter().map(part).collect()),
        }
    }
}

pub async fn run(
    client: ProtocolClient,
    Path(name): Path<String>,
    Body(input): Body<RunInput>,
) -> Result<Response, ApiError> {
    let RunInput { thread_id, run_id, messages, tools, context, state, resume } = input;
    let mut translator = Translator { thread_id, run_id, state, ..Translator::default() };
    let mut transcript = translator.read(messages);
    context.iter().for_each(|it| transcript.instruct(&format!("{}: {}", it.description, json::plain(&it.value))));
    if translator.state.as_object().is_some_and(|state| state.keys().any(|name| name != "plan")) {
        transcript.instruct(&format!("The page's state: {}", translator.state));
    }
    let decisions = resume.into_iter().flatten().map(Resume::decision).collect::<Result<Vec<_>, _>>()?;
    client.find(&name).await?;
    let metadata = [("ag_ui_thread".into(), translator.thread_id.as_str().into())].into();
    let spec = TaskSpec { agent: name, user: client.user(), metadata, ..TaskSpec::default() };
    let run = if !decisions.is_empty() {
        client.give_decisions(decisions, &spec).await?
    } else if let Some(run) = client.go_on(&transcript, &spec).await? {
        run
    } else {
        let idempotency = client.idempotency(&(&translator.thread_id, &translator.run_id))?;
        client.start(transcript.into_spec("messages", spec)?, tools, idempotency).await?
    };
    let ids =
        json!({ "threadId": translator.thread_id, "runId": translator.run_id, "metadata": { "task_id": run.task_id } });
    translator.emit("RUN_STARTED", ids);
    Ok(run.cancelled_by_hanging_up().stream_with(std::mem::take(&mut translator.frames), move |run, event| {
        match event {
            RunEvent::Text { text, is_first } => translator.say(run, &text, is_first),
            RunEvent::Event(record) => translator.pass(run, record.seq, &record.event),
            RunEvent::Stop(stop) => translator.finish(run, &stop),
        }
        std::mem::take(&mut translator.frames)
    }))
}

#[derive(Default)]
struct Translator {
    thread_id: String,
    run_id: String,
    state: Value,
    frames: Vec<sse::Event>,
    /// The assistant's latest message, and whether its text is still coming.
    message_id: Option<String>,
    is_text_open: bool,
    messages: usize,
    /// The ids of the calls that the front end has, and of those that it has the results of.
    calls: HashSet<String>,
    results: HashSet<String>,
}

impl Translator {
    fn read(&mut self, messages: Vec<Message>) -> Transcript {
        let mut transcript = Transcript::default();
        for message in messages {
            match message {
                Message::System { content } => transcript.instruct(&content),
                Message::User { content } => transcript.user(content.into_input()),
                Message::Assistant { content, tool_calls } => {
                    self.calls.extend(tool_calls.iter().flatten().map(|call| call.id.clone()));
                    transcript.assistant(&content.unwrap_or_default(), tool_calls.unwrap_or_default());
                }
                Message::Tool { content, tool_call_id, error } => {
                    self.results.insert(tool_call_id.clone());
                    let failure = error.map(|error| json!({ "error": error }).to_string());
                    transcript
                        .result(tool_call_id, &failure.unwrap_or_else(|| content.into_input().text().into_owned()));
                }
                Message::Activity {} => {}
            }
        }
        transcript
    }

    fn emit(&mut self, kind: &str, mut data: Value) {
        data["type"] = kind.into();
        self.frames.push(sse::Event::default().data(data.to_string()));
    }

    fn message_id(&mut self, run: &TaskRun) -> String {
        self.messages += usize::from(self.message_id.is_none());
        self.message_id.get_or_insert_with(|| format!("{}-{}-m{}", run.task_id, run.after, self.messages)).clone()
    }

    fn say(&mut self, run: &TaskRun, text: &str, is_first: bool) {
        if is_first || !self.is_text_open {
            self.end_text();
            (self.message_id, self.is_text_open) = (None, true);
            let id = self.message_id(run);
            self.emit("TEXT_MESSAGE_START", json!({ "messageId": id, "role": "assistant" }));
        }
        if !text.is_empty() {
            self.emit("TEXT_MESSAGE_CONTENT", json!({ "messageId": self.message_id, "delta": text }));
        }
    }

    fn end_text(&mut self) {
        if std::mem::take(&mut self.is_text_open) {
            self.emit("TEXT_MESSAGE_END", json!({ "messageId": self.message_id }));
        }
    }

    fn pass(&mut self, run: &TaskRun, seq: i64, event: &Event) {
        self.end_text();
        match event {
            Event::ModelStarted(_) => self.message_id = None,
            // Not sooner, or the front end would run a call of its own that the gate has yet to pass.
            Event::ToolStarted { call_id, tool, arguments, .. }
            | Event::ActionRequired { action: Action { call_id, tool, arguments, .. } } => {
                self.call(run, call_id, tool, arguments)
            }
            Event::ToolCompleted(done)
                if self.calls.contains(&done.call_id) && !self.results.contains(&done.call_id) =>
            {
                let error = done.envelope.error.as_ref().map(|error| json!({ "error": error }));
                let content = error.as_ref().map_or_else(|| done.envelope.result.plain(), json::plain);
                let id = format!("{}-r{seq}", run.task_id);
                self.emit(
                    "TOOL_CALL_RESULT",
                    json!({ "messageId": id, "toolCallId": done.call_id, "content": content, "role": "tool" }),
                );
            }
            Event::PlanUpdated { plan, .. } => {
                let mut state = self.state.as_object().cloned().unwrap_or_default();
                state.insert("plan".into(), json!(plan));
                self.emit("STATE_SNAPSHOT", json!({ "snapshot": state }));
            }
            _ => {}
        }
    }

    fn call(&mut self, run: &TaskRun, id: &str, tool: &str, arguments: &Value) {
        if self.calls.insert(id.to_owned()) {
            let parent = self.message_id(run);
            self.emit("TOOL_CALL_START", json!({ "toolCallId": id, "toolCallName": tool, "parentMessageId": parent }));
            self.emit("TOOL_CALL_ARGS", json!({ "toolCallId": id, "delta": arguments.to_string() }));
            self.emit("TOOL_CALL_END", json!({ "toolCallId": id }));
        }
    }

    fn finish(&mut self, run: &TaskRun, stop: &RunEnd) {
        self.end_text();
        if let RunEnd::Calls(actions) | RunEnd::Waiting(actions) = stop {
            actions.iter().for_each(|action| self.call(run, &action.call_id, &action.tool, &action.arguments));
        }
        if let Some(citations) = stop.citations() {
            self.emit("CUSTOM", json!({ "name": "citations", "value": citations }));
        }
        let mut finished = json!({ "threadId": self.thread_id, "runId": self.run_id });
        finished["outcome"] = match stop {
            RunEnd::Ended(TaskStatus::Completed, ending) => {
                finished["result"] = ending.output.parse();
                json!({ "type": "success" })
            }
            RunEnd::Ended(TaskStatus::Cancelled, _) => json!({ "type": "cancelled" }),
            RunEnd::Calls(calls) => {
                json!({ "type": "success", "pendingToolCallIds": Vec::from_iter(calls.iter().map(|call| &call.call_id)) })
            }
            RunEnd::Waiting(actions) => {
                json!({ "type": "interrupt", "interrupts": Vec::from_iter(actions.iter().map(interrupt)) })
            }
            RunEnd::Ended(..) | RunEnd::Unfinished => {
                let problem = run.error(stop).problem;
                return self.emit("RUN_ERROR", json!({ "code": problem.code, "message": problem.message }));
            }
        };
        self.emit("RUN_FINISHED", finished);
    }
}
