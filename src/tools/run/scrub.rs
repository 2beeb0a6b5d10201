//! Keeps secrets out of a call's result, its error and its questions.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::{CallError, json::excerpt};
use serde_json::Value;

use crate::{config::Scrubber, credentials::Secrets, tools::http::template::in_url};

const MAX_MESSAGE_CHARS: usize = 1000;

/// A server may send a secret back as it was given, or as it stood in a URL or in basic authentication.
pub fn with_secrets<'a>(scrubber: &'a Scrubber, secrets: &Secrets) -> Cow<'a, Scrubber> {
    let forms = |value: &str| [value.to_owned(), in_url(value), BASE64_STANDARD.encode(value)];
    match secrets.values().next() {
        Some(_) => Cow::Owned(scrubber.with(secrets.values().flat_map(forms))),
        None => Cow::Borrowed(scrubber),
    }
}

pub fn scrub(scrubber: &Scrubber, mut attempt: Result<Value, CallError>) -> Result<Value, CallError> {
    if let Ok(result) | Err(CallError::Partial(result, _)) = &mut attempt {
        scrubber.value(result);
    }
    if let Err(CallError::Needs(need)) = &mut attempt {
        need.details.question.iter_mut().chain(&mut need.details.state).for_each(|text| scrubber.text(text));
        need.details.schema.iter_mut().for_each(|schema| scrubber.value(schema));
    }
    if let Err(fault) = &mut attempt {
        scrubber.text(message_of(fault));
    }
    attempt
}

/// This must follow scrubbing, since half a secret would no longer be recognised.
pub fn shorten_message(attempt: Result<Value, CallError>) -> Result<Value, CallError> {
    attempt.map_err(|mut fault| {
        let message = message_of(&mut fault);
        *message = excerpt(message, MAX_MESSAGE_CHARS);
        fault
    })
}

fn message_of(fault: &mut CallError) -> &mut String {
    match fault {
        CallError::Failed(error) | CallError::Unauthorized(error) | CallError::Partial(_, error) => &mut error.message,
        CallError::Unknown(message) | CallError::Down(message) => message,
        CallError::Needs(need) => &mut need.reason,
    }
}
