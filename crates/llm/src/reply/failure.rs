//! Sorts a provider's error by its remedy. Statuses mislead, so the body is read first: for
//! overflow, then for billing. Each message goes on from the server's name.

use dalsegno_core::{ModelError, ModelErrorKind as Kind, Refused};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use super::delay;

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "context_window_exceeded",
    "maximum context length",
    "maximum prompt length",
    "context length exceeded",
    "exceeds the context",
    "exceed context limit",
    "exceeds the available context",
    "context size has been exceeded",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "range of input length",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "longer than the maximum model length",
    "context length is only",
    "longer than the context length",
];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient_balance",
    "insufficient credit",
    "credit balance",
    "spend_limit",
    "specified api usage limits",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "exceeded_current_quota",
    "key limit exceeded",
    "budget limit exceeded",
    "arrearage",
    "余额不足",
];
/// DashScope calls its per-minute limit `insufficient_quota`, and only this link tells the two apart.
const PASSING_QUOTA: &[&str] = &["#token-limit"];
const BAD_KEY: &[&str] = &[
    "invalid_api_key",
    "invalid api key",
    "incorrect api key",
    "api key not valid",
    "api key expired",
    "authentication_error",
];
const RATE_LIMITED: &[&str] = &["rate_limit", "rate limit", "resource_exhausted", "too many requests", "throttl"];
const REJECTED: &[&str] = &[
    "invalid_request",
    "invalid_argument",
    "invalid_parameter",
    "invalid_prompt",
    "data_residency_mismatch",
    "badrequest",
    "not_found",
    "permission",
];
/// A content filter, whatever the status: OpenRouter's is a 403.
const FILTERED: &[&str] = &[
    "content_filter",
    "content filter",
    "content_policy",
    "content policy",
    "content management policy",
    "bio_policy",
    "cyber_policy",
    "was flagged",
    "request blocked:",
    "limited access to this content",
    "data_inspection_failed",
    "datainspectionfailed",
    "inappropriate content",
    "content exists risk",
    "considered high risk",
    "prohibited_content",
    "敏感内容",
];
/// An image that will never be taken, whatever the status: local servers answer 500.
const BAD_IMAGE: &[&str] = &[
    "invalid_image",
    "invalid_base64_image",
    "image_too_",
    "image_parse_error",
    "image_file_",
    "empty_image_file",
    "unsupported_image",
    "failed_to_download_image",
    "image input",
    "failed to load image",
    "cannot identify image",
];
/// In a request that is rejected anyway, these point to an image.
const ABOUT_IMAGE: &[&str] = &["image", " vision", "multimodal", "multi-modal", "media_type", "download", "图片"];
/// A tool may well have one of those words in its name or its schema.
const ABOUT_TOOLS: &[&str] = &["schema", "tools.", "tools["];

pub fn unavailable(message: impl Into<String>) -> ModelError {
    ModelError::new(Kind::Unavailable, message)
}

/// A response whose status is not a success.
pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> ModelError {
    let (report, retry_after) = (Report::read(body), delay::in_headers(headers));
    let should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok());
    let kind = match (report.kind(Some(status.as_u16())), should_retry) {
        // OpenRouter's way of saying that requests in flight have reserved the balance.
        (Kind::NoCredit, _) if status == StatusCode::PAYMENT_REQUIRED && retry_after.is_some() => Kind::RateLimited,
        (Kind::Rejected, Some("true")) => Kind::Unavailable,
        (kind, Some("false")) if kind.is_transient() => Kind::Rejected,
        (kind, _) => kind,
    };
    let error = report.error(&format!("answered {}", status.as_u16()), kind);
    ModelError { retry_after: retry_after.or(error.retry_after), ..error }
}

/// An error that came inside a successful response.
pub fn in_reply(body: &str) -> ModelError {
    let report = Report::read(body);
    report.error("reported an error", report.kind(report.status))
}

/// What an error body says, in whichever shape it came.
struct Report<'a> {
    body: &'a str,
    message: String,
    /// The message and every code, in lower case. Other fields may quote the prompt.
    clues: String,
    status: Option<u16>,
}

impl<'a> Report<'a> {
    fn read(body: &'a str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").filter(|error| error.is_object()).unwrap_or(outer);
        let texts = |paths: &[&str]| {
            let found = paths.iter().filter_map(|path| error.pointer(path)?.as_str());
            found.collect::<Vec<_>>().join(": ")
        };
        let message = texts(&["/error", "/message", "/msg", "/detail", "/metadata/raw"]);
        let message = if message.is_empty() { body } else { &message };
        let codes = texts(&["/code", "/type", "/status", "/details/error_code", "/metadata/error_type"]);
        let clues = format!("{message} {codes}");
        let numbers = ["code", "status", "status_code", "http_code"].into_iter();
        let mut numbers = numbers.filter_map(|key| error.get(key)?.to_string().trim_matches('"').parse().ok());
        Self {
            body,
            message: message.trim().replace(['\r', '\n'], " "),
            clues: clues.to_lowercase(),
            status: numbers.find(|status| (400..600).contains(status)),
        }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.clues.contains(phrase))
    }

    fn kind(&self, status: Option<u16>) -> Kind {
        let says = |phrases| self.says(phrases);
        match status {
            _ if says(OVERFLOW) => Kind::ContextOverflow,
            _ if says(PASSING_QUOTA) => Kind::RateLimited,
            _ if says(NO_CREDIT) => Kind::NoCredit,
            _ if says(BAD_KEY) => Kind::Unauthorized,
            Some(429) => Kind::RateLimited,
            _ if says(FILTERED) || says(BAD_IMAGE) => Kind::Rejected,
            Some(401 | 403) => Kind::Unauthorized,
            Some(402) => Kind::NoCredit,
            Some(408 | 504) => Kind::Timeout,
            Some(413) => Kind::ContextOverflow,
            Some(409 | 425 | 500 | 502..) => Kind::Unavailable,
            Some(_) => Kind::Rejected,
            None if says(RATE_LIMITED) => Kind::RateLimited,
            None if says(REJECTED) => Kind::Rejected,
            None => Kind::Unavailable,
        }
    }

    fn refused(&self) -> Option<Refused> {
        if self.says(FILTERED) {
            return Some(Refused::Content);
        }
        (self.says(BAD_IMAGE) || self.says(ABOUT_IMAGE) && !self.says(ABOUT_TOOLS)).then_some(Refused::Image)
    }

    fn error(&self, what_happened: &str, kind: Kind) -> ModelError {
        ModelError {
            kind,
            message: self.describe(what_happened, kind),
            retry_after: kind.is_transient().then(|| delay::in_body(self.body)).flatten(),
            refused: self.refused().filter(|_| kind == Kind::Rejected),
        }
    }

    fn describe(&self, what_happened: &str, kind: Kind) -> String {
        let cause = match kind {
            Kind::Unauthorized => " (`api_key` is missing, wrong or not allowed to do this)",
            Kind::NoCredit => " (the account is out of credit)",
            Kind::ContextOverflow => " (the request does not fit the model's context)",
            Kind::RateLimited => " (a rate limit)",
            Kind::Unreachable | Kind::Timeout | Kind::Unavailable | Kind::Rejected | Kind::NotLoaded => "",
        };
        let colon = if self.message.is_empty() { "" } else { ": " };
        format!("{what_happened}{cause}{colon}{}", self.message)
    }
}
