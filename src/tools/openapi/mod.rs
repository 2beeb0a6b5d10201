//! An `openapi` entry: each operation of a document becomes a tool.
//!
//! A document is data. The operator alone says where calls go and which secrets go with them.

mod body;
mod document;
mod operation;
mod parameter;
mod request;
mod security;
mod style;

use std::sync::Arc;

use async_trait::async_trait;
use dalsegno_core::{CallError, Effect, ToolError};
use glob::{MatchOptions, Pattern};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

use self::{
    document::{Document, Source},
    operation::Operation,
    security::Security,
};
use super::{
    http::{
        exchange,
        headers::{Headers, as_lines, no_parameters},
        template,
    },
    import::names::legal_names,
    registered::ToolDefinition,
    run::scrub,
    tool::{Tool, ToolCall},
};
use crate::{
    config::{OpenApiConfig, Scrubber},
    credentials::{Credential, OAuthClient},
};

const MAX_OPERATIONS: usize = 10_000;

pub struct Api {
    base_url: Url,
    headers: Headers,
    security: Security,
    /// Each with its tool's name.
    operations: Vec<(String, Operation)>,
    /// What was left out and why, and what looks like a mistake.
    pub remarks: Vec<String>,
}

impl Api {
    pub async fn load(group: &str, config: &OpenApiConfig<'_>, http: &reqwest::Client) -> Result<Arc<Self>, String> {
        let base_url = Url::parse(config.base_url.expose()).map_err(|error| format!("`base_url`: {error}"))?;
        let bytes = document::read(config, &base_url, http).await.map_err(|why| format!("`spec`: {why}"))?;
        tokio::task::block_in_place(|| Self::import(group, config, base_url, &bytes)).map(Arc::new)
    }

    pub fn import(group: &str, config: &OpenApiConfig<'_>, base_url: Url, bytes: &[u8]) -> Result<Self, String> {
        let document = &Document::parse(bytes).map_err(|why| format!("`spec`: {why}"))?;
        let (sources, mut remarks) = document.operations();
        if sources.len() > MAX_OPERATIONS {
            return Err(format!("`spec` has {} operations, and the limit is {MAX_OPERATIONS}", sources.len()));
        }
        // Names are made before any operation is picked, so that picking changes no name.
        let names = legal_names(group, &Vec::from_iter(sources.iter().map(|source| (&*source.id, &*source.route))));
        let picked = pick(group, names.into_iter().zip(sources).collect(), config.operations)?;
        let headers = Headers::new(config.headers, Some(&no_parameters()))?;
        let security = Security::new(group, config, &base_url, document, picked.iter().map(|(_, source)| source))?;
        let mut operations = Vec::new();
        for (name, source) in picked {
            match Operation::new(document, &source, &headers, &security) {
                Ok((operation, dropped)) => {
                    remarks.extend(dropped.into_iter().map(|what| format!("{}: {what}", source.route)));
                    operations.push((name, operation));
                }
                Err(why) => remarks.push(format!("{} is left out: {why}", source.route)),
            }
        }
        if operations.is_empty() {
            return Err(format!("`spec` has no operation that can be used. {}", remarks.join("; ")).trim_end().into());
        }
        if let Some(path) = document.base_path().filter(|_| base_url.path() == "/") {
            remarks.push(format!("the document's server has the path `{path}`, and `base_url` has none; it must be the whole start of each URL"));
        }
        let lacking = operations.iter().filter(|(_, operation)| operation.lacks_credentials).count();
        if lacking > 0 && config.headers.is_empty() {
            remarks.push(format!(
                "{lacking} operations ask for credentials that `headers`, `credentials` and `oauth` do not give"
            ));
        }
        Ok(Self { base_url, headers, security, operations, remarks })
    }

    pub(super) fn definitions(self: &Arc<Self>) -> impl Iterator<Item = (String, ToolDefinition)> {
        self.operations.iter().enumerate().map(|(position, (name, operation))| {
            let effect =
                if [Method::GET, Method::HEAD].contains(&operation.method) { Effect::Read } else { Effect::Write };
            let tool = OperationTool { api: self.clone(), position };
            (
                name.clone(),
                ToolDefinition::of_code(tool, operation.description.clone(), operation.schema.clone(), effect),
            )
        })
    }

    pub fn oauth(&self) -> Option<&Arc<OAuthClient>> {
        self.security.oauth.as_ref()
    }
}

/// A pattern is held against the operation's id, its tool's name, `METHOD /path` and each `tag:NAME`.
fn pick<'a>(
    group: &str,
    mut all: Vec<(String, Source<'a>)>,
    patterns: &[String],
) -> Result<Vec<(String, Source<'a>)>, String> {
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let matches = |pattern: &Pattern, (name, source): &(String, Source<'_>)| {
        let tags = source.operation["tags"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(|tag| format!("tag:{tag}"));
        let names = [&*source.id, name, name.get(group.len() + 1..).unwrap_or_default(), &source.route];
        names.map(String::from).into_iter().chain(tags).any(|text| pattern.matches_with(&text, options))
    };
    let compile = |text: &String| match Pattern::new(text) {
        Ok(pattern) if all.iter().any(|operation| matches(&pattern, operation)) => Ok(pattern),
        Ok(_) => Err(format!("`operations` has `{text}`, which matches no operation")),
        Err(error) => Err(format!("`operations` has `{text}`: {}", error.msg)),
    };
    let patterns = patterns.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
    all.retain(|operation| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, operation)));
    Ok(all)
}

struct OperationTool {
    api: Arc<Api>,
    position: usize,
}

impl OperationTool {
    fn operation(&self) -> &Operation {
        &self.api.operations[self.position].1
    }

    async fn send(&self, call: &ToolCall<'_>, given: &security::Given) -> Result<Value, CallError> {
        let reply = exchange::start(request::build(&self.api, self.operation(), given, call).await?).await?;
        let (status, media_type) = (reply.response.status(), exchange::media_type(&reply.response));
        let is_empty = status == StatusCode::NO_CONTENT
            || self.operation().method == Method::HEAD
            || reply.response.content_length() == Some(0);
        if is_empty {
            Ok(json!({ "status": status.as_u16() }))
        } else if body::is_text(&media_type) {
            reply.result(call).await
        } else {
            reply.file(call).await
        }
    }
}

#[async_trait]
impl Tool for OperationTool {
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let given = self.api.security.render(&self.operation().schemes, call)?;
        scrub(&Scrubber::new(given.spellings()), self.send(call, &given).await)
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(exchange::probe(&self.api.base_url).await)
    }

    fn credentials(&self) -> Vec<Credential> {
        self.api.security.credentials(&self.operation().schemes).chain(self.api.headers.credentials()).collect()
    }

    fn cache_key_parts(&self, call: &ToolCall<'_>) -> Result<Vec<String>, ToolError> {
        let headers = self.api.headers.render(&template::task_variables(call.caller), call.secrets)?;
        Ok(as_lines(&headers)
            .into_iter()
            .chain(self.api.security.render(&self.operation().schemes, call)?.spellings())
            .collect())
    }
}
