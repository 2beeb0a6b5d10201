//! Reads how long a provider asks us to wait, from its headers or from its words.

use std::time::Duration;

use reqwest::header::HeaderMap;

const MAX_SECONDS: f64 = 600.0;
/// What stands before the delay, in lower case. The first is a field of Google's errors.
const LEADS: [&str; 5] = ["retrydelay", "try again in", "try again after", "retry in", "retry after"];

pub fn in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
        Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    bounded(number("retry-after-ms").map(|ms| ms / 1e3).or_else(|| number("retry-after")).or_else(until_date)?)
}

/// The body is read as text, because relays wrap a provider's JSON in a string of their own.
pub fn in_body(body: &str) -> Option<Duration> {
    let body = body.to_lowercase();
    let after = |lead| Some(body.split_once(lead)?.1.trim_start_matches(['\\', '"', ':', ' ']));
    bounded(LEADS.into_iter().find_map(|lead| seconds(after(lead)?))?)
}

/// Reads the start of a text such as `45.8s`, `1m30s`, `120ms` or `6 seconds`.
fn seconds(mut text: &str) -> Option<f64> {
    let mut total = None;
    while let Some((seconds, rest)) = term(text) {
        (total, text) = (Some(total.unwrap_or(0.0) + seconds), rest);
    }
    total
}

fn term(text: &str) -> Option<(f64, &str)> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
    let scale = match unit {
        "ms" | "millisecond" | "milliseconds" => 0.001,
        "s" | "sec" | "second" | "seconds" => 1.0,
        "m" | "min" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * scale, rest.trim_start()))
}

fn bounded(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_SECONDS)).ok()
}
