//! A stored task, turned into a case.

mod facts;

use std::path::Path;

use dalsegno_core::{
    Call, Effect, ErrorCode, Failure, Input, Message, TaskSpec, TaskStatus,
    files::File,
    trace::{CallResult, Step},
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use self::facts::stable_arguments;
use super::{Suite, literal::case_text, score::CaseRun};
use crate::{eval::TaskExport, store::Task};

/// A case keeps this many of its thread's earlier tasks, the latest ones.
pub const MAX_EARLIER_TASKS: usize = 100;

/// What the user says is right.
#[derive(clap::Args, Default, PartialEq, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = CaseExpectations)]
pub struct Stated {
    /// Text that the answer must hold; may be given several times
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    contains: Vec<String>,
    /// A tool that must be called; several must be called in that order
    #[arg(long, value_name = "TOOL")]
    calls: Vec<String>,
    /// A tool that must not be called; may be given several times
    #[arg(long, value_name = "TOOL")]
    forbid: Vec<String>,
    /// What a judge should ask of the answer
    #[arg(long, value_name = "TEXT")]
    rubric: Option<String>,
}

pub struct Example<'a> {
    pub name: &'a str,
    pub is_good: bool,
    pub stated: &'a Stated,
    pub task: &'a Task,
    pub goal: &'a TaskSpec,
    /// Without those that were withdrawn.
    pub steps: &'a [Step],
    /// The tasks before it in its thread, newest first.
    pub earlier: &'a [Task],
    pub export: &'a TaskExport,
}

/// Where a suite expects one of a task's attachments, from the suite's own folder.
pub fn place_of(suite: &Path, task: &Task, file: &File) -> String {
    format!("{}-files/{}/{}", suite.file_stem().unwrap_or_default().to_string_lossy(), task.id, file.name)
}

/// Refuses a task that cannot become a case.
pub fn check_task(task: &Task) -> Result<(), Failure> {
    if task.workflow.is_some() {
        Err(Failure::new(ErrorCode::TaskIsWorkflow, "a suite scores agents; add one of this task's children"))
    } else if !task.status.is_ended() {
        Err(Failure::new(ErrorCode::TaskUnfinished, "the task has not ended; decide its actions or cancel it"))
    } else {
        Ok(())
    }
}

