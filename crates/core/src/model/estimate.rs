//! Token counts without a tokeniser: for providers that report none, and for limits that must be
//! checked before a request is sent.

use crate::{Message, ModelCompleted, Prompt};

const ASCII_PER_TOKEN: u64 = 4;
const PER_MESSAGE: u64 = 4;
const PER_IMAGE: u64 = 1500;

/// Chinese and most other scripts cost about a token a character.
pub(crate) fn of_text(text: &str) -> u64 {
    if text.is_ascii() {
        return (text.len() as u64).div_ceil(ASCII_PER_TOKEN);
    }
    let ascii = text.bytes().filter(u8::is_ascii).count() as u64;
    ascii.div_ceil(ASCII_PER_TOKEN) + (text.chars().count() as u64 - ascii)
}

/// As much of the text as fits in these tokens.
pub(crate) fn head(text: &str, tokens: u64) -> &str {
    let mut used = 0;
    let is_over = |character: char| {
        used += if character.is_ascii() { 1 } else { ASCII_PER_TOKEN };
        used > tokens * ASCII_PER_TOKEN
    };
    &text[..text.find(is_over).unwrap_or(text.len())]
}

/// How many of the text's characters fit in these tokens, whichever of them are chosen.
pub(crate) fn fitting_chars(text: &str, tokens: u64) -> usize {
    let dear = tokens.min(text.chars().filter(|character| !character.is_ascii()).count() as u64);
    (dear + (tokens - dear) * ASCII_PER_TOKEN) as usize
}

pub(crate) fn of_reply(reply: &ModelCompleted) -> u64 {
    let calls = reply.tool_calls.iter().map(|call| {
        of_text(&call.name)
            + call.raw_arguments.as_deref().map_or_else(|| of_text(&call.arguments.to_string()), of_text)
    });
    of_text(&reply.content) + of_text(&reply.thinking) + calls.sum::<u64>()
}

pub(crate) fn of_message(message: &Message) -> u64 {
    PER_MESSAGE
        + match message {
            Message::User(input) => of_text(&input.text()) + PER_IMAGE * input.images().count() as u64,
            Message::Assistant(reply) => of_reply(reply),
            Message::Tool(result) => result.content.tokens(),
            Message::ToolImages(urls) => PER_IMAGE * urls.len() as u64,
            Message::Notice(text) => of_text(text),
        }
}

impl Prompt<'_> {
    pub fn estimate(&self) -> u64 {
        let tools = self.tools.iter().map(|tool| of_text(&tool.description) + of_text(tool.parameters.text().as_str()));
        of_text(self.system) + tools.sum::<u64>() + self.messages.iter().map(of_message).sum::<u64>()
    }
}
