//! The parameters of an operation that go into its path, query, headers or cookies.

use dalsegno_core::json::{Object, excerpt};
use indexmap::IndexMap;
use reqwest::header::HeaderName;
use serde_json::Value;

use super::{
    document::{Document, Source},
    style::Style,
};

const MAX_DESCRIPTION_CHARS: usize = 500;
/// OpenAPI ignores the first three. The others frame the request, or could change who it is from or what it does.
const RESERVED_HEADERS: &str = "accept authorization content-type accept-encoding connection content-encoding content-length \
    cookie expect forwarded host idempotency-key proxy-authorization te trailer transfer-encoding upgrade x-http-method \
    x-http-method-override x-method-override x-original-url x-real-ip x-rewrite-url";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

impl Place {
    const ALL: [(Self, &str); 4] =
        [(Self::Path, "path"), (Self::Query, "query"), (Self::Header, "header"), (Self::Cookie, "cookie")];

    pub fn of(source: &Value) -> Option<Self> {
        Self::ALL.into_iter().find_map(|(place, name)| (source["in"] == name).then_some(place))
    }

    pub fn name(self) -> &'static str {
        Self::ALL.into_iter().find_map(|(place, name)| (place == self).then_some(name)).unwrap_or_default()
    }
}

pub(super) struct Parameter {
    /// As the request has it.
    pub name: String,
    /// As the model has it.
    pub argument: String,
    pub place: Place,
    pub style: Style,
    pub is_required: bool,
}

/// Those of the path and of the operation, whose own take the place of the path's.
pub(super) fn declared<'a>(document: &'a Document, source: &Source<'a>) -> Result<Vec<&'a Value>, String> {
    let mut parameters = IndexMap::new();
    for parameter in [source.item, source.operation].into_iter().filter_map(|it| it["parameters"].as_array()).flatten()
    {
        let parameter = document.resolve(parameter)?;
        parameters.insert((parameter["in"].as_str(), parameter["name"].as_str()), parameter);
    }
    Ok(parameters.into_values().collect())
}

/// The schema of a parameter of any place, with its description.
pub(super) fn schema(document: &Document, source: &Value) -> Result<Object, String> {
    let in_content = source["content"].as_object().and_then(|content| content.values().next()?.get("schema"));
    // Version 2.0 has the keywords on the parameter itself.
    let mut schema = document.schema(source.get("schema").or(in_content).unwrap_or(source))?;
    if let Some(description) = source["description"].as_str().map(str::trim).filter(|text| !text.is_empty()) {
        schema.insert("description".into(), excerpt(description, MAX_DESCRIPTION_CHARS).into());
    }
    Ok(schema)
}

impl Parameter {
    pub fn new(document: &Document, source: &Value, place: Place) -> Result<Self, String> {
        let name = source["name"].as_str().filter(|name| !name.is_empty()).ok_or("it has no name")?.to_owned();
        let is_form = matches!(place, Place::Query | Place::Cookie);
        let style = match source["content"].as_object() {
            Some(content) if content.keys().any(|media_type| media_type.contains("json")) => Style::JSON,
            _ if document.is_swagger => Style::of_swagger(source, is_form),
            _ => Style::of(source, is_form)?,
        };
        if place == Place::Header && HeaderName::try_from(&name).is_err() {
            return Err("its name is not that of a header".into());
        }
        Ok(Self {
            argument: String::new(),
            name,
            place,
            style,
            is_required: place == Place::Path || source["required"] == true,
        })
    }

    pub fn is_reserved(&self) -> bool {
        let name = self.name.to_ascii_lowercase();
        self.place == Place::Header
            && (RESERVED_HEADERS.split(' ').any(|reserved| reserved == name) || name.starts_with("x-forwarded-"))
    }

    /// Its own name in the characters that providers accept, after that of its place if another has taken it.
    pub fn name_argument(&mut self, is_taken: impl Fn(&str) -> bool) {
        let latin =
            deunicode::deunicode(&self.name).replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_");
        let plain = format!("{:.50}", Some(latin.trim_matches('_')).filter(|name| !name.is_empty()).unwrap_or("value"));
        let placed = format!("{}_{plain}", self.place.name());
        let numbered = (2..).map(|number| format!("{placed}_{number}"));
        self.argument =
            [plain, placed.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default();
    }
}
