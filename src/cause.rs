//! Why something failed, in the fewest words that hold no secret.

use dalsegno_core::innermost;

/// The URL is left out, since it may hold a credential.
pub fn root_cause(error: reqwest::Error) -> String {
    innermost(&error.without_url())
}
