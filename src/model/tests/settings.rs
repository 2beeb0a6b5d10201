//! What becomes of a caller's sampling and output limit, and the defaults that depend on the model.

use std::num::NonZeroU32;

use dalsegno_core::{ModelSpec, Prompt, Provider, TaskSpec};
use serde_json::{Value, json};

use super::{config, request_body, spec};

fn sent(spec: &ModelSpec, goal: &TaskSpec) -> Value {
    let prompt = Prompt { system: "s", tools: &[], messages: &[], ..Prompt::default() };
    serde_json::from_str(&request_body(&goal.tune(spec), prompt)).unwrap()
}

fn named(model: &str, settings: &str) -> ModelSpec {
    ModelSpec { model: model.into(), ..spec(settings) }
}

#[test]
fn a_callers_sampling_reaches_only_a_model_that_takes_it() {
    let sampling = json!({ "temperature": 1.5, "top_p": 0.9 }).as_object().unwrap().clone();
    let goal = TaskSpec { sampling, ..TaskSpec::default() };
    for (model, extra, expected) in [
        ("deepseek-flash", "", json!([1.5, 0.9])),
        ("deepseek-flash", "temperature = {}", json!([null, 0.9])),
        ("gpt-4.1", "", json!([1.5, 0.9])),
        ("gpt-oss-120b", "", json!([1.5, 0.9])),
        ("gpt-5.6", "", json!([null, null])),
        ("gpt-5.6", "reasoning_effort = 'none'", json!([1.5, 0.9])),
        ("openai/o3", "", json!([null, null])),
        ("claude-sonnet-5-5", "", json!([null, null])),
        ("anthropic/claude-opus-4.7", "temperature = 1", json!([1, null])),
        ("claude-sonnet-4-20250514", "", json!([1, null])),
        ("claude-haiku-4-5", "top_p = 0.5", json!([null, 0.5])),
        ("claude-haiku-4-5", "thinking = { type = 'enabled', budget_tokens = 2000 }", json!([null, null])),
    ] {
        let body = sent(&named(model, &format!("extra_body = {{ {extra} }}")), &goal);
        assert_eq!(json!([body["temperature"], body["top_p"]]), expected, "{model} {extra}");
    }
}

#[test]
fn the_output_limit_leaves_room_to_think_and_a_caller_can_only_lower_it() {
    let (anthropic, thinking) = ("api = 'anthropic'", "api = 'anthropic'\nextra_body.thinking.budget_tokens = 2000");
    for (model, settings, asked, expected) in [
        ("claude-sonnet-5-5", anthropic, 0, 64_000),
        ("claude-opus-4-1-20250805", anthropic, 0, 8192),
        ("claude-sonnet-5-5", anthropic, 1_000_000, 64_000),
        ("claude-haiku-4-5", thinking, 100, 2100),
        ("m", "max_output_tokens = 50000", 1_000_000, 50_000),
        ("m", "", 1_000_000, 32_000),
        ("m", "context_tokens = 8000", 1_000_000, 4000),
        ("m", "", 99, 99),
    ] {
        let goal = TaskSpec { max_output_tokens: NonZeroU32::new(asked), ..TaskSpec::default() };
        assert_eq!(sent(&named(model, settings), &goal)["max_tokens"], expected, "{model} {settings} {asked}");
    }
}

#[test]
fn the_address_shows_the_provider_and_so_the_limits_name_and_the_longest_silence() {
    let deployment = "https://shop.openai.azure.com/openai/deployments/main?api-version=";
    for (url, provider, limit, stall) in [
        ("https://shop.openai.azure.com/openai/v1", Provider::Azure, "max_completion_tokens", 600),
        (&format!("{deployment}2024-10-21"), Provider::Azure, "max_completion_tokens", 600),
        (&format!("{deployment}2024-02-01"), Provider::Other, "max_tokens", 120),
        ("https://api.openai.com/v1", Provider::Openai, "max_completion_tokens", 120),
        ("http://127.0.0.1:11434/v1", Provider::Ollama, "max_tokens", 600),
        ("https://api.deepseek.com", Provider::Other, "max_tokens", 120),
    ] {
        let config = config(url, "max_output_tokens = 9");
        let (model, spec) = (&config.models["main"], config.models["main"].spec("main"));
        assert_eq!((spec.provider, model.stall_seconds()), (provider, stall), "{url}");
        assert_eq!(sent(&spec, &TaskSpec::default())[limit], 9, "{url}");
    }
    for (settings, stall) in [("", 600), ("stall_timeout_seconds = 5", 5)] {
        let mut model = config("http://127.0.0.1", settings).models.remove("main").unwrap();
        model.model = Some("gpt-5.6".into());
        assert_eq!(model.stall_seconds(), stall);
    }
}
