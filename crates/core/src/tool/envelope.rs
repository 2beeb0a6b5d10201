//! What came of running a tool, and the one JSON object in which a model is told.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::truncate;
use crate::{
    ErrorCode, Failure, Need, RawJson, Time, ToolSpec,
    json::{self, is_default},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done(RawJson),
    /// A result, and what the model is given beside it.
    Extended(RawJson, Box<Extras>),
    /// What the same call gave at that time.
    Cached(RawJson, Time),
    /// Some of what was asked for, and why there is no more.
    Partial(RawJson, ToolError),
    /// It is certain that the call had no effect.
    Failed(ToolError),
    /// The call was sent and no verdict came back: a time-out, a 5xx or a lost connection.
    Unknown(String),
    /// It can go on only with a credential or an answer.
    Needs(Box<Need>),
    /// It was not sent, since its server is down, and it is worth waiting for that.
    Down(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extras {
    /// The model may call these from now on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<ToolSpec>,
    /// As `data:` URLs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<String>,
    /// Of each passage in the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<crate::PassageSource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolError {
    pub code: ErrorCode,
    pub message: String,
    pub next: Advice,
}

impl ToolError {
    pub fn new(code: ErrorCode, message: impl Into<String>, next: Advice) -> Self {
        Self { code, message: message.into(), next }
    }

    pub fn invalid_arguments(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArguments, message, Advice::ChangeArguments)
    }
}

/// The outcomes that are not a whole result, in a form that `?` can carry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CallError {
    Failed(ToolError),
    /// A failure that another credential may mend: HTTP's 401.
    Unauthorized(ToolError),
    Partial(Value, ToolError),
    Unknown(String),
    Needs(Box<Need>),
    Down(String),
}

impl From<ToolError> for CallError {
    fn from(error: ToolError) -> Self {
        Self::Failed(error)
    }
}

impl From<Need> for CallError {
    fn from(need: Need) -> Self {
        Self::Needs(Box::new(need))
    }
}

impl From<Value> for Outcome {
    fn from(result: Value) -> Self {
        Self::Done(result.into())
    }
}

impl From<CallError> for Outcome {
    fn from(fault: CallError) -> Self {
        match fault {
            CallError::Failed(error) | CallError::Unauthorized(error) => Self::Failed(error),
            CallError::Partial(result, error) => Self::Partial(result.into(), error),
            CallError::Unknown(reason) => Self::Unknown(reason),
            CallError::Needs(need) => Self::Needs(need),
            CallError::Down(reason) => Self::Down(reason),
        }
    }
}

/// What the model should try after a call went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Retry,
    ChangeArguments,
    GiveUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultStatus {
    Ok,
    Partial,
    Error,
    Unknown,
}

/// How much of an envelope the model is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultView {
    #[default]
    Whole,
    /// Without the source, time and fingerprint, which cost 40 tokens and which small models mistake for the result.
    Brief,
}

/// The part of an envelope that every view shows.
#[derive(Serialize, Deserialize)]
pub(crate) struct BriefEnvelope {
    pub status: ResultStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<RawJson>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Advice>,
    #[serde(default, skip_serializing_if = "is_default")]
    seen: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_arguments: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    untrusted: bool,
}

/// What came of a call. Its JSON is the exact text shown, so fields keep their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Envelope {
    pub status: ResultStatus,
    /// The tool's name.
    pub source: String,
    pub at: Time,
    /// Equal for equal results.
    pub fingerprint: String,
    #[schema(value_type = Value)]
    pub result: RawJson,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Advice>,
    /// How a result that was too long has been shortened, and how to read the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Set if an earlier call of this task had the same result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: bool,
    /// When the result was fetched, if it comes from the cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_at: Option<Time>,
    /// The arguments that ran, if an approver changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_arguments: Option<Value>,
    /// Set on outside content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
}

impl Envelope {
    const MAX_ERROR_CHARS: usize = 2000;

