//! Where each value in a call's arguments stands, for the person who is asked about the call. No decision rests on it.

#[cfg(test)]
mod tests;
mod text;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use self::text::{Needle, Text};
use super::calls::Calls;
use crate::{
    ActionDetails, AgentSpec, Effect, Event, Input, Message, RawJson, ResultOrigin, TaskSpec, ToolCompleted, json,
};

pub const ASK_USER: &str = "ask_user";
/// How much of the latest results is kept.
const MAX_BYTES: usize = 64 << 20;
/// Each value is looked for in all that the task has read.
const MAX_VALUES: usize = 256;

/// From the surest to the one that most needs a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// It stands in the user's words.
    User,
    /// It stands in the instructions, or in a trusted result.
    Trusted,
    /// It stands nowhere, so the model or its script made it.
    Model,
    /// It stands only in outside text.
    Outside,
}

/// All that a task and its thread have read.
#[derive(Default)]
pub(crate) struct Sources {
    /// What the user and the operator said.
    words: Vec<(Origin, Text)>,
    results: VecDeque<Source>,
    bytes: usize,
}

struct Source {
    call_id: String,
    origin: Origin,
    arguments: Text,
    result: Text,
    is_write: bool,
}

impl Sources {
    pub fn begin_task(&mut self, spec: &TaskSpec, agent: &AgentSpec) {
        if self.words.is_empty() {
            self.add_words(Origin::Trusted, &agent.system_prompt);
        }
        self.add_words(Origin::Trusted, &spec.instructions);
        for message in &spec.history {
            match message {
                Message::User(input) => self.add_input(input, spec.untrusted),
                Message::Tool(result) => self.add_words(Origin::Outside, &result.content),
                Message::Assistant(_) | Message::ToolImages(_) | Message::Notice(_) => {}
            }
        }
        // A child's input is its parent's writing.
        if spec.parent_call.is_none() || spec.untrusted {
            self.add_input(&spec.input, spec.untrusted);
        }
    }

    pub fn apply(&mut self, event: &Event, calls: &Calls, agent: &AgentSpec) {
        match event {
            Event::MessageAdded(steering) => self.add_input(&steering.input, steering.untrusted),
            Event::MemoryRecalled(recalled) => {
                for note in &recalled.memories {
                    self.add_words(if note.untrusted { Origin::Outside } else { Origin::Trusted }, &note.text);
                }
            }
            Event::ToolCompleted(done) if let Some(arguments) = calls.arguments_of(&done.call_id) => {
                self.add_result(done, arguments, agent);
            }
            _ => {}
        }
    }

    fn add_words(&mut self, origin: Origin, words: &str) {
        self.words.extend((!words.is_empty()).then(|| (origin, Text::new(RawJson::of(&words)))));
    }

    fn add_input(&mut self, input: &Input, is_untrusted: bool) {
        let origin = if is_untrusted { Origin::Outside } else { Origin::User };
        match input {
            Input::Data(data) => self.words.push((origin, Text::new(data.clone()))),
            Input::Text(_) | Input::Parts(_) => self.add_words(origin, &input.text()),
        }
    }

    fn add_result(
        &mut self,
        ToolCompleted { call_id, tool, envelope, .. }: &ToolCompleted,
        arguments: &Value,
        agent: &AgentSpec,
    ) {
        let spec = agent.tool(tool);
        let origin = match spec {
            // Its calls have their own results.
            Some(spec) if spec.script.is_some() => return,
            _ if envelope.untrusted => Origin::Outside,
            _ if tool == ASK_USER => return self.words.push((Origin::User, Text::new(envelope.result.clone()))),
            Some(spec) if spec.result_origin == ResultOrigin::Outside => Origin::Trusted,
            _ => Origin::Model,
        };
        let result = envelope.error.as_ref().filter(|_| envelope.result.is_null()).map(|it| RawJson::of(&it.message));
        let source = Source {
            call_id: call_id.clone(),
            origin,
            arguments: Text::new(RawJson::of(arguments)),
            result: Text::new(result.unwrap_or_else(|| envelope.result.clone())),
            is_write: spec.is_none_or(|spec| spec.effect != Effect::Read),
        };
        self.bytes += source.bytes();
        self.results.push_back(source);
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.results.pop_front()
        {
            self.bytes -= oldest.bytes();
        }
    }

    /// An argument with parts has the origin of the least sure, and where they differ each is listed by its path too.
    pub fn origins_of(&self, arguments: &Value) -> ActionDetails {
        let (mut details, mut values_left) = (ActionDetails::default(), MAX_VALUES);
        for (name, argument) in arguments.as_object().into_iter().flatten() {
            let mut parts = Vec::new();
            collect_values(name.clone(), argument, &mut parts);
            let is_whole = parts.len() <= values_left;
            parts.truncate(values_left);
            values_left -= parts.len();
            let mut found: Vec<_> = parts.into_iter().map(|(path, value)| (self.find(value), path)).collect();
            let unexamined = (!is_whole || found.is_empty()).then_some((Origin::Model, None));
            let least_sure = found.iter().map(|(it, _)| *it).chain(unexamined).max().unwrap_or((Origin::Model, None));
            if found.iter().all(|((origin, _), _)| *origin == least_sure.0) {
                found.clear();
            }
            for ((origin, call_id), path) in found.into_iter().chain([(least_sure, name.clone())]) {
                // One argument's name can spell the path of another's part.
                if details.origins.get(&path).is_none_or(|known| *known < origin) {
                    details.origin_calls.extend(call_id.map(|id| (path.clone(), id.to_owned())));
                    details.origins.insert(path, origin);
                }
            }
        }
        details
    }

    /// The value's origin, and the call that brought it. A result vouches for nothing that its own call, or an earlier
    /// write, was given.
    fn find(&self, value: &Value) -> (Origin, Option<&str>) {
        let Some(needle) = Needle::of(value) else { return (Origin::Model, None) };
        let said = self.words.iter().filter(|(_, text)| text.has(&needle)).map(|(origin, _)| *origin).min();
        if let Some(origin @ (Origin::User | Origin::Trusted)) = said {
            return (origin, None);
        }
        let mut outside = None;
        for source in &self.results {
            match source.origin {
                _ if source.is_write && source.arguments.has(&needle) => break,
                Origin::Outside if outside.is_some() => {}
                _ if !source.result.has(&needle) || source.arguments.has(&needle) => {}
                Origin::Trusted => return (Origin::Trusted, Some(&source.call_id)),
                Origin::Outside => outside = Some(source.call_id.as_str()),
                Origin::User | Origin::Model => {}
            }
        }
        (outside.map(|_| Origin::Outside).or(said).unwrap_or(Origin::Model), outside)
    }
}

impl Source {
    fn bytes(&self) -> usize {
        self.arguments.bytes() + self.result.bytes()
    }
}

fn collect_values<'a>(path: String, value: &'a Value, values: &mut Vec<(String, &'a Value)>) {
    const MAX_PATH_CHARS: usize = 200;
    let mut within = |step: &str, inner| {
        if values.len() <= MAX_VALUES {
            collect_values(json::excerpt(&format!("{path}.{step}"), MAX_PATH_CHARS), inner, values);
        }
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| within(name, field)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| within(&index.to_string(), item)),
        _ => values.push((path, value)),
    }
}
