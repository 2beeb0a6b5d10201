//! An `http` tool turns a call into one request to the operator's own server.
//!
//! The other tools that speak HTTP share its templates, its headers and its reading of replies.

pub(super) mod address;
pub(super) mod exchange;
pub(super) mod headers;
pub(super) mod reply;
pub(super) mod template;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use dalsegno_core::{CallError, ToolError};
use reqwest::RequestBuilder;
use serde_json::Value;

use self::{
    address::Address,
    headers::{Headers, IDEMPOTENCY_KEY},
};
use super::tool::{Tool, ToolCall};
use crate::{
    config::{HttpToolConfig, Method},
    credentials::Credential,
};

pub struct HttpTool {
    method: Method,
    address: Address,
    headers: Headers,
}

impl HttpTool {
    pub fn new(entry: &HttpToolConfig<'_>) -> Result<Self, String> {
        let address = Address::new(entry.url, entry).map_err(|problem| format!("`url`: {problem}"))?;
        Ok(Self { method: entry.method, address, headers: Headers::new(entry.headers, entry.parameters)? })
    }

    fn request(
        &self,
        &ToolCall { http, invocation: call, caller, secrets, .. }: &ToolCall<'_>,
    ) -> Result<RequestBuilder, ToolError> {
        let variables = template::variables(&call.arguments, caller);
        let url = self.address.render(&variables, secrets)?;
        let request = match self.method {
            Method::Get => http.get(self.address.with_query(url, &call.arguments)?),
            Method::Delete => http.delete(self.address.with_query(url, &call.arguments)?),
            Method::Post => http.post(url).json(&self.address.unused(&call.arguments)),
            Method::Put => http.put(url).json(&self.address.unused(&call.arguments)),
            Method::Patch => http.patch(url).json(&self.address.unused(&call.arguments)),
        };
        // As a map, so that the operator's `content-type` replaces ours.
        Ok(request.headers(self.headers.render(&variables, secrets)?).header(IDEMPOTENCY_KEY, &call.call_id))
    }
}

#[async_trait]
impl Tool for HttpTool {
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        exchange::start(self.request(call)?).await?.result(call).await
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(exchange::probe(self.address.server()).await)
    }

    fn credentials(&self) -> Vec<Credential> {
        self.headers.credentials().chain(self.address.credentials()).collect()
    }

    /// The URL and headers as they are for this task.
    fn cache_key_parts(&self, call: &ToolCall<'_>) -> Result<Vec<String>, ToolError> {
        let variables = template::variables(&call.invocation.arguments, call.caller);
        let mut parts = headers::as_lines(&self.headers.render(&variables, call.secrets)?);
        parts.push(self.address.render(&variables, call.secrets)?.into());
        Ok(parts)
    }
}