    pub(crate) fn new(source: &str, at: Time, outcome: Outcome) -> Self {
        let cached_at = if let Outcome::Cached(_, fetched) = outcome { Some(fetched) } else { None };
        let failed =
            |code, message, next| (ResultStatus::Error, RawJson::default(), Some(ToolError::new(code, message, next)));
        let (status, result, error) = match outcome {
            Outcome::Done(result) | Outcome::Extended(result, _) | Outcome::Cached(result, _) => {
                (ResultStatus::Ok, result, None)
            }
            // These two end a call only once the task can wait no longer.
            Outcome::Needs(need) => failed(ErrorCode::InputRequired, need.reason, Advice::GiveUp),
            Outcome::Down(reason) => failed(ErrorCode::ToolUnreachable, reason, Advice::Retry),
            Outcome::Partial(result, error) => (ResultStatus::Partial, result, Some(error)),
            Outcome::Failed(error) => (ResultStatus::Error, RawJson::default(), Some(error)),
            Outcome::Unknown(reason) => {
                let message = format!(
                    "It is not known whether the call took effect, so tell the user and do not repeat it: {reason}"
                );
                (
                    ResultStatus::Unknown,
                    RawJson::default(),
                    Some(ToolError::new(ErrorCode::OutcomeUnknown, message, Advice::GiveUp)),
                )
            }
        };
        let next = error.as_ref().map(|error| error.next);
        let error = error.map(|error| Failure::new(error.code, json::excerpt(&error.message, Self::MAX_ERROR_CHARS)));
        let fingerprint = match &error {
            Some(error) if result.is_null() => json::fingerprint(&error.message),
            _ => json::fingerprint(&*result.plain()),
        };
        let is_too_deep = json::text_too_deep(result.as_str().as_bytes());
        Self {
            status,
            source: source.to_owned(),
            at,
            fingerprint,
            result: if is_too_deep { Value::from(result.as_str()).into() } else { result },
            error,
            next,
            note: None,
            seen: false,
            cached_at,
            edited_arguments: None,
            untrusted: false,
        }
    }

    /// Brings the result under `limit` characters. Returns the whole, if that changed anything.
    pub(crate) fn shorten(&mut self, limit: usize, can_read_on: bool) -> Option<Whole> {
        // No text has more characters than bytes, so most results need not be parsed.
        let long = Some(&self.result).filter(|result| result.as_str().len() > limit)?;
        let truncate::Shortened { result, how, is_text } = truncate::shorten(&long.parse(), limit)?;
        let text = std::mem::replace(&mut self.result, result.into()).plain().into_owned();
        self.status = ResultStatus::Partial;
        self.note = Some(note(text.chars().count(), how, can_read_on));
        Some(Whole { text, is_text })
    }

    pub fn succeeded(&self) -> bool {
        self.error.is_none()
    }

    /// The fingerprint is needed to read on in a shortened result, and the times to judge the age of a cached one.
    pub(crate) fn view(&self) -> ResultView {
        if self.note.is_some() || self.cached_at.is_some() { ResultView::Whole } else { ResultView::Brief }
    }

    pub(crate) fn text(&self, view: ResultView) -> String {
        match view {
            ResultView::Whole => json::text(self),
            ResultView::Brief => json::text(&BriefEnvelope {
                status: self.status,
                result: (self.succeeded() || !self.result.is_null()).then(|| self.result.clone()),
                error: self.error.clone(),
                next: self.next,
                seen: self.seen,
                edited_arguments: self.edited_arguments.clone(),
                untrusted: self.untrusted,
            }),
        }
    }
}

/// A result that was too long to show.
pub(crate) struct Whole {
    pub text: String,
    pub is_text: bool,
}

pub(crate) fn note(chars: usize, how: &str, can_read_on: bool) -> String {
    let advice = if can_read_on { " `read_result` pages or searches all of it, by its fingerprint." } else { "" };
    format!("The result has {chars} characters. {how}{advice}")
}
