//! Where a request goes. Values fill in the path and query, and can neither change the server nor leave the path.

use dalsegno_core::{
    ToolError,
    json::{self, Object},
};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::template::{Template, TemplatePlace, VALUE_MARK};
use crate::{
    config::{Expanded, HttpToolConfig},
    credentials::{Credential, Secrets},
};

const MAX_URL_BYTES: usize = 16 * 1024;

pub struct Address {
    template: Template,
    /// The part before the first tag, which holds the whole host and port.
    server: Url,
}

impl Address {
    pub fn new(source: &Expanded, entry: &HttpToolConfig<'_>) -> Result<Self, String> {
        let template = Template::new(source, TemplatePlace::Url, entry.parameters)?;
        let fixed = fixed_start(source);
        let after_scheme = fixed.strip_prefix("http://").or_else(|| fixed.strip_prefix("https://"));
        let after_scheme = after_scheme.ok_or("it must start with http:// or https://")?;
        if fixed != source.expose() && !after_scheme.trim_start_matches(['/', '\\']).contains(['/', '?']) {
            return Err("a template may fill in the path and query, but not the host or port".into());
        }
        Ok(Self { template, server: Url::parse(&fixed).map_err(|error| error.to_string())? })
    }

    pub fn server(&self) -> &Url {
        &self.server
    }

    pub fn credentials(&self) -> impl Iterator<Item = Credential> {
        self.template.secret_names().map(|name| Credential::Given(name.into()))
    }

    pub fn render(&self, variables: &minijinja::Value, secrets: &Secrets) -> Result<Url, ToolError> {
        parse_marked(&self.template.render(variables, secrets)?)
    }

    /// The arguments that the template leaves for the query or the body.
    pub fn unused(&self, arguments: &Value) -> Object {
        let unused = arguments.as_object().into_iter().flatten().filter(|(name, _)| !self.template.uses(name));
        unused.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Adds the arguments that the template does not use. A list repeats its name.
    pub fn with_query(&self, mut url: Url, arguments: &Value) -> Result<Url, ToolError> {
        let taken: Vec<_> = url.query_pairs().map(|(name, _)| name.into_owned()).collect();
        for (name, value) in &self.unused(arguments) {
            // Most servers take the last of two values, so this could replace `?user={{ task.user }}`.
            if taken.iter().any(|taken| taken.eq_ignore_ascii_case(name)) {
                return Err(ToolError::invalid_arguments(format!("`{name}` is set by the tool. Leave it out.")));
            }
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for item in items.iter().filter(|item| !item.is_null()) {
                url.query_pairs_mut().append_pair(name, &json::plain(item));
            }
        }
        within_limit(url)
    }
}

/// From a URL in which [`VALUE_MARK`] precedes each value that was filled in.
pub fn parse_marked(marked: &str) -> Result<Url, ToolError> {
    let path = marked.split(['?', '#']).next().unwrap_or_default();
    if path.split(['/', '\\']).any(|segment| segment.contains(VALUE_MARK) && leaves_the_path(segment)) {
        return Err(ToolError::invalid_arguments("A value in the URL's path may not be empty, `.` or `..`."));
    }
    let url = Url::parse(&marked.replace(VALUE_MARK, ""));
    within_limit(url.map_err(|error| ToolError::invalid_arguments(format!("The URL is invalid: {error}")))?)
}

fn fixed_start(source: &Expanded) -> String {
    let mut fixed = String::new();
    for (variable, text) in source.pieces() {
        match text.split_once('{') {
            Some((before, _)) if variable.is_none() => return fixed + before,
            _ => fixed.push_str(text),
        }
    }
    fixed
}

/// Looks through the escapes, because some servers decode `%2F` before they resolve `..`.
pub fn leaves_the_path(segment: &str) -> bool {
    let segment = segment.replace(VALUE_MARK, "");
    let decoded = percent_decode_str(&segment).decode_utf8_lossy();
    let mut parts = decoded.split(['/', '\\']);
    parts.clone().all(str::is_empty) || parts.any(|part| matches!(part, "." | ".."))
}

fn within_limit(url: Url) -> Result<Url, ToolError> {
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(ToolError::invalid_arguments(format!("The arguments make a URL of over {MAX_URL_BYTES} bytes.")));
    }
    Ok(url)
}
