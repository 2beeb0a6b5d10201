//! How an error is stored and served.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    #[schema(value_type = String)]
    pub code: ErrorCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), left_out: None }
    }
}

/// What the model is no longer shown, after its provider refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    /// The images that earlier turns gave by `https:` URL.
    EarlierImageUrls,
    /// All the images of earlier turns.
    EarlierImages,
    /// The task's own images, and any given by `https:` URL.
    Images,
    /// The inputs and results since the model's last reply.
    LatestMessages,
    /// The images that tools have returned.
    ToolImages,
}

/// The outer errors of a chain mostly repeat it.
pub fn innermost(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
