//! A task whose turn ends with calls that its caller runs, and the task that goes on from their results.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::thread::UNANSWERED;
use crate::{
    Call, Command, Ending, Event, Message, Outcome, RawJson, StopReason, TaskSession, TaskSpec, ToolResult, ToolSpec,
    json,
};

/// The output of a task that has `required_calls`.
#[derive(Default, Serialize, Deserialize)]
pub struct FinalCalls {
    pub tool_calls: Vec<FinalCall>,
}

#[derive(Serialize, Deserialize)]
pub struct FinalCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

impl TaskSpec {
    /// No event holds these words, so they are part of the stored format.
    pub(crate) fn demand_for_call(&self) -> Option<String> {
        let names = self.required_calls.join(", ");
        (!names.is_empty()).then(|| format!("Do not answer in text. End with a call to one of these tools: {names}."))
    }
}

impl ToolResult {
    /// What a caller says that a call gave.
    pub fn from_caller(call: &Call, result: &Value) -> Self {
        let content = json::text(&json!({ "status": "ok", "source": call.name, "result": result, "untrusted": true }));
        Self { model_call_id: call.model_call_id.clone(), content: content.into(), is_error: false }
    }
}

impl TaskSession {
    /// Such a call waits for no result, since callers that force one often never send it.
    pub(crate) fn final_outcome(&self, tool: &ToolSpec) -> Option<Outcome> {
        let is_final = tool.from_request && self.spec.required_calls.contains(&tool.name);
        is_final.then(|| Outcome::Done(RawJson::of(&Value::from("It goes to the caller if it is your last call."))))
    }

    /// Ends the task if its latest step has made a final call.
    pub(crate) fn complete_with_calls(&self) -> Option<Command> {
        let messages = Some(self.context.messages()).filter(|_| !self.spec.required_calls.is_empty())?;
        let (reply, results) = messages.split_at(messages.iter().rposition(|it| !matches!(it, Message::Tool(_)))? + 1);
        let Some(Message::Assistant(reply)) = reply.last() else { return None };
        let has_passed = |call: &Call| {
            results
                .iter()
                .any(|it| matches!(it, Message::Tool(it) if it.model_call_id == call.model_call_id && !it.is_error))
        };
        let is_final = |call: &Call| self.agent.tool(&call.name).and_then(|tool| self.final_outcome(tool)).is_some();
        let made = reply.tool_calls.iter().filter(|call| is_final(call) && has_passed(call)).cloned();
        let tool_calls = Vec::from_iter(made.map(|Call { id, name, arguments, .. }| FinalCall { id, name, arguments }));
        let output = (!tool_calls.is_empty()).then(|| json!(FinalCalls { tool_calls }))?;
        Some(Command::Commit(Event::TaskCompleted(Ending {
            output: output.into(),
            ..Ending::new(StopReason::Answered)
        })))
    }

    /// Gives its conversation to `next`, with the caller's results for its last calls, each by the call's id.
    /// `None` until it has ended, or if its last reply made none of those calls.
    pub fn hand_off(self, results: &[(String, Value)], next: TaskSpec) -> Option<TaskSpec> {
        let mut next = self.pass_history_to(TaskSpec { untrusted: true, ..next })?;
        next.history.pop_if(|last| matches!(last, Message::Notice(notice) if notice == UNANSWERED));
        let place = next.history.iter().rposition(|message| matches!(message, Message::Assistant(_)))?;
        let [Message::Assistant(reply), later @ ..] = &mut next.history[place..] else { return None };
        let mut is_answered = false;
        for message in later {
            if let Message::Tool(told) = message
                && let Some(call) = reply.tool_calls.iter().find(|call| call.model_call_id == told.model_call_id)
                && let Some((_, result)) = results.iter().find(|(call_id, _)| *call_id == call.id)
            {
                (*told, is_answered) = (ToolResult::from_caller(call, result), true);
            }
        }
        is_answered.then_some(next)
    }
}
