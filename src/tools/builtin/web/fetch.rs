//! `fetch_url`: reads one page that the model chose, and so trusts neither the address nor the reply.

use std::{error::Error, time::Duration};

use dalsegno_core::{Advice, Approval, CallError, Effect, ErrorCode, ToolError};
use dalsegno_sandbox::{
    document,
    html::{self, MAX_URL_BYTES, markdown},
};
use reqwest::{
    Client, Response,
    header::{ACCEPT, LOCATION},
    redirect::Policy,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::filter::{AddressFilter, AddressRefusedError};
use crate::{
    cost,
    tools::{
        builtin::{BuiltIn, Properties, ToolCall, page},
        http::exchange::{self, ReplyBody},
    },
};

const MAX_PAGE_BYTES: usize = 2 << 20;
const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct FetchUrl {
    filter: AddressFilter,
    /// Built on first use, since loading the root certificates would slow every start.
    client: OnceCell<Client>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Starts with https:// or http://.
    url: String,
}

impl BuiltIn for FetchUrl {
    const NAME: &str = "fetch_url";
    const DESCRIPTION: &str = "Use to read a web page, or a PDF, text or JSON at a URL. Returns the final URL, the title and the \
        content, pages as Markdown.";
    /// A URL can carry data out.
    const PROPERTIES: Properties =
        Properties { effect: Effect::Read, approval: Some(Approval::IfTainted), ..Properties::CAUTIOUS };
    const SETTINGS: &[&str] = &["cache_seconds"];

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let url = fetchable(Url::parse(&arguments.url))
            .map_err(|problem| ToolError::invalid_arguments(format!("`url` {problem}.")))?;
        let response = exchange::successful(self.follow(url).await?).await?;
        let (url, media_type) = (response.url().clone(), exchange::media_type(&response));
        if ["image/", "audio/", "video/"].iter().any(|kind| media_type.starts_with(kind)) && !is_text(&media_type) {
            return Err(unsupported(&media_type).into());
        }
        if !is_text(&media_type) {
            return read_document(response, &media_type, call).await;
        }
        let body = exchange::read(response, MAX_PAGE_BYTES, call.effect).await?;
        let reading = cost::spawn_blocking(move || result(&url, &media_type, body));
        reading.await.map_err(|_| unreadable())?
    }
}

impl FetchUrl {
    pub fn new(allow_hosts: &[String]) -> Result<Self, String> {
        Ok(Self { filter: AddressFilter::new(allow_hosts)?, client: OnceCell::new() })
    }

    async fn follow(&self, mut url: Url) -> Result<Response, CallError> {
        let bad_redirect = |message| ToolError::new(ErrorCode::HttpRedirect, message, Advice::GiveUp);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(&url).await?;
            let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            url = fetchable(url.join(&String::from_utf8_lossy(location.as_bytes())))
                .map_err(|problem| bad_redirect(format!("The page redirects to a URL that {problem}.")))?;
        }
        Err(bad_redirect(format!("The page redirects more than {MAX_REDIRECTS} times.")).into())
    }

    async fn get(&self, url: &Url) -> Result<Response, CallError> {
        let refused = || {
            CallError::from(ToolError::new(ErrorCode::AddressRefused, AddressRefusedError.to_string(), Advice::GiveUp))
        };
        self.filter.check_literal(url).map_err(|AddressRefusedError| refused())?;
        let client = self.client.get_or_try_init(async || self.new_client()).await.map_err(exchange::fault)?;
        let request = client.get(url.clone()).header(ACCEPT, "text/html, text/*, application/json, */*;q=0.1");
        request.send().await.map_err(|error| {
            let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
            if causes.any(<dyn Error>::is::<AddressRefusedError>) { refused() } else { exchange::fault(error) }
        })
    }

    fn new_client(&self) -> reqwest::Result<Client> {
        Client::builder()
            .user_agent(concat!("dalsegno/", env!("CARGO_PKG_VERSION")))
            // A proxy would resolve names itself, past the filter.
            .no_proxy()
            .dns_resolver(self.filter.clone())
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
    }
}

