//! Templates for a URL or a header, in which every value is escaped, whatever filters it went through.
//!
//! Text from `${NAME}` never meets the template engine: a mark holds its place until after rendering.
//! Marks are control characters, which neither a template nor an escaped value can hold.

use std::collections::HashSet;

use dalsegno_core::{Advice, ErrorCode, ToolError, json::Object};
use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior,
    value::{Serde, ValueKind},
};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{
    config::{Expanded, HttpToolConfig},
    tools::CallIdentity,
};

/// Precedes each value in a rendered URL.
pub const VALUE_MARK: char = '\u{1}';
/// Stands on both sides of an index into `Template::environment`.
const ENVIRONMENT_MARK: char = '\u{2}';

const NAME: &str = "template";
const FUEL: u64 = 50_000;
const MAX_VALUE_BYTES: usize = 8 * 1024;
const TASK_FIELDS: [&str; 5] = ["id", "user", "tenant", "agent", "metadata"];
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_HEADER: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Clone, Copy)]
pub enum TemplatePlace {
    Url,
    Header,
}

pub struct Template {
    engine: Environment<'static>,
    environment: Vec<SecretString>,
    /// The names of the arguments that it reads.
    arguments: HashSet<String>,
    needs_user: bool,
}

impl Template {
    pub fn new(source: &Expanded, slot: TemplatePlace, entry: &HttpToolConfig<'_>) -> Result<Self, String> {
        let (text, environment) = set_environment_aside(source)?;
        let mut engine = Environment::new();
        engine.set_undefined_behavior(UndefinedBehavior::Strict);
        engine.set_fuel(Some(FUEL));
        engine.set_formatter(move |output, _, value| Ok(output.write_str(&escape(value, slot)?)?));
        engine.add_template_owned(NAME, text.clone()).map_err(|error| describe(&error))?;
        let paths = engine.get_template(NAME).map_err(|error| describe(&error))?.undeclared_variables(true);

        let declared = entry.parameters.and_then(|schema| schema.json()["properties"].as_object());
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
        Ok(Self { engine, environment, arguments, needs_user: paths.contains("task.user") })
    }

    pub fn uses(&self, argument: &str) -> bool {
        self.arguments.contains(argument)
    }

    pub fn render(&self, variables: &minijinja::Value) -> Result<String, ToolError> {
        let user = || variables.get_attr("task").and_then(|task| task.get_attr("user")).unwrap_or_default();
        if self.needs_user && user().is_undefined() {
            let message = "This tool acts for a user, and the task was created without `user`.";
            return Err(ToolError::new(ErrorCode::MissingUser, message, Advice::GiveUp));
        }
        let marked = self.engine.get_template(NAME).and_then(|template| template.render(variables.clone()));
        let marked = marked.map_err(|error| {
            let next = if self.arguments.is_empty() { Advice::GiveUp } else { Advice::ChangeArguments };
            ToolError::new(ErrorCode::TemplateError, format!("The request cannot be built: {}", describe(&error)), next)
        })?;
        let restore = |(position, part): (usize, &str)| {
            let index = part.parse::<usize>().ok().filter(|_| position % 2 == 1);
            index.and_then(|index| self.environment.get(index)).map_or(part, ExposeSecret::expose_secret).to_owned()
        };
        Ok(marked.split(ENVIRONMENT_MARK).enumerate().map(restore).collect())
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

/// A null counts as missing, or `"id-" ~ x` would spell it out.
fn without_nulls<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Value {
    fields.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn set_environment_aside(source: &Expanded) -> Result<(String, Vec<SecretString>), String> {
    if source.expose().contains(char::is_control) {
        return Err("it holds a control character, such as a line break".into());
    }
    let (mut text, mut environment) = (String::new(), Vec::new());
    for (variable, piece) in source.pieces() {
        match variable {
            None => text.push_str(piece),
            Some(name) if text.rfind("{{") > text.rfind("}}") || text.rfind("{%") > text.rfind("%}") => {
                return Err(format!("`${{{name}}}` must stand outside template tags"));
            }
            Some(_) => {
                text.push_str(&format!("{ENVIRONMENT_MARK}{}{ENVIRONMENT_MARK}", environment.len()));
                environment.push(piece.into());
            }
        }
    }
    Ok((text, environment))
}

fn escape(value: &minijinja::Value, slot: TemplatePlace) -> Result<String, Error> {
    let refuse = |why: String| Err(Error::new(ErrorKind::InvalidOperation, why));
    let text = match value.kind() {
        ValueKind::String | ValueKind::Number => value.to_string(),
        ValueKind::Bool => value.is_true().to_string(),
        kind => return refuse(format!("a value must be text, a number or a boolean, not {kind}")),
    };
    match slot {
        _ if text.len() > MAX_VALUE_BYTES => refuse(format!("a value is over {MAX_VALUE_BYTES} bytes")),
        TemplatePlace::Url => Ok(format!("{VALUE_MARK}{}", utf8_percent_encode(&text, IN_URL))),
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
