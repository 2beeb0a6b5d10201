//! From a call's arguments to its request. No value can leave its place.

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError};
use reqwest::{
    Method, RequestBuilder,
    header::{ACCEPT, CONTENT_LENGTH, COOKIE, HeaderMap, HeaderName},
};
use serde_json::{Value, json};
use url::{Position, Url};

use super::{
    Api,
    operation::{BODY, Operation},
    parameter::{Parameter, Place},
    security::Given,
};
use crate::tools::{
    ToolCall,
    http::{
        address::parse_marked,
        headers::{IDEMPOTENCY_KEY, sensitive},
        template::{self, VALUE_MARK, in_url},
    },
};

pub(super) async fn build(
    api: &Api,
    operation: &Operation,
    given: &Given,
    call: &ToolCall<'_>,
) -> Result<RequestBuilder, CallError> {
    let values = Values { operation, arguments: &call.invocation.arguments, given };
    let mut request = call.http.request(operation.method.clone(), values.url(&api.base_url)?);
    request = match (&operation.body, values.arguments.get(BODY)) {
        (Some(body), Some(value)) => body.add_to(request, value, call).await?,
        // Many servers refuse an empty body where they would take an empty object.
        (Some(body), None) if body.schema.contains_key("properties") && operation.method != Method::DELETE => {
            body.add_to(request, &json!({}), call).await?
        }
        _ if [Method::POST, Method::PUT, Method::PATCH].contains(&operation.method) => {
            request.header(CONTENT_LENGTH, 0)
        }
        _ => request,
    };
    let configured = api.headers.render(&template::task_variables(call.caller), call.secrets)?;
    // Each map replaces the headers of the same names.
    Ok(request.headers(values.headers()?).headers(configured).header(IDEMPOTENCY_KEY, &call.invocation.call_id))
}

pub(super) fn query_text(pairs: impl Iterator<Item = (String, String)>) -> String {
    Vec::from_iter(pairs.map(|(name, value)| format!("{name}={value}"))).join("&")
}

struct Values<'a> {
    operation: &'a Operation,
    arguments: &'a Value,
    given: &'a Given,
}

impl Values<'_> {
    fn of_model(&self, place: Place) -> impl Iterator<Item = (&Parameter, &Value)> {
        let parameters = self.operation.parameters.iter().filter(move |parameter| parameter.place == place);
        parameters
            .map(|parameter| (parameter, &self.arguments[&parameter.argument]))
            .filter(move |(_, value)| !value.is_null() || place == Place::Path)
    }

    fn of_operator(&self, place: Place) -> impl Iterator<Item = (&String, &String)> {
        self.given.0.iter().filter(move |(own, ..)| *own == place).map(|(_, name, value)| (name, value))
    }

    /// An exploded object lets the model choose names, and none may pass for one of `fixed`.
    fn pairs(&self, place: Place, fixed: Vec<(String, String)>) -> Result<Vec<(String, String)>, ToolError> {
        let pairs: Vec<_> =
            self.of_model(place).flat_map(|(it, value)| it.style.pairs(&it.name, value, in_url)).collect();
        match pairs.iter().find(|(name, _)| fixed.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name))) {
            Some((name, _)) => Err(ToolError::invalid_arguments(format!("`{name}` is set by the tool. Leave it out."))),
            None => Ok([fixed, pairs].concat()),
        }
    }

    fn url(&self, base_url: &Url) -> Result<Url, ToolError> {
        let mut path = self.operation.path.clone();
        for (Parameter { name, style, .. }, value) in self.of_model(Place::Path) {
            let text = if value.is_null() { String::new() } else { style.text(name, value, in_url) };
            path = path.replace(&format!("{{{name}}}"), &format!("{VALUE_MARK}{text}"));
        }
        let fixed = base_url
            .query_pairs()
            .into_owned()
            .chain(self.of_operator(Place::Query).map(|(name, value)| (name.clone(), value.clone())));
        let query = query_text(
            self.pairs(Place::Query, fixed.map(|(name, value)| (in_url(&name), in_url(&value))).collect())?.into_iter(),
        );
        let separator = if query.is_empty() {
            ""
        } else if path.contains('?') {
            "&"
        } else {
            "?"
        };
        parse_marked(&format!("{}{path}{separator}{query}", base_url[..Position::AfterPath].trim_end_matches('/')))
    }

    fn headers(&self) -> Result<HeaderMap, ToolError> {
        let mut texts: Vec<_> =
            self.operation.accept.iter().map(|accept| (ACCEPT.to_string(), accept.clone())).collect();
        for (Parameter { name, argument, style, .. }, value) in self.of_model(Place::Header) {
            let text = style.text(name, value, str::to_owned);
            if text.contains(char::is_control) {
                return Err(ToolError::invalid_arguments(format!(
                    "`{argument}` cannot hold a line break or another control character."
                )));
            }
            texts.push((name.clone(), text));
        }
        texts.extend(self.of_operator(Place::Header).map(|(name, value)| (name.clone(), value.clone())));
        let cookies = self.pairs(
            Place::Cookie,
            self.of_operator(Place::Cookie).map(|(name, value)| (name.clone(), value.replace(';', "%3B"))).collect(),
        )?;
        let cookies = Vec::from_iter(cookies.iter().map(|(name, value)| format!("{name}={value}"))).join("; ");
        texts.extend((!cookies.is_empty()).then(|| (COOKIE.to_string(), cookies)));
        let mut headers = HeaderMap::new();
        for (name, text) in texts {
            let invalid = |_| {
                ToolError::new(
                    ErrorCode::InvalidRequest,
                    format!("`{name}` is not the name of a header."),
                    Advice::GiveUp,
                )
            };
            headers.insert(HeaderName::try_from(&name).map_err(invalid)?, sensitive(&name, &text)?);
        }
        Ok(headers)
    }
}
