//! A document's security schemes, and the credentials that the operator has given for them.

use std::{collections::BTreeSet, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::ToolError;
use indexmap::IndexMap;
use serde_json::Value;
use url::Url;

use super::{
    document::{Document, Source},
    parameter::Place,
};
use crate::{
    config::{Expanded, OAuthConfig, OpenApiConfig},
    credentials::{Credential, OAuthClient},
    tools::{
        ToolCall,
        http::{
            headers::no_parameters,
            template::{self, Template, TemplatePlace, in_url},
        },
    },
};

/// Stands in a list of schemes for the entry's `oauth`. A document's own have no spaces in their names.
const OAUTH: &str = "the user's sign-in";
const AUTHORIZATION: &str = "authorization";

pub(super) struct Security {
    /// Those that the config has a credential for.
    schemes: IndexMap<String, Scheme>,
    pub oauth: Option<Arc<OAuthClient>>,
}

struct Scheme {
    place: Place,
    name: String,
    form: Form,
    value: Template,
}

enum Form {
    Plain,
    Bearer,
    Basic,
}

/// The credentials of one request, each with its place and name.
pub(super) struct Given(pub Vec<(Place, String, String)>);

impl Given {
    /// Each as a server might send it back.
    pub fn spellings(&self) -> Vec<String> {
        let words = self.0.iter().filter_map(|(.., value)| value.split(' ').next_back());
        words.flat_map(|word| [word.to_owned(), in_url(word)]).collect()
    }
}

impl Security {
    pub fn new<'a>(
        group: &str,
        config: &OpenApiConfig<'_>,
        base_url: &Url,
        document: &Document,
        sources: impl Iterator<Item = &'a Source<'a>>,
    ) -> Result<Self, String> {
        let defined = if document.is_swagger {
            &document.root["securityDefinitions"]
        } else {
            &document.root["components"]["securitySchemes"]
        };
        let mut schemes = IndexMap::new();
        for (name, value) in config.credentials {
            let known =
                || Vec::from_iter(defined.as_object().into_iter().flatten().map(|(name, _)| name.as_str())).join(", ");
            let source = defined
                .get(name)
                .ok_or_else(|| format!("the document has no such security scheme; it has: {}", known()));
            let scheme = source.and_then(|source| Scheme::new(document.resolve(source)?, value));
            schemes.insert(name.clone(), scheme.map_err(|why| format!("`credentials.{name}`: {why}"))?);
        }
        let Some(oauth) = config.oauth else { return Ok(Self { schemes, oauth: None }) };
        let requirements = sources.flat_map(|source| requirements(document, source).into_iter().flatten());
        let scopes =
            requirements.filter_map(Value::as_object).flatten().filter_map(|(_, scopes)| scopes.as_array()).flatten();
        let scopes: BTreeSet<_> = scopes.filter_map(Value::as_str).map(String::from).collect();
        let scopes = oauth.scopes.clone().or((!scopes.is_empty()).then(|| Vec::from_iter(scopes)));
        let oauth =
            OAuthConfig { scopes, ..with_documents_urls(oauth, defined, base_url, config.base_url.is_unset())? };
        Ok(Self { schemes, oauth: Some(Arc::new(OAuthClient::new(group, oauth, base_url.clone(), false))) })
    }

    /// Those with which an operation is sent. `None` if it needs some that the config does not give.
    pub fn schemes_for(&self, document: &Document, source: &Source<'_>) -> Option<Vec<String>> {
        let oauth = || self.oauth.as_ref().map(|_| vec![OAUTH.to_owned()]);
        // Many documents define their schemes and never say where they apply.
        let Some(alternatives) = requirements(document, source) else {
            return Some(self.schemes.keys().cloned().chain(oauth().unwrap_or_default()).collect());
        };
        let alternatives: Vec<Vec<_>> =
            alternatives.iter().filter_map(Value::as_object).map(|it| it.keys().cloned().collect()).collect();
        if alternatives.iter().all(Vec::is_empty) {
            return Some(Vec::new());
        }
        let is_given = |name: &String| self.schemes.contains_key(name);
        let met = alternatives.iter().find(|names| !names.is_empty() && names.iter().all(is_given)).cloned();
        let beside_oauth = || {
            let given = alternatives.iter().flatten().filter(|name| is_given(name)).cloned();
            Some(oauth()?.into_iter().chain(BTreeSet::from_iter(given)).collect())
        };
        met.or_else(beside_oauth).or_else(|| alternatives.iter().any(Vec::is_empty).then(Vec::new))
    }

    pub fn sets(&self, place: Place, name: &str) -> bool {
        self.schemes.values().any(|scheme| scheme.place == place && scheme.name.eq_ignore_ascii_case(name))
    }

    pub fn credentials(&self, names: &[String]) -> impl Iterator<Item = Credential> {
        let oauth = self.oauth.clone().filter(|_| names.iter().any(|name| name == OAUTH)).map(Credential::OAuth);
        let secrets =
            names.iter().filter_map(|name| self.schemes.get(name)).flat_map(|scheme| scheme.value.secret_names());
        oauth.into_iter().chain(secrets.map(|name| Credential::Given(name.into())))
    }

    pub fn render(&self, names: &[String], call: &ToolCall<'_>) -> Result<Given, ToolError> {
        let mut given = Vec::new();
        for Scheme { place, name, form, value } in names.iter().filter_map(|name| self.schemes.get(name)) {
            let value = value.render(&template::task_variables(call.caller), call.secrets)?;
            let value = match form {
                Form::Plain => value,
                Form::Bearer => format!("Bearer {}", value.strip_prefix("Bearer ").unwrap_or(&value)),
                Form::Basic => format!("Basic {}", BASE64_STANDARD.encode(value)),
            };
            given.push((*place, name.clone(), value));
        }
        let token = self.oauth.as_ref().and_then(|oauth| call.secrets.get(&oauth.secret_name));
        given.extend(token.map(|token| (Place::Header, AUTHORIZATION.into(), format!("Bearer {token}"))));
        Ok(Given(given))
    }
}

