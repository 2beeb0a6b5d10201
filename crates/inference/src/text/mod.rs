//! From a request to tokens, and from tokens to a reply.

mod grammar;
mod reply;
mod template;
#[cfg(test)]
mod tests;
mod thinking;
mod vocabulary;

pub use self::{
    grammar::Grammar,
    reply::{Interruption, ReplyText},
    template::ChatTemplate,
    thinking::{Thinking, reopen_thinking},
    vocabulary::Vocabulary,
};

const CALL_OPEN: &str = "<tool_call>";
const CALL_CLOSE: &str = "</tool_call>";
const THINK_OPEN: &str = "<think>";
pub const THINK_CLOSE: &str = "</think>";

/// How a model writes a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallFormat {
    /// `{"name": …, "arguments": …}` in `<tool_call>` tags, after any text. SmolLM3 and Qwen write this.
    Tagged,
    /// `{"name": …, "parameters": …}` as the whole reply. Llama 3 writes this.
    Bare,
}
