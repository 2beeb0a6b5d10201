//! `web_search`: asks the operator's SearXNG instance, or Brave's search API.

use std::sync::LazyLock;

use dalsegno_core::{Advice, CallError, Effect, ErrorCode, ToolError};
use dalsegno_sandbox::html;
use regex::Regex;
use reqwest::header::{ACCEPT, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    config::{Expanded, ToolConfig},
    tools::{
        builtin::{BuiltIn, Properties, ToolCall},
        http::exchange,
    },
};

const BRAVE_URL: &str = "https://api.search.brave.com/res/v1/web/search";
const DEFAULT_COUNT: usize = 5;
const MAX_COUNT: usize = 20;
const MAX_QUERY_CHARS: usize = 400;

/// Only these, since a snippet may be plain text about `Vec<String>`.
static HIGHLIGHTING: LazyLock<Regex> =
    LazyLock::new(|| dalsegno_core::pattern(r"</?(?:a|b|br|code|em|i|mark|p|span|strong|u)(?: [^<>]*)?/?>"));

pub struct WebSearch {
    url: Url,
    provider: Provider,
}

enum Provider {
    Searxng,
    Brave { key: HeaderValue },
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Keywords, as for a search engine.
    query: String,
    #[schemars(range(min = 1, max = MAX_COUNT), description = format!("Most results to return. Default {DEFAULT_COUNT}."))]
    count: Option<usize>,
}

#[derive(Deserialize)]
struct Listing {
    results: Vec<Hit>,
    /// SearXNG's: each engine's name, and what went wrong.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum BraveReply {
    /// `web` is left out when nothing matches.
    Search { web: Option<Listing> },
}

#[derive(Deserialize)]
struct Hit {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
    description: Option<String>,
}

impl BuiltIn for WebSearch {
    const NAME: &str = "web_search";
    const DESCRIPTION: &str =
        "Use to find web pages or recent facts. Returns a list of results, each with title, url and snippet.";
    const PROPERTIES: Properties = Properties { effect: Effect::Read, ..Properties::CAUTIOUS };
    const SETTINGS: &[&str] = &["provider", "url", "api_key", "cache_seconds"];

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let (query, count) = (arguments.query.trim(), arguments.count.unwrap_or(DEFAULT_COUNT));
        if !(1..=MAX_QUERY_CHARS).contains(&query.chars().count()) {
            return Err(ToolError::invalid_arguments(format!("`query` has 1 to {MAX_QUERY_CHARS} characters.")).into());
        }
        let request = call.http.get(self.url.clone()).header(ACCEPT, "application/json").query(&[("q", query)]);
        let request = match &self.provider {
            Provider::Searxng => request.query(&[("format", "json")]),
            Provider::Brave { key } => request.query(&[("count", count)]).header("x-subscription-token", key),
        };
        let text = exchange::send(request).await.map_err(|fault| self.explain(fault))?;
        let hits = self.hits(&text.unwrap_or_default())?;
        Ok(hits.into_iter().filter_map(Hit::into_result).take(count).collect())
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(exchange::probe(&self.url).await)
    }
}

impl WebSearch {
    pub fn new(entry: &ToolConfig) -> Result<Self, String> {
        let url = entry.url.as_ref().map(Expanded::expose);
        let (provider, url) = match (entry.provider.as_deref(), &entry.api_key) {
            (None | Some("searxng"), None) => (Provider::Searxng, url.ok_or("SearXNG needs the instance's `url`")?),
            (None | Some("searxng"), Some(_)) => return Err("`api_key` needs `provider = \"brave\"`".into()),
            (Some("brave"), key) => {
                let key = key.as_ref().map(Expanded::expose).filter(|key| !key.is_empty());
                let mut key = HeaderValue::try_from(key.ok_or("Brave needs an `api_key`")?)
                    .map_err(|_| "`api_key` holds a character that a header cannot")?;
                key.set_sensitive(true);
                (Provider::Brave { key }, url.unwrap_or(BRAVE_URL))
            }
            (Some(other), _) => return Err(format!("`provider` is \"searxng\" or \"brave\", not \"{other}\"")),
        };
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or("`url` is not an http or https URL")?;
        if matches!(provider, Provider::Searxng) {
            url.set_path(&format!("{}/search", url.path().trim_end_matches('/').trim_end_matches("/search")));
        }
        Ok(Self { url, provider })
    }

    fn hits(&self, text: &str) -> Result<Vec<Hit>, ToolError> {
        let listing = match self.provider {
            Provider::Searxng => serde_json::from_str(text),
            Provider::Brave { .. } => serde_json::from_str(text).map(|BraveReply::Search { web }| {
                web.unwrap_or(Listing { results: Vec::new(), unresponsive_engines: Vec::new() })
            }),
        };
        let Listing { results, unresponsive_engines } = listing.map_err(|_| {
            ToolError::new(
                ErrorCode::SearchUnavailable,
                "The search service's reply is not a list of results.",
                Advice::GiveUp,
            )
        })?;
        if results.is_empty() && !unresponsive_engines.is_empty() {
            let causes: Vec<_> = unresponsive_engines.iter().map(|engine| engine.join(": ")).collect();
            let message = format!("Nothing was found, but search engines failed ({}).", causes.join("; "));
            return Err(ToolError::new(ErrorCode::SearchUnavailable, message, Advice::Retry));
        }
        Ok(results)
    }

    /// Two refusals that are the operator's to mend, and whose status alone would mislead.
    fn explain(&self, fault: CallError) -> CallError {
        let (CallError::Failed(ToolError { message, .. }) | CallError::Unauthorized(ToolError { message, .. })) =
            &fault
        else {
            return fault;
        };
        let cause = match self.provider {
            Provider::Searxng if message.contains("403 Forbidden") => {
                "SearXNG refuses JSON unless `search.formats` in its settings.yml lists `json`."
            }
            Provider::Brave { .. } if message.contains("SUBSCRIPTION_TOKEN_INVALID") => "Brave refused the `api_key`.",
            _ => return fault,
        };
        ToolError::new(ErrorCode::HttpDenied, format!("{cause} {message}"), Advice::GiveUp).into()
    }
}

impl Hit {
    fn into_result(self) -> Option<Value> {
        let plain = |text: Option<String>| html::one_line(&HIGHLIGHTING.replace_all(&text.unwrap_or_default(), ""));
        Some(
            json!({ "title": plain(self.title), "url": self.url?, "snippet": plain(self.content.or(self.description)) }),
        )
    }
}
