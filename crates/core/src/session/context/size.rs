//! What providers have told of the size of a task's requests.

use crate::{ErrorCode, Event, Prompt, model::estimate};

#[derive(Clone, Copy, Default)]
pub struct PromptSize {
    /// How many messages the latest request had, and how many tokens.
    measured: Option<(usize, u64)>,
    refused_tokens: Option<u64>,
}

impl PromptSize {
    /// `prompt` is the one from before the event.
    pub fn after(mut self, event: &Event, prompt: Prompt<'_>) -> Self {
        match event {
            Event::ModelCompleted(reply) => {
                self.measured = Some((prompt.messages.len(), reply.usage.tokens.prompt_tokens))
            }
            Event::ModelRetrying { error, fallback: None, .. } if error.code == ErrorCode::ContextOverflow => {
                self.refused_tokens = self.refused_tokens.into_iter().chain([self.at_least(prompt)]).min();
            }
            Event::ContextCompacted(_) => self.measured = None,
            _ => {}
        }
        self
    }

    /// For a request that differs from the last in more than its messages.
    pub fn unmeasured(self) -> Self {
        Self { measured: None, ..self }
    }

    /// The previous request's size, and an estimate of only what is new.
    pub fn estimate(self, prompt: Prompt<'_>) -> u64 {
        match self.measured {
            Some((messages, tokens)) => {
                tokens + prompt.messages.iter().skip(messages).map(estimate::of_message).sum::<u64>()
            }
            None => prompt.estimate(),
        }
    }

    /// The provider's own count is trusted only to raise the estimate, since some count what they cut a prompt to.
    pub fn at_least(self, prompt: Prompt<'_>) -> u64 {
        self.estimate(prompt).max(prompt.estimate())
    }

    /// The size of the smallest request that a provider has refused as too long.
    pub fn refused_tokens(self) -> Option<u64> {
        self.refused_tokens
    }
}
