//! The `openai-responses` adapter: folds a stream of output items, or one response, into a whole reply.

mod item;
mod request;

use std::ops::ControlFlow;

use dalsegno_core::{ModelError, Reply, Tokens};
use serde::Deserialize;
use serde_json::{Value, json};

use self::item::{OutputItem, OutputKind};
use crate::{
    reply::{
        draft::{Draft, Reader, check_blocks},
        failure,
        loose::Loose,
    },
    request::layout,
    transport::{ApiRoute, ReadFlow},
};

pub use self::request::request_body;

pub const ROUTE: ApiRoute = ApiRoute::openai("/responses");

/// An event of the stream, borrowed from its text. Any field may be missing or null.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ResponsesEvent<'a> {
    r#type: Loose<'a>,
    output_index: Loose<'a>,
    item_id: Loose<'a>,
    item: Loose<'a>,
    delta: Loose<'a>,
    arguments: Loose<'a>,
    response: Loose<'a>,
    error: Loose<'a>,
}

#[derive(Default)]
pub struct Output(Vec<OutputItem>);

impl Reader for Output {
    type Event<'a> = ResponsesEvent<'a>;

    fn event(&mut self, draft: &mut Draft<'_>, event: ResponsesEvent<'_>, source: &str) -> ReadFlow {
        let name = event.r#type.strip_prefix("response.").unwrap_or(&event.r#type);
        if name == "error" || event.error.is_set() {
            return Err(failure::in_reply(source));
        }
        match name {
            "output_text.delta" | "refusal.delta" => self.extend(draft, OutputKind::Message, &event)?,
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.extend(draft, OutputKind::Reasoning, &event)?
            }
            "function_call_arguments.delta" => self.extend(draft, OutputKind::Call, &event)?,
            "function_call_arguments.done" => {
                if let Some(position) = self.nearest(OutputKind::Call, &event.item_id, &event.output_index) {
                    self.update(draft, position, &json!({ "arguments": &*event.arguments }))?;
                }
            }
            "output_item.added" => self.add_item(draft, &event, false)?,
            "output_item.done" => self.add_item(draft, &event, true)?,
            "completed" | "done" | "incomplete" | "failed" | "cancelled" => {
                self.close(draft, &event.response.json().unwrap_or_default(), &event.response)?;
                draft.stop(name)?;
                return draft.end();
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn document(&mut self, draft: &mut Draft<'_>, body: &str) -> Result<(), ModelError> {
        let response: Value = serde_json::from_str(body).unwrap_or_default();
        let is_pending = matches!(response["status"].as_str(), Some("queued" | "in_progress"));
        if !response["output"].is_array() || is_pending {
            return Err(failure::in_reply(body));
        }
        self.close(draft, &response, body)
    }

    fn finish(self, draft: Draft<'_>) -> Result<Reply, ModelError> {
        let thinking = layout::paragraphs(self.0.iter().filter_map(OutputItem::thinking));
        let reply = draft.finish(thinking, self.0.iter().filter_map(OutputItem::call).collect())?;
        let mut reasoning = self.0.iter().filter(|item| item.kind == OutputKind::Reasoning).peekable();
        let with_ids = reasoning.peek().is_some() && reasoning.all(OutputItem::holds_reasoning);
        let slots = self.0.into_iter().filter_map(|item| item.into_slot(with_ids)).collect();
        Ok(Reply { native: layout::store(slots, &reply), ..reply })
    }
}

impl Output {
    /// The latest of the unfinished items that agree best with an event.
    fn nearest(&self, kind: OutputKind, id: &str, index: &str) -> Option<usize> {
        let open = (0..self.0.len()).filter(|&at| self.0[at].kind == kind && !self.0[at].is_done);
        open.max_by_key(|&at| self.0[at].likeness(id, index))
    }

    fn open(&mut self, kind: OutputKind, index: &str) -> Result<usize, ModelError> {
        self.0.push(OutputItem::new(kind, index));
        check_blocks(self.0.len()).map(|()| self.0.len() - 1)
    }

    /// Where the `n`th item of a kind is. One that was never streamed is put at `place`, or after the others of its kind.
    fn nth_or_insert(&mut self, kind: OutputKind, n: usize, place: usize) -> usize {
        let positions: Vec<_> = (0..self.0.len()).filter(|&at| self.0[at].kind == kind).collect();
        positions.get(n).copied().unwrap_or_else(|| {
            let place = positions.last().map_or(place, |last| place.max(last + 1));
            self.0.insert(place, OutputItem::new(kind, ""));
            place
        })
    }

    fn has_text(&self) -> bool {
        self.0.iter().any(|item| item.is_shown)
    }

    fn extend(
        &mut self,
        draft: &mut Draft<'_>,
        kind: OutputKind,
        event: &ResponsesEvent<'_>,
    ) -> Result<(), ModelError> {
        let nearest = self.nearest(kind, &event.item_id, &event.output_index);
        let position = nearest.map_or_else(|| self.open(kind, &event.output_index), Ok)?;
        let follows_text = self.has_text();
        self.0[position].extend(draft, &event.delta, follows_text)
    }

    fn update(&mut self, draft: &mut Draft<'_>, position: usize, copy: &Value) -> Result<(), ModelError> {
        let follows_text = self.has_text();
        self.0[position].update(draft, copy, follows_text)
    }

    fn add_item(&mut self, draft: &mut Draft<'_>, event: &ResponsesEvent<'_>, is_done: bool) -> Result<(), ModelError> {
        let (copy, index) = (event.item.json().unwrap_or_default(), &*event.output_index);
        let Some(kind) = OutputKind::of(&copy) else { return Ok(()) };
        if self.0.last().is_some_and(|last| last.is_done == is_done && last.is_repeated_by(&copy, index)) {
            return Ok(());
        }
        let id = copy["call_id"].as_str().or(copy["id"].as_str()).unwrap_or_default();
        let begun = self.nearest(kind, id, index).filter(|&at| is_done && !self.0[at].contradicts(&copy, index));
        let position = begun.map_or_else(|| self.open(kind, index), Ok)?;
        self.update(draft, position, &copy)?;
        self.0[position].is_done = is_done;
        self.0[position].forget_placeholder();
        Ok(())
    }

    /// Reads the whole response. Its items are paired with the streamed ones by order, since their ids may differ.
    fn close(&mut self, draft: &mut Draft<'_>, response: &Value, source: &str) -> Result<(), ModelError> {
        if response["error"].as_object().is_some_and(|error| !error.is_empty()) {
            return Err(failure::in_reply(source));
        }
        for reason in [&response["incomplete_details"]["reason"], &response["status"]] {
            draft.stop(reason.as_str().unwrap_or_default())?;
        }
        draft.tokens = tokens(&response["usage"]);

        let output = response["output"].as_array().into_iter().flatten();
        let copies: Vec<_> = output.filter_map(|copy| Some((OutputKind::of(copy)?, copy))).collect();
        check_blocks(copies.len())?;
        // Some servers leave out here what they have streamed, and then the order proves nothing.
        let streamed: Vec<_> = self.0.iter().map(|item| item.kind).collect();
        let is_listed = |kind: &OutputKind| {
            copies.iter().filter(|(other, _)| other == kind).count()
                >= streamed.iter().filter(|&other| other == kind).count()
        };
        let mut next = 0;
        for (listed_at, &(kind, copy)) in copies.iter().enumerate().filter(|(_, (kind, _))| is_listed(kind)) {
            let earlier = copies[..listed_at].iter().filter(|(other, _)| *other == kind).count();
            let position = self.nth_or_insert(kind, earlier, next);
            self.update(draft, position, copy)?;
            next = position + 1;
        }
        Ok(())
    }
}

/// Zeros alone are no report.
fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_f64).map_or(0, |count| count as u64);
    let tokens = Tokens {
        prompt_tokens: count("/input_tokens"),
        completion_tokens: count("/output_tokens"),
        cached_tokens: count("/input_tokens_details/cached_tokens"),
        cache_write_tokens: count("/input_tokens_details/cache_write_tokens"),
        reasoning_tokens: count("/output_tokens_details/reasoning_tokens"),
    };
    (tokens != Tokens::default()).then_some(tokens)
}
