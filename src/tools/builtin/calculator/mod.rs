//! `calculator`: exact arithmetic, within limits on length, nesting, time and the size of the result.
//!
//! fend does the sums but never reads the model's text. Its language has recursive functions, reads
//! `15% * 80` as `1200%`, and has a parser that can be neither interrupted nor limited in depth.

mod arithmetic;
mod parser;
#[cfg(test)]
mod tests;

use std::{sync::LazyLock, time::Duration};

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, pattern};
use dalsegno_sandbox::numerals;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::arithmetic::Arithmetic;
use super::{BuiltIn, Properties, ToolCall};
use crate::cost;

const MAX_EXPRESSION_CHARS: usize = 1000;
const MAX_RESULT_CHARS: usize = 1000;
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The digits of a run make one exponent, as in `10²³`.
static SUPERSCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern("[²³]+"));

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Digits and + - * / ^ % mod ! pi e sqrt abs round(x, n) floor ceil min max ln log10 exp sin cos tan (radians).
    expression: String,
}

pub struct Calculator;

impl BuiltIn for Calculator {
    const NAME: &str = "calculator";
    const DESCRIPTION: &str = "Use for arithmetic on numbers that you already have. Returns the number.";
    const PROPERTIES: Properties = Properties { pin: true, keeps_own_time: true, ..Properties::HARMLESS };

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, _: &ToolCall<'_>) -> Result<Value, CallError> {
        let result = cost::spawn_blocking(move || calculate(&arguments.expression, TIME_LIMIT)).await;
        let result = result.map_err(|_| {
            ToolError::new(ErrorCode::ToolFailed, "The calculator stopped unexpectedly.", Advice::GiveUp)
        })?;
        Ok(result.map_err(|why| ToolError::invalid_arguments(format!("Cannot calculate this: {why}.")))?.into())
    }
}

pub fn calculate(expression: &str, time_limit: Duration) -> Result<String, String> {
    if expression.chars().count() > MAX_EXPRESSION_CHARS {
        return Err(format!("the expression has over {MAX_EXPRESSION_CHARS} characters"));
    }
    let mut text: String = expression.chars().map(numerals::to_ascii).collect();
    for (typed, meant) in [("**", "^"), ("π", "pi"), ("[", "("), ("]", ")")] {
        text = text.replace(typed, meant);
    }
    text.make_ascii_lowercase();
    let text = SUPERSCRIPT
        .replace_all(&text, |digits: &Captures| format!("^({})", digits[0].replace('²', "2").replace('³', "3")));

    let mut arithmetic = Arithmetic::new(time_limit);
    let value = parser::evaluate(text.trim_end().trim_end_matches('='), &mut arithmetic)?;
    let result = arithmetic.decimal(&value)?;
    if result.len() > MAX_RESULT_CHARS {
        return Err(format!("the result has over {MAX_RESULT_CHARS} digits"));
    }
    Ok(result)
}
