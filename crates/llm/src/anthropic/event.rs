//! An event of a Messages stream, borrowed from its text. Any field may be missing or null.

use dalsegno_core::Tokens;
use serde::Deserialize;

use crate::reply::loose::Loose;

/// Also the shape of a whole message, which has `content` and `stop_reason`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct AnthropicEvent<'a> {
    pub r#type: Loose<'a>,
    pub index: Loose<'a>,
    pub message: Loose<'a>,
    pub content_block: Option<Box<BlockFragment<'a>>>,
    pub delta: Option<BlockFragment<'a>>,
    pub content: Loose<'a>,
    pub stop_reason: Loose<'a>,
    pub usage: Option<Box<AnthropicUsage<'a>>>,
    pub error: Loose<'a>,
}

/// A block, or a piece of one.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct BlockFragment<'a> {
    pub r#type: Loose<'a>,
    pub text: Loose<'a>,
    pub thinking: Loose<'a>,
    pub signature: Loose<'a>,
    pub data: Loose<'a>,
    pub id: Loose<'a>,
    pub name: Loose<'a>,
    pub input: Loose<'a>,
    pub partial_json: Loose<'a>,
    pub stop_reason: Loose<'a>,
}

impl BlockFragment<'_> {
    pub fn bytes(&self) -> usize {
        let Self { text, thinking, signature, data, id, name, input, partial_json, .. } = self;
        [text, thinking, signature, data, id, name, input, partial_json].iter().map(|field| field.len()).sum()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct AnthropicUsage<'a> {
    input_tokens: Loose<'a>,
    cache_read_input_tokens: Loose<'a>,
    cache_creation_input_tokens: Loose<'a>,
    output_tokens: Loose<'a>,
    output_tokens_details: Loose<'a>,
}

impl AnthropicUsage<'_> {
    /// Counts are running totals, so each replaces the `earlier` one unless it is missing. Zeros alone are no report.
    pub fn over(&self, earlier: Option<Tokens>) -> Option<Tokens> {
        let earlier = earlier.unwrap_or_default();
        let latest = |count: u64, earlier: u64| if count > 0 { count } else { earlier };
        let cached_tokens = latest(self.cache_read_input_tokens.count(), earlier.cached_tokens);
        let cache_write_tokens = latest(self.cache_creation_input_tokens.count(), earlier.cache_write_tokens);
        // Unlike ours, `input_tokens` leaves out what was read from the cache or written to it.
        let fresh =
            earlier.prompt_tokens.saturating_sub(earlier.cached_tokens).saturating_sub(earlier.cache_write_tokens);
        let fresh = latest(self.input_tokens.count(), fresh);
        let thinking = self.output_tokens_details.json().and_then(|details| details["thinking_tokens"].as_u64());
        let tokens = Tokens {
            prompt_tokens: fresh.saturating_add(cached_tokens).saturating_add(cache_write_tokens),
            completion_tokens: latest(self.output_tokens.count(), earlier.completion_tokens),
            cached_tokens,
            cache_write_tokens,
            reasoning_tokens: thinking.unwrap_or(earlier.reasoning_tokens),
        };
        (tokens != Tokens::default()).then_some(tokens)
    }
}
