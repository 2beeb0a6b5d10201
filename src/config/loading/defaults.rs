//! The agents that exist without a config: `demo` always, and `assistant` on the model that the environment names
//! or, if the config has no model or agent either, on the built-in one.

use std::path::Path;

use dalsegno_core::Provider;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::config::{
    Config, ConfigError, Expanded, ModelConfig, ModelSource, SECRET_KEY_VARIABLE, models::provider_at,
};

pub const DEMO: &str = "demo";
pub const ASSISTANT: &str = "assistant";

pub(super) fn add(config: &mut Config) -> Result<(), ConfigError> {
    let is_bare = config.models.is_empty() && config.agents.is_empty();
    let demo = json!({
        "description": "A scripted model, not an AI, that drives the real calculator and formatter.",
        "tools": ["calculator", "format_value"],
        "tenants": ["*"],
    });
    add_agent(config, DEMO, json!({ "api": "scripted", "tenants": ["*"] }), demo)?;

    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(keys) = variable(SECRET_KEY_VARIABLE).filter(|_| config.auth.secret_keys.is_empty()) {
        config.auth.secret_keys.push(Expanded::literal(&keys));
    }
    let local = || local_model(variable("DALSEGNO_MODEL")).filter(|_| is_bare && cfg!(feature = "local-models"));
    let Some(model) = model_from(variable).or_else(local) else { return Ok(()) };
    let assistant = json!({
        "description": "A general assistant on the model that DALSEGNO_MODEL names, or else on the built-in one. \
            Its weather is from Open-Meteo.com (CC BY 4.0), which is free only for non-commercial use.",
        "instructions": "You are a general assistant. Help with whatever the user asks, briefly and accurately.",
        "tools": ["calculator", "current_time", "format_value", "get_weather"],
    });
    add_agent(config, ASSISTANT, model, assistant)
}

fn model_from(variable: impl Fn(&str) -> Option<String>) -> Option<Value> {
    let reference = |name: &str| variable(name).map(|_| format!("${{{name}}}"));
    let model = variable("DALSEGNO_MODEL")?;
    let provider = |api: &str, prefix: &str| {
        let (base_url, api_key) = (reference(&format!("{prefix}_BASE_URL")), reference(&format!("{prefix}_API_KEY")));
        (base_url.is_some() || api_key.is_some())
            .then(|| json!({ "api": api, "model": model, "base_url": base_url, "api_key": api_key }))
    };
    // OpenAI's current models take tools only on its Responses API, which most other servers lack.
    let has_responses = variable("OPENAI_BASE_URL").is_none_or(|url| match provider_at(&url) {
        Provider::Azure => url.contains("/openai/v1"),
        other => other == Provider::Openai,
    });
    let openai_api = if has_responses { "openai-responses" } else { "openai-chat" };
    let (openai, anthropic) = (provider(openai_api, "OPENAI"), provider("anthropic", "ANTHROPIC"));
    // Many shells hold keys for both, so the model's name decides.
    if model.starts_with("claude") { anthropic.or(openai) } else { openai.or(anthropic) }
}

/// A name such as `gpt-5` is a hosted model's whose key is missing, and must not start a download in its place.
fn local_model(name: Option<String>) -> Option<Value> {
    let is_local = name.as_ref().is_none_or(|name| ModelSource::parse(name, Path::new("")).is_ok());
    is_local.then(|| json!({ "api": "local", "model": name }))
}

/// Adds an agent and a model of one name, unless the operator has taken that name for either.
fn add_agent(config: &mut Config, name: &str, model: Value, mut agent: Value) -> Result<(), ConfigError> {
    if !config.agents.contains_key(name) && !config.models.contains_key(name) && !config.workflows.contains_key(name) {
        agent["model"] = name.into();
        let mut model: ModelConfig = table(name, model)?;
        model.connection_fields().for_each(|field| _ = field.fill_in(|name| std::env::var(name).ok()));
        config.models.insert(name.to_owned(), model);
        config.agents.insert(name.to_owned(), table(name, agent)?);
    }
    Ok(())
}

fn table<T: DeserializeOwned>(name: &str, fields: Value) -> Result<T, ConfigError> {
    serde_json::from_value(fields).map_err(|error| ConfigError::invalid(name, error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_that_are_set_choose_the_api_and_the_name_breaks_a_tie() {
        let chosen = |model: &str, set: &[&str]| {
            model_from(|name| (name == "DALSEGNO_MODEL" || set.contains(&name)).then(|| model.to_owned()))
        };
        let both = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
        let claude =
            json!({ "api": "anthropic", "model": "claude-x", "base_url": null, "api_key": "${ANTHROPIC_API_KEY}" });
        assert_eq!(chosen("claude-x", &both), Some(claude));
        assert_eq!(chosen("gpt-x", &both).unwrap()["api"], "openai-responses");
        assert_eq!(chosen("claude-x", &["OPENAI_BASE_URL"]).unwrap()["api"], "openai-chat");
        assert_eq!(chosen("local", &["ANTHROPIC_BASE_URL"]).unwrap()["api"], "anthropic");
        assert_eq!(chosen("claude-x", &[]), None);
    }

    #[test]
    fn only_openais_own_servers_are_asked_through_responses() {
        for (url, api) in [
            ("https://api.openai.com/v1", "openai-responses"),
            ("https://eu.api.openai.com/v1", "openai-responses"),
            ("https://shop.openai.azure.com/openai/v1/", "openai-responses"),
            ("https://shop.openai.azure.com/openai/deployments/main?api-version=2024-10-21", "openai-chat"),
            ("https://api.openai.com.example.com/v1", "openai-chat"),
            ("https://api.deepseek.com", "openai-chat"),
        ] {
            let variable = |name: &str| matches!(name, "DALSEGNO_MODEL" | "OPENAI_BASE_URL").then(|| url.to_owned());
            assert_eq!(model_from(variable).unwrap()["api"], api, "{url}");
        }
    }
}
