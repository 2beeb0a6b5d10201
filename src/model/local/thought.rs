//! When a local model thinks before a step, and how that thought begins.
//!
//! Without a thought, a small model guesses at a table and stops half-way through a job. But a thought costs as much as
//! the rest of a step, and on an easy step it does harm. So only a step that shows a sign of being hard gets one. Its
//! first words say where the task stands, or the model would plan all of it anew.

use dalsegno_core::{CALCULATOR, Call, Language, Message, Prompt, ToolSpec, names_replacement, sets_condition};
use dalsegno_inference::GuidedThought;
use serde_json::Value;

const MIN_TOKENS: usize = 90;
/// A thought comes to the write only after it has gone through the results.
const MIN_TOKENS_BEFORE_WRITE: usize = 130;
const TOKENS_PER_ROW: usize = 30;
/// A shorter list is read rightly at a glance.
const MIN_TABLE_ROWS: usize = 3;
/// More tools than this would be no help in choosing.
const MAX_HINTS: usize = 3;

/// Where a task stands when a step's results have come in.
pub struct Situation<'a> {
    tools: &'a [ToolSpec],
    language: Language,
    /// The writes that a check has held back, or that the request's condition may be about.
    pending_writes: Vec<&'a ToolSpec>,
    /// Those of the other steps since the user last spoke.
    earlier_calls: Vec<&'a Call>,
    /// Those of the latest step.
    calls: &'a [Call],
    /// Their envelopes.
    results: Vec<Value>,
}

impl<'a> Situation<'a> {
    pub fn of(Prompt { messages, tools, .. }: Prompt<'a>) -> Option<Self> {
        let asked = messages.iter().rposition(|message| matches!(message, Message::User(_)))?;
        let [Message::User(request), .., Message::Tool(_)] = &messages[asked..] else { return None };
        let (mut earlier_calls, mut calls, mut results, mut notices) = (Vec::new(), &[][..], Vec::new(), String::new());
        for message in &messages[asked..] {
            match message {
                Message::Assistant(reply) => {
                    earlier_calls.extend(std::mem::replace(&mut calls, &reply.tool_calls));
                    results.clear();
                }
                Message::Tool(result) => results.extend(serde_json::from_str(&result.content)),
                Message::Notice(notice) => notices += notice,
                Message::User(_) | Message::ToolImages(_) => {}
            }
        }
        let writes =
            || tools.iter().filter(|tool| tool.acts_outside() && earlier_calls.iter().all(|it| it.name != tool.name));
        let mut pending_writes: Vec<_> =
            writes().filter(|tool| notices.contains(&format!("`{}`", tool.name))).collect();
        if pending_writes.is_empty() && sets_condition(&request.text()) {
            pending_writes.extend(writes());
        }
        Some(Self { tools, language: Language::of(&request.text()), pending_writes, earlier_calls, calls, results })
    }

    pub fn thought(&self, max_tokens: usize) -> Option<GuidedThought> {
        // The model thinks in English, and would go on in it.
        let before_answer = self.language.pick(
            "Now I will answer in plain words.",
            "Now I will answer in plain words, in Chinese. 我要用中文回答。",
        );
        let min_tokens = if self.pending_writes.is_empty() { MIN_TOKENS } else { MIN_TOKENS_BEFORE_WRITE };
        Some(GuidedThought {
            opening: self.opening()?,
            min_tokens: min_tokens.max(TOKENS_PER_ROW * self.rows()),
            max_tokens,
            spent_tools: self.spent_tools().collect(),
            before_answer: before_answer.into(),
        })
    }

    /// A model that has thought about a result is apt to repeat its call. But a tool with options, such as a page or a
    /// sheet, is one that is often needed twice.
    fn spent_tools(&self) -> impl Iterator<Item = String> {
        let has_options = |tool: &&ToolSpec| {
            let schema = tool.parameters.json();
            schema["properties"].as_object().map_or(0, |it| it.len())
                > schema["required"].as_array().map_or(0, Vec::len)
        };
        self.called().filter(move |tool| !has_options(tool)).map(|tool| tool.name.clone())
    }

    fn opening(&self) -> Option<String> {
        if self.called().any(ToolSpec::acts_outside)
            || self.called().all(|tool| tool.name == CALCULATOR && self.succeeded())
        {
            return None;
        }
        let called = names(self.called(), " and ");
        if !self.succeeded() {
            let others = names(self.unused_reads().filter(|tool| !tool.local).take(MAX_HINTS), " or ");
            return (self.may_be_wrong_tool() && !others.is_empty()).then(|| {
                format!("Okay, my call to {called} failed. Maybe I must first look something up with {others}. The user asked")
            });
        }
        let mut hints: String = match self.pending_writes.len() {
            0 => self.unused_reads().filter_map(|tool| self.hint(tool)).take(MAX_HINTS).collect(),
            1..=MAX_HINTS => {
                format!("Now I must decide whether to call {}. ", names(self.pending_writes.iter().copied(), " or "))
            }
            _ => "Now I must decide whether to act, and with which tool. ".into(),
        };
        if self.rows() >= MIN_TABLE_ROWS {
            hints += &format!("I will go through all {} rows, one by one. ", self.rows());
        }
        (!hints.is_empty())
            .then(|| format!("Okay, I have already called {called}, and its result is above. {hints}The user asked"))
    }

