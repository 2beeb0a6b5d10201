//! Reads an OpenAPI 2.0, 3.0 or 3.1 document, and finds its operations.

use std::time::Duration;

use bytes::Bytes;
use dalsegno_core::json::{self, Object};
use dalsegno_sandbox::{html, text};
use reqwest::{Method, header::LOCATION};
use serde_json::Value;
use url::Url;

use crate::{cause::root_cause, config::OpenApiConfig, download, tools::import::schema};

const MAX_BYTES: usize = 64 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_REFERENCE_CHAIN: usize = 32;
const METHODS: [Method; 8] = [
    Method::GET,
    Method::HEAD,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
    Method::OPTIONS,
    Method::TRACE,
];

pub(super) async fn read(config: &OpenApiConfig<'_>, base_url: &Url, http: &reqwest::Client) -> Result<Bytes, String> {
    let spec = config.spec.expose();
    if config.spec.is_unset() {
        return Err("it needs the variables that it names, even in a check".into());
    }
    if let Some(url) = Url::parse(spec).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        return fetch(url, config, base_url, http).await.map_err(|why| format!("cannot fetch it: {why}"));
    }
    let path = config.folder.join(spec);
    let unreadable = |cause| format!("cannot read {}: {cause}", path.display());
    if tokio::fs::metadata(&path).await.map_err(unreadable)?.len() > MAX_BYTES as u64 {
        return Err(format!("it is over {MAX_BYTES} bytes"));
    }
    Ok(tokio::fs::read(&path).await.map_err(unreadable)?.into())
}

/// The entry's fixed headers go along, but only to the API's own server.
async fn fetch(
    mut url: Url,
    config: &OpenApiConfig<'_>,
    base_url: &Url,
    http: &reqwest::Client,
) -> Result<Bytes, String> {
    for _ in 0..=MAX_REDIRECTS {
        let fixed = config
            .headers
            .iter()
            .filter(|(_, value)| url.origin() == base_url.origin() && !value.is_template() && !value.is_unset());
        let request = fixed.fold(http.get(url.clone()), |request, (name, value)| request.header(name, value.expose()));
        let response = request.timeout(FETCH_TIMEOUT).send().await.map_err(root_cause)?;
        let location = response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
        match (response.status(), location) {
            (status, _) if status.is_success() => return download::bytes(response, MAX_BYTES).await,
            (status, Some(next)) if status.is_redirection() && next.host() == url.host() => url = next,
            (status, Some(next)) if status.is_redirection() => {
                return Err(format!("it has moved to {}", next.origin().ascii_serialization()));
            }
            (status, _) => return Err(format!("the server answered {status}")),
        }
    }
    Err("it redirects too often".into())
}

pub(super) struct Document {
    pub root: Value,
    /// Whether it is of version 2.0.
    pub is_swagger: bool,
}

/// One operation as the document has it.
pub(super) struct Source<'a> {
    pub method: Method,
    pub path: &'a str,
    /// Such as `GET /orders/{id}`.
    pub route: String,
    /// Its `operationId`, or else one made from its route.
    pub id: String,
    /// That of its path, which may have parameters for all its operations.
    pub item: &'a Value,
    pub operation: &'a Value,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode(bytes, None);
        let root: Value = match text.trim_start() {
            page if html::is_document(page) => {
                return Err("it is a web page; give the JSON or YAML document that the page shows".into());
            }
            json if json.starts_with('{') => {
                serde_json::from_str(json).map_err(|error| format!("it is not JSON: {error}"))?
            }
            yaml => from_yaml(yaml).map_err(|error| format!("it is not YAML: {error}"))?,
        };
        // YAML reads a version without quotes as a number.
        let version = |field: &str| json::plain(&root[field]).into_owned();
        let is_swagger = version("swagger").starts_with('2');
        if !is_swagger && !version("openapi").starts_with('3') {
            return Err("it has neither `openapi: 3.x` nor `swagger: 2.0`".into());
        }
        Ok(Self { root, is_swagger })
    }

    /// With a remark on each path that cannot be read.
    pub fn operations(&self) -> (Vec<Source<'_>>, Vec<String>) {
        let (mut sources, mut remarks) = (Vec::new(), Vec::new());
        for (path, item) in
            self.root["paths"].as_object().into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"))
        {
            let Ok(item) = self.resolve(item).map_err(|why| remarks.push(format!("{path} is left out: {why}"))) else {
                continue;
            };
            for (key, operation) in
                item.as_object().into_iter().flatten().filter(|(_, operation)| operation.is_object())
            {
                let Some(method) = METHODS.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(key)) else {
                    continue;
                };
                let words =
                    [key.as_str()].into_iter().chain(path.split(['/', '{', '}'])).filter(|word| !word.is_empty());
                let given = operation["operationId"].as_str().map(str::trim).filter(|id| !id.is_empty());
                let id = given.map_or_else(|| Vec::from_iter(words).join("_"), String::from);
                sources.push(Source { route: format!("{method} {path}"), method, path, id, item, operation });
            }
        }
        (sources, remarks)
    }

    /// Follows references, but never to another file or a URL, which would let a document read what it likes.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCE_CHAIN {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = schema::target(&self.root, reference).ok_or_else(|| unresolved(reference))?;
        }
        Err("its references lead in a circle".into())
    }

    /// Ready to be shown to a model.
    pub fn schema(&self, schema: &Value) -> Result<Object, String> {
        if let Some(reference) =
            schema["$ref"].as_str().filter(|reference| schema::target(&self.root, reference).is_none())
        {
            return Err(unresolved(reference));
        }
        Ok(schema::cleaned(&self.root, schema))
    }

    /// That of the server which it names, unless that is just `/`.
    pub fn base_path(&self) -> Option<&str> {
        let server = self.root["servers"][0]["url"].as_str().map(|url| match url.split_once("://") {
            Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
            None => url,
        });
        server.or(self.root["basePath"].as_str()).filter(|path| path.starts_with('/') && path.len() > 1)
    }
}

fn unresolved(reference: &str) -> String {
    match reference.starts_with('#') {
        true => format!("`{reference}` is not in the document"),
        false => format!("`{reference}` is outside the document, which must be bundled into one file"),
    }
}

/// Keys such as `200` become text.
fn from_yaml(text: &str) -> Result<Value, Box<dyn std::error::Error>> {
    let mut yaml: yaml_serde::Value = yaml_serde::from_str(text)?;
    yaml.apply_merge()?;
    Ok(serde_json::to_value(yaml)?)
}
