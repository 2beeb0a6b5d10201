//! Why something failed, in the fewest words that hold no secret.

use std::error::Error;

/// The outer errors of a chain mostly repeat it.
pub fn innermost(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The URL is left out, since it may hold a credential.
pub fn root_cause(error: reqwest::Error) -> String {
    innermost(&error.without_url())
}