impl Scheme {
    fn new(source: &Value, value: &Expanded) -> Result<Self, String> {
        let text = |field: &str| source[field].as_str().unwrap_or_default();
        let (place, name, form) = match (text("type"), text("scheme").to_lowercase().as_str(), Place::of(source)) {
            ("apiKey", _, Some(place)) if place != Place::Path && !text("name").eq_ignore_ascii_case("host") => {
                (place, text("name"), Form::Plain)
            }
            ("basic", ..) | ("http", "basic", _) => (Place::Header, AUTHORIZATION, Form::Basic),
            ("oauth2" | "openIdConnect", ..) | ("http", "bearer", _) => (Place::Header, AUTHORIZATION, Form::Bearer),
            _ => {
                return Err(
                    "only API keys, basic authentication and bearer tokens can be given here; use `headers`".into()
                );
            }
        };
        Ok(Self {
            place,
            name: name.into(),
            form,
            value: Template::new(value, TemplatePlace::Header, Some(&no_parameters()))?,
        })
    }
}

fn requirements<'a>(document: &'a Document, source: &Source<'a>) -> Option<&'a Vec<Value>> {
    source.operation["security"].as_array().or(document.root["security"].as_array())
}

/// The token endpoint is sent the client's secret, so a document may name one only on the API's own server.
fn with_documents_urls(
    oauth: &OAuthConfig,
    defined: &Value,
    base_url: &Url,
    is_unset: bool,
) -> Result<OAuthConfig, String> {
    let flows = defined
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(_, scheme)| [scheme, &scheme["flows"]["authorizationCode"]]);
    let url = |flow: &Value, field: &str| base_url.join(flow[field].as_str()?).ok();
    let mut urls = flows.filter_map(|flow| url(flow, "authorizationUrl").zip(url(flow, "tokenUrl")));
    match urls.next() {
        _ if oauth.issuer.is_some() || oauth.token_url.is_some() || oauth.client_id.is_none() || is_unset => {
            Ok(oauth.clone())
        }
        Some((authorization, token))
            if [&authorization, &token].iter().any(|url| url.origin() != base_url.origin()) =>
        {
            Err(format!(
                "the document has users sign in at another server than `base_url`; if you trust it, add \
             `authorization_url = \"{authorization}\"` and `token_url = \"{token}\"` to `oauth`"
            ))
        }
        urls => {
            let (authorization_url, token_url) =
                urls.map(|(one, other)| (Expanded::literal(one.as_str()), Expanded::literal(other.as_str()))).unzip();
            Ok(OAuthConfig { authorization_url, token_url, ..oauth.clone() })
        }
    }
}
