//! Why a request to another server failed, in words that hold no secret.

use std::error::Error;

/// The innermost cause. The URL is left out, since it may hold a credential.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
