//! Reads a script file. Each part is checked as it is parsed, so that a mistake names its line.

use std::{fs::File, io::Read, path::Path, time::Duration};

use dalsegno_core::{
    json::{self, Object},
    template::{self, Variables},
};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::config::{ConfigError, parse_toml};

const DEMO: &str = include_str!("demo.toml");
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_DELAY_MS: u64 = 600_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub(super) scenes: Vec<Scene>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scene {
    /// Without one, the scene takes any input.
    #[serde(default, rename = "match", deserialize_with = "pattern")]
    pub pattern: Option<Regex>,
    #[serde(deserialize_with = "steps")]
    pub steps: Vec<ScriptedStep>,
    /// The answer to give as soon as a call has gone wrong.
    pub on_error: Option<ScriptTemplate>,
}

#[derive(Deserialize)]
#[serde(try_from = "StepTable")]
pub(super) struct ScriptedStep {
    pub speech: Speech,
    pub delay: Duration,
}

pub(super) enum Speech {
    Calls(Vec<ScriptedCall>),
    Answer(ScriptTemplate),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptedCall {
    pub tool: String,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ScriptTemplate(Value);

impl TryFrom<String> for ScriptTemplate {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let source = source.into();
        template::references(&source).map(|_| Self(source))
    }
}

impl ScriptTemplate {
    pub fn render(&self, variables: &Variables) -> Result<String, String> {
        template::render(&self.0, variables).map(|value| json::plain(&value).into_owned())
    }
}

/// A call's arguments, in which every string is a template.
#[derive(Default, Deserialize)]
#[serde(try_from = "Object")]
pub(super) struct Arguments(Object);

impl TryFrom<Object> for Arguments {
    type Error = String;

    fn try_from(arguments: Object) -> Result<Self, String> {
        template::references(&arguments.clone().into()).map(|_| Self(arguments))
    }
}

impl Arguments {
    pub fn render(&self, variables: &Variables) -> Result<String, String> {
        template::render(&self.0.clone().into(), variables).map(|value| value.to_string())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StepTable {
    calls: Vec<ScriptedCall>,
    answer: Option<ScriptTemplate>,
    delay_ms: u64,
}

impl TryFrom<StepTable> for ScriptedStep {
    type Error = String;

    fn try_from(StepTable { calls, answer, delay_ms }: StepTable) -> Result<Self, String> {
        let speech = match answer {
            _ if delay_ms > MAX_DELAY_MS => return Err(format!("`delay_ms` must be at most {MAX_DELAY_MS}")),
            Some(answer) if calls.is_empty() => Speech::Answer(answer),
            None if !calls.is_empty() => Speech::Calls(calls),
            Some(_) | None => return Err("a step has either `calls` or an `answer`".into()),
        };
        Ok(Self { speech, delay: Duration::from_millis(delay_ms) })
    }
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(Error::custom)
}

fn steps<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ScriptedStep>, D::Error> {
    let steps = Vec::<ScriptedStep>::deserialize(deserializer)?;
    match steps.iter().position(|step| matches!(step.speech, Speech::Answer(_))) {
        Some(answer) if answer + 1 == steps.len() => Ok(steps),
        _ => Err(Error::custom("a scene's last step, and no other, is an `answer`")),
    }
}

impl Script {
    /// Without a path, loads the demo.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = path else { return parse_toml(Path::new("demo.toml"), DEMO) };
        let mut text = String::new();
        match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)) {
            Ok(bytes) if bytes as u64 <= MAX_FILE_BYTES => parse_toml(path, &text),
            Ok(_) => Err(ConfigError::invalid(path.display().to_string(), "a script may be at most 1 MiB")),
            Err(cause) => Err(ConfigError::Unreadable { path: path.into(), cause }),
        }
    }
}
