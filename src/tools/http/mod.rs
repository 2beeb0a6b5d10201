//! An `http` tool: turns a call into one request to the operator's own server.

mod address;
mod template;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use dalsegno_core::{Advice, CallError, Effect, ErrorCode, Invocation, ToolError};
use reqwest::{
    Client, RequestBuilder,
    header::{HeaderName, HeaderValue},
};
use serde_json::{Value, json};

use self::{
    address::Address,
    template::{Template, TemplatePlace},
};
use super::{
    CallIdentity, exchange, reply,
    tool::{Tool, ToolCall},
};
use crate::config::{Expanded, HttpToolConfig, Method};

const IDEMPOTENCY_KEY: &str = "idempotency-key";
const OUR_HEADERS: [&str; 4] = ["content-length", "host", IDEMPOTENCY_KEY, "transfer-encoding"];

pub struct HttpTool {
    method: Method,
    address: Address,
    headers: Vec<(HeaderName, Template)>,
}

impl HttpTool {
    pub fn new(entry: &HttpToolConfig<'_>) -> Result<Self, String> {
        let address = Address::new(entry.url, entry).map_err(|problem| format!("`url`: {problem}"))?;
        let headers = entry.headers.iter().map(|(name, value)| {
            header(name, value, entry).map_err(|problem| format!("header `{}`: {problem}", name.escape_debug()))
        });
        Ok(Self { method: entry.method, address, headers: headers.collect::<Result<_, _>>()? })
    }

    fn request(&self, http: &Client, call: &Invocation, caller: &CallIdentity) -> Result<RequestBuilder, ToolError> {
        let variables = template::variables(&call.arguments, caller);
        let url = self.address.render(&variables)?;
        let mut request = match self.method {
            Method::Get => http.get(self.address.with_query(url, &call.arguments)?),
            Method::Delete => http.delete(self.address.with_query(url, &call.arguments)?),
            Method::Post => http.post(url).json(&self.address.unused(&call.arguments)),
            Method::Put => http.put(url).json(&self.address.unused(&call.arguments)),
            Method::Patch => http.patch(url).json(&self.address.unused(&call.arguments)),
        };
        let mut headers = reqwest::header::HeaderMap::new();
        for (name, template) in &self.headers {
            let mut value = HeaderValue::try_from(template.render(&variables)?).map_err(|_| {
                ToolError::new(ErrorCode::TemplateError, format!("Header `{name}` is invalid."), Advice::GiveUp)
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        // As a map, so that the operator's `content-type` replaces ours.
        request = request.headers(headers);
        Ok(request.header(IDEMPOTENCY_KEY, &call.call_id))
    }
}

#[async_trait]
impl Tool for HttpTool {
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let limit = exchange::MAX_REPLY_BYTES;
        match exchange::send_for(self.request(call.http, call.invocation, call.caller)?, call.effect).await? {
            Some(text) => Ok(reply::read(text)),
            None if call.effect == Effect::Read => {
                let message = format!("The reply is over {limit} bytes. Ask for less.");
                Err(ToolError::new(ErrorCode::ReplyTooLarge, message, Advice::ChangeArguments).into())
            }
            // The server said yes. To report a failure would invite a second write.
            None => {
                Ok(json!({ "note": format!("The call succeeded. Its reply was over {limit} bytes and was dropped.") }))
            }
        }
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(exchange::probe(self.address.server()).await)
    }

    /// The URL and headers as they are for this task.
    fn addressing(&self, call: &ToolCall<'_>) -> Vec<String> {
        let variables = template::variables(&call.invocation.arguments, call.caller);
        let headers = self.headers.iter().map(|(_, template)| template.render(&variables));
        let rendered = headers.chain([self.address.render(&variables).map(String::from)]);
        rendered.map(|text| text.unwrap_or_else(|error| error.message)).collect()
    }
}

fn header(name: &str, value: &Expanded, entry: &HttpToolConfig<'_>) -> Result<(HeaderName, Template), String> {
    let name = HeaderName::try_from(name).map_err(|_| "this is not a valid header name")?;
    if OUR_HEADERS.contains(&name.as_str()) {
        return Err("dalsegno sets this header itself".into());
    }
    Ok((name, Template::new(value, TemplatePlace::Header, entry)?))
}
