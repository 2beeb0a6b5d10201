//! What a task is told of the date. It is fixed when the task is created, and kept in its journal.

mod relative;

use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{AgentSpec, TaskSpec, Time, request::ValidationError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Today {
    pub date: Date,
    /// Ends the system prompt. It has no time of day, so all of a day's tasks share one cached prefix.
    pub line: String,
    /// Follows the input, if that speaks of days such as "tomorrow".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

pub fn time_zone_named(name: &str) -> Result<TimeZone, ValidationError> {
    let unknown = || ValidationError::new("time_zone", "must be an IANA name such as Asia/Shanghai");
    TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(unknown)
}

impl TaskSpec {
    /// The zone is the request's, or else the agent's, or else the machine's. A fork keeps its origin's date, which
    /// its copied steps were made with.
    pub fn dated(self, now: Time, agent: &AgentSpec, machines_zone: impl FnOnce() -> TimeZone) -> Self {
        if agent.workflow.is_some() || self.forked_from.is_some() {
            return self;
        }
        let named = self.time_zone.as_ref().or(agent.time_zone.as_ref()).and_then(|name| time_zone_named(name).ok());
        let now = now.timestamp().to_zoned_datetime(named.unwrap_or_else(machines_zone));
        let (date, time_zone) = (now.date(), now.time_zone().iana_name().map(str::to_owned));
        let zone = time_zone.clone().unwrap_or_else(|| now.strftime("UTC%:z").to_string());
        let line = format!("Today is {} ({zone}).", date.strftime("%A, %Y-%m-%d"));
        let today = Today { date, line, notice: relative::notice(&self.input.text(), date) };
        Self { time_zone, today: Some(today), ..self }
    }
}
