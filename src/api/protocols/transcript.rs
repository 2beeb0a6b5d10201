//! A conversation that the caller keeps, in no protocol's format, and the task that goes on from it.

use std::collections::HashMap;

use dalsegno_core::{Call, Input, Message, ModelCompleted, Part, TaskSpec, ToolResult, json};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{ApiError, tasks::create::dry_run::MAX_ENTRIES};

/// For a conversation that does not end with the user.
const GO_ON: &str = "Go on.";

#[derive(Default)]
pub struct Transcript {
    instructions: Vec<String>,
    entries: Vec<Entry>,
}

enum Entry {
    User(Input),
    Assistant(String, Vec<WireCall>),
    Result(String, Value),
}

/// A call in the form that OpenAI's chat API made common.
#[derive(Deserialize)]
pub struct WireCall {
    pub id: String,
    pub function: CalledFunction,
}

#[derive(Deserialize)]
pub struct CalledFunction {
    pub name: String,
    /// As JSON text.
    pub arguments: String,
}

/// Text alone stays a string, which every provider takes.
pub fn input(parts: Vec<Part>) -> Input {
    let input = Input::Parts(parts);
    if input.images().next().is_some() { input } else { Input::Text(input.text().into_owned()) }
}

impl Transcript {
    pub fn instruct(&mut self, text: &str) {
        self.instructions.push(text.trim().to_owned());
    }

    pub fn user(&mut self, input: Input) {
        self.entries.push(Entry::User(input));
    }

    /// Some protocols give one reply as several messages.
    pub fn assistant(&mut self, text: &str, calls: impl IntoIterator<Item = WireCall>) {
        match self.entries.last_mut() {
            Some(Entry::Assistant(earlier, made)) => {
                earlier.extend([if earlier.is_empty() || text.is_empty() { "" } else { "\n\n" }, text]);
                made.extend(calls);
            }
            _ => self.entries.push(Entry::Assistant(text.to_owned(), calls.into_iter().collect())),
        }
    }

    /// Protocols carry a result as text, which is mostly JSON.
    pub fn result(&mut self, call_id: String, text: &str) {
        let parsed = serde_json::from_str(text).ok().filter(|value: &Value| value.is_object() || value.is_array());
        let result = parsed.filter(|value| !json::too_deep(value)).unwrap_or_else(|| text.into());
        self.entries.push(Entry::Result(call_id, result));
    }

    /// What has come since the assistant's last word: results, each with the id of its call, and the user's messages.
    pub fn since_last_reply(&self) -> (Vec<(String, Value)>, Vec<Input>) {
        let (mut results, mut messages) = (Vec::new(), Vec::new());
        for entry in self.entries.rsplit(|entry| matches!(entry, Entry::Assistant(..))).next().unwrap_or_default() {
            match entry {
                Entry::Result(call_id, result) => results.push((call_id.clone(), result.clone())),
                Entry::User(input) => messages.push(input.clone()),
                Entry::Assistant(..) => {}
            }
        }
        (results, messages)
    }

    pub fn instructions(&self) -> String {
        self.instructions.join("\n\n").trim().to_owned()
    }

    /// Its instructions and the user's new messages, for a spec that has the rest as its history.
    pub fn continuation(&self) -> Self {
        let messages = Some(self.since_last_reply().1).filter(|messages| !messages.is_empty());
        let entries =
            messages.unwrap_or_else(|| vec![Input::Text(GO_ON.into())]).into_iter().map(Entry::User).collect();
        Self { instructions: self.instructions.clone(), entries }
    }

    /// Adds itself to `spec`. `field` is where the request holds it.
    pub fn into_spec(mut self, field: &str, mut spec: TaskSpec) -> Result<TaskSpec, ApiError> {
        if self.entries.is_empty() || self.entries.len() > MAX_ENTRIES {
            return Err(ApiError::invalid(
                field,
                format!("must have 1 to {MAX_ENTRIES} messages, besides instructions"),
            ));
        }
        spec.input = match self.entries.pop_if(|last| matches!(last, Entry::User(_))) {
            Some(Entry::User(input)) => input,
            _ => Input::Text(GO_ON.into()),
        };
        spec.input.check().map_err(|it| ApiError::invalid(field, format!("its last message {}", it.problem)))?;
        spec.instructions = self.instructions();
        let mut entries = self.entries.into_iter().peekable();
        while let Some(entry) = entries.next() {
            let mut results = HashMap::new();
            while let Some(Entry::Result(call_id, result)) = entries.next_if(|next| matches!(next, Entry::Result(..))) {
                results.insert(call_id, result);
            }
            match entry {
                Entry::User(input) if input.check().is_ok() => spec.history.push(Message::User(input)),
                Entry::User(Input::Text(_)) => {}
                Entry::User(_) => return Err(ApiError::invalid(field, "holds an image that is not usable")),
                Entry::Assistant(content, calls) => add_reply(&mut spec, content, calls, &mut results),
                Entry::Result(call_id, result) => _ = results.insert(call_id, result),
            }
            if let Some(call_id) = results.keys().next() {
                return Err(ApiError::invalid(field, format!("the result for `{call_id}` follows no such call")));
            }
        }
        Ok(spec)
    }
}

/// A call without a result is left out, since providers refuse one.
fn add_reply(spec: &mut TaskSpec, content: String, calls: Vec<WireCall>, results: &mut HashMap<String, Value>) {
    let (mut tool_calls, mut told) = (Vec::new(), Vec::new());
    for WireCall { id, function: CalledFunction { name, arguments } } in calls {
        let Some(result) = results.remove(&id) else { continue };
        let model_call_id = format!("past_{}_{}", spec.history.len(), tool_calls.len());
        let arguments =
            serde_json::from_str(&arguments).ok().filter(|it: &Value| it.is_object() && !json::too_deep(it));
        let call = Call::new(model_call_id, name, arguments.unwrap_or_else(|| json!({})));
        told.push(Message::Tool(ToolResult::from_caller(&call, &result)));
        tool_calls.push(call);
        spec.untrusted = true;
    }
    if tool_calls.is_empty() && content.trim().is_empty() {
        return;
    }
    // Chat pages open with a greeting, and some providers want the user first.
    if spec.history.is_empty() {
        spec.history.push(Message::Notice("The conversation begins.".into()));
    }
    spec.history.push(Message::Assistant(ModelCompleted { content, tool_calls, ..ModelCompleted::default() }.into()));
    spec.history.extend(told);
}
