//! Splits what a model writes into the answer and calls, while it is being written.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{CALL_OPEN, CallFormat};
use crate::{ChatReply, ChatRequest, GeneratedCall, StopCause, ToolChoice};

/// The tag around the list of tools, which SmolLM3 often writes when it means the one around a call.
const TOOL_LIST_OPEN: &str = "<tools>";
const BARE_CALL_OPEN: &str = r#"{"name": ""#;

/// Why a reply is not to be written any further.
#[derive(Clone, Copy, PartialEq)]
pub enum Interruption {
    StopText,
    UntaggedCall,
    /// A call that must wait for the results of those before it.
    EarlyCall,
}

pub struct ReplyText<'a> {
    request: &'a ChatRequest,
    format: Option<CallFormat>,
    stops: Vec<&'a str>,
    /// How a call to each tool would begin if the model left its tags out.
    untagged_calls: Vec<String>,
    pub interruption: Option<Interruption>,
    /// Without leading white space.
    body: Vec<u8>,
    /// How much of the body has been handed out as the answer.
    shown: usize,
}

#[derive(Deserialize)]
struct WrittenCall<'a> {
    name: String,
    #[serde(borrow, alias = "parameters")]
    arguments: &'a RawValue,
}

impl<'a> ReplyText<'a> {
    pub fn new(request: &'a ChatRequest, format: Option<CallFormat>) -> Self {
        let mends = request.mends_untagged_calls
            && format == Some(CallFormat::Tagged)
            && request.tool_choice == ToolChoice::Auto
            && request.output_schema.is_none();
        let openings = |tool: &Value| {
            let json = format!(r#"{{"name": {}"#, tool["name"]);
            [format!("```json\n{json}"), json]
        };
        let untagged_calls = request.callable().filter(|_| mends).flat_map(openings).collect();
        Self { request, format, stops: request.stops(), untagged_calls, interruption: None, body: Vec::new(), shown: 0 }
    }

    pub fn has_call(&self) -> bool {
        self.body[self.shown..].trim_ascii_start().starts_with(CALL_OPEN.as_bytes())
    }

    /// Returns the answer's new text: whole characters that cannot be the start of a call or of a stop text.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.body.extend(if self.body.is_empty() { bytes.trim_ascii_start() } else { bytes });
        let rest = self.body[self.shown..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if let Some(start) = early_call(rest, self.request) {
            self.interruption = Some(Interruption::EarlyCall);
            self.body.truncate(self.shown + start);
            return String::new();
        }
        let may_open = |marker: &str, at: usize| rest[at..].starts_with(marker) || marker.starts_with(&rest[at..]);
        if self.shown == 0 && self.untagged_calls.iter().any(|opening| may_open(opening, 0)) {
            let is_certain = self.untagged_calls.iter().any(|opening| rest.starts_with(opening));
            self.interruption = is_certain.then_some(Interruption::UntaggedCall);
            return String::new();
        }
        let mends = !self.untagged_calls.is_empty();
        let may_be_call = |at: usize| match self.format {
            Some(CallFormat::Tagged) => may_open(CALL_OPEN, at) || mends && may_open(TOOL_LIST_OPEN, at),
            Some(CallFormat::Bare) => self.shown + at == 0 && may_open(BARE_CALL_OPEN, at),
            None => false,
        };
        let mut starts = rest.char_indices().map(|(at, _)| at);
        let end = starts.find(|&at| may_be_call(at) || self.stops.iter().any(|stop| may_open(stop, at)));
        let (safe, held) = rest.split_at(end.unwrap_or(rest.len()));
        let text = safe.trim_end().to_owned();
        if self.stops.iter().any(|stop| held.starts_with(stop)) {
            self.interruption = Some(Interruption::StopText);
            self.body.truncate(self.shown + text.len());
        } else if mends && held.starts_with(TOOL_LIST_OPEN) {
            self.interruption = Some(Interruption::UntaggedCall);
        }
        self.shown += text.len();
        text
    }

    /// The text that has been handed out.
    pub fn into_lead_in(self) -> String {
        String::from_utf8_lossy(&self.body[..self.shown]).into()
    }

    /// Fills in the reply, and returns the part of its content that was held back.
    pub fn finish(self, reply: &mut ChatReply) -> String {
        let body = String::from_utf8_lossy(&self.body);
        let (content, calls) = match self.format {
            Some(CallFormat::Tagged) => body.split_once(CALL_OPEN).unwrap_or((&body, "")),
            Some(CallFormat::Bare) if read_call(&body).is_some() => ("", &*body),
            Some(CallFormat::Bare) | None => (&*body, ""),
        };
        let mut rest = if reply.finish == StopCause::Length { "" } else { calls };
        while let Some((call, after)) = read_call(rest) {
            reply.calls.push(call);
            rest = after.split_once(CALL_OPEN).map_or("", |(_, next)| next);
        }
        reply.content = content.trim_end().into();
        reply.content.get(self.shown..).unwrap_or_default().into()
    }
}

/// Where the call that is being written starts, if its name shows that it may not follow the first.
fn early_call(text: &str, request: &ChatRequest) -> Option<usize> {
    let (first, mut rest) = read_call(text.trim_start().strip_prefix(CALL_OPEN)?)?;
    loop {
        let start = text.len() - rest.len() + rest.find(CALL_OPEN)?;
        let call = text[start + CALL_OPEN.len()..].trim_start();
        let (name, _) = call.strip_prefix(BARE_CALL_OPEN)?.split_once('"')?;
        if !request.may_follow(&first.name, name) {
            return Some(start);
        }
        rest = read_call(call)?.1;
    }
}

/// The call at the start of the text, and what follows it.
fn read_call(text: &str) -> Option<(GeneratedCall, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let WrittenCall { name, arguments } = values.next()?.ok()?;
    Some((GeneratedCall { name, arguments: arguments.get().into() }, &text[values.byte_offset()..]))
}
