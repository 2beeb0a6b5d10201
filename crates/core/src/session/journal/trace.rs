//! A journal laid out for people: the per-step log and the conversation.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Call, Envelope, Event, EventRecord, Failure, Guard, Input, Message, ModelCompleted, ModelStarted, Part, Prompt,
    Route, StepUsage, Time, ToolCompleted, json,
    workflow::{StageCalled, StageStatus},
};

const SUMMARY_CHARS: usize = 200;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub task_id: String,
    pub step: u32,
    pub model: String,
    /// Why that model.
    pub route: Route,
    /// Requests made for this step, counting the one that succeeded.
    pub attempts: u32,
    pub input_messages_count: usize,
    #[serde(flatten)]
    pub usage: StepUsage,
    /// From the step's first request to its last result.
    pub duration_ms: u64,
    pub model_response: ModelResponse,
    /// In call order.
    pub tool_results: Vec<CallResult>,
    pub tool_result_summary: String,
    /// Those that its scripts made, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub script_calls: Vec<ScriptCall>,
    /// The check that took the reply back, if one did. None of its calls ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<Guard>,
}

impl Step {
    /// Each call with its result, and after a script the calls that it made.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, Option<&CallResult>)> {
        self.model_response.tool_calls.iter().flat_map(|call| {
            let inner = self.script_calls.iter().filter(|it| it.parent_call_id == call.id);
            let own = (call, self.tool_results.iter().find(|result| result.call_id == call.id));
            [own].into_iter().chain(inner.map(|it| (&it.call, it.result.as_ref())))
        })
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ScriptCall {
    /// The script's own call.
    pub parent_call_id: String,
    #[serde(flatten)]
    pub call: Call,
    pub result: Option<CallResult>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelResponse {
    pub thinking: Option<String>,
    pub content: Option<String>,
    pub tool_calls: Vec<Call>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CallResult {
    pub call_id: String,
    pub tool: String,
    pub duration_ms: u64,
    /// The task that carried it out, if a sub-agent did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child_id: Option<String>,
    #[serde(flatten)]
    pub envelope: Envelope,
}

impl From<&ToolCompleted> for CallResult {
    fn from(done: &ToolCompleted) -> Self {
        let ToolCompleted { call_id, tool, duration_ms, child_id, envelope, .. } = done.clone();
        Self { call_id, tool, duration_ms, child_id, envelope }
    }
}

/// A stage of a workflow.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Stage {
    pub id: String,
    pub status: StageStatus,
    pub error: Option<Failure>,
    pub started_at: Time,
    pub duration_ms: u64,
    /// One for each attempt at each item.
    pub calls: Vec<StageCall>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StageCall {
    pub index: usize,
    pub attempt: u32,
    #[serde(flatten)]
    pub call: Call,
    pub result: Option<CallResult>,
    /// Those that it made, if it is a script.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub script_calls: Vec<ScriptCall>,
}

/// A message as the model saw it. Call ids are the model's own.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum TraceMessage {
    System { content: String },
    User { content: Input },
    Assistant { content: String, tool_calls: Vec<TraceCall> },
    Tool { tool_call_id: String, content: String },
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TraceCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

/// The steps whose reply has arrived.
pub fn steps(task_id: &str, journal: &[EventRecord]) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut request: Option<&ModelStarted> = None;
    let (mut began, mut scripts) = (Default::default(), script_calls(journal));
    for EventRecord { at, event, .. } in journal {
        match (event, request) {
            (Event::ModelStarted(started), _) => {
                began = if started.attempt == 1 { *at } else { began };
                request = Some(started);
            }
            (Event::ModelCompleted(reply), Some(request)) => {
                let text = |text: &String| (!text.is_empty()).then(|| text.clone());
                let tool_calls = reply.tool_calls.iter().map(|call| Call { native: None, ..call.clone() }).collect();
                steps.push(Step {
                    task_id: task_id.to_owned(),
                    step: reply.step,
                    model: reply.model.clone(),
                    route: request.route,
                    attempts: request.attempt,
                    input_messages_count: request.input_messages_count,
                    usage: reply.usage,
                    duration_ms: at.millis_since(began),
                    model_response: ModelResponse {
                        thinking: text(&reply.thinking),
                        content: text(&reply.content),
                        tool_calls,
                    },
                    tool_results: Vec::new(),
                    tool_result_summary: String::new(),
                    script_calls: reply.tool_calls.iter().flat_map(|it| scripts.remove(&*it.id)).flatten().collect(),
                    withdrawn: None,
                });
            }
            (Event::ToolCompleted(done), _) => {
                let Some(step) = steps.last_mut() else { continue };
                step.duration_ms = at.millis_since(began);
                step.tool_results.extend(done.parent_call_id.is_none().then(|| CallResult::from(&**done)));
            }
            (Event::GuardTriggered { guard, .. }, _) if guard.withdraws_reply() => {
                steps.last_mut().into_iter().for_each(|step| step.withdrawn = Some(*guard));
            }
            (Event::ResultSummarised(summarised), _) => {
                let mut results = steps.last_mut().into_iter().flat_map(|step| &mut step.tool_results);
                let result = results.find(|result| result.call_id == summarised.call_id);
                if let Some((result, envelope)) = result.zip(summarised.envelope.clone()) {
                    result.envelope = envelope;
                }
            }
            _ => {}
        }
    }
    for step in &mut steps {
        let calls = &step.model_response.tool_calls;
        step.tool_results.sort_by_key(|result| calls.iter().position(|call| call.id == result.call_id));
        let lines: Vec<_> =
            step.tool_results.iter().map(|it| format!("{}: {}", it.tool, summary(&it.envelope))).collect();
        step.tool_result_summary = lines.join("\n");
    }
    steps
}

/// The stages that have begun or been skipped, in that order.
pub fn stages(journal: &[EventRecord]) -> Vec<Stage> {
    let (mut stages, mut scripts) = (Vec::<Stage>::new(), script_calls(journal));
    for EventRecord { at, event, .. } in journal {
        if let Event::StageStarted { stage: id, .. } | Event::StageCompleted { stage: id, .. } = event
            && stages.iter().all(|stage| stage.id != *id)
        {
            let (id, status) = (id.clone(), StageStatus::Running);
            stages.push(Stage { id, status, error: None, started_at: *at, duration_ms: 0, calls: Vec::new() });
        }
        for stage in &mut stages {
            if stage.status == StageStatus::Running {
                stage.duration_ms = at.millis_since(stage.started_at);
            }
            match event {
                Event::StageCalled(called) if called.stage == stage.id => {
                    let StageCalled { index, attempt, call, .. } = StageCalled::clone(called);
                    // A stage that has failed calls again only in a retry of the task.
                    (stage.status, stage.error) = (StageStatus::Running, None);
                    let script_calls = scripts.remove(&*call.id).unwrap_or_default();
                    stage.calls.push(StageCall { index, attempt, call, result: None, script_calls });
                }
                Event::ToolCompleted(done) if done.parent_call_id.is_none() => {
                    let made = stage.calls.iter_mut().rev().find(|made| made.call.id == done.call_id);
                    made.into_iter().for_each(|made| made.result = Some(CallResult::from(&**done)));
                }
                Event::StageCompleted { stage: id, status, error } if *id == stage.id => {
                    (stage.status, stage.error) = (*status, error.clone());
                }
                Event::TaskRetried { .. } if stage.status == StageStatus::Stopped => {
                    stage.status = StageStatus::Running
                }
                _ if event.ending().is_some() && stage.status == StageStatus::Running => {
                    stage.status = StageStatus::Stopped;
                }
                _ => {}
            }
        }
    }
    stages
}

/// By the id of their script's call.
fn script_calls(journal: &[EventRecord]) -> HashMap<&str, Vec<ScriptCall>> {
    let results = journal.iter().filter_map(|record| match &record.event {
        Event::ToolCompleted(done) if done.parent_call_id.is_some() => Some((&done.call_id, &**done)),
        _ => None,
    });
    let (results, mut scripts) = (HashMap::<_, _>::from_iter(results), HashMap::<_, Vec<_>>::new());
    for record in journal {
        let Event::ScriptAdvanced(advanced) = &record.event else { continue };
        scripts.entry(advanced.call_id.as_str()).or_default().extend(advanced.calls.iter().map(|call| ScriptCall {
            parent_call_id: advanced.call_id.clone(),
            call: call.clone(),
            result: results.get(&call.id).map(|&done| done.into()),
        }));
    }
    scripts
}

/// One line on what came of a call.
pub fn summary(envelope: &Envelope) -> String {
    let detail = envelope.error.as_ref().map_or(envelope.result.as_str(), |error| &error.message);
    format!("{} {}", json::name(&envelope.status), json::excerpt(detail, SUMMARY_CHARS))
}

/// With each reply as the model wrote it.
pub fn messages(prompt: Prompt<'_>) -> Vec<TraceMessage> {
    let system = TraceMessage::System { content: prompt.system.to_owned() };
    [system].into_iter().chain(history(prompt.messages, |reply| &reply.content)).collect()
}

/// For a page that shows a thread, so with each reply as its readers got it.
pub fn conversation(messages: &[Message]) -> Vec<TraceMessage> {
    history(messages, ModelCompleted::shown_content).collect()
}

fn history(messages: &[Message], content: fn(&ModelCompleted) -> &str) -> impl Iterator<Item = TraceMessage> {
    let call = |call: &Call| TraceCall {
        id: call.model_call_id.clone(),
        name: call.name.clone(),
        arguments: call.arguments.clone(),
    };
    messages.iter().map(move |message| match message {
        Message::User(input) => TraceMessage::User { content: input.clone() },
        Message::ToolImages(urls) => TraceMessage::User {
            content: Input::Parts(urls.iter().map(|url| Part::Image { url: url.clone() }).collect()),
        },
        Message::Notice(text) => TraceMessage::User { content: Input::Text(text.clone()) },
        Message::Assistant(reply) => TraceMessage::Assistant {
            content: content(reply).to_owned(),
            tool_calls: reply.tool_calls.iter().map(call).collect(),
        },
        Message::Tool(result) => {
            TraceMessage::Tool { tool_call_id: result.model_call_id.clone(), content: result.content.to_string() }
        }
    })
}