impl Example<'_> {
    /// The text to append to a suite. The task itself passes a good example, and fails a bad one.
    pub fn append_to(&self, path: &Path, suite: &str) -> Result<String, Failure> {
        let try_out = |fields: &Value| {
            let text = case_text(fields);
            let case = Suite::parse(path, &format!("{suite}{text}"))?.cases.pop();
            let faults = case.map(|case| CaseRun::of(&case, self.task, self.steps, None).faults).unwrap_or_default();
            Ok::<_, Failure>((text, faults.into_iter().next()))
        };
        let mut fields = self.fields(path);
        let has_no_check = self.stated.rubric.is_some() || *self.stated == Stated::default();
        match try_out(&fields)? {
            (_, Some(fault)) if self.is_good => {
                Err(Failure::new(ErrorCode::NotGood, format!("the task would fail its own case: {}", fault.message)))
            }
            (_, None) if !self.is_good && !has_no_check => Err(Failure::new(
                ErrorCode::NotBad,
                "the task already does what you say is right, so its case would not catch it",
            )),
            (_, None) if !self.is_good => {
                fields["bad_example.calls"] = self.calls().map(|(call, _)| outline(call)).collect();
                fields["bad_example.answer"] = self.task.output.plain().into();
                Ok(try_out(&fields)?.0)
            }
            (text, _) => Ok(text),
        }
    }

    /// What was said before the task: in its request, or in its thread.
    fn history(&self) -> Vec<Value> {
        let turn = |role: &str, content: &str| json!({ "role": role, "content": content });
        // Images are left out, so a turn may have nothing left.
        let asked =
            |input: &Input| turn("user", Some(input.text().trim()).filter(|it| !it.is_empty()).unwrap_or("(an image)"));
        if self.task.thread_id.is_some() {
            let answered = self.earlier.iter().rev().filter(|task| task.status == TaskStatus::Completed);
            return answered.flat_map(|task| [asked(&task.input), turn("assistant", &task.output.plain())]).collect();
        }
        let turns = self.goal.history.iter().filter_map(|message| match message {
            Message::User(input) => Some(asked(input)),
            Message::Assistant(reply) if !reply.content.trim().is_empty() => Some(turn("assistant", &reply.content)),
            Message::Assistant(_) | Message::Tool(_) | Message::ToolImages(_) | Message::Notice(_) => None,
        });
        turns.collect()
    }

    fn fields(&self, suite: &Path) -> Value {
        let (Self { task, goal, .. }, Stated { contains, calls, forbid, rubric }) = (self, self.stated);
        let files: Vec<_> = goal.files.iter().map(|file| place_of(suite, task, file)).collect();
        let mut fields = json!({
            "name": self.name, "agent": task.agent, "goal": task.input, "user": task.user, "history": self.history(),
            "files": files, "untrusted": goal.untrusted, "output_schema": goal.output_schema,
            "groups": goal.groups, "metadata": Some(&task.metadata).filter(|it| !it.is_empty()),
            "path.order": null, "path.calls": calls, "path.forbid": forbid,
            "answer.contains": contains, "answer.rubric": rubric,
        });
        let corrections = task.feedback.iter().filter(|it| !self.is_good && it.correction.is_some());
        if let Some(correction) = corrections.min_by_key(|it| it.source).and_then(|it| it.correction.as_ref()) {
            facts::expect_correction(task, correction, &mut fields);
        }
        if self.is_good && calls.is_empty() {
            let ran = self.calls().filter(|(call, result)| is_from_a_tool(call, *result));
            fields["path.calls"] = ran.map(|(call, _)| outline(call)).collect();
            fields["path.order"] = json!(self.calls().next().is_none().then_some("exact"));
        }
        if self.is_good && contains.is_empty() && rubric.is_none() {
            facts::expect_answer(task, self.steps, &mut fields);
        }
        fields["results"] = self.calls().filter_map(|(call, result)| self.recorded(call, result)).collect();
        if self.is_good {
            // A reply that was refused for being cut off would be taken as the answer.
            let is_kept = |step: &&Step| !step.model_response.tool_calls.is_empty() || step.step == task.usage.steps;
            fields["replies"] = self.steps.iter().filter(is_kept).map(reply).collect();
        }
        fields
    }

    fn calls(&self) -> impl Iterator<Item = (&Call, Option<&CallResult>)> {
        self.steps.iter().flat_map(Step::calls)
    }

    fn recorded(&self, call: &Call, result: Option<&CallResult>) -> Option<Value> {
        let envelope = &result.filter(|_| is_from_a_tool(call, result))?.envelope;
        // A script runs again, against the results of its calls.
        if self.export.agent.tool(&call.name).is_some_and(|tool| tool.script.is_some()) {
            return None;
        }
        // An email in other words should get the same result, but another query should not.
        let is_write = self.export.agent.tool(&call.name).is_some_and(|it| it.effect != Effect::Read && !it.local);
        let arguments = if is_write { stable_arguments(call).into() } else { call.arguments.clone() };
        let mut entry = json!({ "tool": call.name, "arguments": arguments });
        if envelope.succeeded() || !envelope.result.is_null() {
            entry["result"] = self.export.results.get(&envelope.fingerprint).map_or(envelope.result.parse(), |text| {
                let structure = serde_json::from_str(text).ok().filter(|it: &Value| it.is_object() || it.is_array());
                structure.unwrap_or_else(|| text.as_str().into())
            });
        }
        if let Some(error) = &envelope.error {
            entry["error"] = json!(error);
            entry["next"] = json!(envelope.next);
        }
        Some(entry)
    }
}

fn is_from_a_tool(call: &Call, result: Option<&CallResult>) -> bool {
    let is_ours = |result: &CallResult| result.envelope.error.iter().any(|it| it.code.is_from_loop());
    call.problem.is_none() && result.is_some_and(|result| !is_ours(result))
}

fn outline(call: &Call) -> Value {
    let arguments = stable_arguments(call);
    if arguments.is_empty() { json!(call.name) } else { json!({ "tool": call.name, "arguments": arguments }) }
}

fn reply(step: &Step) -> Value {
    let call = |call: &Call| {
        let arguments = call.raw_arguments.as_deref().map_or_else(|| call.arguments.clone(), Value::from);
        json!({ "name": call.name, "arguments": arguments })
    };
    let (said, tokens) = (&step.model_response, step.usage.tokens);
    let fields = [
        said.content.as_ref().map(|content| ("content", json!(content))),
        (!said.tool_calls.is_empty()).then(|| ("tool_calls", said.tool_calls.iter().map(call).collect())),
        Some(("prompt_tokens", tokens.prompt_tokens.into())),
        Some(("completion_tokens", tokens.completion_tokens.into())),
    ];
    fields.into_iter().flatten().collect()
}
