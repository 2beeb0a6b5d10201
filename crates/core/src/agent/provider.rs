//! What is known of a model beyond its API: who serves it, and what its name says that it accepts.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Api, ModelSpec, json::Object};

/// Every model on Anthropic's API can write this much, and that API demands a limit.
const ANTHROPIC_OUTPUT_TOKENS: u32 = 8192;
/// Claude can write this much since 4.5, and its thinking comes out of it.
const CLAUDE_OUTPUT_TOKENS: u32 = 64_000;
/// The most that a caller may ask of a model whose own limit is not known.
const MAX_UNKNOWN_OUTPUT_TOKENS: u32 = 32_000;

/// Servers that speak one API still differ in what they accept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Openai,
    Azure,
    Anthropic,
    Gemini,
    Openrouter,
    Ollama,
    Vllm,
    LlamaCpp,
    #[default]
    Other,
}

impl ModelSpec {
    /// The major and minor version, from a name such as `claude-opus-4-5-20251101` or `anthropic/claude-3.7-sonnet`.
    pub fn claude_version(&self) -> Option<(u8, u8)> {
        let (_, rest) = self.model.split_once("claude")?;
        let mut numbers = rest.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        // A date is too large to be read as a version.
        Some((numbers.next()?.parse().ok()?, numbers.next().and_then(|minor| minor.parse().ok()).unwrap_or(0)))
    }

    /// Whether it is named like `o3`, or like `gpt-5` and later.
    pub fn is_openai_reasoning_model(&self) -> bool {
        let name = self.model.rsplit('/').next().unwrap_or_default();
        let version = |prefix| name.strip_prefix(prefix)?.chars().next()?.to_digit(10);
        version("o").is_some() || version("gpt-").is_some_and(|major| major >= 5)
    }

    /// The `budget_tokens` of Anthropic's thinking, which the output limit must exceed.
    pub fn thinking_budget(&self) -> Option<u32> {
        let budget = self.extra_body.get("thinking").filter(|_| self.api == Api::Anthropic)?["budget_tokens"].as_u64();
        budget.map(|tokens| tokens.try_into().unwrap_or(u32::MAX))
    }

    pub fn anthropic_output_limit(&self) -> u32 {
        let least = ANTHROPIC_OUTPUT_TOKENS.saturating_add(self.thinking_budget().unwrap_or(0));
        let default = if self.claude_version() >= Some((4, 5)) { least.max(CLAUDE_OUTPUT_TOKENS) } else { least };
        self.max_output_tokens.unwrap_or(default)
    }

    /// The output limit for a caller who asks for this one. A thinking budget is the operator's, and comes on top.
    pub(crate) fn lowered_output_limit(&self, asked: u32) -> u32 {
        let most = match self.max_output_tokens {
            Some(limit) => limit,
            None if self.api == Api::Anthropic => self.anthropic_output_limit(),
            // Some servers count the limit against the window.
            None => self.context_tokens.map_or(u32::MAX, |window| window.div_ceil(2)).min(MAX_UNKNOWN_OUTPUT_TOKENS),
        };
        asked.saturating_add(self.thinking_budget().unwrap_or(0)).min(most)
    }

    /// A caller's sampling parameters, less those for which this model would refuse the request.
    pub(crate) fn accepted_sampling(&self, mut sampling: Object) -> Object {
        let refused: &[&str] = match self.claude_version() {
            Some(version) if version >= (4, 7) || self.is_told_to_think() => &["temperature", "top_p"],
            // Older ones take either of the two, but not both.
            Some(_) if self.sets("top_p") => &["temperature"],
            Some(_) if self.sets("temperature") || sampling.contains_key("temperature") => &["top_p"],
            None if self.is_openai_reasoning_model() && self.effort(&sampling) != Some("none") => {
                &["temperature", "top_p", "frequency_penalty", "presence_penalty"]
            }
            _ => &[],
        };
        sampling.retain(|name, _| !refused.contains(&name.as_str()));
        // Claude's scale ends at 1, and OpenAI's at 2.
        if let Some(temperature) = sampling.get_mut("temperature").filter(|_| self.claude_version().is_some())
            && temperature.as_f64().is_some_and(|temperature| temperature > 1.0)
        {
            *temperature = 1.into();
        }
        sampling
    }

    fn sets(&self, parameter: &str) -> bool {
        self.extra_body.get(parameter).is_some_and(Value::is_number)
    }

    fn is_told_to_think(&self) -> bool {
        let kind = self.extra_body.get("thinking").and_then(|thinking| thinking["type"].as_str());
        kind.is_some_and(|kind| kind != "disabled")
    }

    fn effort<'a>(&'a self, sampling: &'a Object) -> Option<&'a str> {
        let nested = self.extra_body.get("reasoning").and_then(|reasoning| reasoning.get("effort"));
        nested.or(self.extra_body.get("reasoning_effort")).or(sampling.get("reasoning_effort"))?.as_str()
    }
}
