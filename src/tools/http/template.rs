//! Templates for a URL or a header, in which every value is escaped, whatever filters it went through.
//!
//! Text from `${NAME}` and `{{ secrets.NAME }}` never meets the template engine: a mark holds its place until after rendering.
//! Marks are control characters, which neither a template nor an escaped value can hold.

use std::{collections::HashSet, sync::LazyLock};

use dalsegno_core::{Advice, ErrorCode, Schema, ToolError, json::Object, pattern};
use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior,
    value::{Serde, ValueKind},
};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{config::Expanded, credentials::Secrets, tools::CallIdentity};

/// Precedes each value in a rendered URL.
pub const VALUE_MARK: char = '\u{1}';
/// Stands on both sides of an index into `Template::fillings`.
const FILLING_MARK: char = '\u{2}';

const NAME: &str = "template";
const FUEL: u64 = 50_000;
const MAX_VALUE_BYTES: usize = 8 * 1024;
const TASK_FIELDS: [&str; 5] = ["id", "user", "tenant", "agent", "metadata"];
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_HEADER: &AsciiSet = &CONTROLS.add(b'%');

static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*secrets\.([A-Za-z_][A-Za-z0-9_-]*)\s*\}\}"));

#[derive(Clone, Copy, PartialEq)]
pub enum TemplatePlace {
    Url,
    Header,
}

/// What takes the place of a mark.
enum Filling {
    Text(SecretString),
    /// By name.
    Secret(String),
}

pub struct Template {
    engine: Environment<'static>,
    place: TemplatePlace,
    fillings: Vec<Filling>,
    /// The names of the arguments that it reads.
    arguments: HashSet<String>,
    /// The dotted paths that it reads.
    paths: HashSet<String>,
}

impl Template {
    /// `parameters` are those of its tool, if that declares any.
    pub fn new(source: &Expanded, place: TemplatePlace, parameters: Option<&Schema>) -> Result<Self, String> {
        let (text, fillings) = set_fillings_aside(source)?;
        let mut engine = Environment::new();
        engine.set_undefined_behavior(UndefinedBehavior::Strict);
        engine.set_fuel(Some(FUEL));
        engine.set_formatter(move |output, _, value| Ok(output.write_str(&escape(value, place)?)?));
        engine.add_template_owned(NAME, text.clone()).map_err(|error| describe(&error))?;
        let paths = engine.get_template(NAME).map_err(|error| describe(&error))?.undeclared_variables(true);

        let declared = parameters.and_then(|schema| schema.json()["properties"].as_object());
        // The engine does not report `arguments["order-id"]`.
        let is_indexed =
            |name: &&String| text.contains(&format!("[\"{name}\"]")) || text.contains(&format!("['{name}']"));
        let mut arguments: HashSet<_> =
            declared.into_iter().flat_map(Object::keys).filter(is_indexed).cloned().collect();
        for path in &paths {
            match *path.split('.').collect::<Vec<_>>() {
                ["task", field, ..] if !TASK_FIELDS.contains(&field) => {
                    return Err(format!("`task` has no `{field}`, only {}", TASK_FIELDS.join(", ")));
                }
                ["secrets", ..] if declared.is_none_or(|declared| !declared.contains_key("secrets")) => {
                    return Err("a secret must stand alone in its tag, as in `{{ secrets.NAME }}`".into());
                }
                [] | ["task", ..] | ["arguments"] => {}
                ["arguments", name, ..] | [name, ..] => {
                    let is_global = engine.globals().any(|(global, _)| global == name);
                    if !is_global && declared.is_some_and(|declared| !declared.contains_key(name)) {
                        return Err(format!("`{name}` is not one of the tool's `parameters`"));
                    }
                    arguments.insert(name.to_owned());
                }
            }
        }
        Ok(Self { engine, place, fillings, arguments, paths })
    }

