//! The `anthropic` adapter: folds a stream of content blocks, or one message, into a whole reply.

mod event;
mod request;

use std::ops::ControlFlow;

use dalsegno_core::{ModelError, RawCall, Reply, json::Object};
use serde_json::json;

use self::event::{AnthropicEvent, BlockFragment};
use crate::{
    reply::{
        draft::{Draft, Reader, check_blocks},
        failure,
    },
    request::layout::{self, Slot},
    transport::{ApiRoute, ReadFlow},
};

pub use self::request::request_body;

pub const ROUTE: ApiRoute = ApiRoute {
    default_base_url: "https://api.anthropic.com",
    version: "/v1",
    path: "/messages",
    key_header: "x-api-key",
    key_prefix: "",
    headers: &[("anthropic-version", "2023-06-01")],
};

#[derive(Default)]
pub struct Blocks(Vec<Block>);

#[derive(Default)]
struct Block {
    kind: Kind,
    index: String,
    /// The text, the thinking or the arguments, as streamed.
    text: String,
    /// The signature, or the data of redacted thinking.
    seal: String,
    /// A call as it was opened. Streamed arguments replace the ones it came with.
    call: RawCall,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    Text,
    Thinking,
    Redacted,
    Call,
    /// Such as a tool that the provider runs itself.
    #[default]
    Other,
}

impl Kind {
    fn of(fragment: &BlockFragment<'_>) -> Self {
        match &*fragment.r#type {
            "text" | "text_delta" => Self::Text,
            "thinking" | "thinking_delta" | "signature_delta" => Self::Thinking,
            "redacted_thinking" => Self::Redacted,
            "tool_use" | "input_json_delta" => Self::Call,
            _ => Self::Other,
        }
    }
}

impl Reader for Blocks {
    type Event<'a> = AnthropicEvent<'a>;

    fn event(&mut self, draft: &mut Draft<'_>, event: AnthropicEvent<'_>, source: &str) -> ReadFlow {
        if event.error.is_set() {
            return Err(failure::in_reply(source));
        }
        match (&*event.r#type, &event.content_block, &event.delta) {
            ("error", ..) => return Err(failure::in_reply(source)),
            ("message_start", ..) if !self.0.is_empty() => return Err(failure::unavailable("began its reply twice")),
            ("message_start", ..) => {
                let message = serde_json::from_str::<AnthropicEvent<'_>>(&event.message).unwrap_or_default();
                self.add_message(draft, &message)?;
            }
            ("content_block_start", Some(block), _) => self.open(draft, &event.index, block)?,
            ("content_block_delta", _, Some(delta)) => self.extend(draft, &event.index, delta)?,
            ("message_delta", _, Some(delta)) => draft.stop(&delta.stop_reason)?,
            _ => {}
        }
        if let Some(usage) = &event.usage {
            draft.tokens = usage.over(draft.tokens);
        }
        if &*event.r#type == "message_stop" { draft.end() } else { Ok(ControlFlow::Continue(())) }
    }

    fn document(&mut self, draft: &mut Draft<'_>, body: &str) -> Result<(), ModelError> {
        match serde_json::from_str::<AnthropicEvent<'_>>(body) {
            Ok(message) if message.content.is_set() && !message.error.is_set() => {
                self.add_message(draft, &message)?;
                draft.stop(&message.stop_reason)
            }
            _ => Err(failure::in_reply(body)),
        }
    }

    fn finish(self, draft: Draft<'_>) -> Result<Reply, ModelError> {
        let of_kind = |kind| self.0.iter().filter(move |block| block.kind == kind);
        let thinking = layout::paragraphs(of_kind(Kind::Thinking).map(|block| block.text.as_str()));
        let reply = draft.finish(thinking, of_kind(Kind::Call).map(Block::call).collect())?;
        let slots = self.0.into_iter().filter_map(Block::into_slot).collect();
        Ok(Reply { native: layout::store(slots, &reply), ..reply })
    }
}

