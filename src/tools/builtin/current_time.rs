//! `current_time`: the date and time in one zone.

use dalsegno_core::{CallError, Time, ToolError};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BuiltIn, Properties, ToolCall};
use crate::clock;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// IANA name, such as Asia/Shanghai. Default: the user's.
    time_zone: Option<String>,
}

pub struct CurrentTime;

impl BuiltIn for CurrentTime {
    const NAME: &str = "current_time";
    const DESCRIPTION: &str =
        "Use for the time of day, or the date in another zone. Returns the local time, weekday and zone.";
    const PROPERTIES: Properties = Properties::HARMLESS;

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        Ok(local_time(&arguments, call.caller.time_zone.as_deref(), clock::now())?)
    }
}

fn local_time(arguments: &Arguments, tasks_zone: Option<&str>, now: Time) -> Result<Value, ToolError> {
    let zone =
        arguments.time_zone.as_deref().map(str::trim).filter(|zone| !zone.is_empty()).or(tasks_zone).unwrap_or("UTC");
    let local = Timestamp::from_millisecond(now.0).and_then(|now| now.in_tz(zone)).map_err(|_| {
        ToolError::invalid_arguments(format!("Use an IANA time zone, such as Asia/Shanghai. `{zone}` is not one."))
    })?;
    Ok(json!({
        "time": local.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string(),
        "weekday": local.strftime("%A").to_string(),
        "time_zone": local.time_zone().iana_name(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_date_and_offset_follow_the_zone() {
        let now = Time("2025-07-01T20:30:00Z".parse::<Timestamp>().unwrap().as_millisecond());
        let time = |zone: Option<&str>| local_time(&Arguments { time_zone: zone.map(Into::into) }, None, now);
        assert_eq!(
            time(Some("asia/shanghai")).unwrap(),
            json!({ "time": "2025-07-02T04:30:00+08:00", "weekday": "Wednesday", "time_zone": "Asia/Shanghai" })
        );
        assert_eq!(time(Some("America/New_York")).unwrap()["time"], "2025-07-01T16:30:00-04:00");
        assert_eq!(time(None).unwrap()["time"], "2025-07-01T20:30:00+00:00");
        assert_eq!(time(Some("Asia/Beijing")).unwrap_err().code, dalsegno_core::ErrorCode::InvalidArguments);
    }
}
