//! The calls that a case expects, held against those that a run made.

mod accepted;
mod pairing;

use std::{collections::BTreeMap, fmt};

use dalsegno_core::{Call, json};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::Value;

use self::accepted::Accepted;
use super::{case::CaseTool, check::AnswerCheck, literal::Literal};

const MAX_EXPECTED_CALLS: usize = 256;
const MAX_SHOWN_CHARS: usize = 160;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedPath {
    order: Matching,
    calls: Vec<ExpectedCall>,
    /// No call but those expected. `exact` implies it.
    only: bool,
    forbid: Vec<ExpectedCall>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Matching {
    Exact,
    #[default]
    InOrder,
    AnyOrder,
}

#[derive(Debug, Default, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct ExpectedCall {
    tool: String,
    #[serde(default)]
    arguments: BTreeMap<String, Literal>,
    #[serde(default)]
    checks: BTreeMap<String, AnswerCheck>,
    accepts: Option<Accepted>,
}

/// A call that a run made.
pub struct ActualCall<'a> {
    tool: &'a str,
    /// `None` if they could not be read.
    arguments: Option<Value>,
    /// Whether the gate let the call through.
    is_valid: bool,
}

impl<'a> ActualCall<'a> {
    pub fn refused_if(self, is_refused: bool) -> Self {
        Self { is_valid: self.is_valid && !is_refused, ..self }
    }

    pub fn repaired(call: &'a Call) -> Self {
        let is_unread = call.problem.is_some() && call.arguments.as_object().is_some_and(json::Object::is_empty);
        let arguments = if is_unread { Self::as_written(call).arguments } else { Some(call.arguments.clone()) };
        Self { tool: &call.name, arguments, is_valid: call.problem.is_none() }
    }

    pub fn as_written(call: &'a Call) -> Self {
        let arguments = match &call.raw_arguments {
            Some(text) => serde_json::from_str(text).ok().filter(Value::is_object),
            None => Some(call.arguments.clone()),
        };
        Self { tool: &call.name, arguments, is_valid: call.problem.is_none() && call.repairs.is_empty() }
    }
}

impl ExpectedPath {
    pub(super) fn validate(&self, tools: &[CaseTool]) -> Result<(), String> {
        if self.calls.len().max(self.forbid.len()) > MAX_EXPECTED_CALLS {
            return Err(format!("`path` may expect {MAX_EXPECTED_CALLS} calls, and forbid as many"));
        } else if self.calls.is_empty() && self.forbid.is_empty() && !self.is_closed() {
            return Err("any run meets this `path`; to expect no call, set `order = \"exact\"`".into());
        }
        for ExpectedCall { tool, checks, accepts, .. } in self.calls.iter().chain(&self.forbid) {
            if accepts.is_some() && !tools.iter().any(|it| it.name == *tool) {
                return Err(format!("`accepts` needs `{tool}` among the case's `tools`"));
            }
            for (name, check) in checks {
                let checked = if check.rubric.is_some() { Err("only an answer has a rubric".into()) } else { Ok(()) };
                checked.and(check.validate()).map_err(|problem| format!("`{name}` of `{tool}`: {problem}"))?;
            }
        }
        Ok(())
    }

    fn is_closed(&self) -> bool {
        self.only || self.order == Matching::Exact
    }