/// Servers call a document by many names, `application/octet-stream` among them, so its content decides.
async fn read_document(mut response: Response, media_type: &str, call: &ToolCall<'_>) -> Result<Value, CallError> {
    let _turn = page::TURNS.acquire().await;
    let content = exchange::read_bytes(&mut response, call.max_file_bytes, call.effect).await?;
    if !document::is_packed(&content) {
        return Err(unsupported(media_type).into());
    } else if content.len() > call.max_file_bytes {
        let message = format!("The document is over {} bytes.", call.max_file_bytes);
        return Err(ToolError::new(ErrorCode::FileTooLarge, message, Advice::GiveUp).into());
    }
    let text = call.sandbox.read_document(content, call.timeout).await?;
    let kept = String::from_utf8_lossy(&text[..text.len().min(MAX_PAGE_BYTES)]);
    whole_or_part(json!({ "url": response.url(), "content": kept }), text.len() <= MAX_PAGE_BYTES)
}

fn fetchable(url: Result<Url, url::ParseError>) -> Result<Url, String> {
    let url = url.map_err(|error| format!("is not a whole http or https URL ({error})"))?;
    if !["http", "https"].contains(&url.scheme()) {
        Err("is not http or https".into())
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("holds a user name or password".into())
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err(format!("is over {MAX_URL_BYTES} bytes long"))
    } else {
        Ok(url)
    }
}

fn is_text(media_type: &str) -> bool {
    let format = media_type.rsplit(['/', '+']).next().unwrap_or_default();
    media_type.starts_with("text/") || ["", "json", "x-ndjson", "xml", "yaml", "toml", "javascript"].contains(&format)
}

fn result(url: &Url, media_type: &str, body: ReplyBody) -> Result<Value, CallError> {
    let is_page = match media_type {
        _ if document::is_packed(body.text.as_bytes()) => return Err(unsupported("a document labelled as text").into()),
        "text/html" | "application/xhtml+xml" => true,
        "" if body.text.contains('\0') => return Err(unsupported("binary").into()),
        _ => html::is_document(&body.text),
    };
    let ReplyBody { mut text, mut is_whole } = body;
    let mut result = json!({ "url": url });
    if is_page {
        let (title, (page, is_all)) = (html::title(&text), markdown::convert(&text, url).map_err(|_| unreadable())?);
        if let Some(title) = title {
            if html::is_error_page(&title, &page) {
                let message = format!("The server answered with an error page. {}", html::summary(&text));
                return Err(ToolError::new(ErrorCode::ErrorPage, message, Advice::ChangeArguments).into());
            }
            result["title"] = title.into();
        }
        is_whole &= is_all && page.len() <= MAX_PAGE_BYTES;
        text = page;
        text.truncate(text.floor_char_boundary(MAX_PAGE_BYTES));
        if text.is_empty() && is_whole {
            let message = "The page has no text. It may need JavaScript, which this tool does not run.";
            return Err(ToolError::new(ErrorCode::EmptyPage, message, Advice::ChangeArguments).into());
        }
    }
    result["content"] = text.into();
    whole_or_part(result, is_whole)
}

fn whole_or_part(result: Value, is_whole: bool) -> Result<Value, CallError> {
    if is_whole {
        return Ok(result);
    }
    let message = format!("The page is over {MAX_PAGE_BYTES} bytes. This is only its beginning.");
    Err(CallError::Partial(result, ToolError::new(ErrorCode::PageTooLarge, message, Advice::GiveUp)))
}

fn unsupported(media_type: &str) -> ToolError {
    let message = format!("The content is {media_type}. Only HTML, text, JSON, XML, PDF and Office files can be read.");
    ToolError::new(ErrorCode::UnsupportedContent, message, Advice::ChangeArguments)
}

fn unreadable() -> ToolError {
    ToolError::new(ErrorCode::UnsupportedContent, "The page could not be converted to text.", Advice::ChangeArguments)
}