    fn succeeded(&self) -> bool {
        self.results.iter().all(|envelope| envelope.get("error").is_none())
    }

    /// Whether the task's first try was refused, with no word on what to send instead.
    fn may_be_wrong_tool(&self) -> bool {
        let is_refused = |(call, envelope): (&Call, &Value)| {
            let message = envelope["error"]["message"].as_str().unwrap_or_default();
            envelope["next"] == "change_arguments" && !names_replacement(message, &call.arguments)
        };
        self.earlier_calls.is_empty()
            && self.pending_writes.is_empty()
            && self.calls.iter().zip(&self.results).all(is_refused)
    }

    fn called(&self) -> impl Iterator<Item = &'a ToolSpec> {
        self.tools.iter().filter(|tool| self.calls.iter().any(|call| call.name == tool.name))
    }

    fn unused_reads(&self) -> impl Iterator<Item = &'a ToolSpec> {
        let is_used = |tool: &ToolSpec| {
            self.calls.iter().chain(self.earlier_calls.iter().copied()).any(|it| it.name == tool.name)
        };
        self.tools.iter().filter(move |tool| !tool.acts_outside() && !is_used(tool))
    }

    fn rows(&self) -> usize {
        self.results.iter().map(longest_list).sum()
    }

    /// For a tool whose one needed argument is an id that is a field of the results.
    fn hint(&self, tool: &ToolSpec) -> Option<String> {
        let [Value::String(field)] = &tool.parameters.json()["required"].as_array()?[..] else { return None };
        let is_id = tool.parameters.json()["properties"][field].get("enum").is_none();
        let is_new = self.calls.iter().all(|call| call.arguments.get(field).is_none());
        (is_id && is_new && self.results.iter().any(|envelope| has_field(&envelope["result"], field)))
            .then(|| format!("If it lacks something, `{}` can look up a `{field}` from it. ", tool.name))
    }
}

fn names<'a>(tools: impl Iterator<Item = &'a ToolSpec>, conjunction: &str) -> String {
    Vec::from_iter(tools.map(|tool| format!("`{}`", tool.name))).join(conjunction)
}

fn has_field(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key(name) || fields.values().any(|field| has_field(field, name)),
        Value::Array(items) => items.iter().any(|item| has_field(item, name)),
        _ => false,
    }
}

fn longest_list(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.values().map(longest_list).max().unwrap_or(0),
        Value::Array(items) => items.len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use dalsegno_core::{Input, ModelCompleted, ToolResult};

    /// The start of the thought after one call to `tool`.
    fn opening(request: &str, tool: &str, envelope: Value) -> Option<String> {
        let tools = [("order", "read", "id"), ("parcel", "read", "tracking"), ("refund", "write", "id")];
        let tools = tools.map(|(name, effect, field)| {
            let parameters = json!({ "type": "object", "required": [field] });
            let spec = json!({ "name": name, "description": "", "parameters": parameters, "effect": effect, "approval": "never", "trusted": true });
            serde_json::from_value(spec).unwrap()
        });
        let tool_calls = vec![Call::new("1".into(), tool.into(), json!({ "id": "7" }))];
        let messages = [
            Message::User(Input::Text(request.into())),
            Message::Assistant(ModelCompleted { tool_calls, ..ModelCompleted::default() }.into()),
            Message::Tool(ToolResult {
                model_call_id: "1".into(),
                content: envelope.to_string().into(),
                is_error: false,
            }),
        ];
        Some(Situation::of(Prompt { messages: &messages, tools: &tools, ..Prompt::default() })?.thought(256)?.opening)
    }

    #[test]
    fn only_a_hard_step_gets_a_thought() {
        let error = |next, message| json!({ "error": { "message": message }, "next": next });
        for (request, tool, envelope, expected) in [
            ("Total?", "order", json!({ "result": { "id": "7", "total": 8 } }), None),
            ("If late, refund it", "refund", json!({ "result": [1, 2, 3] }), None),
            ("Where?", "parcel", error("retry", "Busy"), None),
            ("Where?", "parcel", error("change_arguments", "Use A12 instead"), None),
            ("Where?", "parcel", error("change_arguments", "404"), Some("look something up with `order`.")),
            ("Where?", "order", json!({ "result": { "tracking": "Z1" } }), Some("`parcel` can look up a `tracking`")),
            ("Largest?", "order", json!({ "result": { "lines": [1, 2, 3] } }), Some("all 3 rows")),
            ("如果没发货就退款", "order", json!({ "result": {} }), Some("whether to call `refund`.")),
        ] {
            let opening = opening(request, tool, envelope);
            let holds = opening.as_ref().map(|opening| expected.is_some_and(|words| opening.contains(words)));
            assert_eq!(holds, expected.map(|_| true), "{request} {opening:?}");
        }
    }
}