    /// The share of the path that the calls got right, and what they got wrong.
    pub(super) fn score(&self, made: &[ActualCall<'_>], tools: &[CaseTool]) -> (f64, Vec<String>) {
        let fits = |expected: &ExpectedCall| made.iter().map(|call| expected.miss(call, tools).is_none()).collect();
        let fits: Vec<Vec<bool>> = self.calls.iter().map(fits).collect();
        let pairs = if self.order == Matching::AnyOrder { pairing::any_order(&fits) } else { pairing::in_order(&fits) };
        let spare = made.iter().enumerate().filter(|(index, _)| !pairs.contains(&Some(*index)));
        let spare: Vec<_> = spare.map(|(_, call)| call).collect();

        let unmet = self.calls.iter().zip(&pairs).filter(|(_, pair)| pair.is_none());
        let mut faults: Vec<_> = unmet.map(|(expected, _)| expected.explain(&spare, tools)).collect();
        let right = self.calls.len() - faults.len();
        let total = if self.is_closed() { made.len().max(self.calls.len()) } else { self.calls.len() };
        if self.is_closed() {
            faults.extend(spare.iter().map(|call| format!("{call} was not expected")));
        }
        // Trying counts, even if the call was refused.
        let is_forbidden = |call: &&ActualCall<'_>| self.forbid.iter().any(|it| it.difference(call, tools).is_none());
        let forbidden: Vec<_> = made.iter().filter(is_forbidden).map(|call| format!("{call} is forbidden")).collect();
        let share = if total == 0 { 1.0 } else { right as f64 / total as f64 };
        (if forbidden.is_empty() { share } else { 0.0 }, [forbidden, faults].concat())
    }
}

impl ExpectedCall {
    /// How the call differs from this description, if it does.
    pub(super) fn difference(&self, call: &ActualCall<'_>, tools: &[CaseTool]) -> Option<String> {
        if call.tool != self.tool {
            return Some("it is another tool".into());
        }
        let given = |name: &str| {
            let arguments = call.arguments.as_ref()?;
            arguments.get(name).or_else(|| name.split('.').try_fold(arguments, |value, field| value.get(field)))
        };
        let unequal =
            self.arguments.iter().find(|(name, it)| !given(name).is_some_and(|given| json::same(&it.0, given)));
        let unequal = unequal.map(|(name, it)| format!("`{name}` is not {}", it.0));
        let missed = self.checks.iter().find_map(|(name, check)| {
            let miss = given(name).map_or(Some("is missing".into()), |given| check.misses(given).into_iter().next());
            miss.map(|miss| format!("`{name}` {miss}"))
        });
        unequal.or(missed).or_else(|| {
            let (accepted, tool) = self.accepts.as_ref().zip(tools.iter().find(|tool| tool.name == self.tool))?;
            accepted::miss(accepted, &tool.parameters.0, call.arguments.as_ref())
        })
    }

    /// A refused call meets no expectation, except under `accepts`, whose rules take the schema's place.
    fn miss(&self, call: &ActualCall<'_>, tools: &[CaseTool]) -> Option<String> {
        let is_refused = !call.is_valid && self.accepts.is_none();
        self.difference(call, tools).or_else(|| is_refused.then(|| "it was refused".into()))
    }

    fn explain(&self, spare: &[&ActualCall<'_>], tools: &[CaseTool]) -> String {
        let mut near = spare.iter().filter(|call| call.tool == self.tool);
        match near.clone().find(|call| self.miss(call, tools).is_none()).or_else(|| near.next()) {
            Some(call) => format!("{call}: {}", self.miss(call, tools).unwrap_or_else(|| "it is out of order".into())),
            None => format!("a call of `{}` is missing", self.tool),
        }
    }
}

impl fmt::Display for ActualCall<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = self.arguments.as_ref().map_or_else(|| "(unreadable)".into(), Value::to_string);
        formatter.write_str(&json::excerpt(&format!("{} {arguments}", self.tool), MAX_SHOWN_CHARS))
    }
}

/// A tool's name alone stands for any call of it. An untagged enum would hide which key of a table is wrong.
impl<'de> Deserialize<'de> for ExpectedCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrTable;
        impl<'de> Visitor<'de> for NameOrTable {
            type Value = ExpectedCall;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a tool's name, or a table with `tool`")
            }

            fn visit_str<E>(self, name: &str) -> Result<ExpectedCall, E> {
                Ok(ExpectedCall { tool: name.into(), ..ExpectedCall::default() })
            }

            fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<ExpectedCall, M::Error> {
                ExpectedCall::deserialize(MapAccessDeserializer::new(table))
            }
        }
        deserializer.deserialize_any(NameOrTable)
    }
}
