//! What every adapter does with a reply: reads it event by event, bounds it, and judges whether it is whole.

use std::ops::ControlFlow;

use dalsegno_core::{FinishReason, ModelError, ModelErrorKind, RawCall, Refused, Reply, Tokens, ToolSpec, json};

use super::{failure, text::Splitter};
use crate::{
    OnText,
    transport::{Endpoint, Frame, ReadFlow},
};

/// Text, thinking and calls together: about a million tokens.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_CALLS: usize = 128;
const MAX_BLOCKS: usize = 1024;

/// One API's way of sending a reply.
pub trait Reader: Sized {
    type Event<'a>: serde::Deserialize<'a>;

    fn event(&mut self, draft: &mut Draft<'_>, event: Self::Event<'_>, source: &str) -> ReadFlow;

    /// Reads a reply that was not streamed.
    fn document(&mut self, draft: &mut Draft<'_>, body: &str) -> Result<(), ModelError>;

    fn finish(self, draft: Draft<'_>) -> Result<Reply, ModelError>;
}

pub async fn ask(
    mut reader: impl Reader,
    endpoint: &Endpoint,
    tools: &[ToolSpec],
    body: String,
    on_text: OnText<'_>,
) -> Result<Reply, ModelError> {
    let mut draft = Draft { text: Splitter::new(tools, on_text), tokens: None, stop: None, bytes: 0 };
    let posted = endpoint.post(body, |frame| draft.read(&mut reader, frame)).await;
    posted.and_then(|()| reader.finish(draft)).map_err(|error| endpoint.blame(error))
}

/// As [`ask`] would read this body, but for the framing of events, which is a library's.
pub fn read_text(mut reader: impl Reader, tools: &[ToolSpec], body: &str) -> Result<Reply, ModelError> {
    let mut ignore = |_: &str| {};
    let mut draft = Draft { text: Splitter::new(tools, &mut ignore), tokens: None, stop: None, bytes: 0 };
    let events = body.lines().filter_map(|line| Some(Frame::Event(line.strip_prefix("data:")?.trim())));
    for frame in body.starts_with('{').then_some(Frame::Document(body)).into_iter().chain(events) {
        if draft.read(&mut reader, frame)?.is_break() {
            break;
        }
    }
    reader.finish(draft)
}

/// The reply so far, less what its [`Reader`] holds.
pub struct Draft<'a> {
    pub text: Splitter<'a>,
    pub tokens: Option<Tokens>,
    /// `None` until something shows that the reply was not cut off.
    stop: Option<Stop>,
    bytes: usize,
}

impl Draft<'_> {
    fn read(&mut self, reader: &mut impl Reader, frame: Frame<'_>) -> ReadFlow {
        match frame {
            Frame::Event("[DONE]") => {}
            Frame::Event(data) if data.starts_with('[') => return Err(failure::in_reply(data)),
            Frame::Event(data) if data.starts_with('{') => {
                return self.read_event(reader, &json::text_with_whole_characters(data));
            }
            // A keep-alive, such as `ping`.
            Frame::Event(_) => return Ok(ControlFlow::Continue(())),
            Frame::Document(body) => reader.document(self, &json::text_with_whole_characters(body))?,
        }
        self.end()
    }

    fn read_event(&mut self, reader: &mut impl Reader, data: &str) -> ReadFlow {
        match serde_json::from_str(data) {
            Ok(event) => reader.event(self, event, data),
            // Events without a blank line between them arrive as one.
            Err(_) if data.contains('\n') => {
                data.lines().try_fold(ControlFlow::Continue(()), |_, line| self.read(reader, Frame::Event(line.trim())))
            }
            // Skipping it could drop a piece of a call's arguments.
            Err(error) => Err(failure::unavailable(format!("sent a chunk that cannot be read: {error}"))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Counts what is about to be added to the reply.
    pub fn grow(&mut self, bytes: usize) -> Result<(), ModelError> {
        self.bytes += bytes;
        within(self.bytes, MAX_REPLY_BYTES, || format!("sent a reply of over {} MiB", MAX_REPLY_BYTES >> 20))
    }

    /// Notes a finish reason, in any provider's words. An empty one says nothing.
    pub fn stop(&mut self, reason: &str) -> Result<(), ModelError> {
        self.stop = self.stop.max(Stop::read(reason)?);
        Ok(())
    }

    /// The provider has said that nothing more will come.
    pub fn end(&mut self) -> ReadFlow {
        self.stop = self.stop.max(Some(Stop::Said));
        Ok(ControlFlow::Break(()))
    }

    pub fn finish(self, thinking: String, calls: Vec<RawCall>) -> Result<Reply, ModelError> {
        let stop = self.stop.ok_or_else(|| failure::unavailable("ended the stream before the reply was whole"))?;
        check_calls(calls.len())?;
        let (calls, finish) = match stop {
            // Even a call that looks whole may have lost its arguments, or the calls meant to go with it.
            Stop::Length => (Vec::new(), FinishReason::Length),
            Stop::Malformed => (Vec::new(), FinishReason::BrokenCall),
            Stop::Called if calls.is_empty() => (calls, FinishReason::BrokenCall),
            Stop::Called | Stop::Said => (calls, FinishReason::Complete),
        };
        let mut reply = Reply { thinking, calls, tokens: self.tokens, finish, ..Reply::default() };
        self.text.finish(&mut reply);
        Ok(reply)
    }
}

pub fn check_calls(count: usize) -> Result<(), ModelError> {
    within(count, MAX_CALLS, || format!("asked for over {MAX_CALLS} calls at once"))
}

pub fn check_blocks(count: usize) -> Result<(), ModelError> {
    within(count, MAX_BLOCKS, || format!("sent a reply of over {MAX_BLOCKS} blocks"))
}

fn within(count: usize, limit: usize, complaint: impl Fn() -> String) -> Result<(), ModelError> {
    if count <= limit { Ok(()) } else { Err(ModelError::new(ModelErrorKind::Rejected, complaint())) }
}

/// Why a reply ended. Relays send several reasons, of which the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Said,
    Called,
    Malformed,
    Length,
}

impl Stop {
    fn read(reason: &str) -> Result<Option<Self>, ModelError> {
        let message = || format!("gave up on its reply, with the reason `{reason}`");
        let abandoned = |kind| Err(ModelError::new(kind, message()));
        let filtered = || Err(ModelError::refusing(Refused::Content, message()));
        Ok(Some(match reason.to_ascii_lowercase().as_str() {
            "" | "null" => return Ok(None),
            "error"
            | "failed"
            | "network_error"
            | "abort"
            | "aborted"
            | "cancelled"
            | "timeout"
            | "insufficient_system_resource" => {
                return abandoned(ModelErrorKind::Unavailable);
            }
            "safety" | "refusal" | "recitation" | "prohibited_content" | "sensitive" | "blocklist" | "spii" => {
                return filtered();
            }
            other if other.starts_with("content_filter") => return filtered(),
            // The window is full, so a shorter reply would not help.
            "model_length" | "model_context_window_exceeded" => return abandoned(ModelErrorKind::ContextOverflow),
            "length" | "incomplete" | "pause_turn" | "max_tokens" | "max_output_tokens" => Self::Length,
            "tool_calls" | "tool_call" | "tool_use" | "function_call" => Self::Called,
            other if other.contains("malformed") || other.contains("unexpected_tool_call") => Self::Malformed,
            _ => Self::Said,
        }))
    }
}
