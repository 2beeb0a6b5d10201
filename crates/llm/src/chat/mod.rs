//! The `openai-chat` adapter: folds a stream of chunks, or one document, into a whole reply.

mod calls;
mod chunk;
mod reasoning;
mod request;

use std::ops::ControlFlow;

use dalsegno_core::{ModelError, Reply, ToolSpec};
use serde_json::Value;

use self::{
    calls::CallFragments,
    chunk::{CallFragment, Chunk, ChunkDelta},
    reasoning::Reasoning,
};
use crate::{
    reply::{
        draft::{Draft, Reader},
        failure,
        loose::Loose,
        text::Splitter,
    },
    transport::{ApiRoute, ReadFlow},
};

pub use self::request::request_body;

pub const ROUTE: ApiRoute = ApiRoute::openai("/chat/completions");

pub struct Chunks<'a> {
    reasoning: Reasoning,
    calls: CallFragments<'a>,
}

impl Reader for Chunks<'_> {
    type Event<'a> = Chunk<'a>;

    fn event(&mut self, draft: &mut Draft<'_>, chunk: Chunk<'_>, source: &str) -> ReadFlow {
        self.add(draft, chunk, source).map(ControlFlow::Continue)
    }

    fn document(&mut self, draft: &mut Draft<'_>, body: &str) -> Result<(), ModelError> {
        match serde_json::from_str::<Chunk<'_>>(body) {
            Ok(chunk) if chunk.has_choices() => self.add(draft, chunk, body),
            _ => Err(failure::in_reply(body)),
        }
    }

    fn finish(self, draft: Draft<'_>) -> Result<Reply, ModelError> {
        let reply = draft.finish(self.reasoning.text(), self.calls.finish())?;
        Ok(Reply { native: self.reasoning.into_native(&reply.thinking), ..reply })
    }
}

impl<'a> Chunks<'a> {
    pub fn new(tools: &'a [ToolSpec]) -> Self {
        Self { reasoning: Reasoning::default(), calls: CallFragments::new(tools) }
    }

    fn add(&mut self, draft: &mut Draft<'_>, chunk: Chunk<'_>, source: &str) -> Result<(), ModelError> {
        if chunk.is_error() {
            return Err(failure::in_reply(source));
        }
        if let Some(usage) = &chunk.usage {
            draft.tokens = usage.over(draft.tokens);
        }
        // Other choices exist only if `extra_body` asked for them.
        for choice in chunk.choices.into_iter().flatten().filter(|choice| choice.index.count() == 0) {
            if choice.error.is_set() {
                return Err(failure::in_reply(&choice.error));
            }
            // Some servers repeat the whole message after streaming it.
            if let Some(delta) = choice.delta {
                self.add_delta(draft, delta, false)?;
            } else if let Some(message) = choice.message.filter(|_| draft.is_empty()) {
                self.add_delta(draft, *message, true)?;
            }
            draft.stop(&choice.finish_reason)?;
        }
        Ok(())
    }

    fn add_delta(&mut self, draft: &mut Draft<'_>, delta: ChunkDelta<'_>, is_whole: bool) -> Result<(), ModelError> {
        draft.grow(delta.bytes())?;
        self.reasoning.add(&delta);
        self.add_content(&mut draft.text, &delta.content);
        self.add_content(&mut draft.text, &delta.refusal);
        let legacy =
            delta.function_call.map(|function| CallFragment { function: Some(function), ..CallFragment::default() });
        delta.tool_calls.into_iter().flatten().chain(legacy).try_for_each(|fragment| self.calls.add(fragment, is_whole))
    }

    fn add_content(&mut self, answer: &mut Splitter<'_>, content: &Loose<'_>) {
        match content.json() {
            Some(parts @ (Value::Array(_) | Value::Object(_))) => self.add_part(answer, &parts, false),
            _ if content.is_empty() => {}
            _ => answer.push(content),
        }
    }

    fn add_part(&mut self, answer: &mut Splitter<'_>, part: &Value, is_thinking: bool) {
        match part {
            Value::String(text) if is_thinking => self.reasoning.add_part(text),
            Value::String(text) => answer.push(text),
            Value::Array(parts) => parts.iter().for_each(|part| self.add_part(answer, part, is_thinking)),
            Value::Object(_) => {
                let kind = part["type"].as_str().unwrap_or_default();
                self.add_part(answer, &part["thinking"], true);
                self.add_part(
                    answer,
                    &part["text"],
                    is_thinking || kind == "thinking" || kind.starts_with("reasoning"),
                );
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