    pub fn uses(&self, argument: &str) -> bool {
        self.arguments.contains(argument)
    }

    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.fillings
            .iter()
            .filter_map(|filling| if let Filling::Secret(name) = filling { Some(&**name) } else { None })
    }

    pub fn render(&self, variables: &minijinja::Value, secrets: &Secrets) -> Result<String, ToolError> {
        let user = || variables.get_attr("task").and_then(|task| task.get_attr("user")).unwrap_or_default();
        if self.paths.contains("task.user") && user().is_undefined() {
            let message = "This tool acts for a user, and the task was created without `user`.";
            return Err(ToolError::new(ErrorCode::MissingUser, message, Advice::GiveUp));
        }
        let marked = self.engine.get_template(NAME).and_then(|template| template.render(variables.clone()));
        let marked = marked.map_err(|error| {
            let next = if self.arguments.is_empty() { Advice::GiveUp } else { Advice::ChangeArguments };
            let cause = dalsegno_core::template::undefined(&error, self.paths.iter().cloned(), variables)
                .unwrap_or_else(|| describe(&error));
            ToolError::new(ErrorCode::TemplateError, format!("The request cannot be built: {cause}"), next)
        })?;
        let restore = |(position, part): (usize, &str)| {
            let index = part.parse::<usize>().ok().filter(|_| position % 2 == 1);
            match index.and_then(|index| self.fillings.get(index)) {
                Some(Filling::Text(text)) => text.expose_secret().to_owned(),
                Some(Filling::Secret(name)) => match (secrets.get(name).unwrap_or_default(), self.place) {
                    (value, TemplatePlace::Url) => marked_in_url(value),
                    (value, TemplatePlace::Header) => value.to_owned(),
                },
                None => part.to_owned(),
            }
        };
        Ok(marked.split(FILLING_MARK).enumerate().map(restore).collect())
    }
}

/// What templates see. Our names go in last, so that no argument can take their place.
pub fn variables(arguments: &Value, caller: &CallIdentity) -> minijinja::Value {
    let arguments = without_nulls(arguments.as_object().into_iter().flatten());
    let metadata = without_nulls(caller.metadata.iter());
    let mut task =
        json!({ "id": caller.task_id, "tenant": caller.tenant, "agent": caller.agent, "metadata": metadata });
    if let Some(user) = caller.user.as_deref().filter(|user| !user.is_empty()) {
        task["user"] = user.into();
    }
    let mut variables = arguments.clone();
    variables["arguments"] = arguments;
    variables["task"] = task;
    Serde(variables).into()
}

/// What a template sees if it serves many tools, and so can read the arguments of none.
pub fn task_variables(caller: &CallIdentity) -> minijinja::Value {
    variables(&Value::Null, caller)
}

/// A null counts as missing, or `"id-" ~ x` would spell it out.
fn without_nulls<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Value {
    fields.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn set_fillings_aside(source: &Expanded) -> Result<(String, Vec<Filling>), String> {
    if source.expose().contains(char::is_control) {
        return Err("it holds a control character, such as a line break".into());
    }
    let (mut text, mut fillings) = (String::new(), Vec::new());
    let mut mark = |filling| {
        fillings.push(filling);
        format!("{FILLING_MARK}{}{FILLING_MARK}", fillings.len() - 1)
    };
    for (variable, piece) in source.pieces() {
        match variable {
            None => text.push_str(&SECRET.replace_all(piece, |tag: &Captures| mark(Filling::Secret(tag[1].into())))),
            Some(name) if text.rfind("{{") > text.rfind("}}") || text.rfind("{%") > text.rfind("%}") => {
                return Err(format!("`${{{name}}}` must stand outside template tags"));
            }
            Some(_) => text.push_str(&mark(Filling::Text(piece.into()))),
        }
    }
    Ok((text, fillings))
}

/// Percent-encodes every character that could have a meaning in a URL.
pub fn in_url(text: &str) -> String {
    utf8_percent_encode(text, IN_URL).to_string()
}

fn marked_in_url(text: &str) -> String {
    format!("{VALUE_MARK}{}", in_url(text))
}

fn escape(value: &minijinja::Value, place: TemplatePlace) -> Result<String, Error> {
    let refuse = |why: String| Err(Error::new(ErrorKind::InvalidOperation, why));
    let text = match value.kind() {
        ValueKind::String | ValueKind::Number => value.to_string(),
        ValueKind::Bool => value.is_true().to_string(),
        kind => return refuse(format!("a value must be text, a number or a boolean, not {kind}")),
    };
    match place {
        _ if text.len() > MAX_VALUE_BYTES => refuse(format!("a value is over {MAX_VALUE_BYTES} bytes")),
        TemplatePlace::Url => Ok(marked_in_url(&text)),
        TemplatePlace::Header if text.contains(char::is_control) => {
            refuse("a header cannot hold control characters".into())
        }
        TemplatePlace::Header => {
            let encoded = utf8_percent_encode(&text, IN_HEADER).to_string();
            // HTTP drops outer spaces, which would make two users one.
            Ok(if encoded.trim() == encoded { encoded } else { encoded.replace(' ', "%20") })
        }
    }
}

/// Leaves out the template's text, which may hold a secret.
fn describe(error: &Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}
