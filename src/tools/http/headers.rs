//! The headers that the operator has a tool send. Each is a template.

use std::collections::BTreeMap;

use dalsegno_core::{Advice, ErrorCode, Schema, ToolError};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::json;

use super::template::{Template, TemplatePlace};
use crate::{
    config::Expanded,
    credentials::{Credential, Secrets},
};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
const OUR_HEADERS: [&str; 4] = ["content-length", "host", IDEMPOTENCY_KEY, "transfer-encoding"];

#[derive(Default)]
pub struct Headers(Vec<(HeaderName, Template)>);

/// For templates that serve many tools, and so can read the arguments of none.
pub fn no_parameters() -> Schema {
    Schema::new(json!({ "type": "object", "properties": {} }))
}

impl Headers {
    pub fn new(headers: &BTreeMap<String, Expanded>, parameters: Option<&Schema>) -> Result<Self, String> {
        let header = |name: &str, value| {
            let name = HeaderName::try_from(name).map_err(|_| "this is not a valid header name")?;
            if OUR_HEADERS.contains(&name.as_str()) {
                return Err("dalsegno sets this header itself".into());
            }
            Ok((name, Template::new(value, TemplatePlace::Header, parameters)?))
        };
        let headers = headers.iter().map(|(name, value)| {
            header(name, value).map_err(|problem: String| format!("header `{}`: {problem}", name.escape_debug()))
        });
        let mut headers: Vec<_> = headers.collect::<Result<_, _>>()?;
        // A 401 is blamed on the first secret.
        headers.sort_by_key(|(name, _)| name != AUTHORIZATION);
        Ok(Self(headers))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own.as_str().eq_ignore_ascii_case(name))
    }

    pub fn credentials(&self) -> impl Iterator<Item = Credential> {
        self.0.iter().flat_map(|(_, template)| template.secret_names()).map(|name| Credential::Given(name.into()))
    }

    pub fn render(&self, variables: &minijinja::Value, secrets: &Secrets) -> Result<HeaderMap, ToolError> {
        let header = |(name, template): &(HeaderName, Template)| {
            Ok((name.clone(), sensitive(name.as_str(), &template.render(variables, secrets)?)?))
        };
        self.0.iter().map(header).collect()
    }
}

pub fn sensitive(name: &str, text: &str) -> Result<HeaderValue, ToolError> {
    let invalid = |_| ToolError::new(ErrorCode::TemplateError, format!("Header `{name}` is invalid."), Advice::GiveUp);
    let mut value = HeaderValue::try_from(text).map_err(invalid)?;
    value.set_sensitive(true);
    Ok(value)
}

/// As text, for a key that tells requests apart.
pub fn as_lines(headers: &HeaderMap) -> Vec<String> {
    headers.iter().map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))).collect()
}