impl Blocks {
    fn add_message(&mut self, draft: &mut Draft<'_>, message: &AnthropicEvent<'_>) -> Result<(), ModelError> {
        if let Some(usage) = &message.usage {
            draft.tokens = usage.over(draft.tokens);
        }
        if let Some(text) = message.content.string() {
            draft.grow(text.len())?;
            draft.text.push(text);
        } else if message.content.is_set() {
            let blocks: Vec<BlockFragment<'_>> = serde_json::from_str(&message.content)
                .map_err(|error| failure::unavailable(format!("sent content that cannot be read: {error}")))?;
            blocks.iter().try_for_each(|block| self.open(draft, "", block))?;
        }
        Ok(())
    }

    fn open(&mut self, draft: &mut Draft<'_>, index: &str, block: &BlockFragment<'_>) -> Result<(), ModelError> {
        let (id, name, arguments) = (block.id.to_string(), block.name.trim().to_owned(), block.input.to_string());
        let call = RawCall { id, name, arguments, native: None };
        let mut opened = Block { kind: Kind::of(block), index: index.to_owned(), call, ..Block::default() };
        opened.add(draft, block)?;
        // Some relays open a call again before each piece of its arguments.
        if !self.0.last().is_some_and(|last| last.is_reopened_by(&opened)) {
            self.0.push(opened);
        }
        check_blocks(self.0.len())
    }

    /// An index may be missing or wrong, so a piece goes to the latest block of its kind unless one has its index.
    fn extend(&mut self, draft: &mut Draft<'_>, index: &str, delta: &BlockFragment<'_>) -> Result<(), ModelError> {
        let kind = Kind::of(delta);
        let takes = |block: &Block| block.kind == kind || kind == Kind::Call && block.kind == Kind::Other;
        let indexed = self.0.iter().rposition(|block| takes(block) && block.index == index);
        match indexed.or_else(|| self.0.iter().rposition(|block| block.kind == kind)) {
            _ if kind == Kind::Other => Ok(()),
            Some(position) => self.0[position].add(draft, delta),
            None => self.open(draft, index, delta),
        }
    }
}

impl Block {
    fn add(&mut self, draft: &mut Draft<'_>, fragment: &BlockFragment<'_>) -> Result<(), ModelError> {
        draft.grow(fragment.bytes())?;
        match self.kind {
            Kind::Text => {
                draft.text.push(&fragment.text);
                self.text.push_str(&fragment.text);
            }
            Kind::Thinking => {
                self.text.push_str(&fragment.thinking);
                self.seal.push_str(&fragment.signature);
            }
            Kind::Redacted => self.seal.push_str(&fragment.data),
            Kind::Call => self.text.push_str(&fragment.partial_json),
            Kind::Other => {}
        }
        Ok(())
    }

    fn is_reopened_by(&self, other: &Self) -> bool {
        let is_unfinished = || serde_json::from_str::<serde::de::IgnoredAny>(&self.text).is_err();
        let is_same = !self.index.is_empty() && self.index == other.index && self.call == other.call;
        self.kind == Kind::Call && is_same && is_unfinished()
    }

    fn call(&self) -> RawCall {
        let arguments = if self.text.trim().is_empty() { &self.call.arguments } else { &self.text };
        RawCall { arguments: arguments.clone(), ..self.call.clone() }
    }

    fn into_slot(self) -> Option<Slot> {
        let Self { kind, text, seal, .. } = self;
        Some(match kind {
            Kind::Text => Slot::Text { text: Some(text), fields: Object::new() },
            Kind::Thinking => Slot::Reasoning(json!({ "type": "thinking", "thinking": text, "signature": seal })),
            Kind::Redacted => Slot::Reasoning(json!({ "type": "redacted_thinking", "data": seal })),
            Kind::Call => Slot::Call { fields: Object::new() },
            Kind::Other => return None,
        })
    }
}
