//! What a model in this process can be held to beyond the chat API: the kind of its reply, and how long it thinks.

use dalsegno_core::{Expected, Prompt};
use dalsegno_inference::{ChatRequest, ToolChoice};

use super::thought::Situation;

/// `body` is a request to OpenAI's chat API.
pub fn build(prompt: Prompt<'_>, body: &str, tenant: &str, thinking_tokens: usize) -> serde_json::Result<ChatRequest> {
    let request: ChatRequest = serde_json::from_str(body)?;
    let tool_choice = match prompt.expected {
        Expected::Anything | Expected::ReadOrAnswer => request.tool_choice,
        Expected::Call | Expected::Read | Expected::Lookup => ToolChoice::Required,
        Expected::Answer => ToolChoice::None,
    };
    let barred = prompt.tools.iter().filter(|tool| match prompt.expected {
        Expected::Read => tool.acts_outside(),
        Expected::Lookup | Expected::ReadOrAnswer => tool.acts_outside() || tool.local,
        Expected::Anything | Expected::Call | Expected::Answer => false,
    });
    let barred_tools = barred.map(|tool| tool.name.clone()).collect();
    let situation = Situation::of(prompt).filter(|_| tool_choice == ToolChoice::Auto && thinking_tokens > 0);
    let thought = situation.as_ref().and_then(|situation| situation.thought(thinking_tokens));
    Ok(ChatRequest {
        tool_choice,
        barred_tools,
        reading_tools: prompt.tools.iter().filter(|tool| !tool.acts_outside()).map(|it| it.name.clone()).collect(),
        output_schema: prompt.output_schema.map(|schema| schema.json().clone()),
        mends_untagged_calls: true,
        thought,
        today: prompt.today,
        cache_scope: tenant.to_owned(),
        ..request
    })
}
