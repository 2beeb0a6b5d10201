//! Splits a model's text, as it streams, into the answer, thinking in tags, and calls that leaked.
//!
//! Text is passed on once it cannot be the start of a tag. How it was cut into pieces changes nothing.

mod leaked;

use dalsegno_core::{FinishReason, Reply, ToolSpec};

use crate::OnText;

const THINK_TAGS: [(&str, &str); 3] =
    [("<think>", THINK_END), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];
const THINK_END: &str = "</think>";
/// The most blank space, or backticks, to wait through for what follows.
const MAX_UNDECIDED_BYTES: usize = 256;

#[derive(Clone, Copy)]
enum Phase {
    Opening,
    Thinking { end_tag: &'static str },
    Answer,
}

pub struct Splitter<'a> {
    tools: &'a [ToolSpec],
    on_text: OnText<'a>,
    phase: Phase,
    /// `None` until a block of thinking has ended.
    thinking: Option<String>,
    /// What came after the thinking. The offsets below point into it.
    text: String,
    scanned: usize,
    shown: usize,
    /// Where call markup may begin. Nothing is shown from the first on.
    suspects: Vec<usize>,
    /// The length of the run of backticks that opened the current code span or block, or 0.
    open_ticks: usize,
}

impl<'a> Splitter<'a> {
    pub fn new(tools: &'a [ToolSpec], on_text: OnText<'a>) -> Self {
        let (text, suspects) = Default::default();
        Self {
            tools,
            on_text,
            phase: Phase::Opening,
            thinking: None,
            text,
            scanned: 0,
            shown: 0,
            suspects,
            open_ticks: 0,
        }
    }

    pub fn push(&mut self, piece: &str) {
        self.text.push_str(piece);
        while self.advance(false) {}
        if let Phase::Answer = self.phase {
            self.show(self.suspects.first().copied().unwrap_or(self.scanned));
        }
    }

    /// Gives `reply` its content, and whatever thinking and calls the text held.
    pub fn finish(mut self, reply: &mut Reply) {
        while self.advance(true) {}
        let markup = self.suspects.iter().copied().find(|&at| leaked::is_call(&self.text[at..], self.tools));
        let (answer, markup) = self.text.split_at(markup.unwrap_or(self.text.len()));
        if !markup.is_empty() && reply.calls.is_empty() && reply.finish != FinishReason::Length {
            // After prose, markup may be an example. It is then neither run nor taken for an answer.
            (reply.calls, reply.finish) = match leaked::calls(markup, self.tools) {
                Some(calls) if answer.trim().is_empty() => (calls, FinishReason::Complete),
                _ => (Vec::new(), FinishReason::BrokenCall),
            };
        }
        let end = answer.len();
        self.show(end);
        // A broken call stays in the content, so that the trace and the model see what went wrong.
        if !reply.calls.is_empty() {
            self.text.truncate(end);
        }
        reply.content = self.text;
        reply.thinking.push_str(self.thinking.unwrap_or_default().trim());
    }

    fn show(&mut self, end: usize) {
        if end > self.shown {
            (self.on_text)(&self.text[self.shown..end]);
            self.shown = end;
        }
    }

    /// Takes one step through the text, or returns `false` if it needs more.
    fn advance(&mut self, ended: bool) -> bool {
        match self.phase {
            Phase::Opening => self.open(ended),
            Phase::Thinking { end_tag } => self.think(end_tag, ended),
            Phase::Answer => self.scan(ended),
        }
    }

    fn open(&mut self, ended: bool) -> bool {
        let start = self.text.trim_start();
        let blank = self.text.len() - start.len();
        if let Some((tag, end_tag)) = THINK_TAGS.into_iter().find(|(tag, _)| start.starts_with(tag)) {
            self.text.drain(..blank + tag.len());
            self.phase = Phase::Thinking { end_tag };
            return true;
        }
        let mut openings = THINK_TAGS.into_iter().map(|(tag, _)| tag).chain([leaked::BARE_JSON]);
        if !ended && blank < MAX_UNDECIDED_BYTES && openings.any(|opening| opening.starts_with(start)) {
            return false;
        }
        if !self.tools.is_empty() && start.starts_with(leaked::BARE_JSON) {
            self.suspects.push(0);
        }
        if self.thinking.is_some() {
            self.text.drain(..blank);
        }
        self.phase = Phase::Answer;
        true
    }

    fn think(&mut self, end_tag: &str, ended: bool) -> bool {
        match self.text[self.scanned..].find(end_tag) {
            Some(offset) => self.end_thinking(self.scanned + offset, end_tag),
            None if ended => self.end_thinking(self.text.len(), ""),
            None => {
                self.scanned = self.text.floor_char_boundary(self.text.len().saturating_sub(end_tag.len()));
                return false;
            }
        }
        true
    }

    fn end_thinking(&mut self, at: usize, end_tag: &str) {
        self.thinking.get_or_insert_default().push_str(&self.text[..at]);
        self.text.drain(..at + end_tag.len());
        self.suspects.clear();
        (self.phase, self.scanned, self.shown) = (Phase::Opening, 0, 0);
    }

    /// Moves past the next character that could begin markup or change what is quoted as code.
    fn scan(&mut self, ended: bool) -> bool {
        let Some(offset) = self.text[self.scanned..].find(['`', '\n', '<', '[']) else {
            self.scanned = self.text.len();
            return false;
        };
        self.scanned += offset;
        let (before, rest) = self.text.split_at(self.scanned);
        let ticks = rest.len() - rest.trim_start_matches('`').len();
        if ticks > 0 {
            if !ended && ticks == rest.len() && ticks < MAX_UNDECIDED_BYTES {
                return false;
            } else if self.open_ticks == 0 {
                self.open_ticks = ticks;
            } else if self.open_ticks == ticks {
                self.open_ticks = 0;
            }
        } else if rest.starts_with('\n') && self.open_ticks < "```".len() {
            self.open_ticks = 0;
        } else if self.open_ticks == 0 {
            // Some templates put the opening tag in the prompt, so that only the closing one is sent.
            let may_end_thinking = self.thinking.is_none() && (before.is_empty() || before.ends_with('\n'));
            let markers = if self.tools.is_empty() { &[] } else { leaked::MARKERS };
            if may_end_thinking && rest.starts_with(THINK_END) {
                self.end_thinking(self.scanned, THINK_END);
                return true;
            } else if markers.iter().any(|marker| rest.starts_with(marker)) {
                self.suspects.push(self.scanned);
            } else if !ended && markers.iter().chain([&THINK_END]).any(|tag| tag.starts_with(rest)) {
                return false;
            }
        }
        self.scanned += ticks.max(1);
        true
    }
}
