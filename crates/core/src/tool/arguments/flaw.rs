//! Why a text cannot be read without guessing. Each message is written for the model.

use crate::json::{self, MAX_DEPTH};

const MAX_QUOTED_CHARS: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("the text holds no JSON")]
    NoJson,
    #[error("the JSON is not one object")]
    NotAnObject,
    #[error("the text is cut off, or a string or bracket is left open")]
    CutOff,
    #[error("the JSON nests over {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the text holds two different JSON values")]
    TwoValues,
    #[error("part of the JSON stands outside its brackets, at `{0}`")]
    Stray(Quote),
    #[error("the key `{0}` has two different values")]
    TwoKeys(Quote),
    #[error("expected {expected} at `{found}`")]
    Syntax { expected: &'static str, found: Quote },
    #[error("the number {0} is too large or has too many digits to be kept exactly")]
    Inexact(Quote),
    #[error("the backslashes in `{0}` can be read in two ways (write each literal backslash as \\\\)")]
    Backslashes(Quote),
    #[error("they name another tool, `{0}`")]
    OtherTool(Quote),
}

/// The start of a piece of the model's text, short enough for a message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Quote(String);

impl From<&str> for Quote {
    fn from(text: &str) -> Self {
        Self(json::excerpt(text, MAX_QUOTED_CHARS))
    }
}
