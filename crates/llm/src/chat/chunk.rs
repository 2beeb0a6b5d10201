//! A chunk of a chat stream, borrowed from its text. Any field may be missing or null.

use dalsegno_core::Tokens;
use serde::Deserialize;

use crate::reply::loose::Loose;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Chunk<'a> {
    pub choices: Option<Vec<Choice<'a>>>,
    pub usage: Option<Box<ChatUsage<'a>>>,
    error: Loose<'a>,
    object: Loose<'a>,
    code: Loose<'a>,
    message: Loose<'a>,
}

impl Chunk<'_> {
    pub fn has_choices(&self) -> bool {
        self.choices.as_ref().is_some_and(|choices| !choices.is_empty())
    }

    pub fn is_error(&self) -> bool {
        let is_bare_error = !self.has_choices() && self.usage.is_none() && self.code.is_set() && self.message.is_set();
        self.error.is_set() || &*self.object == "error" || is_bare_error
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Choice<'a> {
    pub index: Loose<'a>,
    pub delta: Option<ChunkDelta<'a>>,
    pub message: Option<Box<ChunkDelta<'a>>>,
    pub finish_reason: Loose<'a>,
    pub error: Loose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ChunkDelta<'a> {
    pub content: Loose<'a>,
    pub refusal: Loose<'a>,
    reasoning_content: Loose<'a>,
    reasoning: Loose<'a>,
    reasoning_text: Loose<'a>,
    thinking: Loose<'a>,
    pub reasoning_details: Loose<'a>,
    pub extra_content: Loose<'a>,
    pub tool_calls: Option<Vec<CallFragment<'a>>>,
    pub function_call: Option<FunctionFragment<'a>>,
}

impl ChunkDelta<'_> {
    /// The thinking and the name of its field. Some servers send the same text under two names.
    pub fn thought(&self) -> Option<(&'static str, &str)> {
        let fields = [
            ("reasoning_content", &self.reasoning_content),
            ("reasoning", &self.reasoning),
            ("reasoning_text", &self.reasoning_text),
            ("thinking", &self.thinking),
        ];
        fields.into_iter().find_map(|(name, text)| Some((name, text.string()?)))
    }

    /// How much this adds to the reply.
    pub fn bytes(&self) -> usize {
        let fields = [&self.content, &self.refusal, &self.extra_content].map(|field| field.len());
        let thinking = self.reasoning_details.len().max(self.thought().map_or(0, |(_, text)| text.len()));
        let calls = self.tool_calls.iter().flatten().map(CallFragment::bytes);
        fields.into_iter().chain(calls).chain(self.function_call.iter().map(FunctionFragment::bytes)).sum::<usize>()
            + thinking
    }
}

/// A piece of a call.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct CallFragment<'a> {
    pub index: Loose<'a>,
    pub id: Loose<'a>,
    pub function: Option<FunctionFragment<'a>>,
    pub extra_content: Loose<'a>,
}

impl CallFragment<'_> {
    fn bytes(&self) -> usize {
        self.id.len() + self.extra_content.len() + self.function.as_ref().map_or(0, FunctionFragment::bytes)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct FunctionFragment<'a> {
    pub name: Loose<'a>,
    pub arguments: Loose<'a>,
}

impl FunctionFragment<'_> {
    fn bytes(&self) -> usize {
        self.name.len() + self.arguments.len()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ChatUsage<'a> {
    prompt_tokens: Loose<'a>,
    completion_tokens: Loose<'a>,
    total_tokens: Loose<'a>,
    prompt_cache_hit_tokens: Loose<'a>,
    prompt_tokens_details: Option<UsageDetails<'a>>,
    completion_tokens_details: Option<UsageDetails<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct UsageDetails<'a> {
    cached_tokens: Loose<'a>,
    cache_write_tokens: Loose<'a>,
    reasoning_tokens: Loose<'a>,
}

impl ChatUsage<'_> {
    /// Counts are running totals, so each replaces the `earlier` one unless it is missing. Zeros alone are no report.
    pub fn over(&self, earlier: Option<Tokens>) -> Option<Tokens> {
        let (earlier, none) = (earlier.unwrap_or_default(), UsageDetails::default());
        let input = self.prompt_tokens_details.as_ref().unwrap_or(&none);
        let output = self.completion_tokens_details.as_ref().unwrap_or(&none);
        let latest = |count: u64, earlier: u64| if count > 0 { count } else { earlier };
        let prompt_tokens = latest(self.prompt_tokens.count(), earlier.prompt_tokens);
        // Gemini counts thinking in the total alone.
        let completion = self.completion_tokens.count().max(self.total_tokens.count().saturating_sub(prompt_tokens));
        let cached = input.cached_tokens.count().max(self.prompt_cache_hit_tokens.count());
        let tokens = Tokens {
            prompt_tokens,
            completion_tokens: latest(completion, earlier.completion_tokens),
            cached_tokens: latest(cached, earlier.cached_tokens),
            cache_write_tokens: latest(input.cache_write_tokens.count(), earlier.cache_write_tokens),
            reasoning_tokens: latest(output.reasoning_tokens.count(), earlier.reasoning_tokens),
        };
        (tokens != Tokens::default()).then_some(tokens)
    }
}
