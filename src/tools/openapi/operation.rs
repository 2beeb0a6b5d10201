//! From one operation of a document to a tool's description and arguments.
//!
//! Each parameter is an argument of its own, and the body is the argument `body`.

use dalsegno_core::{
    Schema,
    json::{Object, excerpt},
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    body::Body,
    document::{Document, Source},
    parameter::{self, Parameter, Place},
    security::Security,
};
use crate::tools::http::{address::leaves_the_path, headers::Headers};

pub(super) const BODY: &str = "body";
const MAX_DESCRIPTION_CHARS: usize = 1000;

pub(super) struct Operation {
    pub method: Method,
    /// With a `{name}` for each parameter, and perhaps a fixed query.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub accept: Option<String>,
    /// The names of the security schemes that its requests meet.
    pub schemes: Vec<String>,
    pub lacks_credentials: bool,
    pub description: String,
    pub schema: Schema,
}

impl Operation {
    /// With a remark on each optional parameter that had to be dropped.
    pub fn new(
        document: &Document,
        source: &Source<'_>,
        headers: &Headers,
        security: &Security,
    ) -> Result<(Self, Vec<String>), String> {
        if source.method == Method::TRACE {
            return Err("TRACE only sends the request's credentials back".into());
        }
        let path = checked_path(source.path)?;
        let mut declared = parameter::declared(document, source)?;
        let undeclared = undeclared_in(&path, &declared);
        declared.extend(&undeclared);
        let has_body = ![Method::GET, Method::HEAD].contains(&source.method);
        let body = if has_body { Body::of(document, source, &declared)? } else { None };

        let mut placed: Vec<_> = declared.iter().filter_map(|it| Some((*it, Place::of(it)?))).collect();
        placed.sort_by_key(|(_, place)| *place as u8);
        let (mut parameters, mut properties, mut dropped) = (Vec::new(), Object::new(), Vec::new());
        for (declared, place) in placed {
            let what = || format!("its {} parameter {}", place.name(), declared["name"]);
            match Parameter::new(document, declared, place)
                .and_then(|it| Ok((it, parameter::schema(document, declared)?)))
            {
                // What the operator sets is not the model's to choose.
                Ok((it, _)) if place == Place::Header && headers.has(&it.name) || security.sets(place, &it.name) => {}
                Ok((it, _)) if it.is_reserved() => {
                    dropped.push(format!("{} is left out: only the config may set it", what()))
                }
                Ok((mut it, schema)) => {
                    it.name_argument(|name| properties.contains_key(name) || name == BODY && body.is_some());
                    properties.insert(it.argument.clone(), schema.into());
                    parameters.push(it);
                }
                Err(why) if place == Place::Path || declared["required"] == true => {
                    return Err(format!("{}: {why}", what()));
                }
                Err(why) => dropped.push(format!("{} is left out: {why}", what())),
            }
        }
        let mut required: Vec<_> =
            parameters.iter().filter(|it| it.is_required).map(|it| it.argument.as_str()).collect();
        if let Some(body) = &body {
            properties.insert(BODY.into(), body.schema.clone().into());
            required.extend(body.is_required.then_some(BODY));
        }
        let schema =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        let schemes = security.schemes_for(document, source);
        let operation = Self {
            method: source.method.clone(),
            path,
            parameters,
            body,
            accept: accept(document, source),
            lacks_credentials: schemes.is_none(),
            schemes: schemes.unwrap_or_default(),
            description: description(source),
            schema: Schema::new(schema),
        };
        Ok((operation, dropped))
    }
}

/// Some documents tell two operations of one path apart by a fragment.
fn checked_path(written: &str) -> Result<String, String> {
    let path = written.split('#').next().unwrap_or_default();
    let mut segments = path.split('?').next().unwrap_or_default().split('/').filter(|segment| !segment.is_empty());
    if !path.starts_with('/') || path.contains(|c: char| c == '\\' || c.is_control()) || segments.any(leaves_the_path) {
        return Err("its path would lead away from `base_url`".into());
    }
    Ok(path.to_owned())
}

fn undeclared_in(path: &str, declared: &[&Value]) -> Vec<Value> {
    let names: indexmap::IndexSet<_> =
        path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    let missing = names.into_iter().filter(|name| !declared.iter().any(|it| it["in"] == "path" && it["name"] == *name));
    missing.map(|name| json!({ "in": "path", "name": name, "schema": { "type": "string" } })).collect()
}

/// JSON if it is on offer, and otherwise whatever is.
fn accept(document: &Document, source: &Source<'_>) -> Option<String> {
    let responses =
        source.operation["responses"].as_object().into_iter().flatten().filter(|(status, _)| status.starts_with('2'));
    let contents = responses.filter_map(|(_, response)| document.resolve(response).ok()?["content"].as_object());
    let produces = source.operation.get("produces").unwrap_or(&document.root["produces"]).as_array();
    let offered = contents
        .flat_map(Object::keys)
        .map(String::as_str)
        .chain(produces.into_iter().flatten().filter_map(Value::as_str));
    let offered: Vec<_> =
        offered.filter(|media_type| media_type.bytes().all(|byte| (b' '..=b'~').contains(&byte))).collect();
    let json =
        offered.iter().find(|it| **it == "application/json").or_else(|| offered.iter().find(|it| it.contains("json")));
    json.map(|json| (*json).to_owned()).or_else(|| (!offered.is_empty()).then(|| offered.join(", ")))
}

fn description(source: &Source<'_>) -> String {
    let text =
        |field: &str| source.operation[field].as_str().or(source.item[field].as_str()).unwrap_or_default().trim();
    let (summary, detail) = (text("summary"), text("description"));
    let lines = [
        if source.operation["deprecated"] == true { "Deprecated." } else { "" },
        // Its name has it only in Latin letters.
        if source.id.is_ascii() { "" } else { &source.id },
        if detail.starts_with(summary) { "" } else { summary },
        &excerpt(detail, MAX_DESCRIPTION_CHARS),
        &source.route,
    ];
    Vec::from_iter(lines.into_iter().filter(|line| !line.is_empty())).join("\n")
}
