//! Reads a reply whole, within a limit.

use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::cause::root_cause;

/// An error names no URL.
pub async fn bytes(response: reqwest::Response, limit: usize) -> Result<bytes::Bytes, String> {
    let body = Limited::new(reqwest::Body::from(response), limit).collect().await;
    body.map(|body| body.to_bytes()).map_err(|error| match error.downcast::<reqwest::Error>() {
        Ok(error) => root_cause(*error),
        Err(error) if error.is::<LengthLimitError>() => format!("the reply is over {limit} bytes"),
        Err(error) => error.to_string(),
    })
}

/// The same for a request whose reply must be a 2xx.
pub async fn fetch(request: reqwest::RequestBuilder, limit: usize) -> Result<bytes::Bytes, String> {
    let response = request.send().await.map_err(root_cause)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    bytes(response, limit).await
}
